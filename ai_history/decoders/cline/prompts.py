"""Extraction of typed text from a session's `user` messages and tool results."""

import re

from ai_history.decoders.base import ToolCallDraft, get_list, get_str, parse_embedded_json
from ai_history.decoders.cline.user_messages import restore_mentions

MIGRATION_WARNING = "Warning: this is a legacy conversation"
WRAPPER_PREFIXES = ("<user_input", "<user_command")
HARNESS_PREFIXES = (
    *("[TASK RESUMPTION]", "<hook_context", "The user approved switching to act mode", "[SYSTEM]", MIGRATION_WARNING),
    *("System-delivered teammate async run updates:", "mistake_limit_reached: retry with a different approach,"),
)
LOOP_NOTICE = r"Detected \d+ consecutive identical calls to `|Stopped after \d+/\d+ consecutive mistakes \("
COMMAND_WRAPPER = r'(?s)<user_command slash="([^"]+)">(.*?)</user_command>'
TEAM_TASK_PREFIX = "spawn a team of agents for the following task:"
MENTION_CONTENT = (
    r"\n\n<(?:(?:file|folder|url)_content |git_commit |(?:workspace_diagnostics|terminal_output|git_working_state)>)"
)
DENIAL_FEEDBACK = r"(?s)(?:The user|User) denied [^\n]* feedback:\n<feedback>\n(.*)\n</feedback>"
DISMISSED_ANSWER = "[User dismissed the question]"


def is_harness_text(text: str) -> bool:
    return text.startswith(HARNESS_PREFIXES) or bool(re.match(LOOP_NOTICE, text))


def split_prompt(text: str) -> tuple[str, str]:
    """Split `text` into (typed text, injected context)."""
    injected: list[str] = []
    for _ in range(2):  # a notice may be outside or inside the wrapper
        if notice := re.match(r"(?s)\s*(<mode_notice>.*?</mode_notice>)\s*", text):
            injected.append(notice[1])
            text = text[notice.end() :]
        if not (wrapper := re.match(r"(?s)\s*<user_input\b[^>]*>(.*)</user_input>(.*)", text)):
            break
        text = wrapper[1]
        injected += filter(None, [wrapper[2].strip()])
    if (mention := re.search(MENTION_CONTENT, text)) and " (see below for " in text[: mention.start()]:
        injected.append(text[mention.start() :].strip())
        text = restore_mentions(text[: mention.start()])

    def restore_command(command: re.Match[str]) -> str:
        if command[1] == "team" and command[2].startswith(TEAM_TASK_PREFIX):
            return f"/team{command[2].removeprefix(TEAM_TASK_PREFIX)}"
        injected.append(command[2])
        return f"/{command[1]}"

    return re.sub(COMMAND_WRAPPER, restore_command, text), "\n".join(injected)


def extract_typed_answer(call: ToolCallDraft | None, output: str, *, is_error: object) -> str:
    """Return the feedback on a denial, or a free-text answer. A listed option may have been chosen automatically."""
    if is_error:
        return (
            match[1] if (match := re.fullmatch(DENIAL_FEEDBACK, get_str(parse_embedded_json(output), "error"))) else ""
        )
    if not call or call.name != "ask_question":
        return ""
    return "" if output in (DISMISSED_ANSWER, *get_list(call.input, "options")) else output
