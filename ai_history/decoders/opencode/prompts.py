"""Separation of typed text from the text that OpenCode, Kilo and editors add to user messages."""

import html
import re

from ai_history.decoders.base import Record, get_nested, get_records, get_str, match_command_template

# A built-in command is stored as its template, with the arguments filled in.
COMMAND_TEMPLATES = {
    r"Create or update `AGENTS\.md` for this repository\.\n"
    r".*?\(honor these\):\n(.*?)\n\n## How to investigate": r"/init \1",
    r"Please analyze this codebase and create an AGENTS\.md file containing:\n"
    r".*?, improve it[^\n]*(.*)": r"/init \1",
    r"You are a code reviewer\. [^\n]*\n\n---\n\nInput: (.*?)\n\n---\n\n## Determining": r"/review \1",
    r"You are Kilo Code, an expert code reviewer "
    r".*?\n## User Input\n\n(.*?)\n\n---\n\n## Interpreting": r"/review \1",
    r"Manage scheduled prompts for this session\.\n\nRequest: (.*?)\n\nUse the schedule tools": r"/schedule \1",
}
EMBEDDED_FILE_PATTERN = r"\[((?:/|[A-Za-z]:/)[^\n]*?)(?::\d+)?\]\n"  # from an editor that speaks ACP
UNFLAGGED_INJECTION_PATTERNS = (
    EMBEDDED_FILE_PATTERN,
    r"\[[a-z][\w+.-]*://[^\n]*\]\n",
    r"\[Attached [\w.+-]+/[^\n]*\]\Z",  # media that a compaction took out
    r"attachment (?:saved to .* \(filename: .* bytes\)\. Inspect it|.* could not be retrieved: )",
    r"Plan file: .*\nRead this file first and treat it as the source of truth",
)
OBJECTIVE_PATTERN = r"(?s)<untrusted_objective>\n(.*?)\n</untrusted_objective>"
LOST_ATTACHMENT_PATTERN = r"(?:\n\n|\A)\[Attachment unavailable after migration: [^\n]*\](?=\n\n\[Attachment unav|\Z)"
APPENDED_FILES_PATTERN = r'\n\n<file name="[^\n]*">\n(?s:.*)\n</file>\Z'


def is_injected(part: Record) -> bool:
    return part.get("synthetic") is True or part.get("ignored") is True


def extract_typed_text(part: Record, text: str) -> str | None:
    """Return the typed portion of the V1 text `part`, or None if it is entirely injected."""
    if comment := get_str(part, "metadata", "opencodeComment", "comment"):
        return comment
    if is_injected(part) or re.match("|".join(UNFLAGGED_INJECTION_PATTERNS), text):
        return None
    if comments := get_records(part, "metadata", "kilo", "review", "comments"):
        typed_comments = [
            get_str(comment, "comment") for comment in comments
        ]  # those from a pull request have a `body`
        return "\n".join(filter(None, (*typed_comments, _strip_review_comments(text, comments)))) or None
    return match_command_template(text, COMMAND_TEMPLATES) or text


def get_embedded_file_path(text: str) -> str | None:
    match = re.match(EMBEDDED_FILE_PATTERN, text)
    return match[1] if match else None


def split_v2_prompt(data: Record) -> tuple[str, list[str]]:
    """Split the text in `data`, a V2 `user` row, into (typed text, injected blocks)."""
    text = data["text"]
    if command := extract_goal_command(data) or match_command_template(text, COMMAND_TEMPLATES):
        return command, [text]
    injected_pattern = f"{LOST_ATTACHMENT_PATTERN}|{APPENDED_FILES_PATTERN}"
    return re.sub(injected_pattern, "", text), [match.strip() for match in re.findall(injected_pattern, text)]


def extract_goal_command(data: Record) -> str | None:
    objective = get_nested(data, "metadata", "source") == "goal" and re.search(OBJECTIVE_PATTERN, data["text"])
    return f"/goal {html.unescape(objective[1])}" if objective else None


def _strip_review_comments(text: str, comments: list[Record]) -> str:
    """Remove from `text` the `comments` that Kilo prepends, with their code and quoted replies."""
    for comment in comments:
        replies = (
            f"@{get_str(reply, 'author')}: {get_str(reply, 'body')}" for reply in get_records(comment, "replies")
        )
        quoted_lines = [f"> {line}" for reply in replies for line in reply.split("\n")]
        for fragment in (
            *(get_str(comment, key) for key in ("selectedText", "diffHunk", "comment", "body")),
            *quoted_lines,
        ):
            if fragment.strip():
                text = text.split(f"\n{fragment.rstrip()}", 1)[-1]
    return text.lstrip("\n")
