"""Run one agent's decoder to find its sources, reading only file metadata and small cached headers."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import Diagnostic, catch_errors, collect_diagnostics, report_diagnostics
from ai_history.common.json_codec import make_serializable, parse_json, serialize_json
from ai_history.decoders.base.accessors import get_str
from ai_history.decoders.base.context import DiscoveryContext, Value
from ai_history.decoders.base.source import ProjectHint, Source
from ai_history.decoders.base.undecoded import probe_for_messages, report_undecoded_messages
from ai_history.decoders.registry import AGENTS, AgentSpec
from ai_history.discovery.inputs import DiscoveryInputs
from ai_history.stores.home import HomeDirectory

OPTIONAL_TEXT_TYPES = frozenset({str, type(None)})

HeaderRow = tuple[str, Any, list[tuple[object, ...]]]  # file fingerprint, the reader's result, its diagnostics


class AgentRun:
    """The `DiscoveryBackend` of `agent`."""

    def __init__(
        self,
        agent: AgentSpec,
        inputs: DiscoveryInputs,
        header_path: Path,
        uncached_ids: Collection[str],
        list_directories: Callable[[str], list[str]],
    ) -> None:
        """A header that mentions one of `uncached_ids` is not cached, since it may contain that session's title."""
        self._agent = agent
        self._inputs = inputs
        self._headers = CacheTable[HeaderRow](header_path)
        self._uncached_ids = uncached_ids
        self._used_header_hashes: set[int] = set()
        self._unrecognized_paths: list[Path] = []
        self._list_directories = list_directories

    def iter_sources(self, home: HomeDirectory, roots: list[Path], *, is_explicit_root: bool) -> Iterator[Source]:
        """Yield the sources under `roots`. An exception is reported, and ends the iteration."""
        with catch_errors(roots[0]):
            context, has_sources = DiscoveryContext(self._agent.name, home, roots, self), False
            for source in self._agent.decoder.discover_sources(context):
                has_sources = True
                yield _sanitize_source(source)
            if is_explicit_root and not has_sources and roots[0].is_dir():
                suffix_context = DiscoveryContext(self._agent.name, home, roots, self, match_suffixes=True)
                yield from map(_sanitize_source, self._agent.decoder.discover_sources(suffix_context))
            self._unrecognized_paths += context.list_unrecognized_files()

    def report_unused_files(
        self, sources: Iterable[Source], session_ids: Collection[str], diagnostics: Iterable[Diagnostic]
    ) -> None:
        """Report each found file that contains messages but belongs to none of `sources`, nor to its directory."""
        if not (unused_paths := {path for path in self._unrecognized_paths if path.parent.name not in session_ids}):
            return
        unused_paths.difference_update(path for source in sources for path in (source.path, *source.related_files))
        reported_paths = {diagnostic.path for diagnostic in diagnostics}
        for path in sorted(unused_paths):
            with catch_errors(path):
                if str(path) not in reported_paths and self.read_cached(path, probe_for_messages):
                    report_undecoded_messages(path)

    def save_headers(self, *, is_complete: bool) -> None:
        """With `is_complete`, the headers that this run did not use are deleted."""
        if is_complete:
            self._headers.delete_rows(key for key in self._headers.rows if hash(key) not in self._used_header_hashes)
        self._headers.save()

    def find_paths(self, directory: Path, pattern: str) -> list[str]:
        return self._inputs.find_paths(directory, pattern)

    def get_known_directories(self, agent: str) -> list[str]:
        return self._list_directories(agent)

    def get_session_ids(self, agent: str, other_agent: str) -> Collection[str]:
        if other_agent not in AGENTS[agent].session_ids_from:
            raise ValueError(f"{other_agent} is not in the session_ids_from of {agent}")
        return self._inputs.get_session_ids(other_agent)

    def get_store_locations(self, agent: str) -> tuple[str, ...]:
        return AGENTS[agent].locations

    def read_cached(self, path: Path, read: Callable[[Path], Value]) -> Value:
        return self._read_through_cache(path, read, lambda _: read(path))

    def read_incremental(self, path: Path, read: Callable[[Path, Value | None], Value]) -> Value:
        return self._read_through_cache(path, read, lambda previous: read(path, previous))

    def _read_through_cache(
        self, path: Path, reader: Callable[..., Value], read: Callable[[Value | None], Value]
    ) -> Value:
        """Return the cached result of `reader` for `path`; if the file has changed, call `read` with that result."""
        name = str(path)
        key, fingerprint = f"{reader.__module__}.{reader.__name__} {name}", self._inputs.get_fingerprint(name)
        self._used_header_hashes.add(hash(key))
        row = self._headers.rows.get(key)
        if row is None or row[0] != fingerprint:
            with collect_diagnostics() as diagnostics:
                header = parse_json(serialize_json(read(row[1] if row else None)))
            row = fingerprint, header, list(map(tuple, diagnostics))
            row_text = repr((key, row)) if self._uncached_ids else ""
            if any(session_id in row_text for session_id in self._uncached_ids):
                self._headers.delete_rows([key])
            elif not any(diagnostic.is_data_loss for diagnostic in diagnostics):  # the failure may be transient
                self._headers.set_row(key, row)
        if row[2]:
            report_diagnostics(map(Diagnostic._make, row[2]))
        value: Value = row[1]
        return value


def _sanitize_source(source: Source) -> Source:
    """Drop the fields of `source` that should be strings but were read from stored data of another type."""
    session_id, path, cwd, parent_id = source[:4]
    repository, remote_url, is_temporary_worktree = source.project_hint
    optional_texts = (cwd, parent_id, repository, remote_url)
    is_plain_id = type(session_id) is str and session_id.isascii()
    if is_plain_id and "" not in optional_texts and OPTIONAL_TEXT_TYPES.issuperset(map(type, optional_texts)):
        return source
    hint = ProjectHint(get_str(repository) or None, get_str(remote_url) or None, is_temporary_worktree)
    source = source._replace(project_hint=hint)
    return Source(
        make_serializable(str(session_id)), path, get_str(cwd) or None, get_str(parent_id) or None, *source[4:]
    )
