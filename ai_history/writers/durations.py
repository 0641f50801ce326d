"""Format the duration of a session."""


def format_exact_duration(seconds: float) -> str:
    """Return `seconds` in at most two units, as in "2h 5m". Seconds are shown only below one minute."""
    hours, minutes = divmod(int(seconds) // 60, 60)
    days, hours = divmod(hours, 24)
    units = ((days, "d"), (hours, "h")) if days else ((hours, "h"), (minutes, "m"))
    return " ".join([f"{value}{suffix}" for value, suffix in units if value]) or f"{int(seconds)}s"
