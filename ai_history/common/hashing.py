"""Short digests of values."""

import marshal
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from typing import Any

from stringzilla import sha256  # type: ignore[import-not-found]

from ai_history.common.json_codec import serialize_json

KEY_LENGTH = 24  # in hexadecimal digits
MARSHAL_VERSION = 2  # later ones encode object identity, so that equal values can differ


def compute_digest(value: object, size: int = 12) -> str:
    """Return a digest of `value` that is stable across releases, and so may be stored in an archive."""
    return _compute_stable_digest(serialize_json(value), size)


def compute_record_key(value: object) -> str:
    """Return a stable digest of `repr(value)` for the data directory, which needs no JSON library."""
    return _compute_stable_digest(repr(value).encode(), KEY_LENGTH // 2)


def _compute_stable_digest(content: bytes, size: int) -> str:
    import hashlib  # it loads OpenSSL, which takes 5% of a cached `stats`

    return hashlib.blake2b(content, digest_size=size).hexdigest()


def compute_cache_key(value: object) -> str:
    """Return a digest of `repr(value)` for the cache."""
    return _compute_cache_digest(repr(value).encode())


def compute_state_key(value: Any) -> str:
    """Like `compute_cache_key`, but valid for one Python version, and faster for plain built-in types."""
    try:
        return _compute_cache_digest(marshal.dumps(value, MARSHAL_VERSION))
    except ValueError:
        return compute_cache_key(value)


def _compute_cache_digest(content: bytes) -> str:
    digest: bytes = sha256(content)
    return digest.hex()[:KEY_LENGTH]


class RecordKeySet(Set[str]):
    """An immutable set of results of `compute_record_key`, in a fifth of the memory of a `frozenset`."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._content = "".join(sorted({key for key in keys if len(key) == KEY_LENGTH}))
        self._offsets = range(0, len(self._content), KEY_LENGTH)

    def __contains__(self, key: Any) -> bool:
        index = bisect_left(self._offsets, key, key=self._get_key)
        return index < len(self._offsets) and self._get_key(self._offsets[index]) == key

    def __iter__(self) -> Iterator[str]:
        return iter([self._content[offset : offset + KEY_LENGTH] for offset in self._offsets])

    def __len__(self) -> int:
        return len(self._offsets)

    def _get_key(self, offset: int) -> str:
        return self._content[offset : offset + KEY_LENGTH]
