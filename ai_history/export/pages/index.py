"""The README.md that lists an archive's sessions, and in an `--all` archive its projects."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import BACKUP_INFIX, WORK_DIRECTORY, is_index_name
from ai_history.archive.manifest import ArchiveManifest, ManifestEntry, is_redacted, list_subdirectories
from ai_history.common.disk_collections import SortedBuckets
from ai_history.export.index_names import choose_index_name, is_generated_index
from ai_history.redaction import Redactor
from ai_history.stores.files import list_directory

if TYPE_CHECKING:
    from ai_history.writers.index import Index, PageFields


def find_existing_indexes(root: Path) -> set[str]:
    """Return the generated indexes in `root` and their parts, except those of nested archives."""
    return {name for name in _iter_generated_files(root) if is_index_name(posixpath.basename(name))}


def find_index_copies(root: Path) -> list[str]:
    """Return the sync-conflict copies of the indexes in the archive `root`."""
    return [name for name in _iter_generated_files(root) if not is_index_name(posixpath.basename(name))]


def _iter_generated_files(root: Path) -> Iterator[str]:
    directories = ["", *(name for name in list_subdirectories(root) if not (root / name / WORK_DIRECTORY).exists())]
    for directory in directories:
        for entry in list_directory(root / directory):
            is_candidate = entry.name.startswith("README") and entry.is_file(follow_symlinks=False)
            if is_candidate and is_generated_index(Path(entry.path)):
                yield posixpath.join(directory, entry.name)


def remove_indexes(archive: ArchiveDirectory, keep: Container[str]) -> None:
    """Delete the generated indexes that are not in `keep`, and conflict copies. Appended notes are preserved."""
    for name in find_index_copies(archive.root):
        archive.remove_file(name)
    for name in find_existing_indexes(archive.root):
        if name not in keep:
            from ai_history.export.pages.index_files import remove_generated_rows

            if content := remove_generated_rows(archive.read_file(name) or b""):
                archive.update_file(name, content)
            else:
                archive.remove_file(name)


def render_index_pages(
    archive: ArchiveDirectory, manifest: ArchiveManifest, top_index: str, redactor: Redactor
) -> Iterator[tuple[str, bytes]]:
    from ai_history.export.pages.index_files import render_index_files
    from ai_history.writers.index import build_project_index, build_project_row, build_session_index, get_page_order

    pages_by_directory: SortedBuckets[PageFields] = SortedBuckets(len(manifest.entries))
    index_names: dict[str, str] = {}  # by directory, if it has a page
    stored_paths: defaultdict[str, set[str]] = defaultdict(set)
    edited_pages, redacted = set(), False
    for name, entry in manifest.iter_generated_entries():
        directory = name[: name.index("/") + 1] if name.count("/") == 2 else ""
        redacted = redacted or is_redacted(entry)
        if entry["page"]:
            if directory not in index_names:
                index_names[directory] = choose_index_name(archive, directory) if directory else top_index
            if index_name := index_names[directory]:
                page = _get_page_fields(name, entry, index_name, redactor)
                pages_by_directory.add_item(directory, get_page_order(page), page)
            if entry["page"].get("edited"):
                edited_pages.add(f"{posixpath.basename(name)}.md")
        if entry["header"] and entry["header"]["project"]:
            stored_paths[directory].add(entry["header"]["project"])
    existing_names = find_existing_indexes(archive.root)

    def read_file(name: str) -> bytes:
        return archive.read_file(name) or b""

    def render_files(name: str, index: "Index") -> Iterator[tuple[str, bytes]]:
        names = sorted(file for file in existing_names if posixpath.dirname(file) == posixpath.dirname(name))
        return render_index_files(name, index, names, read_file, edited_pages, redactor, is_redacted=redacted)

    projects = []
    for directory, index_name in sorted(index_names.items()):
        if index_name:
            pages = pages_by_directory.get_items(directory)
            paths = sorted(set(map(redactor.redact_text, stored_paths[directory]))) if directory else []
            if directory and top_index:
                projects.append(
                    build_project_row(directory[:-1], _get_link_target(index_name, top_index), paths, pages)
                )
            yield from render_files(index_name, build_session_index(pages, paths))
    if projects:
        yield from render_files(top_index, build_project_index(projects))


def _get_page_fields(name: str, entry: ManifestEntry, index_name: str, redactor: Redactor) -> "PageFields":
    from ai_history.writers.index import PAGE_FIELD_NAMES

    page = entry["page"] or {}
    fields = {key: page[key] for key in PAGE_FIELD_NAMES if key in page}
    if not entry["is_up_to_date"]:
        fields |= {key: redactor.redact_text(page[key]) for key in ("title", "branch")}
    fields["file"], fields["earlier"] = _get_link_target(f"{name}.md", index_name), BACKUP_INFIX in name
    return fields


def _get_link_target(file: str, index: str) -> str:
    directory = posixpath.dirname(index)
    return (
        file.removeprefix(f"{directory}/")
        if file.startswith(f"{directory}/")
        else posixpath.relpath(file, directory or ".")
    )
