"""Discovery of transcripts, their sidecar files, and the partial logs of deleted transcripts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    DiscoveryContext,
    ProjectHint,
    Record,
    Source,
    Spool,
    catch_errors,
    get_nested,
    get_str,
    is_api_error_text,
    parse_line,
    read_jsonl,
    read_lines,
    read_sidecar_json,
)
from ai_history.decoders.claude_code.retention import RetentionSettings, is_desktop_transcript

PLUGIN_LOG, PROMPT_LOG = "plugin-log", "prompt-log"
TRANSCRIPT_GLOBS = ("projects/*/*.jsonl*", "projects/*/*/subagents/**/agent-*.jsonl*")
# The name of a transcript, or of a copy that Claude Code renamed or the user compressed.
TRANSCRIPT_NAME_PATTERN = r"(.+?)(?:\.orphaned-[^.]*)?\.jsonl(?:\.superseded-\d+)?(?:\.zst|\.gz)?"
COWORK_GLOB = "local-agent-mode-sessions/*/*/local_*"
WARMUP = "Warmup"  # the task of that kind of internal child
INTERNAL_CHILD_KINDS = {"acompact": "Compaction", "aprompt_suggestion": "Suggestion"}  # by KEY in agent-KEY-ID


class _Transcript(NamedTuple):
    path: Path
    name: str  # without suffixes
    root_session_id: str
    cwd: str | None


def find_sources(context: DiscoveryContext, extra_globs: tuple[str, ...] = ()) -> Iterator[Source]:
    """Yield the sources under the roots of `context`. `extra_globs` match transcripts outside the usual layout."""
    index = _TranscriptIndex(context, extra_globs)
    yield from _find_backups(context)  # first, so that the transcript takes precedence in the merge
    transcript_ids = set()
    for source in index.iter_sources():
        transcript_ids.add(source.session_id)
        yield source
    for path in context.find_files("transcripts/ses_*.jsonl") if context.agent == "claude_code" else ():
        if path.stem not in context.get_session_ids("opencode"):
            yield Source(path.stem, path, layout=PLUGIN_LOG, is_partial=True)
    for path in context.find_files("history.jsonl"):
        with catch_errors(path, is_data_loss=False):
            for session_id, (project, *offsets) in context.read_cached(path, _index_prompt_log).items():
                if session_id not in transcript_ids:
                    yield Source(
                        session_id,
                        path,
                        project,
                        fingerprint="",
                        shares_path=True,
                        metadata={"offsets": offsets},
                        layout=PROMPT_LOG,
                        is_partial=True,
                    )


class _TranscriptIndex:
    """The transcripts of a store, and what the source of one needs to know about the other files."""

    def __init__(self, context: DiscoveryContext, extra_globs: tuple[str, ...]) -> None:
        self._transcripts: tuple[list[Sequence[_Transcript]], ...] = ([], [], [])  # by merge rank
        self._summaries: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by directory name
        self._internal_children: defaultdict[str, dict[Path, str]] = defaultdict(dict)  # their kinds, by session id
        self._desktop_ids: set[str] = set()
        self._parent_ids: dict[str, str] = {}  # by child name
        self._ambiguous_names: set[str] = set()  # of children; an id can be as short as 7 digits
        self._cowork_paths: set[Path] = set()
        spool: Spool[_Transcript] = Spool()
        for path in self._iter_paths(context, extra_globs):
            if parsed_name := _parse_transcript_name(path.name):
                name, rank = parsed_name
                with catch_errors(path):
                    if transcript := self._index_header(path, name, context.read_cached(path, _read_header)):
                        self._transcripts[rank].append(spool.store((transcript,)))
        self._output_files: defaultdict[str, list[Path]] = defaultdict(list)  # by session id
        for prefix in ("", f"{COWORK_GLOB}/.claude/") if self._cowork_paths else ("",):
            for path in context.iter_files(f"{prefix}projects/*/*/tool-results/*"):
                self._output_files[path.parts[-3]].append(path)
        self._desktop_sessions = _find_desktop_sessions(context)
        self._desktop_ids.update(self._desktop_sessions)
        self._retention = RetentionSettings(context)

    def _iter_paths(self, context: DiscoveryContext, extra_globs: tuple[str, ...]) -> Iterator[Path]:
        for pattern in (*TRANSCRIPT_GLOBS, *extra_globs):
            yield from context.iter_files(pattern)
        for pattern in TRANSCRIPT_GLOBS:
            for path in context.iter_files(f"{COWORK_GLOB}/.claude/{pattern}"):
                if path not in self._cowork_paths:
                    self._cowork_paths.add(path)
                    yield path

    def _index_header(self, path: Path, name: str, header: Record) -> _Transcript | None:
        """Record what `header` says about other files. Return None if `path` is not a session."""
        if header["summaries"]:
            self._summaries[path.parent.name].update(header["summaries"])
        if header["desktop"]:
            self._desktop_ids.add(name)
        if not name.startswith("agent-"):
            return _Transcript(path, name, name, header["cwd"])
        parent_id = header["session"] or _get_parent_id_from_path(path)
        if kind := INTERNAL_CHILD_KINDS.get(name.split("-")[1], header["warmup"] and WARMUP):
            self._internal_children[parent_id][path] = kind
            return None
        if parent_id and self._parent_ids.setdefault(name, parent_id) != parent_id:
            self._ambiguous_names.add(name)
        return _Transcript(path, name, parent_id, header["cwd"])

    def iter_sources(self) -> Iterator[Source]:
        for path, name, root_session_id, stored_cwd in chain.from_iterable(chain(*self._transcripts)):
            desktop_session = self._desktop_sessions.get(root_session_id, {})
            # A Cowork transcript's cwd is inside a virtual machine.
            cwd = desktop_session.get("cwd") if self._cowork_paths and path in self._cowork_paths else stored_cwd
            related_files = [*self._output_files.get(root_session_id, ())]
            session_id, parent_id, metadata = name, None, {}
            if name.startswith("agent-"):
                session_id, parent_id = name.removeprefix("agent-"), root_session_id
                if name in self._ambiguous_names:
                    session_id = f"{parent_id}-{session_id}"
                related_files.insert(0, path.with_name(f"{name}.meta.json"))
            else:
                summaries = self._summaries.get(path.parts[-2]) if self._summaries else None
                metadata = {"title": desktop_session.get("title"), "summaries": summaries}
            if stored_cwd and (children := self._internal_children.get(name)):
                related_files += children
                metadata["internal_children"] = [(kind, str(child_path)) for child_path, kind in children.items()]
            yield Source(
                session_id,
                path,
                cwd,
                parent_id,
                tuple(related_files),
                metadata,
                project_hint=_get_project_hint(cwd),
                retention_days=self._retention.get_days(path, is_desktop_session=root_session_id in self._desktop_ids),
            )


def _parse_transcript_name(file_name: str) -> tuple[str, int] | None:
    """Return (name without suffixes, merge rank) of a transcript. The live file has the highest rank, and so wins."""
    if file_name.endswith(".jsonl") and ".orphaned-" not in file_name:
        return file_name.removesuffix(".jsonl"), 2
    if match := re.fullmatch(TRANSCRIPT_NAME_PATTERN, file_name):
        return match[1], int(file_name == f"{match[1]}.jsonl.zst")
    return None


def _find_backups(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("pre-compact-session-histories/*-????????-??????.jsonl"):
        with catch_errors(path):
            cwd = context.read_cached(path, _read_header)["cwd"]
            yield Source(path.stem.rsplit("-", 2)[0], path, cwd, project_hint=_get_project_hint(cwd))


def _get_parent_id_from_path(child_path: Path) -> str:
    return next((directory.parent.name for directory in child_path.parents if directory.name == "subagents"), "")


@lru_cache(maxsize=1024)
def _get_project_hint(cwd: str | None) -> ProjectHint:
    index = cwd.replace("\\", "/").find("/.claude/worktrees/") if cwd else -1
    return ProjectHint(cwd[:index] if cwd and index > 0 else None)


def _read_header(path: Path) -> Record:
    """Read `path` up to the first record with a `cwd`. A summary before it usually titles another file."""
    header: Record = {"cwd": None, "session": "", "warmup": False, "desktop": False, "summaries": {}}
    for record in read_jsonl(path):
        match record:
            case {"type": "summary", "leafUuid": str(leaf_uuid), "summary": str(summary)}:
                if not is_api_error_text(summary):
                    header["summaries"][leaf_uuid] = summary
            case {"cwd": str(cwd)} if cwd:
                header.update(cwd=cwd, session=get_str(record, "sessionId"))
                if path.name.startswith("agent-"):
                    task = get_nested(record, "message", "content")
                    header["warmup"] = WARMUP in (task, get_nested(task, 0, "text"))
                else:
                    header["desktop"] = is_desktop_transcript(path, record)
                break
    return header


def _find_desktop_sessions(context: DiscoveryContext) -> dict[str, Record]:
    paths = (*context.find_files(f"{COWORK_GLOB}.json"), *context.find_files("claude-code-sessions/*/*/local_*.json"))
    return {
        desktop_session["id"]: desktop_session
        for desktop_session in (context.read_cached(path, _read_desktop_session) for path in paths)
    }


def _read_desktop_session(path: Path) -> Record:
    desktop_session = read_sidecar_json(path)
    directory = get_str(desktop_session, "userSelectedFolders", 0) or None
    return {
        "id": get_str(desktop_session, "cliSessionId"),
        "title": get_str(desktop_session, "title"),
        "cwd": directory,
    }


def _index_prompt_log(path: Path) -> dict[str, list[Any]]:
    """Map each session id in `history.jsonl` to [project, byte offset of each of its lines...]."""
    sessions: dict[str, list[Any]] = {}
    offset = 0
    for line in read_lines(path):
        record = parse_line(line, 0)
        if session_id := get_str(record, "sessionId"):
            sessions.setdefault(session_id, [get_str(record, "project")]).append(offset)
        offset += len(line)
    return sessions
