"""What the inventory needs to know about the sources of each session, without reading them again."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ai_history.common.disk_collections import Spool
from ai_history.common.fingerprints import get_fingerprint_mtime
from ai_history.common.hashing import compute_state_key

if TYPE_CHECKING:
    from ai_history.decoders.base.source import Source

SECONDS_PER_DAY = 86400

Key = TypeVar("Key")
Origin = tuple[str | None, str | None, str | None, bool]  # a source's `cwd`, then the fields of its `project_hint`


class FoundSession(NamedTuple):
    origins: tuple[Origin, ...]  # of each source
    parent_id: str | None
    state: int  # a digest that changes whenever decoding the sources may give a different result
    deletion_time: float | None  # when the agent will have deleted every source, in seconds since the epoch
    may_be_orphan: bool  # the archives determine which session a source belongs to
    sources: Sequence["Source"]


class SessionCollector:
    """Groups sources by a key."""

    def __init__(self) -> None:
        self._spool: Spool[Source] = Spool()
        self._origins: dict[tuple[Origin, ...], tuple[Origin, ...]] = {}  # one object for each value

    def describe_source(
        self, source: "Source", get_fingerprint: Callable[[str], str], *, store: bool = True
    ) -> FoundSession:
        """Without `store`, the caller must replace the `sources` of the result, which hold `source` in memory."""
        path = str(source.path)
        version = get_fingerprint(path) if source.fingerprint is None else source.fingerprint
        related_fingerprints = source.related_files and [
            (name, get_fingerprint(name)) for name in map(str, source.related_files)
        ]
        state = compute_state_key((path, version, related_fingerprints, source.cwd, source.parent_id, source.metadata))
        days, origins = source.retention_days, ((source.cwd, *source.project_hint),)
        return FoundSession(
            self._origins.setdefault(origins, origins),
            source.parent_id,
            int(state, 16),
            None if days is None else get_fingerprint_mtime(get_fingerprint(path)) + days * SECONDS_PER_DAY,
            bool(source.superseded_by or source.former_agent or source.former_id_prefix),
            self._spool.store((source,)) if store else (source,),
        )

    def add_sessions(self, sessions: dict[Key, FoundSession], additions: Iterable[tuple[Key, FoundSession]]) -> None:
        """Add `additions` to `sessions`, merging those that have the same key."""
        for key, session in additions:
            if (earlier := sessions.setdefault(key, session)) is not session:
                sessions[key] = self._merge_sessions(earlier, session)

    def _merge_sessions(self, first: FoundSession, second: FoundSession) -> FoundSession:
        return FoundSession(
            first.origins + second.origins,
            first.parent_id or second.parent_id,
            int(compute_state_key((first.state, second.state)), 16),
            None
            if first.deletion_time is None or second.deletion_time is None
            else max(first.deletion_time, second.deletion_time),
            first.may_be_orphan or second.may_be_orphan,
            self._spool.store((*first.sources, *second.sources)),
        )
