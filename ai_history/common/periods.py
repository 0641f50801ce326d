"""Parse the dates and durations that users type."""

import re
from datetime import date, datetime, time, timedelta

from ai_history.common.timestamps import format_timestamp

DURATION_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def parse_period(text: str) -> tuple[str, str]:
    """Return the UTC start and end of the period that `text` names in local time. Raise ValueError."""
    try:
        start, end = _parse_bounds(text.strip().lower())
        return format_timestamp(start), format_timestamp(end)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"invalid date {text!r}; expected 2026-06-29, 2026-06, 2026, 2026-06-29T14:30, today, yesterday,"
            " 12h, 7d or 2w"
        ) from None


def _parse_bounds(text: str) -> tuple[datetime, datetime]:
    today, one_day = datetime.combine(date.today(), time()), timedelta(days=1)
    if match := re.fullmatch(r"(\d+) ?([hdw])", {"today": "0d", "yesterday": "1d"}.get(text, text)):
        age = timedelta(**{DURATION_UNITS[match[2]]: int(match[1])})
        return (datetime.now() - age,) * 2 if match[2] == "h" else (today - age, today - age + one_day)
    if match := re.fullmatch(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?", text):
        start = datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1))
        if match[3]:
            return start, start + one_day
        last_month = start.month if match[2] else 12
        return start, datetime(start.year + last_month // 12, last_month % 12 + 1, 1)
    start = datetime.fromisoformat(text.upper())
    match = re.search(r"[t ]\d\d(:?\d\d)?(:?\d\d)?([.,])?", text)
    precision = ("hours", "minutes", "seconds", "milliseconds")[match.lastindex or 0] if match else "days"
    return start, start + timedelta(**{precision: 1})
