"""Discovery of Kimi Code and Kimi CLI sessions, their children and their working directories."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import md5
from itertools import islice
from math import inf
from pathlib import Path
from urllib.parse import quote

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    get_dict,
    get_nested,
    get_number,
    get_records,
    get_str,
    parse_line,
    read_jsonl,
    read_lines,
    read_sidecar_json,
)

KIMI_CODE_LAYOUT = "kimi-code"
WIRE_FILE_NAME = "wire.jsonl"
CHILD_CONTEXT_MARKER = "_sub_"  # in the context file name of a child that has no directory
FORK_TITLE_PREFIXES = ("Fork: ", "Undo: ")
PLACEHOLDER_TITLES = ("New Session", "Imported session", "Untitled")


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    code_paths: list[Path] = []
    cli_paths: list[Path] = []
    for pattern in ("*/agents/*/wire.jsonl", "*/*.jsonl", "*/subagents/*/*.jsonl", "*.jsonl"):
        for path in context.find_files(f"sessions/*/{pattern}"):
            in_agents = path.name == WIRE_FILE_NAME and path.parent.parent.name == "agents"
            (
                code_paths
                if in_agents or (path in context.roots and context.read_cached(path, _is_code_wire))
                else cli_paths
            ).append(path)
    yield from _create_cli_sources(context, cli_paths)
    outputs_by_agent: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in context.find_files("sessions/*/*/agents/*/tasks/*/output.log") if code_paths else ():
        outputs_by_agent[path.parent.parent.parent].append(path)
    for path in code_paths:
        directory = get_session_directory(path)
        is_auxiliary = context.agent == "kimi_work" and not directory.name.startswith("conv-")  # titles and the like
        if not (is_auxiliary or directory.parent.name.startswith(".")):
            with catch_errors(path):
                yield _create_code_source(context, path)._replace(
                    related_files=tuple(outputs_by_agent.get(path.parent, ()))
                )


def get_session_directory(wire_path: Path) -> Path:
    return wire_path.parents[2] if wire_path.parent.parent.name in ("agents", "subagents") else wire_path.parent


def _create_code_source(context: DiscoveryContext, path: Path) -> Source:
    directory = get_session_directory(path)
    agent = "main" if directory == path.parent else path.parent.name
    state = context.read_cached(directory / "state.json", _read_state)
    store_directory = directory.parent.parent.parent
    cwd = (
        state["cwd"]
        or context.read_cached(store_directory / "session_index.jsonl", _read_index).get(directory.name)
        or context.read_cached(store_directory / "projects.json", _read_projects).get(directory.parent.name)
        or context.read_cached(path, _read_wire_cwd)
    )
    if agent == "main":
        return Source(directory.name, path, cwd, metadata=state["session"], layout=KIMI_CODE_LAYOUT)
    # A child's own id is unique only within its session.
    parent_agent = state["parents"].get(agent) or "main"
    parent = directory.name if parent_agent == "main" else f"{directory.name}-{parent_agent}"
    parent_wire = path.parent.parent / Path(parent_agent).name / WIRE_FILE_NAME
    title = context.read_cached(parent_wire, _read_child_labels).get(agent) if parent_wire.is_file() else None
    return Source(f"{directory.name}-{agent}", path, cwd, parent, metadata={"title": title}, layout=KIMI_CODE_LAYOUT)


def _create_cli_sources(context: DiscoveryContext, paths: list[Path]) -> Iterator[Source]:
    sessions: defaultdict[Path, list[Path]] = defaultdict(list)  # by session directory, which a flat file lacks
    for path in paths:
        name, *numbers = path.stem.replace(CHILD_CONTEXT_MARKER, "_").split("_")
        if not all(map(str.isdecimal, numbers)):
            continue
        if name in ("wire", "context"):
            sessions[path.parent].append(path)
        elif len(path.parent.name.rpartition("_")[2]) == 32 or path in context.roots:  # one flat file, before 0.59
            sessions[path.parent / name].append(path)
    children: defaultdict[Path, list[str]] = defaultdict(list)
    for directory in sessions:
        if directory.parent.name == "subagents":
            children[directory.parent.parent].append(directory.name)
    get_directories_by_hash = cache(
        lambda: {_compute_md5(directory): directory for directory in context.get_known_directories()}
    )
    for directory, files in sessions.items():
        *context_paths, path = sorted(files, key=_get_file_sort_key)
        parent = directory.parent.parent if directory.parent.name == "subagents" else None
        project = (parent or directory).parent
        cwd = context.read_cached(project.parent.parent / "kimi.json", _read_work_dirs).get(project.name)
        metadata: Record = {"title": _read_cli_title(context, directory), "children": children.get(directory, [])}
        if (metadata["title"] or "").startswith(FORK_TITLE_PREFIXES) and path.name == WIRE_FILE_NAME:
            siblings = (other for other in sessions if other.parent == directory.parent)
            metadata["origin"] = _find_cli_origin(context, directory, siblings)
        yield Source(
            f"{parent.name}-{directory.name}" if parent else directory.name,
            path,
            cwd or get_directories_by_hash().get(project.name),
            parent.name if parent else None,
            related_files=tuple(context_paths),
            metadata=metadata,
        )


def _find_cli_origin(context: DiscoveryContext, fork: Path, directories: Iterable[Path]) -> str | None:
    """Return the session that `fork` copied: it starts at the same time, and its title has fewer fork prefixes."""

    def count_forks(directory: Path) -> int:
        return sum(map((_read_cli_title(context, directory) or "").count, FORK_TITLE_PREFIXES))

    start_time = context.read_cached(fork / WIRE_FILE_NAME, _read_start_time)
    candidates = [
        (count_forks(directory), directory.name)
        for directory in directories
        if start_time and context.read_cached(directory / WIRE_FILE_NAME, _read_start_time) == start_time
    ]
    return max((candidate for candidate in candidates if candidate[0] < count_forks(fork)), default=(0, None))[1]


def _read_start_time(path: Path) -> float:
    records = islice(read_jsonl(path), 2) if path.is_file() else ()
    return next(filter(None, (get_number(record.get("timestamp")) for record in records)), 0)


def _get_file_sort_key(path: Path) -> tuple[bool, bool, list[float]]:
    """Order child context files, then the session's, then the wire file; rotated files precede the current one."""
    numbers = path.stem.replace(CHILD_CONTEXT_MARKER, "_").split("_")[1:]
    return path.name == WIRE_FILE_NAME, CHILD_CONTEXT_MARKER not in path.name, [*map(int, numbers), inf]


def _read_cli_title(context: DiscoveryContext, directory: Path) -> str | None:
    names = ("meta.json",) if directory.parent.name == "subagents" else ("state.json", "metadata.json")
    return next(filter(None, (context.read_cached(directory / name, _read_title) for name in names)), None)


def _compute_md5(directory: str) -> str:
    return md5(directory.encode(errors="replace"), usedforsecurity=False).hexdigest()


def _get_title(state: object) -> str:
    title = get_str(state, "custom_title") or get_str(state, "title") or get_str(state, "description")
    return "" if title in PLACEHOLDER_TITLES else title


def _read_title(path: Path) -> str:
    return _get_title(read_sidecar_json(path))


def _read_work_dirs(path: Path) -> dict[str, str]:
    directories = {}
    for entry in get_records(read_sidecar_json(path), "work_dirs"):
        directory, system = get_str(entry, "path"), get_str(entry, "kaos") or "local"
        if system == "local":
            directories[_compute_md5(directory)] = directory
        else:
            directories[f"{system}_{_compute_md5(directory)}"] = (
                f"kaos://{quote(system)}/{quote(directory.lstrip('/'))}"
            )
    return directories


def _read_state(path: Path) -> Record:
    state = read_sidecar_json(path)
    imported_id = get_str(state, "custom", "kimi_cli_session_id")
    return {
        "cwd": get_str(state, "cwd") or get_str(state, "workDir") or get_str(state, "custom", "cwd"),
        "parents": {name: get_str(agent, "parentAgentId") for name, agent in get_dict(state, "agents").items()},
        "session": {
            "title": _get_title(state),
            "origin": get_str(state, "forkedFrom") or imported_id,
            "imported": bool(imported_id),
            "started": get_nested(state, "createdAt"),
        },
    }


def _read_index(path: Path) -> dict[str, str]:
    entries = read_jsonl(path) if path.is_file() else ()
    return {get_str(entry, "sessionId"): directory for entry in entries if (directory := get_str(entry, "workDir"))}


def _read_projects(path: Path) -> dict[str, str]:
    return {key: get_str(project, "root") for key, project in get_dict(read_sidecar_json(path), "projects").items()}


def _read_wire_cwd(path: Path) -> str | None:
    for record in read_jsonl(path):
        match record:
            case {"environmentDisclosure": {"cwd": str(cwd)}} | {"type": "config.update", "cwd": str(cwd)}:
                return cwd
    return None


def _read_child_labels(path: Path) -> dict[str, str]:
    records = (parse_line(line, 0) for line in read_lines(path) if b'"subagent.spawned"' in line[:100])
    return {get_str(record, "subagentId"): get_str(record, "description") for record in records}


def _is_code_wire(path: Path) -> bool:
    return any("time" in record or "created_at" in record for record in islice(read_jsonl(path), 5))
