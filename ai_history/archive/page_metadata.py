"""The metadata comment below the title of each generated Markdown page.

It identifies the page as generated, and describes its session when the JSONL is absent, as in a fresh clone.
"""

import os
import re
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.archive import COMMENT_PREFIX
from ai_history.archive.errors import check_schema_version
from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import describe_error
from ai_history.common.hashing import compute_digest
from ai_history.common.json_codec import format_compact_json, parse_json
from ai_history.model import SCHEMA_VERSION, Session
from ai_history.model.lineage import SessionKey

COMMENT_SUFFIX = " -->"
COMMENT_PATTERN = rb"(?m)^[ \t]*<!--\sai-history\s\{[^>]*\}\s-->"
CHECKSUM_PATTERN = rb'(?<="checksum":")\w+'
BRANCH_PATTERN = r"(?m)(?:^[-*+] +|· )[*_]{2}Branch:[*_]{2} `([^`\r\n]{1,200})`"
EDITED = "edited"  # a checksum that matches no page
MEASUREMENT_KEYS = ("said", "last", "size")
HEADER_BYTES = 8192


class PageMetadata(NamedTuple):
    """The field names are the keys of the comment, so they are stored on disk."""

    title: str  # as Markdown
    agent: str
    id: str
    parent: str | None
    created: str
    prompts: int
    turns: int
    said: str  # a digest of the turns' ids and texts
    last: int  # the length of the last text, which may have been extended since
    size: int  # the total length of the texts, reasoning and tool outputs

    def is_covered_by(self, session: Session) -> bool:
        digest, _, size = measure_turns(session[: self.turns], self.last)
        return digest == self.said and size >= self.size


class ArchivedPage(NamedTuple):
    """A generated Markdown page that has no JSONL beside it."""

    key: SessionKey
    path: str
    metadata: PageMetadata
    project_directory: str | None  # None unless the archive belongs to the project that contains it


def measure_turns(session: Session, last_length: int | None = None) -> tuple[str, int, int]:
    """Return the `said`, `last` and `size` fields for `session`, with its last text truncated to `last_length`."""
    *texts, last_text = [turn.text for turn in session if turn.text] or [""]
    text_length = sum([len(turn.text) + len(turn.reasoning) for turn in session])
    output_length = sum([len(result.output) for turn in session for result in turn.tool_results])
    return (
        compute_digest(([turn.id for turn in session], texts, last_text[:last_length]))[:12],
        len(last_text),
        text_length + output_length,
    )


def format_comment(fields: dict[str, Any], *, redacted: bool) -> str:
    fields = {"schemaVersion": SCHEMA_VERSION, **fields, **({"redacted": True} if redacted else {})}
    comment = format_compact_json(fields).replace("<", "\\u003c").replace(">", "\\u003e").replace("--", "-\\u002d")
    return f"{COMMENT_PREFIX}{comment}{COMMENT_SUFFIX}"


def insert_metadata_comment(page: bytes, fields: dict[str, Any], *, redacted: bool) -> bytes:
    return page.replace(b"\n", f"\n{format_comment(fields, redacted=redacted)}\n".encode(), 1)


def split_comment(page: bytes) -> tuple[bytes, bytes, bytes]:
    """Return (text before, metadata comment, text after). An edit may have moved, wrapped or removed the comment."""
    match = re.search(COMMENT_PATTERN, page[:HEADER_BYTES])
    return (page[: match.start()], match[0], page[match.end() :]) if match else (page, b"", b"")


def is_comment_truncated(page: bytes) -> bool:
    """Return whether `page` ends inside the metadata comment on its second line."""
    if len(page) > HEADER_BYTES:
        return False
    line = decode_page(page).partition("\n")[2]
    return bool(line) and "\n" not in line and (COMMENT_PREFIX.startswith(line) or line.startswith(COMMENT_PREFIX))


def parse_title(page: bytes) -> str:
    """Return the first heading above the metadata comment, or else the first line."""
    text = split_comment(page[:HEADER_BYTES])[0].decode("utf-8-sig", "replace")
    lines = [line for line in text.splitlines() if line.strip()] or [""]
    return next((line for line in lines if line.startswith("# ")), lines[0]).lstrip("# ").rstrip()


def parse_visible_fields(page: bytes) -> dict[str, str]:
    """Return the title and the branch. They are read from the text, so that an edit of them reaches the index."""
    branch = re.search(BRANCH_PATTERN, page[:HEADER_BYTES].decode("utf-8", "replace").partition("\n## ")[0])
    return {"title": parse_title(page), "branch": branch[1] if branch else ""}


def get_part_number(fields: dict[str, Any] | None) -> int:
    number = (fields or {}).get("part")
    return number if isinstance(number, int) and number > 1 else 1


def parse_page_identity(fields: dict[str, Any] | None) -> tuple[str, str | None] | None:
    """Return the ids of the session and its parent, if `fields` are those of any part of a page."""
    match fields:
        case {"id": str(session_id), "parent": str() | None as parent}:
            return session_id, parent
    return None


def parse_metadata_comment(page: bytes) -> dict[str, Any] | None:
    """Return the title and the comment's fields, or None if `page` has no valid metadata comment."""
    comment = " ".join(map(str.strip, decode_page(split_comment(page[:HEADER_BYTES])[1]).split("\n")))
    try:
        return {
            **parse_json(comment.removeprefix(COMMENT_PREFIX).removesuffix(COMMENT_SUFFIX)),
            **parse_visible_fields(page),
        }
    except (ValueError, TypeError):
        return None


def read_metadata_comment(path: Path) -> dict[str, Any] | None:
    """Return the title and the comment's fields, or None if the file has no valid metadata comment."""
    try:
        with path.open("rb") as file:
            fields = parse_metadata_comment(file.read(HEADER_BYTES))
    except OSError as error:
        if os.path.isfile(path):
            report_diagnostic("read-failed", path, describe_error(error))
        return None
    check_schema_version(path, fields and fields.get("schemaVersion"))
    return fields


def update_checksum(page: bytes) -> bytes:
    """Set the comment's `checksum` to that of the text around the comment, with normalized line endings."""
    before, comment, after = split_comment(page)
    hasher = blake2b(digest_size=6)
    for text in (before, after):
        hasher.update(text.replace(b"\r\n", b"\n") if b"\r" in text else text)  # one byte is found much faster
    return b"".join((before, re.sub(CHECKSUM_PATTERN, hasher.hexdigest().encode(), comment), after))


def has_valid_checksum(page: bytes) -> bool:
    """Return whether `page` is provably as an export wrote it."""
    return bool(re.search(CHECKSUM_PATTERN, split_comment(page[:HEADER_BYTES])[1])) and update_checksum(page) == page


def copy_line_endings(content: bytes, page: bytes) -> bytes:
    """Return `content`, which has LF line endings, with those of the first line of `page`."""
    return content.replace(b"\n", b"\r\n") if page[: page.find(b"\n") + 1].endswith(b"\r\n") else content


def decode_page(page: bytes) -> str:
    """Decode reversibly, since an editor may have saved the page in another encoding."""
    return page.decode("utf-8", "surrogateescape")


def encode_page(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def parse_page_metadata(fields: dict[str, Any] | None) -> PageMetadata | None:
    if fields and all(
        isinstance(fields.get(name), field_type) for name, field_type in PageMetadata.__annotations__.items()
    ):
        return PageMetadata(*map(fields.get, PageMetadata._fields))  # type: ignore[arg-type]
    return None
