"""Convert session ids and project paths, which are untrusted, to names that are valid on every system."""

import re
from collections.abc import Iterator
from itertools import count

from ai_history.common.hashing import compute_digest
from ai_history.common.paths import get_base_name

DEFAULT_ARCHIVE_NAME = ".history"
NO_PROJECT = "no-project"
WORK_DIRECTORY = ".ai-history"
BACKUP_INFIX = ".kept-"
ATTRIBUTES_FILE = ".gitattributes"
PART_INFIX = "~part-"  # no sanitized session id contains "~"
HIDDEN_PAGE_SUFFIX = ".jsonl.page"  # the JSONL ignore rules cover it
WINDOWS_DEVICE_NAMES = {
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{number}" for port in ("com", "lpt") for number in "0123456789¹²³"),
}


def is_session_name(name: str) -> bool:
    return name[4:11:3] == "--_" and name[:4].isdigit()


def is_jsonl_file(file: str) -> bool:
    return ".jsonl" in file.rpartition("/")[2]


def is_index_name(file_name: str) -> bool:
    return file_name.endswith(".md") and split_part_name(file_name.removesuffix(".md"))[0] == "README"


def get_part_name(name: str, number: int) -> str:
    """Return the name, without an extension, of the 1-based part `number` of the page `name`."""
    return name if number == 1 else f"{name}{PART_INFIX}{number}"


def split_part_name(name: str) -> tuple[str, int]:
    """Return the arguments of `get_part_name` that give `name`."""
    stem, infix, digits = name.rpartition(PART_INFIX)
    is_part = infix and digits.isascii() and digits.isdigit() and digits[0] != "0" and digits != "1"
    return (stem, int(digits)) if is_part else (name, 1)


def sanitize_session_id(session_id: str) -> str:
    """Return `session_id` as it appears in file names: unsafe characters replaced, and then a digest appended."""
    safe_name = re.sub(r"[^A-Za-z0-9_.-]+|\.(?=kept-|\.|$)", "-", session_id)[:120]
    return safe_name if safe_name == session_id else f"{safe_name}-{compute_digest(session_id)[:8]}"


def hash_session_id(session_id: str) -> str:
    """Return the stand-in for an id that looks like a secret, or that differs from another only in case."""
    return f"id-{compute_digest(session_id)[:16]}"


def list_file_name_ids(session_id: str) -> tuple[str, str]:
    """Return the forms that `session_id` may have in a file name."""
    return sanitize_session_id(session_id), hash_session_id(session_id)


def iter_session_names(first_timestamp: str, session_id: str) -> Iterator[str]:
    """Yield the preferred file name, then numbered alternatives for when it is in use."""
    name = f"{first_timestamp[:10]}_{sanitize_session_id(session_id)}"
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def iter_directory_names(project: str | None) -> Iterator[str]:
    """Yield the project's base name, then that name with its parent directory's, then numbered alternatives."""
    name = NO_PROJECT if project is None else _sanitize_directory_name(get_base_name(project))
    yield name
    if project is not None:
        parent = project.replace("\\", "/").rstrip("/").rpartition("/")[0]
        yield f"{name}-{_sanitize_directory_name(get_base_name(parent))}"
    yield from (f"{name}-{number}" for number in count(2))


def _sanitize_directory_name(name: str) -> str:
    import unicodedata

    safe_name = "".join(
        "-" if character in '<>:"/\\|?*' or not character.isprintable() else character
        for character in unicodedata.normalize("NFC", name)
    )
    safe_name = safe_name.encode()[:100].decode(errors="ignore").lstrip("._ ").rstrip(". ") or "root"
    is_reserved = (
        safe_name.partition(".")[0].rstrip().lower() in WINDOWS_DEVICE_NAMES
        or safe_name.lower().endswith((".md", ".jsonl"))
        or safe_name == NO_PROJECT
    )
    return f"{safe_name.replace('.', '-')}-project" if is_reserved else safe_name


FALLBACK_INDEX_DIRECTORY = "_index"
