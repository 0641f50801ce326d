"""Find the user's edits in an existing index, which may also be the result of a union merge."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

from ai_history.archive.page_metadata import decode_page, encode_page, has_valid_checksum, split_comment
from ai_history.common.hashing import compute_digest
from ai_history.export.pages.edits import differs_only_by_redaction
from ai_history.export.pages.removed_text import collect_tokens, redact_text
from ai_history.model.titles import is_descriptive_title
from ai_history.redaction import Redactor
from ai_history.writers.index import IndexRow

# A table row that links to a session's page or to a project's index.
GENERATED_ROW = r"\|.*\]\(((?:[^()\s]*/)?(?:\d{4}-\d\d-\d\d_[^()\s]*|README)\.md)\).*"
TABLE_HEADER = r"\| *(?:Started \(UTC\) *\| *Session|Latest *\| *Project) *\|.*"
TABLE_RULE = r"\|[-:| ]+"
MONTH_HEADING = r"## (\d{4}-\d\d) *"
NAVIGATION = r"\[(?:← Newer|Older →)\]\(README[^()\s]*\.md\).*"
CELL_CHECKSUM = r"\s*<!--([0-9a-f]{6})-->"
LINK_CELL = r"(?s)(.*?\[)(.*)(\]\([^()\s]+\).*)"
LEGACY_INTRODUCTION = (
    r"# AI history\n\n+Conversations with AI coding agents(?: in .*|, one folder a project)?, newest first\.\n"
    r"Each (?:`\.md` file is a transcript|holds `\.md` transcripts) with secrets masked and long output cut.*"
    r"(?:holds|with) every turn\.\n"
)


class ExistingIndex(NamedTuple):
    introduction: str  # with its metadata comment; empty unless it was edited
    notes: dict[str, str]  # by the heading of the table above them
    final_note: str
    rows: list[tuple[str, list[str]]]  # link target, cells


def parse_index(content: bytes) -> ExistingIndex:
    """Separate the generated lines of `content` from the user's. Duplicates of generated lines are dropped."""
    before, comment, after = map(decode_page, split_comment(content.replace(b"\r\n", b"\n")))
    if b"\0" in content or not comment:
        return ExistingIndex("", {}, "", [])
    after = re.sub(r"(?m)\n<!-- ai-history .*-->$", "", after)
    introduction, note, rows = "", "", []
    notes: defaultdict[str, str] = defaultdict(str)
    heading: str | None = None
    is_after_header = False
    for line in re.findall(r".*\n|.+", before + comment + after):
        text = line.rstrip("\n")
        month, row = re.fullmatch(MONTH_HEADING, text), re.fullmatch(GENERATED_ROW, text)
        is_rule = is_after_header and re.fullmatch(TABLE_RULE, text)
        is_after_header = bool(re.fullmatch(TABLE_HEADER, text))
        if not (month or row or is_rule or is_after_header or re.fullmatch(NAVIGATION, text)):
            note += line
            continue
        if heading is None:
            introduction = note
        elif note.strip():
            notes[heading] += "\n" + note.strip("\n") + "\n"
        heading, note = month[1] if month else heading or "", ""
        if row:
            rows.append((row[1], [cell.strip() for cell in re.split(r"(?<!\\)\|", text)[1:-1]]))
    if heading is None:
        introduction, note = (note, "") if note.endswith("\n") else ("", "")  # without a final newline, it is truncated
    elif not note.endswith("\n") and note.lstrip().startswith(("|", "## ")) and "\n" not in note.lstrip():
        note = ""  # a truncated row or heading
    introduction = introduction.rstrip("\n") + "\n"
    if has_valid_checksum(encode_page(introduction)) or re.fullmatch(
        LEGACY_INTRODUCTION, introduction.replace(comment, "")
    ):
        introduction = ""
    return ExistingIndex(introduction.strip() and introduction, notes, note if note.strip() else "", rows)


def drop_unedited_rows(index: ExistingIndex, columns: Container[int]) -> ExistingIndex:
    """Return `index` without the rows whose cells in `columns` are all empty or match their checksum."""
    rows = [
        (target, cells)
        for target, cells in index.rows
        if any(cell and not _has_valid_checksum(cell) for column, cell in enumerate(cells) if column in columns)
    ]
    return index._replace(rows=rows)


def add_cell_checksums(row: IndexRow, columns: Container[int]) -> IndexRow:
    """Append a checksum to each cell in `columns`, which identifies an edit even after a merge or a retitling."""
    cells = [
        f"{cell}<!--{_compute_checksum(cell)}-->" if cell and column in columns else cell
        for column, cell in enumerate(row.cells)
    ]
    return row._replace(cells=cells)


class CellEdits:
    """The cells of existing indexes that differ from their checksum, or have none."""

    def __init__(self, indexes: Iterable[ExistingIndex], edited_pages: Container[str], redactor: Redactor) -> None:
        """`edited_pages` are file names without a directory."""
        self._edited_pages = edited_pages
        self._redactor = redactor
        self._rows_by_target: defaultdict[str, list[list[str]]] = defaultdict(list)
        for target, cells in (row for index in indexes for row in index.rows):
            self._rows_by_target[target].append(cells)

    def apply_edits(self, row: IndexRow, columns: Iterable[int]) -> IndexRow:
        """Return `row`, whose cells have checksums, with the edits of `columns`."""
        target = re.findall(r"\]\(([^()\s]+)\)", row.cells[1])[-1]
        cells = list(row.cells)
        for old_cells in self._rows_by_target.get(target, ()):
            # The tables of 0.1.0 have other columns after the link.
            for column in columns if len(old_cells) == len(cells) else (1,) if len(old_cells) > 1 else ():
                if old_cells[column] != row.cells[column] and _is_edited(old_cells[column], row.cells[column]):
                    cells[column] = self._merge_cell(old_cells[column], row.cells[column], target)
        return row._replace(cells=cells)

    def _merge_cell(self, old_cell: str, new_cell: str, target: str) -> str:
        """If the generated title has been redacted or edited since, only the words that both titles have remain."""
        old_link, new_link = re.fullmatch(LINK_CELL, old_cell), re.fullmatch(LINK_CELL, new_cell)
        if not (old_link and new_link):
            return self._redactor.redact_text(old_cell)
        title = old_link[2]
        has_changed = re.findall(CELL_CHECKSUM, old_cell) != re.findall(CELL_CHECKSUM, new_cell)
        if has_changed and (target.rpartition("/")[2] in self._edited_pages or "[REDACTED:" in new_link[2]):
            title = redact_text(new_link[2], collect_tokens(new_link[2]).keys() - collect_tokens(title))
        return new_link[1] + self._redactor.redact_text(title) + old_link[3]


def _is_edited(old_cell: str, new_cell: str) -> bool:
    old_text, new_text = (re.sub(CELL_CHECKSUM, "", cell) for cell in (old_cell, new_cell))
    if re.search(CELL_CHECKSUM, old_cell):
        return not _has_valid_checksum(old_cell)
    if not old_text:
        return False
    link = re.fullmatch(LINK_CELL, old_text)
    return not differs_only_by_redaction(old_text, new_text) and (not link or is_descriptive_title(link[2]))


def _has_valid_checksum(cell: str) -> bool:
    checksum = re.search(CELL_CHECKSUM, cell)
    return checksum is not None and checksum[1] == _compute_checksum(re.sub(CELL_CHECKSUM, "", cell))


def _compute_checksum(cell: str) -> str:
    return compute_digest(cell)[:6]
