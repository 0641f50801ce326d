"""Persist which repositories have been located at each project path, and which sessions ran in each."""

import os
from contextlib import suppress
from typing import NamedTuple

from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory
from ai_history.common.hashing import RecordKeySet, compute_record_key
from ai_history.stores.files import list_directory
from ai_history.stores.repository_identity import RepositoryIdentity, parse_identity, read_repository_identity


class PathRecord(NamedTuple):
    """One repository, or one plain directory, during the time that it was located at a path."""

    recorded_at: float
    identity: RepositoryIdentity | None = None
    directory_id: str | None = None
    """None if the record was inferred from archives and not observed."""
    config_fingerprint: str | None = None
    """The fingerprint of the git config file. While it is unchanged, the identity need not be read."""
    replaced_at: float | None = None
    session_hashes: RecordKeySet = RecordKeySet()
    """Hashes, so that no session id remains after `forget`."""


class PathRecordStore:
    """One JSON file per path in the data directory, so that exports of different projects do not conflict."""

    def __init__(self) -> None:
        self._directory = get_data_directory() / "projects"
        self._file_names = {entry.name for entry in list_directory(self._directory)}
        self._records: dict[str, list[PathRecord]] = {}
        self._modified_paths: set[str] = set()

    def get_records(self, path: str) -> list[PathRecord]:
        """Return the records of `path`, oldest first."""
        if path not in self._records:
            name = _get_file_name(path)
            self._records[path] = _read_records(f"{self._directory}/{name}") if name in self._file_names else []
        return self._records[path]

    def find_record_index(self, path: str, repository: str) -> int | None:
        """Return the index of the record of `path` that describes the very repository now at `repository`."""
        identity = read_repository_identity(repository) if self.get_records(path) else None
        for index, record in enumerate(self.get_records(path)):
            if identity and record.identity and record.identity.instance_id == identity.instance_id:
                return index
        return None

    def put_record(self, path: str, index: int, record: PathRecord) -> None:
        """Replace the record of `path` at `index`, or append `record` if `index` is the number of records."""
        self.get_records(path)[index : index + 1] = [record]
        self._modified_paths.add(path)

    def save(self) -> None:
        import json

        for path in self._modified_paths:
            records = [
                record._asdict()
                | {"identity": record.identity and record.identity.to_json()}
                | {"session_hashes": sorted(record.session_hashes)}
                for record in self._records[path]
            ]
            content = json.dumps({"path": path, "records": records}).encode()
            with suppress(OSError):  # the registered archives remain as evidence
                os.makedirs(self._directory.parent, 0o700, exist_ok=True)
                os.makedirs(self._directory, 0o700, exist_ok=True)
                write_file_atomically(self._directory / _get_file_name(path), [content], private=True)
        self._modified_paths.clear()


def _get_file_name(path: str) -> str:
    return f"{compute_record_key(path)}.json"


def _read_records(path: str) -> list[PathRecord]:
    """Return no records for a corrupt file; they are then inferred from the archives."""
    import json

    try:
        with open(path, "rb", buffering=0) as file:
            records = json.loads(file.read())["records"]
        return [
            PathRecord(
                float(fields["recorded_at"]),
                parse_identity(fields["identity"]),
                fields["directory_id"],
                fields["config_fingerprint"],
                None if fields["replaced_at"] is None else float(fields["replaced_at"]),
                RecordKeySet(fields["session_hashes"]),
            )
            for fields in records
        ]
    except (OSError, ValueError, LookupError, TypeError):
        return []
