"""The `Rule` type and the regex helpers that rules share."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import cache

Span = tuple[int, int, str]  # start, end, kind
Finder = Callable[[str], list[Span] | None]  # unsorted, may overlap; None if the text contains no trigger
MatchHandler = Callable[[re.Match[str]], Iterable[Span]]

ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
MARK_OPENING = "[REDACTED:"


class Rule:
    """A detection rule: `pattern` is matched at the start of each trigger, and `handler` converts a match to spans.

    With `ignore_case`, triggers must be lowercase. `cost` is the approximate time of one `handler` call, in units of
    one failed match.

    To keep the scan linear, a rule may read unbounded input only if it redacts that input or captures it as the group
    `consumed`. The scanner skips the rule's triggers inside either.
    """

    __slots__ = ("cost", "handler", "ignore_case", "pattern", "triggers")

    def __init__(
        self, triggers: Iterable[str], pattern: str, handler: MatchHandler, *, ignore_case: bool = False, cost: int = 8
    ) -> None:
        self.triggers = tuple(triggers)
        self.pattern = f"(?i){pattern}" if ignore_case else pattern
        self.handler = handler
        self.ignore_case = ignore_case
        self.cost = cost


@cache
def compile_regex(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` on first use; a short command needs few of the patterns."""
    return re.compile(pattern, re.ASCII)


def get_preceding_text(text: str, position: int, length: int) -> str:
    return text[position - length if position > length else 0 : position]


def find_run_start(text: str, position: int, alphabet: str, max_length: int) -> int:
    """Return the start of the run of `alphabet` characters that ends at `position`."""
    preceding = get_preceding_text(text, position, max_length)
    start = position - len(preceding) + len(preceding.rstrip(alphabet))
    follows_escape = 0 < start < position and text[start - 1] == "\\" and text[start] in "nrt"
    return start + follows_escape


def find_match_end(pattern: str, text: str, start: int, max_length: int = sys.maxsize // 2) -> int:
    """Return the end of the match of `pattern` at `start`, or `start` if there is none."""
    match = compile_regex(pattern).match(text, start, start + max_length)
    return match.end() if match else start
