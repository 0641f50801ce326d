"""Discovery of transcripts. Their working directories and parents are stored in other files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ai_history.decoders.antigravity.steps import FULL_TRANSCRIPT, SHORT_TRANSCRIPT, get_arguments, split_request
from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    compute_digest,
    find_paths,
    get_dict,
    get_records,
    get_str,
    is_absolute_path,
    normalize_path,
    normalize_timestamp,
    parse_line,
    read_jsonl,
    read_lines,
    read_sidecar_json,
    read_text,
    report_unsupported_store,
)

GENERATED_DIRECTORY = ".system_generated"
SUBAGENTS_CREATED = "Created the following subagents:"
PROMPT_MATCH_WINDOW_SECONDS = 120


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    transcripts: dict[Path, Path] = {}  # by conversation directory
    for name in (SHORT_TRANSCRIPT, FULL_TRANSCRIPT):
        for path in context.find_files(f"brain/*/{GENERATED_DIRECTORY}/logs/{name}"):
            transcripts[path.parents[2] if path.parent.parent.name == GENERATED_DIRECTORY else path.parent] = path
    outlines: dict[Path, Record] = {}
    for directory, path in transcripts.items():
        with catch_errors(path):
            outlines[directory] = context.read_cached(path, _read_outline)
    children = {
        conversation_id: (directory.name, *child)
        for directory, parent_outline in outlines.items()
        for conversation_id, child in parent_outline["children"].items()
    }
    task_logs: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in context.find_files(f"brain/*/{GENERATED_DIRECTORY}/tasks/task-*.log"):
        task_logs[path.parent.parent.parent].append(path)
    resolvers: dict[Path, _WorkspaceResolver] = {}
    for directory, outline in outlines.items():
        parent_id, title, workspace = children.get(directory.name, (None, None, None))
        store = directory.parent.parent
        cwd = workspace or resolvers.setdefault(store, _WorkspaceResolver(context, store)).resolve_cwd(
            directory.name, outline
        )
        if cwd and re.search(r"[\\/]antigravity[\w-]*[\\/]scratch$", normalize_path(cwd)):  # means "no project"
            cwd = None
        yield Source(
            directory.name,
            transcripts[directory],
            cwd,
            parent_id,
            tuple(task_logs.get(directory, ())),
            metadata={"title": title},
        )
    _report_unreadable(context, {directory.name for directory in transcripts})


def _report_unreadable(context: DiscoveryContext, readable_ids: set[str]) -> None:
    unreadable_ids: defaultdict[Path, set[str]] = defaultdict(set)
    for path in (*context.find_files("conversations/*.db"), *context.find_files("conversations/*.pb")):
        if path.stem not in readable_ids:
            unreadable_ids[path.parent].add(path.stem)
    for directory, conversation_ids in unreadable_ids.items():
        report_unsupported_store(
            directory,
            f"{len(conversation_ids)} conversation(s) have no transcript, only an unsupported binary file",
        )


class _WorkspaceResolver:
    """Finds a conversation's working directory, reading the store's records lazily in order of reliability."""

    def __init__(self, context: DiscoveryContext, store: Path) -> None:
        self._context = context
        self._store = store

    def resolve_cwd(self, conversation_id: str, outline: Record) -> str | None:
        return (
            get_str(self._history, "conversations", conversation_id)
            or self._find_by_first_prompt(outline)
            or self._context.read_cached(
                self._store / "cache" / "last_conversations.json", _read_last_conversations
            ).get(conversation_id)
            or self._logged_workspaces.get(conversation_id)
        )

    @cached_property
    def _history(self) -> Record:
        if (path := self._store / "history.jsonl").is_file():
            with catch_errors(path, is_data_loss=False):
                return self._context.read_cached(path, _read_history)
        return {}

    def _find_by_first_prompt(self, outline: Record) -> str | None:
        entries = get_dict(self._history, "unnamed").get(outline["prompt"], ())
        time_difference, workspace = min(
            ((abs(timestamp - outline["timestamp"]), workspace) for timestamp, workspace in entries), default=(0, None)
        )
        return workspace if time_difference <= PROMPT_MATCH_WINDOW_SECONDS else None

    @cached_property
    def _logged_workspaces(self) -> dict[str, str]:
        projects: dict[str, str] = {}
        for path in find_paths(self._store, "log/cli-*.log"):
            with catch_errors(path, is_data_loss=False):
                projects |= self._context.read_cached(path, _read_log)
        configs = self._store.parent / "config" / "projects"
        return {
            conversation_id: self._context.read_cached(configs / f"{name}.json", _read_project)
            for conversation_id, name in projects.items()
        }


def _to_epoch_seconds(timestamp: object) -> float:
    return datetime.fromisoformat(normalized).timestamp() if (normalized := normalize_timestamp(timestamp)) else 0


def _read_outline(path: Path) -> Record:
    """Return the first prompt's digest and timestamp, and each child's title and cwd. Irrelevant lines are skipped."""
    outline: Record = {"prompt": "", "timestamp": 0, "children": {}}
    titles: list[str] = []
    for line in read_lines(path):
        if b"subagent" not in line and (outline["prompt"] or b"USER_INPUT" not in line):
            continue
        step = parse_line(line, 0)
        content, kind = get_str(step, "content"), get_str(step, "type")
        if kind == "USER_INPUT" and not outline["prompt"]:
            outline.update(
                prompt=compute_digest(split_request(content)[0].strip()),
                timestamp=_to_epoch_seconds(get_str(step, "created_at")),
            )
        elif calls := get_records(step, "tool_calls"):
            subagents = (child for call in calls for child in get_records(get_arguments(call, path), "Subagents"))
            titles = [get_str(child, "Role") for child in subagents]
        elif kind == "INVOKE_SUBAGENT" or (kind == "GENERIC" and f"\n{SUBAGENTS_CREATED}" in f"\n{content[:200]}"):
            for block in re.findall(r"\{[^{}]*\}", content):
                if conversation_id := re.search(r'"conversationId"\s*:\s*"([\w-]+)"', block):
                    workspace = re.search(r'"workspaceUris"\s*:\s*\[\s*"([^"]+)"', block)
                    outline["children"][conversation_id[1]] = [
                        titles.pop(0) if titles else None,
                        workspace and workspace[1],
                    ]
    return outline


def _read_history(path: Path) -> Record:
    """Index workspaces by conversation id, and by digest for first prompts, which are logged without an id."""
    history: Record = {"conversations": {}, "unnamed": {}}
    for entry in read_jsonl(path):
        if not (workspace := get_str(entry, "workspace")):
            continue
        if conversation_id := get_str(entry, "conversationId"):
            history["conversations"].setdefault(conversation_id, workspace)
        else:
            prompt = compute_digest(get_str(entry, "display").strip())
            history["unnamed"].setdefault(prompt, []).append([_to_epoch_seconds(entry.get("timestamp")), workspace])
    return history


def _read_last_conversations(path: Path) -> dict[str, str]:
    return {
        conversation_id: directory
        for directory, conversation_id in get_dict(read_sidecar_json(path)).items()
        if isinstance(conversation_id, str)
    }


def _read_log(path: Path) -> dict[str, str]:
    projects, previous_project = {}, ""
    for project, conversation_id in re.findall(
        r"using project ID: ([\w-]+)|Created conversation ([\w-]+)", read_text(path)
    ):
        if conversation_id and previous_project:
            projects[conversation_id] = previous_project
        previous_project = project
    return projects


def _read_project(path: Path) -> str:
    """Return the project's name if it is a path; a built-in or renamed project has another name."""
    name = get_str(read_sidecar_json(path), "name")
    return name if is_absolute_path(normalize_path(name)) else ""
