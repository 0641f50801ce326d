"""Finds the credentials that context identifies: tool calls, shell escapes, attached files and questions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ai_history.model import Session, get_message_text
from ai_history.redaction.controls import strip_controls
from ai_history.redaction.credential_formats import Credential
from ai_history.redaction.dialogue import find_answer, find_pasted_environment
from ai_history.redaction.rule import compile_regex
from ai_history.redaction.tool_calls import find_credentials, find_in_file_content

if TYPE_CHECKING:
    from ai_history.model.turn import ToolCall, ToolResult

_SHELL_ESCAPE = r"(?s)!+ ?([^\n]*)(.*)|<bash-input>(.*?)</bash-input>(.*)"
_PROCESS_ID = r"running (?:in background )?with (?:session )?ID:? (\w+)"  # a later call reads the output by it
_MAX_HEADER_LENGTH = 200
_OUTPUT_TAG = r"</?bash-std(?:out|err)>"


def find_in_messages(session: Session) -> Iterator[Credential]:
    previous_text = ""
    for index, turn in enumerate(session):
        if text := turn.text:
            if turn.role == "user":
                yield from find_answer(previous_text, text)
                yield from find_pasted_environment(text)
            previous_text = text
        if turn.event == "command":
            yield from _find_in_shell_escape(*map(get_message_text, session[index : index + 2]))
        elif turn.detail:
            yield from find_in_file_content(turn.detail, turn.context_files)


def find_in_tool_calls(calls: "list[ToolCall]", results: "list[ToolResult]") -> Iterator[Credential]:
    outputs: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        output = result.output
        outputs[result.call_id].append(strip_controls(output) if "\x1b" in output else output)
        if details := result.details:
            yield from find_in_file_content(details)
    commands_by_process_id: dict[str, str] = {}
    for call in calls:
        kind, arguments, call_outputs = call.kind, call.input, outputs[call.id]
        yield from find_credentials(kind, call.summary, arguments, call_outputs)
        for key, value in arguments.items() if commands_by_process_id and isinstance(arguments, dict) else ():
            if key.lower().endswith("id") and (command := commands_by_process_id.get(str(value))):
                yield from find_credentials("shell", command, None, call_outputs)
        for output in call_outputs if kind == "shell" else ():
            if match := compile_regex(_PROCESS_ID).search(output, 0, _MAX_HEADER_LENGTH):
                commands_by_process_id.setdefault(match[1], call.summary)


def _find_in_shell_escape(text: str, next_text: str = "") -> Iterator[Credential]:
    """Treat a command that the user ran, such as `!cat .env`, as a tool call. Its output may be the next turn."""
    if compile_regex(_OUTPUT_TAG).match(next_text):
        text += next_text
    if match := compile_regex(_SHELL_ESCAPE).match(text):
        command, output = (group for group in match.groups() if group is not None)
        yield from find_credentials(
            "shell", command, None, [strip_controls(compile_regex(_OUTPUT_TAG).sub("\n", output))]
        )
