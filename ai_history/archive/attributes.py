"""The `.gitattributes` of an archive that is committed with its project."""

import os

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import ATTRIBUTES_FILE, PART_INFIX
from ai_history.archive.ignore import SESSION_PATTERN, SIGNATURE

HEADER = SIGNATURE + b" Diff views collapse the transcripts, and a merge keeps the index rows of both sides.\n"


def add_attributes(archive: ArchiveDirectory, index_name: str) -> None:
    """Append the rules once. They match only generated files, and a later line of the user overrides them."""
    content = archive.read_file(ATTRIBUTES_FILE)
    if SIGNATURE in (content or b"") or (content is None and archive.exists(ATTRIBUTES_FILE)):
        return
    rules = [f"/*/{SESSION_PATTERN}.md linguist-generated=true"]
    if stem := index_name.removesuffix(".md"):
        rules += [f"/{stem}{suffix}.md linguist-generated=true merge=union" for suffix in ("", f"{PART_INFIX}*")]
    separator = b"\n" if content and not content.endswith(b"\n") else b""
    archive.write_file(ATTRIBUTES_FILE, [content or b"", separator, HEADER, os.fsencode("\n".join([*rules, ""]))])
