"""Delete sessions from one archive, and the links that show their titles. The caller has locked the archive."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import FALLBACK_INDEX_DIRECTORY, is_jsonl_file
from ai_history.archive.manifest import ArchiveManifest
from ai_history.archive.session_files import SessionFile, build_name_matcher, list_session_files, select_session_files
from ai_history.export.pages.index import find_existing_indexes, remove_indexes, render_index_pages
from ai_history.export.pages.links import remove_links
from ai_history.model.lineage import SessionKey
from ai_history.redaction import Redactor


def purge_sessions(archive: ArchiveDirectory, manifest: ArchiveManifest, keys: Collection[SessionKey]) -> list[str]:
    """Delete the sessions `keys` and their descendants, and return the names of the deleted files."""
    files = list_session_files(manifest) if keys else []
    names = {file.name for file in select_session_files(files, keys)}
    if names:
        # Links go first, so that an interrupted run still finds the files and repeats the work.
        remaining_files = [file for file in files if file.name not in names]
        is_named_for_keys = build_name_matcher(keys)
        for page_name in _find_pages(remaining_files):
            _remove_links(archive, page_name, lambda target: target in names or is_named_for_keys(target))
        for name in names:
            archive.remove_file(name)
        manifest.scan_files()
    return sorted(names)


def rebuild_indexes(archive: ArchiveDirectory, manifest: ArchiveManifest, redactor: Redactor) -> None:
    """Rewrite the indexes that exist, and delete empty ones and conflict copies. No index is created."""
    existing_names = find_existing_indexes(archive.root)
    top_index = next(
        (name for name in ("README.md", f"{FALLBACK_INDEX_DIRECTORY}/README.md") if name in existing_names), ""
    )
    indexes = dict(render_index_pages(archive, manifest, top_index, redactor))
    for name in existing_names & indexes.keys():
        archive.update_file(name, indexes[name])
    remove_indexes(archive, keep=indexes)


def _find_pages(files: list[SessionFile]) -> Iterator[str]:
    """Yield the session pages, with their hidden, backup and conflict copies."""
    yield from (file.name for file in files if re.search(r"\.(md|page)", posixpath.basename(file.name)))


def _remove_links(archive: ArchiveDirectory, name: str, is_deleted: Callable[[str], bool]) -> None:
    """Remove the header lines of the page `name` that link to a deleted file."""
    page, directory = archive.read_file(name) or b"", posixpath.dirname(name)
    content = remove_links(page, lambda target: is_deleted(posixpath.normpath(posixpath.join(directory, target))))
    if content != page:
        archive.write_file(name, [content], private=is_jsonl_file(name))
