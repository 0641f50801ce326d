"""Print CSV in which no text can become a spreadsheet formula."""

import csv
import io
import re
from collections.abc import Iterable

from ai_history.cli.console import sanitize_text, write_stdout_bytes

# A spreadsheet may also split cells at ";", depending on its locale, and may accept the full-width signs.
FORMULA_START_PATTERN = re.compile(r"""(?:^|(?<=;))(?=[ "]*[-=+@－＝＋＠])""")


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """Write `rows` as UTF-8. None is an empty cell."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_format_cell, row) for row in rows)
    write_stdout_bytes(buffer.getvalue().encode(errors="replace"))


def _format_cell(value: object) -> object:
    match value:
        case str():
            return FORMULA_START_PATTERN.sub("'", " ".join(sanitize_text(value).split()))
        case bool():
            return str(value).lower()
        case float():
            return f"{value:f}"
    return value
