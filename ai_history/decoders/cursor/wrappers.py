"""Parsing of user messages as sent to the model: typed text inside `<user_query>`, among injected blocks."""

import re
from typing import NamedTuple

from ai_history.decoders.base import Event

QUERY_OPEN_TAG, QUERY_CLOSE_TAG = "<user_query>", "</user_query>"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
TIMESTAMP_PATTERN = (
    rf"<timestamp>\w+, ({'|'.join(MONTHS)})\w* (\d\d?), (\d{{4}}),? (\d\d?):(\d\d)\s([AP])M "
    r"\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)
FOLLOW_UP_PREFIXES = (
    "Briefly inform the user about the task result",
    "The beginning of the above subagent result is already visible to the user.",
    "Perform any necessary follow-up actions in response to the subagent completion above.",
)
PLAN_BUTTON_PATTERN = (
    r"(?:.*\n\n)?Implement the plan as specified, it is attached for your reference\. Do NOT edit the plan"
)


class UserQuery(NamedTuple):
    typed_text: str | None
    injected_context: str
    timestamp: str | None


def parse_user_query(parts: list[str]) -> UserQuery:
    """Split `parts` at the outermost `<user_query>` tags; the typed text may itself contain these tags."""
    for index, part in enumerate(parts):
        before, _, remaining_text = part.partition(QUERY_OPEN_TAG)
        typed_text, close_tag, after = remaining_text.rpartition(QUERY_CLOSE_TAG)
        if close_tag:
            context_parts = [*parts[:index], before, after, *parts[index + 1 :]]
            injected_context = "\n".join(filter(None, map(str.strip, context_parts)))
            return UserQuery(
                typed_text.removeprefix("\n").removesuffix("\n"), injected_context, _parse_timestamp(injected_context)
            )
    injected_context = "\n".join(parts)
    return UserQuery(None, injected_context, _parse_timestamp(injected_context))


def classify_template_text(query: str) -> Event | None:
    """Return the event type if Cursor generated `query` on the user's behalf, else None."""
    return (
        "notice" if query.startswith(FOLLOW_UP_PREFIXES) else "task" if re.match(PLAN_BUTTON_PATTERN, query) else None
    )


def is_injected(text: str) -> bool:
    """Return whether `text` is a Cursor block such as `<user_info>` or `<rules>`, rather than pasted markup."""
    return bool(re.match(r"\s*<([a-z]+(?:_[a-z]+)+|rules|timestamp)[ >]", text)) and text.rstrip().endswith(">")


def _parse_timestamp(injected_context: str) -> str | None:
    if not (match := re.search(TIMESTAMP_PATTERN, injected_context)):
        return None
    month, day, year, hour, minute, meridiem, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (meridiem == "P")
    zone = f"{sign or '+'}{zone_hours:0>2}:{zone_minutes:0>2}"
    return f"{year}-{MONTHS.index(month) + 1:02}-{day:0>2}T{hours:02}:{minute}{zone}"
