"""Read the cached usage, and select it so that a turn that several sessions or stores record counts once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ai_history.query.inventory import SessionInventory
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession, SummaryCache
from ai_history.query.usage_buckets import USAGE_EXTRACT, UsageBucket


def read_buckets(summary_cache: SummaryCache, session: ListedSession) -> list[UsageBucket]:
    return list(map(UsageBucket._make, summary_cache.load_extract(session, USAGE_EXTRACT, 0) or ()))


def iter_unique_buckets(selection: SessionSelection) -> Iterator[tuple[ListedSession, list[UsageBucket]]]:
    """Yield the matching sessions with their buckets. A session with inherited usage may be yielded twice.

    A turn that several sessions share counts for the oldest. Inherited usage counts only if its origin is in no
    store or archive, and no other session has the same response.
    """
    ids_by_agent: defaultdict[str, set[int]] = defaultdict(set)
    origins, orphans = _OriginIndex(selection), []
    for session in sorted(
        selection.matching_sessions,
        key=lambda session: (session.summary.created_at, session.updated_at, session.extract_key),
    ):
        buckets = read_buckets(selection.summary_cache, session)
        inherited_buckets = [bucket for bucket in buckets if bucket.is_inherited]
        if inherited_buckets and not origins.has_origin(session):
            orphans.append((session, inherited_buckets))
        own_buckets = [bucket for bucket in buckets if not bucket.is_inherited]
        yield session, _drop_counted_turns(own_buckets, "id_hashes", ids_by_agent[session.group.agent])
    contents_by_agent = _collect_content_hashes(selection, {session.group.agent for session, _ in orphans})
    for session, buckets in orphans:
        buckets = _drop_counted_turns(buckets, "id_hashes", ids_by_agent[session.group.agent])
        yield session, _drop_counted_turns(buckets, "content_hashes", contents_by_agent[session.group.agent])


def _drop_counted_turns(buckets: list[UsageBucket], hash_field: str, counted_hashes: set[int]) -> list[UsageBucket]:
    """Return `buckets` without the turns whose hash is in `counted_hashes`, and add the others' hashes to it."""
    hashes = _unpack_hashes(b"".join([getattr(bucket, hash_field) for bucket in buckets]))
    if not counted_hashes.isdisjoint(hashes):
        buckets = [
            turn
            for bucket in buckets
            for turn in bucket.split_turns()
            if counted_hashes.isdisjoint(_unpack_hashes(getattr(turn, hash_field)))
        ]
    counted_hashes.update(hashes)
    return buckets


def _unpack_hashes(hashes: bytes) -> list[int]:
    return memoryview(hashes).cast("q").tolist()


def _collect_content_hashes(selection: SessionSelection, agents: set[str]) -> dict[str, set[int]]:
    """Return the content hashes of each agent's own responses, in matching sessions or not."""
    hashes_by_agent: dict[str, set[int]] = {agent: set() for agent in agents}
    for session in selection.all_sessions:
        if session.group.agent in agents:
            for bucket in read_buckets(selection.summary_cache, session):
                if not bucket.is_inherited:
                    hashes_by_agent[session.group.agent].update(_unpack_hashes(bucket.content_hashes))
    return hashes_by_agent


class _OriginIndex:
    """Looks up origins by id alone, since a session may mirror one of another agent."""

    def __init__(self, selection: SessionSelection) -> None:
        self._selection = selection

    def has_origin(self, session: ListedSession) -> bool:
        """Return whether a store or an archive has the usage of the session that `session` inherits from."""
        origin_id = session.summary.origin_session_id or session.parent_id
        if origin_id in self._has_usage_by_id:  # a prompt history may outlive the transcript
            return self._has_usage_by_id[origin_id]
        return origin_id is not None and origin_id in self._stored_ids

    @cached_property
    def _has_usage_by_id(self) -> dict[str | None, bool]:
        summaries = [session.summary for session in self._selection.all_sessions]
        ids_with_usage = {summary.id for summary in summaries if summary.usage}
        return {summary.id: summary.id in ids_with_usage for summary in summaries}

    @cached_property
    def _stored_ids(self) -> set[str]:
        """The ids in every project and of every agent, whatever the query selects."""
        inventory = self._selection.inventory
        keys = set(inventory.discovered_keys)
        if inventory.scope.agents:
            scope = inventory.scope._replace(agents=(), roots=())
            keys |= SessionInventory(scope, inventory.config, read_only=True).discovered_keys
        return {session_id for _, session_id in keys}
