"""Upgrades parsed JSONL lines of older schema versions, before they are validated."""

from collections.abc import Callable
from typing import Any

from ai_history.model import SCHEMA_VERSION
from ai_history.model.titles import is_api_error_text

Record = dict[str, Any]  # one parsed line, with camelCase keys


def _add_version_2_fields(record: Record) -> Record:
    if is_api_error_text(record.get("title")):  # a merge never removes a title
        record = record | {"title": None}
    return dict.fromkeys(("inheritedUsage", "agentVersion", "gitCommit", "metadata")) | record


# MIGRATIONS[n] converts a record of version n to version n + 1 and keeps the keys that it does not know.
# Entries are never removed: an archive of version 1 must always open.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {1: _add_version_2_fields}


def migrate_record(record: object) -> Record:
    """Return `record` in the current schema version. Raise ValueError if it is malformed or its version unsupported."""
    if not isinstance(record, dict) or type(version := record.get("schemaVersion")) is not int:
        raise ValueError("expected a JSON object with an integer schemaVersion")
    while version != SCHEMA_VERSION:
        if version not in MIGRATIONS:
            raise ValueError(f"no migration from schema version {version} to {SCHEMA_VERSION}")
        try:
            record = MIGRATIONS[version](record) | {"schemaVersion": version + 1}
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"malformed record of schema version {version}: {error!r}") from error
        version += 1
    return record
