"""Multi-literal search with `str.find` for short inputs and Hyperscan for long ones."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress, count, repeat
from operator import contains

Hit = tuple[int, int]  # the literal's index, and the offset of its end
Literal = tuple[str, bool]  # the text, and whether case is ignored

# Loading Hyperscan takes about as long as searching this many characters without it, and short commands need fewer.
PLAIN_SEARCH_CHARACTERS = 60_000
CALL_OVERHEAD_CHARACTERS = 100


@cache
def is_hyperscan_installed() -> bool:
    """Hyperscan is a dependency only on the platforms for which it has a wheel."""
    from importlib.util import find_spec

    return find_spec("hyperscan") is not None


def lower_ascii(text: str) -> str:
    """Return `text` in lowercase, with "?" for each non-ASCII character. `str.lower` can change the length."""
    return text.encode("ascii", "replace").lower().decode()


class TriggerSearch:
    """`search(text)` appends to `hits`, sorted by end offset. Not thread-safe."""

    def __init__(self, literals: Sequence[Literal]) -> None:
        self.hits: list[Hit] = []
        self.search: Callable[[str], None] = self._search_with_find
        self._literals = literals
        self._lowered_literals = [literal.lower() for literal, _ in literals]
        self._searched_length = 0

    def _search_with_find(self, text: str) -> None:
        self._searched_length += len(text) + CALL_OVERHEAD_CHARACTERS
        if self._searched_length > PLAIN_SEARCH_CHARACTERS and is_hyperscan_installed():
            self.search = self._build_hyperscan_search()
            self.search(text)
            return
        lowered = lower_ascii(text)
        for index in compress(count(), map(contains, repeat(lowered), self._lowered_literals)):
            literal, ignore_case = self._literals[index]
            haystack, start = lowered if ignore_case else text, -1
            while (start := haystack.find(literal, start + 1)) >= 0:
                self.hits.append((index, start + len(literal)))
        self.hits.sort(key=lambda hit: hit[1])

    def _build_hyperscan_search(self) -> Callable[[str], None]:
        import hyperscan

        database = hyperscan.Database()
        database.compile(
            expressions=[literal.encode() for literal, _ in self._literals],
            ids=list(range(len(self._literals))),
            flags=[hyperscan.HS_FLAG_CASELESS if ignore_case else 0 for _, ignore_case in self._literals],
            literal=True,
        )
        scan, hits = database.scan, self.hits

        def record_hit(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            hits.append((index, end))

        def search(text: str) -> None:
            # One byte per character preserves offsets.
            scan(text.encode() if text.isascii() else text.encode("latin-1", "replace"), record_hit)

        return search
