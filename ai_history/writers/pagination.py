"""Distribute content over files that a git host renders whole; GitHub truncates Markdown at 512 KB."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

# A file has at most 500,000 bytes. The difference is for links, the metadata comment and CRLF line endings.
MAX_CONTENT_BYTES = 400_000

Item = TypeVar("Item")


def paginate(
    items: Iterable[Item], get_size: Callable[[Item], int], max_size: int, initial_size: int = 0
) -> Iterator[list[Item]]:
    """Yield `items` in groups of at most `max_size`. The first group, which may be empty, starts at `initial_size`."""
    group: list[Item] = []
    size = initial_size
    for item in items:
        item_size = get_size(item)
        if size and size + item_size > max_size:
            yield group
            group, size = [], 0
        group.append(item)
        size += item_size
    yield group
