"""Passwords in SQL: `IDENTIFIED BY`, and secret columns of `INSERT` and `COPY` statements."""

import re
from collections.abc import Iterator

from ai_history.redaction import names
from ai_history.redaction.commands import QUOTED_ARGUMENT, find_captured_password
from ai_history.redaction.margins import LINE_BREAK, SPACING
from ai_history.redaction.rule import Rule, Span, compile_regex, get_preceding_text
from ai_history.redaction.tables import TAB, find_in_cell, read_lines, split_cells

_TABLE_AND_COLUMNS = r"[^\s(]{1,100}" + SPACING + r"\((?P<columns>[^()]{1,2000})\)" + SPACING
_INSERT = rf"into {_TABLE_AND_COLUMNS}values?{SPACING}(?=\()"
_COPY = rf"copy {_TABLE_AND_COLUMNS}from stdin;"
# Example: each of `(`, `1`, `,` and `'O''Neil'` in `(1, 'O''Neil'`
_TOKEN = rf"""(?x:
    {SPACING}
    (?: (?P<string> '(?>(?:[^'\\]++|\\.|'')*)' | \\?"[^"\n]*+" )
        | (?P<punctuation> [(),] )
        | [^\s(),'";\\]++
    )
)"""
_ACCOUNT_STATEMENT = r"(?i)\b(?:create|alter) (?:user|role|login) |\bgrant "


def _get_secret_columns(match: re.Match[str]) -> dict[int, tuple[str, str]]:
    """Map the index of each secret column of the statement to its name and category."""
    columns = [column.strip(" \t`\"'[]\\") for column in compile_regex(LINE_BREAK).sub("", match["columns"]).split(",")]
    return {index: (name, category) for index, name in enumerate(columns) if (category := names.classify_name(name))}


def _find_inserted_values(match: re.Match[str]) -> Iterator[Span]:
    secret_columns = _get_secret_columns(match)
    text, position = match.string, match.end()
    depth = index = 0
    is_first_string = True  # later strings in `crypt('x', gen_salt('bf'))` are options
    while secret_columns and (token := compile_regex(_TOKEN).match(text, position)):
        position = token.end()
        punctuation = token["punctuation"]
        if punctuation == ",":
            if depth <= 1:
                index, is_first_string = index + 1 if depth else 0, True
        elif punctuation:
            depth += 1 if punctuation == "(" else -1
        elif depth <= 0 or token[0].lower().endswith("into"):
            return
        elif token["string"] and is_first_string and index in secret_columns:
            is_first_string = False
            yield from find_in_cell(text, token.span("string"), *secret_columns[index])


def _find_copied_values(match: re.Match[str]) -> Iterator[Span]:
    secret_columns = _get_secret_columns(match)
    text = match.string
    column_count = match["columns"].count(",") + 1
    for row in read_lines(text, match.end(), has_margin=False) if secret_columns else ():
        cells = split_cells(text, row, TAB)[-column_count:]  # a line number may add a leading cell
        if len(cells) < column_count or compile_regex(r"(?i)\\\.\Z|from stdin;").search(text, *row):
            return
        for index, (name, category) in secret_columns.items():
            yield from find_in_cell(text, cells[index], name, category)


def _find_account_password(match: re.Match[str]) -> Iterator[Span]:
    if compile_regex(_ACCOUNT_STATEMENT).search(get_preceding_text(match.string, match.start(), 160)):
        yield from find_captured_password(match)


RULES = (
    Rule(
        [" by '", ' by "', "password '"],
        "(?: by|password) " + QUOTED_ARGUMENT,
        _find_account_password,
        ignore_case=True,
    ),
    Rule(["IDENTIFIED BY "], r"IDENTIFIED BY (?!PASSWORD|RANDOM|VALUES)(\w[^\s;]{3,64})", _find_account_password),
    Rule(
        ["set password for "],
        r"set password for \S{1,100} ?= ?" + QUOTED_ARGUMENT,
        find_captured_password,
        ignore_case=True,
    ),
    Rule(["into "], _INSERT, _find_inserted_values, ignore_case=True, cost=20),
    Rule(["COPY "], f"(?i:{_COPY})", _find_copied_values, cost=20),
)
