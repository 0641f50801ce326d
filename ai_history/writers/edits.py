"""Format the input of an edit tool as a diff."""

from typing import Any

from ai_history.model.edits import Edit, parse_edit_input


def format_edit_input(arguments: Any) -> tuple[str, bool]:
    """Return (text, whether it is a diff and not file content). The text is empty if the input has no known shape."""
    edits = parse_edit_input(arguments)
    if len(edits) == 1 and edits[0].form in ("content", "excerpt"):
        return edits[0].text, False
    lines: list[str] = []
    previous_path = ""
    for edit in edits:
        if diff := _format_diff(edit):
            if edit.path != previous_path and len(edits) > 1:
                lines.append(f"@@ {edit.path}")
            elif lines:
                lines.append("@@")
            lines.append(diff.rstrip("\n"))
            previous_path = edit.path
    return "\n".join(lines), True


def _format_diff(edit: Edit) -> str:
    return edit.text if edit.form == "patch" else "\n@@\n".join("\n".join(hunk.lines) for hunk in edit.list_hunks())


def format_line_counts(diff: str) -> str:
    diff = "\n" + diff
    headers = diff.count("\n+++ ")
    added, removed = diff.count("\n+") - headers, diff.count("\n-") - (headers and diff.count("\n--- "))
    return f"+{added} −{removed}" if added or removed else ""
