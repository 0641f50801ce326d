"""Locate sync-conflict copies: files that contain the same session as another file of the archive."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from sys import intern

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import (
    BACKUP_INFIX,
    HIDDEN_PAGE_SUFFIX,
    get_part_name,
    is_jsonl_file,
    is_session_name,
    split_part_name,
)
from ai_history.archive.jsonl import parse_record
from ai_history.archive.manifest import ArchiveManifest, get_session_key, iter_directories, read_session_header
from ai_history.archive.page_metadata import (
    get_part_number,
    parse_metadata_comment,
    parse_page_identity,
    read_metadata_comment,
)
from ai_history.decoders.registry import AGENTS


def iter_archive_files(archive: ArchiveDirectory, manifest: ArchiveManifest) -> Iterator[str]:
    """Yield the files in the archive's agent directories, and in conflict copies of those directories."""
    directories = set(manifest.overview.generated_directories)
    candidates = iter_directories(archive.root, skip_nested_archives=True)
    directories.update(name for name in candidates if posixpath.basename(name).startswith(tuple(AGENTS)))
    for directory in sorted(directories):
        yield from archive.list_files([directory])


def adopt_directory_copies(archive: ArchiveDirectory, manifest: ArchiveManifest) -> None:
    """Move each session file that only a conflict copy of an agent's directory has into that agent's directory."""
    has_moved_files = False
    for file in iter_archive_files(archive, manifest):
        directory_path, _, file_name = file.rpartition("/")
        project_directory, _, directory = directory_path.rpartition("/")
        if directory in AGENTS or not is_session_name(file_name):
            continue
        agent = _read_agent(archive.root / file)
        target = posixpath.join(project_directory, agent or "", file_name)
        if agent in AGENTS and directory.startswith(agent) and not archive.exists(target):
            archive.write_file(target, [archive.read_file(file) or b""], private=is_jsonl_file(file), durable=True)
            archive.remove_file(file)
            has_moved_files = True
    if has_moved_files:
        manifest.scan_files()


def schedule_merges(
    archive: ArchiveDirectory, manifest: ArchiveManifest, diverged_names: Iterable[str], excluded_names: set[str]
) -> dict[str, list[str]]:
    """Mark `diverged_names` and the sessions with conflict copies as outdated, and return the copies to merge."""
    copies = _find_conflict_copies(archive, manifest, iter_archive_files(archive, manifest))
    for name, files in copies.items():
        for file in [file for file in files if not is_jsonl_file(file)]:
            content = archive.read_file(file) or b""
            if name in excluded_names:
                archive.back_up_page(name, content)
            part_name = get_part_name(name, get_part_number(parse_metadata_comment(content)))
            if name in excluded_names or content == archive.read_file(f"{part_name}.md"):
                archive.remove_file(file)
    if names := {name for name in (*copies, *diverged_names) if name in manifest.entries}:
        for name in names:
            manifest.set_entry(name, {**manifest.entries[name], "is_up_to_date": False})
        manifest.scan_files()
    for name, files in copies.items():
        for copy_name in {file.rpartition(".")[0] for file in files} - {name}:
            manifest.delete_entry(copy_name)
    return {name: files for name, files in copies.items() if name not in excluded_names}


def _find_conflict_copies(
    archive: ArchiveDirectory, manifest: ArchiveManifest, files: Iterable[str]
) -> dict[str, list[str]]:
    """Return the conflict copies among `files`, by the name of the session that they duplicate."""
    originals: dict[tuple[str, str, str], str] = {}  # by project directory, agent and id
    duplicates: list[tuple[tuple[str, str, str], str]] = []
    for name, entry in manifest.iter_generated_entries():
        if BACKUP_INFIX not in name:
            key = intern(name.rpartition("/")[0].rpartition("/")[0]), *get_session_key(name, entry)
            if (other_name := originals.setdefault(key, name)) != name:
                originals[key], duplicate_name = sorted((name, other_name), key=_rank_name)
                duplicates.append((key, duplicate_name))
    copies: defaultdict[str, list[str]] = defaultdict(list)
    for key, name in sorted(duplicates, key=lambda duplicate: _rank_name(duplicate[1])):
        entry = manifest.entries[name]
        copies[originals[key]] += [f"{name}.jsonl"] * bool(entry["header"]) + [f"{name}.md"] * bool(entry["page"])
    original_names = set(originals.values())
    files = (
        file
        for file in files
        if file.removesuffix(".jsonl") not in original_names
        and split_part_name(file.removesuffix(".md"))[0] not in original_names
    )
    for file, session_id in _read_unlisted_files(archive, manifest, files):
        project_directory = posixpath.dirname(posixpath.dirname(file))
        original_name = originals.get((project_directory, _read_agent(archive.root / file) or "", session_id))
        # A copy under an unrelated name was made by the user.
        if original_name and posixpath.basename(original_name) in posixpath.basename(file):
            copies[original_name].append(file)
    return dict(copies)


def _rank_name(name: str) -> tuple[int, str]:
    """A sync client appends to the name of a copy, so the shortest name is the original."""
    return len(name), name


def _read_unlisted_files(
    archive: ArchiveDirectory, manifest: ArchiveManifest, files: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield (file, session id) for the session files among `files` that are not entries of `manifest`."""
    for file in files:
        name, _, extension = file.rpartition(".")
        if BACKUP_INFIX in file or file.endswith(HIDDEN_PAGE_SUFFIX):
            continue
        if (
            name not in manifest.entries
            if extension in ("md", "jsonl")
            else "conflict" in file.rpartition("/")[2].lower()
        ):
            if is_jsonl_file(file):
                if header := read_session_header(archive.root / file):
                    yield file, header["id"]
            elif identity := parse_page_identity(read_metadata_comment(archive.root / file)):
                yield file, identity[0]


def _read_agent(path: Path) -> str | None:
    if is_jsonl_file(path.name):
        with path.open("rb") as file:
            fields = parse_record(path, file.readline())
    else:
        fields = read_metadata_comment(path)
    return str(fields["agent"]) if isinstance(fields, dict) and "agent" in fields else None
