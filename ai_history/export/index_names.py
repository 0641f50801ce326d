"""Choose the name of an index page, without replacing a file of the user."""

from pathlib import Path

from ai_history.archive import COMMENT_PREFIX
from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import FALLBACK_INDEX_DIRECTORY

TITLE = "AI history"


def choose_index_name(archive: ArchiveDirectory, directory: str) -> str:
    """Return the first index name in `directory` that no file of the user has, or "" if there is none."""
    for name in ("README.md", f"{FALLBACK_INDEX_DIRECTORY}/README.md"):
        content = archive.read_file(directory + name)
        is_truncated = content is not None and _is_truncated_index(content)
        if (
            not archive.exists(directory + name)
            or is_truncated
            or (content and is_generated_index(archive.root / directory / name))
        ):
            return directory + name
    return ""


def _is_truncated_index(content: bytes) -> bool:
    """Return whether `content` is a prefix of a generated index, or starts like one."""
    opening = f"# {TITLE}\n{COMMENT_PREFIX}".encode()
    return opening.startswith(content.rstrip(b"\0")) or content.startswith(opening)


def is_generated_index(path: Path) -> bool:
    from ai_history.archive.page_metadata import read_metadata_comment

    return (read_metadata_comment(path) or {}).get("title") == TITLE
