"""Pre-aggregate a session's turns for the cache, independently of prices, time zone and filters."""

import marshal
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ai_history.common.hashing import MARSHAL_VERSION
from ai_history.model import Session
from ai_history.query.extracts import Extract
from ai_history.query.pricing.rates import Product
from ai_history.query.pricing.requests import RequestDetails, read_request_details
from ai_history.stores.compressed import import_zstd

if TYPE_CHECKING:
    from ai_history.model.turn import Turn, Usage


class Amounts(NamedTuple):
    prompt_count: int = 0
    response_count: int = 0
    tool_call_count: int = 0
    tool_failure_count: int = 0
    # The attributes of `Usage`
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float = 0
    hour_cache_write_count: int = 0
    web_search_count: int = 0
    request_count: int = 0

    @property
    def token_count(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class UsageBucket(NamedTuple):
    """The sum of turns with the same UTC day and first four fields. A query splits it only if it must."""

    product: Product  # a plain tuple when loaded
    branch: str | None
    is_inherited: bool
    has_request_details: bool
    timestamps: tuple[str, str]  # first and last
    context_sizes: tuple[int, int]  # smallest and largest
    amounts: tuple[Any, ...]  # the fields of `Amounts`
    tool_counts: dict[str, tuple[int, int]]  # name -> calls, failures
    id_hashes: bytes  # 8 bytes per turn
    content_hashes: bytes  # 8 bytes per turn with usage; equal in copies that have other ids and timestamps
    packed_turns: bytes = b""  # the `_TurnRow` of each turn, compressed; empty if the bucket is a single turn

    def split_turns(self) -> "list[UsageBucket]":
        if not self.packed_turns:
            return [self]
        key = self[:4]
        return [_build_turn_bucket(key, row) for row in marshal.loads(import_zstd().decompress(self.packed_turns))]


_BucketKey = tuple[Any, str | None, bool, bool]  # the first fields of `UsageBucket`
# Timestamp, context size, amounts, the tool name of each call and of each failed call, id hash, content hash
_TurnRow = tuple[str, int, tuple[Any, ...], Sequence[str], Sequence[str], bytes, bytes]

_NO_REQUEST = RequestDetails(is_complete=True)
_NO_COUNTS = (0,) * 6


def build_buckets(turns: Session) -> list[UsageBucket]:
    return [_build_bucket(key[1:], rows) for key, rows in _group_turn_rows(turns).items()]


def sum_amounts(amounts: Sequence[tuple[Any, ...]]) -> Amounts:
    return Amounts(*map(sum, zip(*amounts, strict=True)))


def _group_turn_rows(turns: Session) -> dict[tuple[str, *_BucketKey], list[_TurnRow]]:
    """Return a row for each turn that counts, by UTC day and key. A prompt belongs to the model that answered it."""
    rows_by_key: defaultdict[tuple[str, *_BucketKey], list[_TurnRow]] = defaultdict(list)
    answering_model = next(((turn.model, turn.provider) for turn in reversed(turns) if turn.model), (None, None))
    for turn in reversed(turns):
        model = (turn.model, turn.provider) if turn.model else answering_model
        if not turn.event:
            answering_model = model
        is_inherited = turn.inherited
        usage, role = (turn.inherited_usage, "system") if is_inherited else (turn.usage, turn.role)
        if not usage and role == "system":
            continue
        tool_names = [call.name for call in turn.tool_calls] if turn.tool_calls else ()
        details, counts, content_hash = _NO_REQUEST, _NO_COUNTS, b""
        if usage:
            details, counts = read_request_details(turn, usage), _get_counts(usage)
            content_hash = _hash_value((counts[:4], turn.text, tool_names))
        if is_inherited:
            tool_names = ()
        failed_names = tool_names and _list_failed_tools(turn)
        modes, region, context_size, hour_count, search_count, is_complete = details
        amounts = (
            role == "user",
            role == "assistant",
            len(tool_names),
            len(failed_names),
            *counts,
            hour_count,
            search_count,
            usage is not None,
        )
        timestamp = turn.timestamp
        rows_by_key[timestamp[:10], (*model, modes, region), turn.git_branch, is_inherited, is_complete].append(
            (timestamp, context_size, amounts, tool_names, failed_names, _hash_value(turn.id), content_hash)
        )
    return rows_by_key


def _get_counts(usage: "Usage") -> tuple[Any, ...]:
    return (
        usage.input or 0,
        usage.output or 0,
        usage.cache_read or 0,
        usage.cache_write or 0,
        usage.reasoning or 0,
        usage.cost or 0,
    )


def _list_failed_tools(turn: "Turn") -> Sequence[str]:
    failed_ids = {result.call_id for result in turn.tool_results if result.is_error}
    return [call.name for call in turn.tool_calls if call.id in failed_ids] if failed_ids else ()


def _hash_value(value: Any) -> bytes:
    return blake2b(marshal.dumps(value, MARSHAL_VERSION)).digest()[:8]


def _build_bucket(key: _BucketKey, rows: list[_TurnRow]) -> UsageBucket:
    if len(rows) == 1:
        return _build_turn_bucket(key, rows[0])
    timestamps, all_sizes, amounts, tool_names, failed_names, id_hashes, content_hashes = zip(*rows, strict=True)
    context_sizes = list(compress(all_sizes, content_hashes)) or [0]
    return UsageBucket(
        *key,
        (min(timestamps), max(timestamps)),
        (min(context_sizes), max(context_sizes)),
        tuple(sum_amounts(amounts)),
        _count_tool_calls(chain.from_iterable(tool_names), chain.from_iterable(failed_names)),
        b"".join(id_hashes),
        b"".join(content_hashes),
        import_zstd().compress(marshal.dumps(cast(Any, rows), MARSHAL_VERSION), 1),
    )


def _build_turn_bucket(key: _BucketKey, row: _TurnRow) -> UsageBucket:
    timestamp, context_size, amounts, tool_names, failed_names, id_hash, content_hash = row
    tool_counts = _count_tool_calls(tool_names, failed_names) if tool_names else {}
    return UsageBucket(
        *key, (timestamp, timestamp), (context_size, context_size), amounts, tool_counts, id_hash, content_hash
    )


def _count_tool_calls(tool_names: Iterable[str], failed_names: Iterable[str]) -> dict[str, tuple[int, int]]:
    failure_counts = Counter(failed_names)
    return {name: (call_count, failure_counts.get(name, 0)) for name, call_count in Counter(tool_names).items()}


def _build_parts(turns: Session) -> tuple[bytes]:
    rows: Any = list(map(tuple, build_buckets(turns)))
    return (marshal.dumps(rows),)


USAGE_EXTRACT = Extract(("usage",), _build_parts)
