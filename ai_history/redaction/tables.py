"""Secret columns of text tables: Markdown, psql, mysql, sqlite, CSV, TSV and space-aligned output."""

import re
from collections.abc import Iterator

from ai_history.redaction import names
from ai_history.redaction.margins import MARGIN, NEWLINE
from ai_history.redaction.named_values import get_kind, is_secret, weaken_category
from ai_history.redaction.rule import Rule, Span, compile_regex, find_match_end
from ai_history.redaction.values import looks_like_password

Range = tuple[int, int]  # start, end

TAB = r"\t|\\+t"
_PIPE = r"(?<!\\)[|│┃║]"
_SPACES = r"(?<=\S)[ ]{2,}(?=\S)"
_DELIMITERS = (_PIPE, TAB, ",", ";", _SPACES)
_QUOTED_CELL = r"""(?<!\w)\\*"[^"]{0,1000}"(?:"[^"]{0,1000}"){0,20}"""
_MAX_HEADER_LENGTH = 1000
_MAX_MALFORMED_ROWS = 3
_BORDER = r"[ |+:┌├└╞┏┡╭]*[-=─━═]{2}[^\w\n]*\Z"
_COLUMN_NAME = r"[\w #./()-]{0,40}"
_SINGLE_COLUMN = r"(?<![^\n])password\n(\S{6,64})(?![^\n])"  # one row of `mysql --batch` output
_KEYWORDS = ("passw", "passphrase", "pwd", "secret", "api_key", "api key", "apikey")
# The rest of a header cell and its terminator. Example: `password" |`
_HEADER_CELL_END = rf"""(?x:
    [,|\t]?\w{{2,30}}+ (?>(?:[ ]\w{{1,12}}+){{0,2}}) (?:[ ]?\([\w ]{{1,20}}\))? [\\"`*]{{0,3}}
    (?: [ ]{{0,200}}+(?:{_PIPE}|{NEWLINE}) | [,;][ ]?[\w"\\\r\n] | {TAB} | [ ]{{2}} )
)"""


def read_lines(text: str, start: int, has_margin: bool) -> Iterator[Range]:
    """Yield the lines after the line break at `start`. Line breaks are escaped if that one is."""
    line_pattern = r"[^\r\n]*+" if text.startswith(("\r", "\n"), start) else r'(?>(?:[^\\\n"]++|\\++[^nr\\])*)'
    while line_break := compile_regex(NEWLINE + MARGIN if has_margin else NEWLINE).match(text, start):
        start = find_match_end(line_pattern, text, line_break.end())
        yield line_break.end(), start


def split_cells(text: str, line: Range, delimiter: str) -> list[Range]:
    """Return the cells of `line`. CSV cells may be quoted."""
    start, end = line
    cells = []
    quoted_cell = f"{_QUOTED_CELL}|" if delimiter in ",;" else ""
    for match in compile_regex(f"{quoted_cell}(?P<delimiter>{delimiter})").finditer(text, start, end):
        if match["delimiter"]:
            cells.append((start, match.start()))
            start = match.end()
    return [*cells, (start, end)]


def find_in_cell(text: str, cell: Range, name: str, category: str) -> Iterator[Span]:
    start, end = _trim_cell(text, cell)
    if is_secret(name, category, text[start:end][:200]):
        yield start, end, get_kind(category)


def _trim_cell(text: str, cell: Range) -> Range:
    """Return `cell` without padding and enclosing quotes or emphasis."""
    start, end = cell
    content = text[start:end].lstrip()
    start = end - len(content)
    content = content.rstrip()
    enclosed = compile_regex(r"""(\\*"|['`]|\*\*)(.*?)\1(?: .{0,80})?""").fullmatch(content)
    return (start + enclosed.start(2), start + enclosed.end(2)) if enclosed else (start, start + len(content))


def _find_line_start(text: str, position: int, is_escaped: bool) -> int:
    """Return the start of the line that contains `position`, at most `_MAX_HEADER_LENGTH` characters back."""
    limit = max(0, position - _MAX_HEADER_LENGTH)
    if not is_escaped:
        return max(limit, text.rfind("\n", limit, position) + 1)
    return find_match_end(r'(?s).*(?:\\n|\n|(?<!\\)")', text, limit, position - limit)


def _follows_row(text: str, line_start: int, is_escaped: bool, delimiter: str, cell_count: int) -> bool:
    """Return whether the line before `line_start`, borders aside, is a row of the same table."""
    for _ in range(2):
        line_end = line_start - (2 if is_escaped else 1)
        if line_end <= 0:
            break
        line_start = _find_line_start(text, line_end, is_escaped)
        line = find_match_end(MARGIN, text, line_start, line_end - line_start), line_end
        if not compile_regex(_BORDER).match(text, *line):
            is_sentence = text.endswith(":", 0, line_end)
            return not is_sentence and len(split_cells(text, line, delimiter)) == cell_count > 1
    return False


def _find_secret_column(match: re.Match[str]) -> Iterator[Span]:
    text, position = match.string, match.start() + 1
    line_break = compile_regex(NEWLINE).search(text, position, position + _MAX_HEADER_LENGTH)
    if not line_break:
        return
    is_escaped = line_break[0].startswith("\\")
    line_start = _find_line_start(text, position, is_escaped)
    header = find_match_end(MARGIN, text, line_start, position - line_start), line_break.start()
    has_margin = header[0] > line_start
    first_row = next(read_lines(text, header[1], has_margin))
    has_border = bool(compile_regex(_BORDER).match(text, *first_row))
    for delimiter in _DELIMITERS:
        cells = split_cells(text, header, delimiter)
        if len(cells) == 1 and not (has_border and delimiter == _SPACES and text[header[0]] == " "):
            continue  # only psql prints single-column tables without a delimiter
        index = sum(end < position for _, end in cells)
        checked_cells = cells[index : index + 1] if has_border else cells
        if not all(compile_regex(_COLUMN_NAME).fullmatch(text, *_trim_cell(text, cell)) for cell in checked_cells):
            continue
        column_names = [text[slice(*_trim_cell(text, cell))] for cell in cells]
        if delimiter in ",;" and not column_names[-1] and compile_regex(r"[\s\"']").search(text, *header):
            return  # a list in code that continues on the next line
        name = column_names[index].partition("(")[0]
        category = names.classify_name(name)
        if not category or name.count(" ") > 3:
            return
        # Without a border or a compact delimiter, the lines may be code or a list of fields.
        is_certain = (
            has_border
            or text[slice(*header)].isupper()
            or (delimiter != _SPACES and not compile_regex(r"[,;|(] |\(").search(text, *header))
        )
        if _follows_row(text, line_start, is_escaped, delimiter, len(cells)):
            return
        if category == names.SECRET:  # such a column often lists the names of secrets
            category = names.MAYBE_PASSWORD
        elif not is_certain:
            category = weaken_category(category)
        for cell in _read_column(text, read_lines(text, header[1], has_margin), delimiter, len(cells), index):
            yield from find_in_cell(text, cell, name, category)
        return


def _read_column(text: str, rows: Iterator[Range], delimiter: str, cell_count: int, index: int) -> Iterator[Range]:
    """Yield cell `index` of each row, up to the end of the table."""
    malformed_count = 0
    for row in rows:
        if compile_regex(_BORDER).match(text, *row):
            continue
        cells = split_cells(text, row, delimiter)
        if compile_regex(r"\s*(?:\Z|\(\d+ rows?\)|```)").match(text, *row) or malformed_count > _MAX_MALFORMED_ROWS:
            return
        if delimiter == _SPACES and len(cells) == cell_count + 1:
            del cells[0]  # the unnamed index column of a data frame
        malformed_count += len(cells) != cell_count
        if len(cells) == cell_count or len(cells) > max(index, 1):
            yield cells[index]


def _find_single_value(match: re.Match[str]) -> Iterator[Span]:
    if looks_like_password(match[1]):
        yield *match.span(1), names.PASSWORD


_TRIGGERS = (
    *_KEYWORDS,
    ",pass",
    "|pass",
    "pass |",
    "pw |",
    ",pw",
    "\tpass",
    *(f"token{end}" for end in (" |", ",", "\t", "\n", "  ")),
)

RULES = (
    Rule(_TRIGGERS, _HEADER_CELL_END, _find_secret_column, ignore_case=True, cost=50),
    Rule(["password\n"], _SINGLE_COLUMN, _find_single_value),
)
