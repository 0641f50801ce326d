"""Copy JSONL files between an archive and its private copy."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import BACKUP_INFIX, HIDDEN_PAGE_SUFFIX, get_part_name, split_part_name
from ai_history.archive.jsonl import read_archived_turns, serialize_session
from ai_history.archive.manifest import ArchiveManifest, iter_directories, read_session_header
from ai_history.common.fingerprints import get_file_fingerprint, has_same_fingerprint
from ai_history.stores.files import list_directory


def has_same_content(first: Path, second: Path) -> bool:
    if has_same_fingerprint(get_file_fingerprint(first), get_file_fingerprint(second)):
        return True
    import filecmp

    filecmp.clear_cache()
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


class Mirror:
    """Copies files in both directions during one export, which must have locked both directories."""

    def __init__(self, archive: ArchiveDirectory, private: ArchiveDirectory) -> None:
        self._archive = archive
        self._private = private
        self.missing_files: list[str] = []
        self.diverged_files: dict[str, Path] = {}
        """By session name, private JSONL that differs from the archive's and is not yet merged into it."""
        for file in self._list_files():
            name, _ = split_part_name(file.removesuffix(HIDDEN_PAGE_SUFFIX))
            if file.endswith(HIDDEN_PAGE_SUFFIX) and archive.exists(f"{name}.jsonl"):
                continue  # only the page is missing, which is how the user asks for a new one
            if not archive.exists(file):
                self.missing_files.append(file)
            elif file.endswith(".jsonl") and not has_same_content(archive.root / file, private.root / file):
                self.diverged_files[file.removesuffix(".jsonl")] = private.root / file

    def list_directories(self) -> list[str]:
        """Return the private copy's directories, relative to its root."""
        return list(iter_directories(self._private.root))

    def _list_files(self) -> Iterator[str]:
        for directory in self.list_directories():
            for entry in list_directory(self._private.root / directory):
                if ".jsonl" in entry.name and entry.is_file(follow_symlinks=False):
                    yield f"{directory}/{entry.name}"

    def restore_files(self, project: str | None) -> None:
        """Copy the missing files into the archive. If `project` is not None, their sessions are assigned to it."""
        for file in self.missing_files:
            source = self._private.root / file
            header = read_session_header(source) if file.endswith(".jsonl") else None
            if header and project and header["project"] != project:
                turns, corrupt_lines = read_archived_turns(source)
                lines = serialize_session([turn.model_copy(update={"project_path": project}) for turn in turns])
                self._archive.write_file(file, [*lines, *corrupt_lines], private=True)
            elif header or not file.endswith(".jsonl"):
                self._archive.copy_file(source, file)

    def update_private_copy(self, manifest: ArchiveManifest, files: Iterable[str]) -> None:
        """Copy the archive's JSONL, its sidecar `files` and its edited pages into the private copy."""
        for name, entry in manifest.entries.items():
            file = f"{name}.jsonl"
            if not entry["header"] or name in self.diverged_files:
                continue
            is_current = entry["jsonl_fingerprint"] == get_file_fingerprint(f"{self._archive.root}/{file}")
            if is_current and self._update_file(file, file):
                fingerprint = get_file_fingerprint(self._archive.root / file)  # replacing a link changes the ctime
                manifest.set_entry(name, {**entry, "jsonl_fingerprint": fingerprint})
        sidecars = {
            file: file for file in files if f".jsonl{BACKUP_INFIX}" in file or file.endswith(HIDDEN_PAGE_SUFFIX)
        }
        for name, entry in manifest.entries.items():
            if (entry["page"] or {}).get("edited"):
                part_names = [get_part_name(name, number) for number in (1, *entry["part_numbers"])]
                sidecars |= {part_name + HIDDEN_PAGE_SUFFIX: f"{part_name}.md" for part_name in part_names}
        for private_file, file in sidecars.items():
            self._update_file(file, private_file)
        for file in list(self._list_files()):
            if file not in sidecars if file.endswith(HIDDEN_PAGE_SUFFIX) else self._is_merged_copy(file, manifest):
                self._private.remove_file(file)

    def _is_merged_copy(self, file: str, manifest: ArchiveManifest) -> bool:
        """Return whether the private `file` was a conflict copy that is now part of another private file."""
        name = file.removesuffix(".jsonl")
        if name == file or name in manifest.entries or name in self.diverged_files:
            return False
        header = read_session_header(self._private.root / file)
        original = header and manifest.get_names_by_key().get((name.split("/")[-2], header["id"]))
        return bool(original and manifest.entries[original]["is_up_to_date"] and original not in self.diverged_files)

    def _update_file(self, file: str, private_file: str) -> bool:
        """A hard link would not do: a write in place, such as `jq . FILE > FILE`, would destroy both versions."""
        source, target = self._archive.root / file, self._private.root / private_file
        if has_same_content(source, target) and not os.path.samefile(source, target):
            return False
        self._private.copy_file(source, private_file)
        return True
