"""One representation of a file edit, whichever keys the agent's tool uses for it."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ai_history.common.diffs import compute_hunks
from ai_history.model.patches import ENVELOPE_START, PATCH_STARTS, Hunk, iter_hunks, split_lines

# Keys are compared in lowercase, without underscores and without a numeric suffix.
_KEYS_BY_ROLE = {
    "old": "old oldstring oldstr oldtext oldcontent oldsource search find before original originalcontent"
    " originalfile targetcontent",
    "new": "new newstring newstr newtext newcontent newsource replace replacement replacementcontent inserttext"
    " after modifiedcontent",
    "content": "content contents filetext filecontent text codecontent koducontent",
    "patch": "patch patchtext diff unifieddiff kodudiff",
    "excerpt": "codeedit changes",
    "path": "path filepath file filename targetfile absolutepath notebookpath relativeworkspacepath",
    "all": "replaceall allowmultiple alloccurrences",
}
# Example: await tools.apply_patch("*** Begin Patch\n...")
_PATCH_LITERAL = re.compile(r'"\*\*\* Begin Patch\\n(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')
_NUMBERED_LINE = re.compile(r"^([-+ ]) *\d+[| ]", re.MULTILINE)  # Example: "+12|text"
_SEARCH_REPLACE_BLOCK = re.compile(
    r"^(?:<{3,9}|-{3,9}) SEARCH>?\n(?::(?:start|end)_line:.*\n)*(?:-{7}\n)?((?:(?!={3,9}\n).*\n)*)"
    r"={3,9}\n((?:.*\n)*?)(?:>{3,9}|\+{3,9}) REPLACE",
    re.MULTILINE,
)


class Edit(NamedTuple):
    """One change to a file, or a patch of several files.

    In the form "replacement", `text` replaces `old_text`, and both may start or end inside a line. In "content" it is
    the whole file, in "insertion" additional lines, and in "patch" a diff. An "excerpt" mixes new and unchanged lines.
    """

    form: Literal["replacement", "content", "insertion", "excerpt", "patch"]
    path: str  # as the tool received it; empty if the input names none
    text: str
    old_text: str = ""
    replaces_all: bool = False

    def list_hunks(self) -> list[Hunk]:
        if self.form == "patch":
            return list(iter_hunks(self.text, self.path))
        hunks = compute_hunks(split_lines(self.old_text), split_lines(self.text))
        return [Hunk(self.path, hunk.lines) for hunk in hunks]


def parse_edit_input(arguments: Any, path: str = "") -> list[Edit]:
    """Return the edits in the input of an edit tool, or none if it has no known shape. `path` is the default path."""
    if isinstance(arguments, str):
        if arguments.lstrip().startswith(PATCH_STARTS):
            return [Edit("patch", path, arguments)]
        return [Edit("patch", path, json.loads(text, strict=False)) for text in _PATCH_LITERAL.findall(arguments)]
    if isinstance(arguments, list):
        return [edit for value in arguments for edit in parse_edit_input(value, path)]
    if not isinstance(arguments, dict):
        return []
    path = _get_texts(arguments).get("path", path)
    edits = [edit for fields in _group_numbered_fields(arguments) for edit in _parse_fields(fields, path)]
    return edits or parse_edit_input(list(arguments.values()), path)


def parse_edit_result(details: Mapping[str, Any], path: str) -> list[Edit]:
    """Return the applied change that a tool result's `details` record, which has whole lines and their context."""
    if isinstance(hunks := details.get("structuredPatch"), list) and hunks:
        line_lists = [hunk.get("lines") for hunk in hunks if isinstance(hunk, dict)]
        texts = ["\n".join(["@@", *map(str, lines)]) for lines in line_lists if isinstance(lines, list)]
        return [Edit("patch", path, "\n".join(texts))]
    if not (isinstance(diff := details.get("diff"), str) and diff):
        return []
    if all(_NUMBERED_LINE.match(line) for line in split_lines(diff) if line.strip(" .")):
        diff = _NUMBERED_LINE.sub(r"\1", diff)
    return [Edit("patch", path, diff)]


def get_original_content(details: Mapping[str, Any]) -> str | None:
    """Return the file's content before the edit, if a tool result's `details` record it."""
    return "" if details.get("type") == "create" else _get_texts(details).get("old")


def iter_search_replace_edits(text: str, path: str = "") -> Iterator[Edit]:
    """Yield the SEARCH/REPLACE blocks in `text`. Without `path`, a block's file is the line above its code fence."""
    offset, block_path = 0, path
    for block in _SEARCH_REPLACE_BLOCK.finditer(text) if " REPLACE" in text else ():
        names = [line for line in text[offset : block.start()].split("\n") if line.strip() and line[:3] != "```"]
        offset, block_path = block.end(), path or (names[-1].strip("`*: ") if names else block_path)
        yield Edit("replacement", block_path, block[2], block[1])


@lru_cache(maxsize=1024)
def _get_role(key: str) -> str:
    spelling = key.replace("_", "").lower().rstrip("0123456789")
    return next((role for role, spellings in _KEYS_BY_ROLE.items() if spelling in spellings.split()), "")


def _get_texts(fields: Mapping[str, Any]) -> dict[str, str]:
    return {_get_role(key): value for key, value in fields.items() if isinstance(value, str)}


def _group_numbered_fields(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Separate `old_str_1` and `new_str_1` from `old_str_2` and `new_str_2`."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in arguments.items():
        groups.setdefault(key[len(key.rstrip("0123456789")) :], {})[key] = value
    return list(groups.values())


def _parse_fields(fields: dict[str, Any], path: str) -> list[Edit]:
    texts = _get_texts(fields)
    if "new" in texts:
        replaces_all = any(value is True and _get_role(key) == "all" for key, value in fields.items())
        return [Edit("replacement", path, texts["new"], texts.get("old", ""), replaces_all)]
    if "patch" in texts:
        return list(iter_search_replace_edits(texts["patch"], path)) or [Edit("patch", path, texts["patch"])]
    if "content" in texts:
        return [Edit("patch" if texts["content"].startswith(ENVELOPE_START) else "content", path, texts["content"])]
    return [Edit("excerpt", path, texts["excerpt"])] if "excerpt" in texts else []
