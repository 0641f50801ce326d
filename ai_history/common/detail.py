"""The levels that select how much of a session a page shows."""

from typing import Literal, get_args

from ai_history.common.errors import UsageError

Detail = Literal["prose", "tools", "full"]
DETAIL_LEVELS: tuple[Detail, ...] = get_args(Detail)
DEFAULT_DETAIL: Detail = "tools"


def validate_detail(detail: object) -> Detail:
    for level in DETAIL_LEVELS:
        if level == detail:
            return level
    raise UsageError(f"invalid detail level {detail!r}; expected one of {', '.join(DETAIL_LEVELS)}")
