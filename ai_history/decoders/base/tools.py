"""Agent-independent classification and summaries of tool calls."""

import re
from functools import lru_cache
from typing import Any

from ai_history.model import ToolKind

# The first kind with a word in the tool's name applies: `TodoWrite` is not an edit, nor `web_search` a search.
KIND_WORDS: tuple[tuple[ToolKind, str], ...] = (
    ("other", "mcp todo todos todowrite todoread plan memory question skill goal completion complete"),
    ("web", "web websearch webfetch fetch url browser browse"),
    ("shell", "bash shell terminal exec execute command cmd powershell stdin"),
    ("agent", "agent agents subagent subagents delegate spawn"),
    ("edit", "edit edits multiedit write replace patch diff insert"),
    ("search", "search grep glob find ls list ripgrep rg"),
    ("read", "read view cat"),
)
KIND_NAMES: dict[str, ToolKind] = {
    "task": "agent",
    "task_v2": "agent",
    "new_task": "agent",
    "create": "edit",
    "create_file": "edit",
    "create_new_file": "edit",
    "delete": "edit",
    "delete_file": "edit",
    "file_change": "edit",
    "run_commands": "shell",
}
PATH_KEYS = (
    *("file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file", "targetFile", "TargetFile"),
    *("relativeWorkspacePath", "filepath", "fileName", "file", "AbsolutePath", "absolutePath"),
)
COMMAND_KEYS = ("command", "cmd", "CommandLine", "commands")
QUERY_KEYS = ("pattern", "query", "globPattern", "regex", "url", "Query")
SUMMARY_KEYS: dict[ToolKind, tuple[str, ...]] = {
    "shell": COMMAND_KEYS,
    "read": PATH_KEYS,
    "edit": PATH_KEYS,
    "search": QUERY_KEYS + PATH_KEYS,
    "web": QUERY_KEYS,
    "agent": ("description", "task_name", "title", "task", "prompt", "message"),
    "other": (*COMMAND_KEYS, *PATH_KEYS, *QUERY_KEYS, "description", "name", "skill"),
}
PATCH_START = "*** Begin Patch"
PATCH_FILE_LABELS = ("Add File", "Update File", "Delete File", "Move to")


@lru_cache(maxsize=1024)
def classify_tool(name: str) -> ToolKind:
    words = re.sub("(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", " ", name).lower().split()
    matching_kinds = (kind for kind, keywords in KIND_WORDS if not set(keywords.split()).isdisjoint(words))
    return KIND_NAMES.get("_".join(words)) or next(matching_kinds, "other")


def summarize_tool_call(kind: ToolKind, arguments: Any) -> str:
    """Return the command, path or query in `arguments`, or "" if there is none."""
    if isinstance(arguments, dict):
        for key in SUMMARY_KEYS[kind]:
            if not (value := arguments.get(key)):
                continue
            if isinstance(value, str):
                return value
            match value:
                case [str(), "-c" | "-lc" | "-Command", str(script)]:
                    return script
                case [str(), *_] as words:
                    return " ".join(map(str, words))
    if kind == "edit":
        return ", ".join(extract_edited_paths(arguments))
    return arguments if isinstance(arguments, str) else ""


def extract_edited_paths(arguments: Any) -> list[str]:
    """Return the file paths in an edit's `arguments`, including those in patch headers."""
    if isinstance(arguments, dict):
        for key in PATH_KEYS:
            if isinstance(path := arguments.get(key), str) and path:
                return [path]
        return [path for value in arguments.values() for path in extract_edited_paths(value)]
    if isinstance(arguments, list):
        return [path for value in arguments for path in extract_edited_paths(value)]
    if isinstance(arguments, str) and PATCH_START in arguments:
        headers = (section.partition("\n")[0].partition(": ") for section in arguments.split("\n*** ")[1:])
        return [path.strip() for label, _, path in headers if label in PATCH_FILE_LABELS and path.strip()]
    return []
