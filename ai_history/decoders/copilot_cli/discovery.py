"""Discovery of the three generations of session files."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    ProjectHint,
    Source,
    catch_errors,
    find_paths,
    get_str,
    parse_embedded_json,
    read_sidecar_text,
)
from ai_history.decoders.copilot_cli import usage_database
from ai_history.decoders.copilot_cli.event_log import read_events

TRUST_MESSAGE_AFFIXES = ("Folder ", " has been added to trusted folders.")
ROTATED_LOG_GLOB = "events.*.jsonl"


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    directory_logs = [
        path for path in context.find_files("session-state/*/events.jsonl") if not path.parent.name.startswith(".")
    ]
    migrated_ids = {path.parent.name for path in directory_logs}
    flat_logs = [
        path
        for path in context.find_files("session-state/*.jsonl")
        if path.stem not in migrated_ids and not path.match(ROTATED_LOG_GLOB)
    ]
    for path in context.find_files("history-session-state/session_*.json"):
        yield Source(path.stem.split("_")[1], path)
    usage_rows: dict[str, list[object]] = {}  # session id -> [database path, row count]
    for path in context.find_files(usage_database.FILENAME):
        with catch_errors(path, is_data_loss=False):
            row_counts = context.read_cached(path, usage_database.count_usage_rows)
            usage_rows |= {session_id: [str(path), row_count] for session_id, row_count in row_counts.items()}
    for path in (*flat_logs, *directory_logs):
        with catch_errors(path):
            header = context.read_cached(path, _read_header)
            has_directory = path.name == "events.jsonl"
            workspace = context.read_cached(path.with_name("workspace.yaml"), _read_workspace) if has_directory else {}
            name = path.parent.name if has_directory else path.stem
            cwd = header["cwd"] or workspace.get("cwd") or header["trusted"]
            git_root = header["gitRoot"] if header["cwd"] else workspace.get("git_root")
            session_id = (header["id"] or name) if path in context.roots else name
            rotated_paths = tuple(find_paths(path.parent, ROTATED_LOG_GLOB)) if header["previous"] else ()
            yield Source(
                session_id,
                path,
                cwd,
                related_files=rotated_paths,
                metadata={"workspace": workspace, "usage_rows": usage_rows.get(session_id)},
                project_hint=ProjectHint(None if git_root == cwd else git_root),
            )


def _read_header(path: Path) -> dict[str, str]:
    """Read the events before the first response. A flat log names its directory only when first trusted."""
    header = dict.fromkeys(("id", "cwd", "gitRoot", "trusted", "previous"), "")
    for event in read_events(path):
        match event:
            case {"type": "session.start", "data": data}:
                header["id"] = get_str(data, "sessionId")
                header.update({key: get_str(data, "context", key) for key in ("cwd", "gitRoot")})
            case {"type": "session.info", "data": {"infoType": "folder_trust", "message": str(message)}}:
                if message.startswith(TRUST_MESSAGE_AFFIXES[0]) and message.endswith(TRUST_MESSAGE_AFFIXES[1]):
                    header["trusted"] = message[len(TRUST_MESSAGE_AFFIXES[0]) : -len(TRUST_MESSAGE_AFFIXES[1])]
            case {"type": "session.journal_link", "data": data}:
                header["previous"] = get_str(data, "previousFile")
            case {"type": "assistant.message"}:
                break
        if header["cwd"]:
            break
    return header


def _read_workspace(path: Path) -> dict[str, str]:
    """Parse the flat YAML mapping at `path`, joining multi-line values with spaces."""
    values: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (read_sidecar_text(path.parent, path.name) or "").split("\n"):
        if line[:1].strip():
            key, _, line = line.partition(":")
            lines = values[key] = []
            if line.strip()[:1] in ("|", ">"):
                lines.append("")  # a block's text is never quoted
                continue
        if line.strip():
            lines.append(line.strip())
    return {key: _unquote_yaml(" ".join(values[key])).strip() for key in values}


def _unquote_yaml(value: str) -> str:
    if value[:1] == value[-1:] == "'":
        return value[1:-1].replace("''", "'")
    if value[:1] == '"':
        items = parse_embedded_json(f"[{value}]")
        return get_str(items, 0) if isinstance(items, list) else value[1:-1]
    return "" if value in ("null", "~") else value
