"""Discovery of pi and oh-my-pi sessions, with their parents and origins."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    find_paths,
    get_base_name,
    report_corrupt_data,
)
from ai_history.decoders.pi.files import extract_session_id, get_stem, has_timestamp_prefix, read_header

SHARED_VARIABLES = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")  # read by both pi and oh-my-pi
TRANSCRIPT_PATTERN = "*.jsonl*"


def find_flat_files(context: DiscoveryContext) -> Iterator[Path]:
    """Yield the session files that are in no project directory, each followed by its child sessions."""
    for path in (*context.find_files(TRANSCRIPT_PATTERN), *context.find_files(f"sessions/{TRANSCRIPT_PATTERN}")):
        yield path
        yield from find_paths(get_sidecar_directory(path), f"**/{TRANSCRIPT_PATTERN}")


def get_sidecar_directory(path: Path) -> Path:
    return path.parent / get_stem(path.name)


def get_root_sidecar_directory(path: Path) -> Path:
    """Return the sidecar directory of the top-level session that `path` is or descends from."""
    directory, ancestor = get_sidecar_directory(path), path.parent
    while _is_sidecar_directory(ancestor):
        directory, ancestor = ancestor, ancestor.parent
    return directory


def _is_sidecar_directory(directory: Path) -> bool:
    return has_timestamp_prefix(directory.name) or (
        bool(directory.name) and any(map(Path.is_file, _get_owner_paths(directory)))
    )


def _get_owner_paths(directory: Path) -> list[Path]:
    return [directory.with_name(directory.name + suffix) for suffix in (".jsonl", ".jsonl.gz")]


def create_sources(context: DiscoveryContext, paths: Iterable[Path]) -> Iterator[Source]:
    headers: dict[Path, Record] = {}
    for path in dict.fromkeys(paths):
        if path.name.endswith((".jsonl", ".jsonl.gz")) and ".bak" not in path.name:
            with catch_errors(path):
                header = context.read_cached(path, read_header)
                if header and (header["id"] or header["omp"] or has_timestamp_prefix(path.name)):
                    headers[path] = header
                elif has_timestamp_prefix(path.name) and path.stat().st_size:
                    report_corrupt_data(path, "the file has no session header and was not exported")
    id_by_path = _assign_session_ids(headers)
    id_by_file_name = {path.name: session_id for path, session_id in id_by_path.items()}
    parent_by_directory = {
        directory: _find_parent_id(context, directory, id_by_path) for directory in {path.parent for path in headers}
    }
    # A fork also copies child sessions. Their parent is the oldest session that contains them.
    children = sorted(
        (get_root_sidecar_directory(path).name, path) for path in headers if parent_by_directory[path.parent]
    )
    parent_by_child = {id_by_path[path]: parent_by_directory[path.parent] for _, path in reversed(children)}
    for path, header in headers.items():
        parent_id, origin_id = parent_by_child.get(id_by_path[path]), header["origin"]
        origin_id = id_by_file_name.get(get_base_name(origin_id)) or extract_session_id(origin_id)
        metadata = {"origin": origin_id, "title": get_stem(path.name) if parent_id else None}
        if header["child"] and not parent_id:
            parent_id = origin_id or (path.parent.parent.name if path.parent.name.startswith("sub-") else None)
        yield Source(id_by_path[path], path, header["cwd"], parent_id, metadata=metadata)


def _assign_session_ids(headers: dict[Path, Record]) -> dict[Path, str]:
    """Assign an id to each file. Files with the same id and start time are copies; a later start gets a suffix."""
    start_by_id: dict[str, str] = {}
    id_by_path = {}
    for path, header in sorted(headers.items(), key=lambda item: item[1]["started"] or "9"):
        session_id, started_at = header["id"] or _derive_session_id(path), header["started"]
        is_id_reused = start_by_id.setdefault(session_id, started_at) != started_at and started_at
        id_by_path[path] = f"{session_id}-{''.join(filter(str.isdigit, started_at))}" if is_id_reused else session_id
    return id_by_path


def _derive_session_id(path: Path) -> str:
    file_id = extract_session_id(path.name)
    return (
        file_id
        if has_timestamp_prefix(path.name)
        else f"{extract_session_id(get_root_sidecar_directory(path).name)}-{file_id}"
    )


def _find_parent_id(context: DiscoveryContext, directory: Path, id_by_path: dict[Path, str]) -> str | None:
    if not _is_sidecar_directory(directory):
        return None
    for owner_path in filter(Path.is_file, _get_owner_paths(directory)):
        with catch_errors(owner_path, is_data_loss=False):
            header = context.read_cached(owner_path, read_header)
            return id_by_path.get(owner_path) or (header["id"] if header else None)
    return extract_session_id(directory.name)
