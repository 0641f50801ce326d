"""The index of an archive's sessions. It is cached, and can always be rebuilt from the archive's files."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple, NotRequired, TypedDict

from ai_history.archive.entry_table import EntryTable
from ai_history.archive.file_names import (
    BACKUP_INFIX,
    PART_INFIX,
    WORK_DIRECTORY,
    get_part_name,
    is_session_name,
    split_part_name,
)
from ai_history.archive.overview import ManifestOverview, OverviewCache
from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostic, report_diagnostics
from ai_history.common.directories import get_cache_directory
from ai_history.common.disk_collections import DiskDict
from ai_history.common.errors import describe_error
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.model.lineage import SessionKey
from ai_history.stores.files import list_directory

REPEATED_FIELDS = frozenset({"agent", "branch", "cwd", "detail", "id", "parent", "project"})


class SessionHeader(TypedDict):
    """The session-level fields that every JSONL line repeats."""

    id: str
    project: str | None
    cwd: str | None
    parent: str | None
    origin: str | None
    redacted: bool


class ManifestEntry(TypedDict):
    """The JSONL file and the Markdown page with one name. Either may be missing, corrupt or created by the user."""

    jsonl_fingerprint: str  # "" if the file is missing
    page_fingerprint: str  # of all parts
    part_numbers: tuple[int, ...]  # of the page's files after the first
    header: SessionHeader | None  # None unless the JSONL has a readable turn
    page: dict[str, Any] | None  # the title and metadata comment; None unless ai-history generated the page
    is_up_to_date: bool  # both files were written by this release with the current settings
    links: str  # the page's link lines to related sessions
    has_archive_only_data: bool  # the JSONL has data that the agent's store no longer has
    has_read_error: NotRequired[bool]  # a file could not be opened, which can change without its fingerprint
    detail: NotRequired[str]  # the level that the export requested
    checkpoint_id: NotRequired[str]  # of the cached body of the page
    log_checkpoint_id: NotRequired[str]  # of the cached state of the decoder
    secrets: NotRequired[dict[str, str]]  # detected in this session
    secrets_digest: NotRequired[str]  # of the family's secrets that the page was rendered with


class ExportRecord(NamedTuple):
    """The cached outcome of writing one source group, the index or the private copy."""

    fingerprint: str | None = None  # of the inputs; None if the write must be repeated
    names: tuple[str, ...] = ()  # the record is dropped when one of these entries changes
    diagnostics: tuple[Diagnostic, ...] = ()
    directories: tuple[str, ...] = ()  # of the private copy


_ExportRow = tuple[str | None, tuple[str, ...], tuple[tuple[object, ...], ...], tuple[str, ...]]


class ArchiveManifest:
    def __init__(
        self,
        root: Path,
        settings: object,
        agents: Container[str],
        *,
        check_pages: bool = True,
        use_saved_overview: bool = False,
    ) -> None:
        """`settings` is part of the cache key. `agents` are the names of the registered agents.

        Without `check_pages`, a change to the page of an unchanged JSONL file is not detected.
        With `use_saved_overview`, the entries are loaded on first use if no file has changed since `save_overview`.
        """
        self._check_pages = check_pages
        self._settings = settings
        self.agents = agents
        self.root = root
        prefix = get_cache_directory() / "trees" / compute_cache_key(str(root))
        self._entry_path, export_path = Path(f"{prefix}.table"), Path(f"{prefix}-exports.table")
        self._overview_cache: OverviewCache | None = None
        if use_saved_overview:
            directories = (f"{root}/{directory}" for directory in self._iter_agent_directories())
            self._overview_cache = OverviewCache(
                Path(f"{prefix}-overview"), settings, [self._entry_path, export_path], directories
            )
        self._overview = self._overview_cache.load() if self._overview_cache else None
        self._entry_table: EntryTable | None = None
        self._exports = CacheTable[_ExportRow](export_path, settings)
        if not self._overview:
            self.scan_files()

    @property
    def _entries(self) -> EntryTable:
        if not self._entry_table:
            self._entry_table = EntryTable(self._entry_path, self._settings)
            if self._overview and self._entry_table.is_new:  # it was deleted after the overview was loaded
                self.scan_files()
        return self._entry_table

    @property
    def overview(self) -> ManifestOverview:
        self._overview = self._overview or ManifestOverview(self.core_entries.items())
        return self._overview

    @property
    def entries(self) -> "dict[str, ManifestEntry] | DiskDict[ManifestEntry]":
        """By name: the path relative to the root, without the extension. Change an entry only with `set_entry`."""
        self._entries.complete_rows()
        return self._entries.rows

    @property
    def core_entries(self) -> Mapping[str, ManifestEntry]:
        """Like `entries`, but faster to load: an entry with a header may have only CORE_FIELDS."""
        return self._entries.rows

    def scan_files(self) -> None:
        """Synchronize the entries with the disk. Only files whose fingerprint has changed are read."""
        outdated_names, name_count = set(), 0  # the other names are not kept, to save memory
        root, table = str(self.root), self._entries
        for directory in self._iter_agent_directories():
            prefix = f"{root}/{directory}/"
            for stem, has_jsonl, has_page, part_numbers in _iter_session_files(prefix):
                name = f"{directory}/{stem}"
                jsonl_fingerprint = get_file_fingerprint(f"{prefix}{stem}.jsonl") if has_jsonl else ""
                entry = table.rows.get(name)
                if entry and (
                    entry["jsonl_fingerprint"] != jsonl_fingerprint
                    or entry["part_numbers"] != part_numbers
                    or entry.get("has_read_error")
                ):
                    entry = None
                if not (entry and entry["header"]) or self._check_pages:
                    page_fingerprint = get_page_fingerprint(root, name, part_numbers) if has_page else ""
                    if not entry or entry["page_fingerprint"] != page_fingerprint:
                        entry = self._read_entry(name, jsonl_fingerprint, page_fingerprint, part_numbers)
                        self.set_entry(name, entry)
                name_count += 1
                if not (entry and entry["is_up_to_date"]):
                    outdated_names.add(name)
        entries = self.core_entries
        if len(entries) != name_count:
            self._delete_missing_entries()
        self._exports.delete_rows(
            key
            for key, (_, names, _, _) in self._exports.rows.items()
            if not (outdated_names.isdisjoint(names) and all(map(entries.__contains__, names)))
        )

    def _delete_missing_entries(self) -> None:
        name_hashes = {
            hash(f"{directory}/{stem}")
            for directory in self._iter_agent_directories()
            for stem, *_ in _iter_session_files(f"{self.root}/{directory}/")
        }
        for name in [name for name in self.core_entries if hash(name) not in name_hashes]:
            self.delete_entry(name)

    def _iter_agent_directories(self) -> Iterator[str]:
        for parent in list_subdirectories(self.root):
            listing = _list_if_readable(os.path.join(self.root, parent))
            if parent in self.agents or _has_session_of_agent(listing, parent):
                yield parent
            for child in _select_subdirectories(listing):
                if child in self.agents or is_agent_directory(self.root / parent / child, self.agents):
                    yield f"{parent}/{child}"

    def _read_entry(
        self, name: str, jsonl_fingerprint: str, page_fingerprint: str, part_numbers: tuple[int, ...]
    ) -> ManifestEntry:
        from ai_history.archive.page_metadata import parse_page_metadata, read_metadata_comment

        with collect_diagnostics() as diagnostics:
            header = read_session_header(self.root / f"{name}.jsonl") if jsonl_fingerprint else None
            page = read_metadata_comment(self.root / f"{name}.md") if page_fingerprint else None
        report_diagnostics(diagnostics)
        return ManifestEntry(
            jsonl_fingerprint=jsonl_fingerprint,
            page_fingerprint=page_fingerprint,
            part_numbers=part_numbers,
            header=header,
            page=page if parse_page_metadata(page) else None,
            is_up_to_date=False,
            links="",
            has_archive_only_data=False,
            has_read_error=any(diagnostic.code == "read-failed" for diagnostic in diagnostics),
        )

    def invalidate_other_details(self, detail: str) -> None:
        """Mark the entries that were written at another level than `detail` as outdated."""
        if self.overview.details - {detail}:
            for name, entry in self.entries.items():
                if entry["is_up_to_date"] and entry["detail"] != detail:
                    self.set_entry(name, {**entry, "is_up_to_date": False})
            self.scan_files()

    def reserve_entries(self, entry_count: int) -> None:
        self._entries.complete_rows()
        self._entries.reserve_rows(entry_count)
        self._exports.reserve_rows(entry_count)

    def set_entry(self, name: str, entry: ManifestEntry) -> None:
        self._entries.set_row(name, _intern_strings(entry))
        self._overview = None

    def delete_entry(self, name: str) -> None:
        self._entries.delete_rows([name])
        self._overview = None

    def has_export(self, key: str, fingerprint: str) -> bool:
        """Return whether `key` was written from inputs with `fingerprint`, and its files are unchanged since."""
        return (row := self._exports.rows.get(key)) is not None and row[0] == fingerprint

    def get_export(self, key: str) -> ExportRecord:
        if not (row := self._exports.rows.get(key)):
            return ExportRecord()
        fingerprint, names, diagnostics, directories = row
        return ExportRecord(
            fingerprint, names, tuple(map(Diagnostic._make, diagnostics)) if diagnostics else (), directories
        )

    def iter_export_results(self, keys: Iterable[str]) -> Iterator[tuple[tuple[str, ...], Iterable[Diagnostic]]]:
        """Yield the `names` and the `diagnostics` of each of `keys` that has an `ExportRecord`."""
        for _, names, diagnostics, _ in filter(None, map(self._exports.rows.get, keys)):
            yield names, map(Diagnostic._make, diagnostics) if diagnostics else ()

    def get_source_fingerprint(self, key: str, name: str) -> str | None:
        """Return the fingerprint of the source group `key`, if the entry `name` was written from it."""
        row = self._exports.rows.get(key)
        return row[0] if row and name in row[1] else None

    def set_export(self, key: str, record: ExportRecord) -> None:
        fingerprint, names, diagnostics, directories = record  # marshal accepts only plain tuples
        self._exports.set_row(key, (fingerprint, names, tuple(map(tuple, diagnostics)), directories))

    def delete_export(self, key: str) -> None:
        self._exports.delete_rows([key])

    def save(self) -> None:
        self._exports.save()
        self._entries.save()

    def save_overview(self) -> None:
        """Cache the overview for `use_saved_overview`, if it was computed from the tables as they are stored."""
        table = self._entry_table
        if self._overview_cache and table and not table.is_modified and not self._exports.is_modified:
            self._overview_cache.save(self.overview)

    def iter_generated_entries(self) -> Iterator[tuple[str, ManifestEntry]]:
        return ((name, entry) for name, entry in self.entries.items() if entry["header"] or entry["page"])

    def get_names_by_key(self) -> dict[SessionKey, str]:
        return get_names_by_key(self.core_entries)

    def iter_unreadable_files(self, agents: Container[str]) -> Iterator[Path]:
        """Yield the JSONL files of `agents` that have a generated page but no readable turn."""
        return (self.root / f"{name}.jsonl" for name in self.overview.unreadable_names if name.split("/")[-2] in agents)

    @property
    def is_redacted(self) -> bool:
        return True in self.overview.redaction_states


def _intern_strings(fields: Any) -> Any:
    """Return `fields` with interned keys and repeated values, of which a worker's result has its own copies."""
    if type(fields) is dict:
        return {
            intern(key): intern(value) if key in REPEATED_FIELDS and type(value) is str else _intern_strings(value)
            for key, value in fields.items()
        }
    return fields


def _iter_session_files(directory: str) -> Iterator[tuple[str, bool, bool, tuple[int, ...]]]:
    """Yield (stem, has JSONL, has a page, numbers of the page's later parts) for each session in `directory`."""
    names = [file.name for file in list_directory(directory) if file.is_file(follow_symlinks=False)]
    jsonl_stems = {name[:-6] for name in names if name.endswith(".jsonl")}
    page_stems = {name[:-3] for name in names if name.endswith(".md")}
    part_numbers: dict[str, tuple[int, ...]] = {}
    for stem, number in sorted([split_part_name(stem) for stem in page_stems if PART_INFIX in stem]):
        part_numbers[stem] = (*part_numbers.get(stem, ()), number)
    for stem in sorted(jsonl_stems.union(page_stems, part_numbers)):
        if PART_INFIX not in stem and is_session_name(stem):
            yield stem, stem in jsonl_stems, stem in page_stems, part_numbers.get(stem, ())


def get_page_fingerprint(root: str | Path, name: str, part_numbers: Iterable[int]) -> str:
    if not part_numbers:
        return get_file_fingerprint(f"{root}/{name}.md")
    return "+".join([get_file_fingerprint(f"{root}/{get_part_name(name, number)}.md") for number in (1, *part_numbers)])


def get_names_by_key(
    entries: Mapping[str, ManifestEntry], keys: Container[SessionKey] | None = None
) -> dict[SessionKey, str]:
    """Return the name of each session, or of `keys`. An entry with JSONL precedes one with only a page."""
    jsonl_names: dict[SessionKey, str] = {}
    page_names: dict[SessionKey, str] = {}
    for name, entry in entries.items():
        if (entry["header"] or entry["page"]) and BACKUP_INFIX not in name:
            names, key = jsonl_names if entry["header"] else page_names, get_session_key(name, entry)
            if (keys is None or key in keys) and names.setdefault(key, name) > name:
                names[key] = name
    return page_names | jsonl_names if page_names else jsonl_names


def get_session_key(name: str, entry: ManifestEntry) -> SessionKey:
    return intern(name.split("/")[-2]), (entry["header"] or entry["page"] or {"id": ""})["id"]


def is_redacted(entry: ManifestEntry) -> bool:
    return bool((entry["header"] or entry["page"] or {}).get("redacted"))


def list_subdirectories(directory: str | Path) -> list[str]:
    return _select_subdirectories(_list_if_readable(directory))


def _list_if_readable(directory: str | Path) -> list[os.DirEntry[str]]:
    return list_directory(directory) if os.access(directory, os.R_OK) else []


def _select_subdirectories(listing: list[os.DirEntry[str]]) -> list[str]:
    return [entry.name for entry in listing if entry.is_dir(follow_symlinks=False) and entry.name[0] != "."]


def iter_directories(root: Path, *, skip_nested_archives: bool = False) -> Iterator[str]:
    """Yield the non-hidden directories one and two levels below `root`, relative to it."""
    for parent in list_subdirectories(root):
        if not (skip_nested_archives and os.path.lexists(root / parent / WORK_DIRECTORY)):
            yield parent
            yield from (f"{parent}/{child}" for child in list_subdirectories(os.path.join(root, parent)))


def is_agent_directory(directory: Path, agents: Container[str]) -> bool:
    """Return whether `directory` is named after one of `agents`, or after the agent of a session file in it."""
    return directory.name in agents or _has_session_of_agent(_list_if_readable(directory), directory.name)


def _has_session_of_agent(listing: list[os.DirEntry[str]], agent: str) -> bool:
    for file in listing:
        if is_session_name(file.name) and file.is_file(follow_symlinks=False):
            from ai_history.archive.page_metadata import read_metadata_comment

            with collect_diagnostics():  # an unreadable unrelated file is not a problem of the archive
                path = Path(file.path)
                fields = _read_first_turn(path) if path.suffix == ".jsonl" else read_metadata_comment(path)
            if fields and fields.get("agent") == agent:
                return True
    return False


def read_session_header(path: Path) -> SessionHeader | None:
    return get_session_header(_read_first_turn(path))


def _read_first_turn(path: Path) -> Any:
    from ai_history.archive.jsonl import parse_record

    try:
        with path.open("rb") as file:
            for line in file:
                if get_session_header(turn := parse_record(path, line)):
                    return turn
    except OSError as error:
        report_diagnostic("read-failed", path, describe_error(error), is_data_loss=True)
    return None


def get_session_header(turn: Any) -> SessionHeader | None:
    match turn:
        case {
            "schemaVersion": int(),
            "sessionId": str(session_id),
            "projectPath": str() | None as project,
            "cwd": str() | None as cwd,
            "parentSessionId": str() | None as parent,
            "originSessionId": str() | None as origin,
        }:
            redacted = bool(turn.get("redacted"))
            return {
                "id": session_id,
                "project": project,
                "cwd": cwd,
                "parent": parent,
                "origin": origin,
                "redacted": redacted,
            }
    return None
