"""Convert stored times to the JSONL schema's UTC timestamps."""

from datetime import UTC, datetime


def format_timestamp(value: datetime) -> str:
    return value.astimezone(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def parse_timestamp(value: object) -> tuple[str, bool]:
    """Parse ISO 8601 or an epoch in s, ms, µs or ns. Return (timestamp or "", whether the zone was assumed)."""
    try:
        if isinstance(value, str):
            if value[4:20:3] == "--T::." and value[23:] == "Z" and value >= "2000":
                datetime.fromisoformat(value)
                return value, False  # already normalized, as in most stores
            if value.replace(".", "", 1).isdigit():
                return parse_timestamp(float(value))
            value = datetime.fromisoformat(value)
        elif isinstance(value, (int, float)) and 1e8 < value < 1e20:
            while value >= 1e11:
                value /= 1000
            value = datetime.fromtimestamp(value, UTC)
        if isinstance(value, datetime) and value.year >= 2000:  # stores write a zero time for "unset"
            return format_timestamp(value), value.tzinfo is None
    except (ValueError, OverflowError, OSError):
        pass
    return "", True


def normalize_timestamp(value: object) -> str:
    """Return `value` as a UTC timestamp that sorts chronologically, or "" if it is invalid."""
    return parse_timestamp(value)[0]


def assume_utc(value: object) -> object:
    """Mark a `value` without a time zone as UTC, as for SQLite's CURRENT_TIMESTAMP."""
    return f"{value}Z" if isinstance(value, str) and parse_timestamp(value)[1] else value


def to_local_time(timestamp: str) -> datetime:
    """Return `timestamp` in the local time zone, or unconverted if the result is out of the platform's range."""
    instant = datetime.fromisoformat(timestamp)
    try:
        return instant.astimezone()
    except (OverflowError, ValueError, OSError):
        return instant


def format_duration(seconds: float) -> str:
    for suffix, divisor in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= divisor:
            return f"{int(seconds // divisor)}{suffix}"
    return f"{int(seconds)}s"
