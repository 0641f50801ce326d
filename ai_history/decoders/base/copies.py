"""Detection of forks in stores that copy a session's records without recording their origin."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from ai_history.decoders.base.source import Source

ORIGIN_KEY = "origin"
INHERITED_COUNT_KEY = "inherited_count"


def link_copied_sessions(
    keyed_sources: Iterable[tuple[str, Source]],
    read_record_ids: Callable[[Source], Sequence[str]],
    get_creation_order: Callable[[Source], Any],
) -> Iterator[Source]:
    """Yield each source, adding `ORIGIN_KEY` and `INHERITED_COUNT_KEY` to the metadata of a fork.

    `keyed_sources` pairs each source with the id of a record that all of its forks share, or with "". The callbacks
    run only for sources with a shared key. The origin is the earlier session that has most of the leading records.
    """
    groups: defaultdict[str, list[Source]] = defaultdict(list)
    for key, source in keyed_sources:
        groups[key].append(source)
    for key, sources in groups.items():
        if not key or len(sources) == 1:
            yield from sources
            continue
        earlier_ids: dict[str, set[str]] = {}
        for source in sorted(sources, key=get_creation_order):
            record_ids = read_record_ids(source)
            counts = {
                session_id: len(list(takewhile(ids.__contains__, record_ids)))
                for session_id, ids in earlier_ids.items()
                if session_id != source.session_id
            }
            earlier_ids[source.session_id] = set(record_ids)
            if any(counts.values()):
                origin_id = max(counts, key=counts.__getitem__)
                link = {ORIGIN_KEY: origin_id, INHERITED_COUNT_KEY: counts[origin_id]}
                source = source._replace(metadata={**source.metadata, **link})
            yield source
