"""Formats that the VS Code family of editors shares: URIs, JSON with comments, `ItemTable` and workspaces."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import describe_error
from ai_history.common.json_codec import parse_json
from ai_history.common.paths import get_base_name, is_absolute_path, normalize_path, split_location
from ai_history.stores.files import read_sidecar_bytes, read_sidecar_text
from ai_history.stores.records import read_sidecar_json
from ai_history.stores.sqlite import Database

JSON_STRING_PATTERN = r'"(?>(?:[^"\\]|\\.)*)"?'


def get_uri_location(uri: object) -> str | None:
    """Convert a stored URI, object or string, to input for `split_location`. A remote URI keeps its host."""
    match uri:
        case str(location):
            return location or None
        case {"scheme": str(scheme), "path": str(path), **fields} if path.startswith("/"):
            return f"{scheme}://{fields.get('authority') or ''}{quote(path)}"
        case {"external": str(location)} | {"fsPath": str(location)} | {"path": str(location)}:
            return location or None
    return None


def parse_jsonc(text: str) -> Any:
    """Parse JSON with comments and trailing commas, as in `.code-workspace` files. Raise ValueError if invalid."""
    for removed_pattern in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*[\]}])"):
        text = re.sub(f"(?s)({JSON_STRING_PATTERN})|{removed_pattern}", r"\1", text)
    return parse_json(text)


def read_vscode_item(database: Database, key: str) -> Any:
    """Return the JSON value of `key` in `ItemTable`, or None. Other keys are not read: some have login tokens."""
    raw = (
        database.fetch_value("SELECT value FROM ItemTable WHERE key = ?", key)
        if "ItemTable" in database.table_names
        else None
    )
    try:
        return parse_json(raw) if raw and isinstance(raw, bytes | str) else None
    except ValueError:
        raise ValueError(f"{key}: not valid JSON") from None


def read_workspace_directory(path: Path) -> str | None:
    """Return the project directory that `<User>/workspaceStorage/<id>/workspace.json` refers to."""
    match read_sidecar_json(path):
        case {"folder": directory}:
            return get_uri_location(directory)
        case {"workspace": file} | {"configuration": file}:
            return read_first_workspace_root(file, get_user_directory(path))
    return None


def read_first_workspace_root(workspace_file: object, user_directory: Path) -> str | None:
    """Return the first root of a multi-root workspace or, if it is unreadable, the workspace file's directory."""
    if not (location := get_uri_location(workspace_file)):
        return None
    host, file = split_location(location)
    name = get_base_name(file)
    directory = normalize_path(file[: -len(name)])
    is_untitled = name == "workspace.json"  # stored in the editor's data directory, which is not a project
    if is_untitled:
        text = read_sidecar_text(user_directory.parent, "Workspaces", get_base_name(directory), name)
    else:
        text = None if host or not Path(directory).is_absolute() else read_sidecar_text(Path(directory), name)
    try:
        workspace = parse_jsonc(text) if text else None
    except ValueError as error:
        report_diagnostic("corrupt-data", file, describe_error(error))
        workspace = None
    match workspace:
        case {"folders": [{"uri": str(uri)}, *_]}:
            return uri
        case {"folders": [{"path": str(root)}, *_]}:
            return normalize_path(root if is_absolute_path(root) else f"{directory}/{root}")
    if is_untitled:
        return None
    return location.rpartition("/")[0] if host else directory


def get_user_directory(path: Path) -> Path:
    """Return the `<User>` directory that contains `path`, or else the parent of `path`."""
    storage = next(
        (directory for directory in path.parents if directory.name in ("globalStorage", "workspaceStorage")), path
    )
    return storage.parent


def read_relocated_bytes(directory: Path, stored_path: str) -> bytes | None:
    """Read a file in `directory`, given the absolute `stored_path` that it had before the store was copied."""
    _, separator, relative_path = stored_path.replace("\\", "/").rpartition(f"/{directory.name}/")
    return read_sidecar_bytes(directory, relative_path) if separator else None
