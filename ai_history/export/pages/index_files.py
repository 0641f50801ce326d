"""Write an index as one or more files, with the edits of the existing ones."""

import posixpath
import re
from collections.abc import Callable, Container, Iterable, Iterator

from ai_history.archive.file_names import get_part_name
from ai_history.archive.page_metadata import (
    EDITED,
    copy_line_endings,
    decode_page,
    encode_page,
    insert_metadata_comment,
    split_comment,
    update_checksum,
)
from ai_history.common.disk_collections import Spool
from ai_history.export.pages.index_edits import (
    CellEdits,
    ExistingIndex,
    add_cell_checksums,
    drop_unedited_rows,
    parse_index,
)
from ai_history.redaction import Redactor
from ai_history.writers.index import Index, format_row, format_tables
from ai_history.writers.pagination import MAX_CONTENT_BYTES, paginate

EMPTY_TABLE = b"\n| Started (UTC) | Session |\n| --- | --- |\n"  # marks where rows go when there are sessions again


def render_index_files(
    name: str,
    index: Index,
    old_names: Iterable[str],
    read_file: Callable[[str], bytes],
    edited_pages: Container[str],
    redactor: Redactor,
    *,
    is_redacted: bool,
) -> Iterator[tuple[str, bytes]]:
    """Yield the file `name` with the newest rows, and further parts. `old_names` are the existing files."""
    columns = index.text_columns
    old_indexes = {file: drop_unedited_rows(parse_index(read_file(file)), columns) for file in old_names}
    cell_edits = CellEdits(old_indexes.values(), edited_pages, redactor)
    rows = (cell_edits.apply_edits(add_cell_checksums(row, columns), columns) for row in index.rows)
    # Parts are filled and numbered from the oldest row, so that a new session changes only the file `name`.
    spool: Spool[tuple[str, str]] = Spool()
    parts = [
        spool.store(tuple(format_tables(index, reversed(group)).items()), len(group))
        for group in paginate(rows, lambda row: len(encode_page(format_row(row))), MAX_CONTENT_BYTES)
    ]
    files = [*(f"{get_part_name(name.removesuffix('.md'), number)}.md" for number in range(2, len(parts) + 1)), name]
    introduction = insert_metadata_comment(index.introduction.encode(), {"checksum": EDITED}, redacted=is_redacted)
    introduction = update_checksum(introduction)
    for position, (file, tables) in enumerate(zip(files, parts, strict=True)):
        links = [f"[← Newer]({posixpath.basename(newer)})" for newer in files[position + 1 : position + 2]]
        links += [f"[Older →]({posixpath.basename(older)})" for older in files[:position][-1:]]
        old_index = old_indexes.get(file) or parse_index(b"")
        text = _join_sections(introduction, dict(tables), links, old_index, redactor)
        old_content = read_file(file) if file in old_indexes else b""
        content = copy_line_endings(encode_page(text), old_content)
        yield file, old_content if _normalize_format(old_content) == _normalize_format(content) else content


def remove_generated_rows(content: bytes) -> bytes | None:
    """Return the index `content` without its tables, or None if it has no notes."""
    index = parse_index(content)
    if not (notes := "".join([*index.notes.values(), index.final_note])):
        return None
    before, comment, _ = split_comment(content)
    return (encode_page(index.introduction) or before + comment + b"\n") + EMPTY_TABLE + encode_page(notes)


def _join_sections(
    introduction: bytes, tables: dict[str, str], links: list[str], old_index: ExistingIndex, redactor: Redactor
) -> str:
    text = decode_page(introduction)
    if old_index.introduction:
        before, comment, after = map(decode_page, split_comment(encode_page(old_index.introduction)))
        text = redactor.redact_text(before) + comment + redactor.redact_text(after)
    notes = {heading: redactor.redact_text(note) for heading, note in old_index.notes.items()}
    for heading, table in tables.items():
        text += (heading and f"\n## {heading}\n") + f"\n{table}" + notes.pop(heading, "")
    text += f"\n{' · '.join(links)}\n" if links else ""
    return "".join([text, *notes.values(), redactor.redact_text(old_index.final_note)])


def _normalize_format(content: bytes) -> bytes:
    """Remove the padding that a Markdown formatter adds."""
    return re.sub(rb"--+", b"--", content.translate(None, b" \t\n\r\v\f"))
