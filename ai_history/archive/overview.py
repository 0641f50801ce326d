"""What an export needs to know about all entries of a manifest, gathered in one pass, since they may be on disk."""

import marshal
import os
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from ai_history.common.cache import read_checksummed, write_checksummed
from ai_history.common.diagnostics import collect_diagnostics
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_state_key

DIGEST_BATCH_SIZE = 1000


class ManifestOverview:
    """An entry is generated if it has a readable JSONL header or a generated page."""

    def __init__(self, entries: Iterable[tuple[str, Any]]) -> None:
        """`entries` are pairs of a name and a `ManifestEntry`."""
        self.directories: set[str] = set()
        self.generated_directories: set[str] = set()
        self.projects: set[tuple[str, str]] = set()
        """The directory and the project of each entry with a header."""
        self.redaction_states: set[bool] = set()
        """Whether each generated entry is redacted."""
        self.details: set[str] = set()
        """The levels of the up-to-date entries."""
        self.outdated_names: list[str] = []
        """Of the entries with a header."""
        self.archive_only_names: set[str] = set()
        self.unreadable_names: list[str] = []
        """Of the generated pages whose JSONL has no readable turn."""
        self.entry_count = 0
        states: list[object] = []
        for name, entry in entries:
            directory, header = name.rpartition("/")[0], entry["header"]
            self.entry_count += 1
            self.directories.add(directory)
            states += name, entry["jsonl_fingerprint"], entry["page_fingerprint"]
            if len(states) > DIGEST_BATCH_SIZE:
                states = [compute_state_key(states)]
            if fields := header or entry["page"]:
                self.generated_directories.add(directory)
                self.redaction_states.add(bool(fields.get("redacted")))
            if entry["is_up_to_date"]:
                self.details.add(entry["detail"])
            elif header:
                self.outdated_names.append(name)
            if header:
                self.projects.add((directory, header["project"] or ""))
                if entry["has_archive_only_data"]:
                    self.archive_only_names.add(name)
            elif fields and entry["jsonl_fingerprint"] and not entry.get("has_read_error"):
                self.unreadable_names.append(name)
        self.digest = compute_state_key(states)
        """Of the names and the fingerprints."""


class OverviewCache:
    """A saved overview is valid while the manifest's tables and every file in the agent directories are unchanged."""

    def __init__(self, path: Path, settings: object, table_paths: Iterable[Path], directories: Iterable[str]) -> None:
        """Create it before the tables are read, so that any later change invalidates what `save` writes."""
        self._path = path
        self._is_saved = False
        self._key: object = None
        with collect_diagnostics() as diagnostics, suppress(OSError):  # a scan reports the problem
            key = settings, [*map(get_file_fingerprint, table_paths)], [*map(_digest_directory, directories)]
            self._key = None if diagnostics else key

    def load(self) -> ManifestOverview | None:
        if not self._key or not (content := read_checksummed(self._path, self._key)):
            return None
        overview, self._is_saved = ManifestOverview(()), True
        vars(overview).update(marshal.loads(content))
        return overview

    def save(self, overview: ManifestOverview) -> None:
        if self._key and not self._is_saved:
            write_checksummed(self._path, [marshal.dumps(vars(overview))], self._key)


def _digest_directory(directory: str) -> str:
    """Return a digest of `directory` and of the name, size and times of everything in it."""
    names = os.listdir(directory)
    statuses = map(os.lstat, (f"{directory}/{name}" for name in names))
    return compute_state_key((directory, names, [*map(attrgetter("st_size", "st_mtime_ns", "st_ctime_ns"), statuses)]))
