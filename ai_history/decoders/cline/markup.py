"""Parsing of tool calls and reasoning written as tags. Unlike in XML, values are unescaped and may be truncated."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ai_history.decoders.base import Record

XML_TOOL_NAMES = (
    *("read_file", "write_to_file", "execute_command", "search_files", "list_files", "list_code_definition_names"),
    *("browser_action", "use_mcp_tool", "access_mcp_resource", "ask_followup_question", "attempt_completion"),
    *("new_task", "apply_patch", "replace_in_file", "plan_mode_respond", "plan_mode_response", "act_mode_respond"),
    *("web_fetch", "web_search", "load_mcp_documentation", "focus_chain", "summarize_task", "generate_explanation"),
    *("use_skill", "use_subagents", "condense", "new_rule", "report_bug", "apply_diff", "insert_content"),
    *("search_and_replace", "search_replace", "edit", "edit_file", "switch_mode", "fetch_instructions"),
    *("codebase_search", "update_todo_list", "run_slash_command", "read_command_output", "skill", "generate_image"),
    *("fast_edit_file", "delete_file", "inspect_site"),
)
REASONING_TAGS = ("thinking", "think")
FREE_TEXT_PARAMETERS = ("content", "diff", "args", "result", "response")  # may contain their closing tag


class Segment(NamedTuple):
    tag: str  # "" for prose
    text: str


def split_markup(text: str, reasoning_tags: Sequence[str], tool_names: Sequence[str] = ()) -> Iterator[Segment]:
    """Split `text` into prose and elements. A tool tag starts a call only if a parameter follows it."""
    offset, opening_tag = 0, _compile_opening_tag(tuple(reasoning_tags), tuple(tool_names))
    while match := opening_tag.search(text, offset):
        tag = match[1] or match[2]
        yield Segment("", text[offset : match.start()].strip())
        end, offset = _find_closing_tag(text, tag, match.end(), may_contain_tag=not match[1])
        yield Segment(tag, text[match.end() : end].strip())
    yield Segment("", text[offset:].strip())


@cache
def _compile_opening_tag(reasoning_tags: tuple[str, ...], tool_names: tuple[str, ...]) -> re.Pattern[str]:
    tool_pattern = "|".join(tool_names) or "(?!)"
    return re.compile(rf"<(?<!`<)(?:({'|'.join(reasoning_tags)})>|({tool_pattern})>(?=\s*(?:<|\Z)))")


def _find_closing_tag(text: str, tag: str, start: int, *, may_contain_tag: bool) -> tuple[int, int]:
    """Return the end offsets of the element's content and of the element. An unclosed element ends with `text`."""
    closing_tag = f"</{tag}>"
    if (end := text.find(closing_tag, start)) < 0:
        return len(text), len(text)
    if may_contain_tag:  # use the last closing tag before the next call of this tool
        next_call_offset = text.find(f"<{tag}>", end)
        end = text.rfind(closing_tag, end, len(text) if next_call_offset < 0 else next_call_offset)
    return end, end + len(closing_tag)


def parse_parameters(body: str) -> Record:
    """Parse the parameters in `body`. A repeated parameter becomes a list; Roo's `args` is nested."""
    values_by_name: dict[str, list[object]] = {}
    offset, opening_tag = 0, re.compile(r"<(\w+)>")
    while match := opening_tag.search(body, offset):
        name, closing_tag = match[1], f"</{match[1]}>"
        end = (
            body.rfind(closing_tag, match.end())
            if name in FREE_TEXT_PARAMETERS
            else body.find(closing_tag, match.end())
        )
        end = len(body) if end < 0 else end
        value, offset = body[match.end() : end], end + len(closing_tag)
        is_nested = name in ("args", "file") and value.lstrip().startswith("<")
        values_by_name.setdefault(name, []).append(parse_parameters(value) if is_nested else value.strip("\r\n"))
    return {name: values[0] if len(values) == 1 else values for name, values in values_by_name.items()}
