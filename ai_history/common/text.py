"""Formatting of short strings."""


def truncate_line(text: str, limit: int) -> str:
    """Return `text` as one line of at most `limit` characters. Redact first: a truncated secret is not detected."""
    line = " ".join((text if len(text) <= limit else text.lstrip()[: 8 * limit]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def split_terms(text: str) -> list[str]:
    """Split `text` into words, keeping each part between double quotes as one phrase."""
    parts = enumerate(text.split('"'))
    return [term for index, part in parts for term in ([part] if index % 2 else part.split()) if term.strip()]
