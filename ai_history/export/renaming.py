"""Rename the files of sessions whose names hold a secret-shaped id, as version 0.1.0 wrote them."""

import posixpath
from collections.abc import Container

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import PART_INFIX, sanitize_session_id
from ai_history.archive.manifest import ArchiveManifest
from ai_history.export.session_ids import get_public_id
from ai_history.redaction import Redactor


def rename_secret_names(
    archive: ArchiveDirectory, manifest: ArchiveManifest, redactor: Redactor, skipped_names: Container[str]
) -> None:
    """Replace each secret-shaped id in a file name by its hash. An existing file is never replaced."""
    new_names = {}
    for name in manifest.overview.outdated_names:
        if (header := manifest.entries[name]["header"]) and name not in skipped_names:
            stem = name.removesuffix(sanitize_session_id(header["id"]))
            if stem != name and (public_id := get_public_id(header["id"], redactor)) != header["id"]:
                new_names[name] = stem + public_id
    if archive.dry_run or not new_names:
        return
    for name, new_name in new_names.items():
        files = archive.list_files([posixpath.dirname(name)])
        suffixes = [file.removeprefix(name) for file in files if file.startswith((f"{name}.", name + PART_INFIX))]
        if not any(archive.exists(new_name + suffix) for suffix in suffixes):
            for suffix in suffixes:
                (archive.root / (name + suffix)).rename(archive.root / (new_name + suffix))
    manifest.scan_files()
