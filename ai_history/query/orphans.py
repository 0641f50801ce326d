"""Assignment of orphaned sources, whose link to their session was deleted, to the archived session."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, repeat
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.common.diagnostics import catch_errors
from ai_history.common.json_codec import serialize_json
from ai_history.discovery.found_sessions import FoundSession
from ai_history.discovery.sources import SourceDiscovery
from ai_history.model.lineage import SessionKey
from ai_history.stores.sqlite import get_content_fingerprint

if TYPE_CHECKING:
    from ai_history.decoders.base.source import Source
    from ai_history.query.archived_sessions import ArchivedSession

ArchiveListing = Callable[[], Iterable[tuple[SessionKey, "ArchivedSession"]]]


def collect_sessions(
    discovery: SourceDiscovery,
    agents: Sequence[str],
    list_archived: ArchiveListing,
    forgotten_keys: Collection[SessionKey],
) -> dict[SessionKey, FoundSession]:
    """Return the sessions in the stores of `agents`. Archives are listed only for orphans."""
    get_paths = cache(lambda: {key: session.path for key, session in list_archived()})
    sessions: dict[SessionKey, FoundSession] = {}
    collector, get_fingerprint = discovery.collector, lru_cache(get_content_fingerprint)
    for agent in agents:
        if not (sessions_by_id := discovery.get_sessions(agent)):
            continue
        if any(map(attrgetter("may_be_orphan"), sessions_by_id.values())):
            sources = [session.sources for session in sessions_by_id.values()]
            entries: Iterable[tuple[SessionKey, FoundSession]] = (
                (key, collector.describe_source(source, get_fingerprint))
                for key, source in _assign_orphans(agent, sources, get_paths, forgotten_keys)
                if key[0] in agents
            )
        else:
            entries = zip(zip(repeat(agent), sessions_by_id), sessions_by_id.values(), strict=True)
        collector.add_sessions(sessions, entries)
    return sessions


def _assign_orphans(
    agent: str,
    sources: Collection[Sequence["Source"]],
    get_paths: Callable[[], dict[SessionKey, str]],
    forgotten_keys: Collection[SessionKey],
) -> Iterator[tuple[SessionKey, "Source"]]:
    """Yield each of the `sources` of `agent` under the key of its session."""
    read_content = cache(_read_content)
    for source in _restore_session_ids(agent, sources, get_paths, forgotten_keys):
        key, former_agent = (agent, source.session_id), source.former_agent or ""
        if source.superseded_by and key not in get_paths():
            continue
        if former_agent and key not in (paths := get_paths()):
            if markers := [serialize_json(marker)[1:-1] for marker in source.former_session_markers]:
                candidates = (candidate for candidate in paths if candidate[0] == former_agent)
                matches = (
                    candidate
                    for candidate in candidates
                    if all(marker in read_content(paths[candidate]) for marker in markers)
                )
                key = next(matches, key)
                source = source._replace(session_id=key[1])
            elif any(
                (former_agent, session_id) in keys
                for session_id in (source.session_id, source.parent_id or "")
                for keys in (paths, forgotten_keys)
            ):
                key = former_agent, source.session_id
        yield key, source


def _restore_session_ids(
    agent: str,
    sources: Collection[Sequence["Source"]],
    get_archived_keys: Callable[[], Collection[SessionKey]],
    forgotten_keys: Collection[SessionKey],
) -> Iterator["Source"]:
    """Yield `sources`, replacing the placeholder id of a source with `former_id_prefix` wherever it occurs."""
    from ai_history.decoders.base.copies import ORIGIN_KEY

    ids: dict[str | None, str] = {}
    for source in chain.from_iterable(sources):
        if (prefix := source.former_id_prefix) and (agent, source.session_id) not in get_archived_keys():
            keys = chain(get_archived_keys(), forgotten_keys)
            if len(matches := {key[1] for key in keys if key[0] == agent and key[1].startswith(prefix)}) == 1:
                ids[source.session_id] = matches.pop()
    for source in chain.from_iterable(sources):
        if ids:
            origin_id = ids.get(source.metadata.get(ORIGIN_KEY))
            source = source._replace(
                session_id=ids.get(source.session_id, source.session_id),
                parent_id=ids.get(source.parent_id, source.parent_id),
                metadata={**source.metadata, ORIGIN_KEY: origin_id} if origin_id else source.metadata,
            )
        yield source


def _read_content(path: str) -> bytes:
    with catch_errors(path, is_data_loss=False):
        return Path(path).read_bytes()
    return b""
