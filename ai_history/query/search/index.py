"""The cached form of a session's text.

Fields are grouped into tiers by their weight in the ranking. Each tier has a vocabulary (its distinct tokens), which
every search scans, and its compressed fields, which are read only if the vocabulary shows that they can rank.
"""

import marshal
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from ai_history.model import Session
from ai_history.query.extracts import Extract
from ai_history.query.search.fields import SearchField, iter_conversation_fields, iter_output_fields
from ai_history.query.search.phrase import fold_text, normalize_words
from ai_history.stores.compressed import import_zstd

COMPRESSION_LEVEL = 3
VOCABULARY_PART, TEXT_PART = range(2)
VOCABULARY_SEPARATOR = b"\0"
VOCABULARY_TERMINATOR = b"\1"  # follows the last separator, and shows that a cache file is complete
FIELD_SEPARATOR = b"\n"


class Tier(NamedTuple):
    field_names: tuple[str, ...]
    weight: float
    has_field_vocabularies: bool = False  # larger, but shows which terms occur in the same field


CONVERSATION_TIERS = (
    Tier(("title", "prompt"), 1.0, has_field_vocabularies=True),
    Tier(("reply", "task", "page"), 0.85, has_field_vocabularies=True),
    Tier(("reasoning", "toolCall"), 0.55),
)
OUTPUT_TIERS = (Tier(("toolOutput",), 0.45),)


def encode_fields(tiers: Sequence[Tier], fields: Iterable[SearchField]) -> tuple[bytes, bytes]:
    """Return the vocabularies and the compressed fields of `tiers`."""
    fields = list(fields)
    vocabularies, blocks = [], []
    for tier in tiers:
        tier_fields = [field for field in fields if field.name in tier.field_names]
        texts = [field.text for field in tier_fields]
        if texts and not tier.has_field_vocabularies:
            texts = ["\n".join(texts)]
        vocabularies.append(FIELD_SEPARATOR.join(map(_build_vocabulary, texts)))
        blocks.append(import_zstd().compress(marshal.dumps([*map(tuple, tier_fields)]), COMPRESSION_LEVEL))
    return VOCABULARY_SEPARATOR.join([*vocabularies, VOCABULARY_TERMINATOR]), marshal.dumps(blocks)


def decode_fields(text_part: bytes, tier_index: int) -> list[SearchField]:
    """Return the fields of one tier. Raise ValueError if `text_part` is corrupt."""
    zstd = import_zstd()
    try:
        return list(map(SearchField._make, marshal.loads(zstd.decompress(marshal.loads(text_part)[tier_index]))))
    except (EOFError, LookupError, TypeError, zstd.ZstdError) as error:
        raise ValueError(f"corrupt search text in tier {tier_index}") from error


def _build_vocabulary(text: str) -> bytes:
    """Return the distinct tokens of `text`, each between spaces."""
    # Repeated lines are frequent in tool calls, and most lines are ASCII, which folds much faster.
    lines = set(text.split("\n"))
    parts = "\n".join(filter(str.isascii, lines)), "\n".join(filterfalse(str.isascii, lines))
    return b" %b " % b" ".join(set(b" ".join([normalize_words(fold_text(part)) for part in parts]).split()))


def _encode_session(
    tiers: Sequence[Tier], iter_fields: Callable[[Session], Iterator[SearchField]], session: Session
) -> tuple[bytes, bytes]:
    return encode_fields(tiers, iter_fields(session))


CONVERSATION_EXTRACT = Extract(
    ("conversation-vocabulary", "conversation"), partial(_encode_session, CONVERSATION_TIERS, iter_conversation_fields)
)
OUTPUT_EXTRACT = Extract(("output-vocabulary", "output"), partial(_encode_session, OUTPUT_TIERS, iter_output_fields))
TIERS_BY_EXTRACT = {CONVERSATION_EXTRACT: CONVERSATION_TIERS, OUTPUT_EXTRACT: OUTPUT_TIERS}


def get_search_extracts(*, include_tool_output: bool) -> list[Extract]:
    return [CONVERSATION_EXTRACT, OUTPUT_EXTRACT] if include_tool_output else [CONVERSATION_EXTRACT]
