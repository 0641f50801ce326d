"""Shares secrets between a parent session and its descendants during an export.

Each cache entry records the secrets of its own session, and a digest of those that its page was rendered with. A page
whose digest differs from its family's is rendered again, so only one session is in memory at a time.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.file_names import BACKUP_INFIX
from ai_history.archive.jsonl import read_archived_turns
from ai_history.archive.manifest import ArchiveManifest, ManifestEntry, get_session_key
from ai_history.common.diagnostics import catch_errors
from ai_history.common.fingerprints import get_fingerprint_size
from ai_history.common.hashing import compute_cache_key
from ai_history.common.process_pool import run_jobs
from ai_history.model import Session
from ai_history.model.lineage import SessionKey, find_root
from ai_history.query.session_secrets import (
    add_retained_secrets,
    collect_secrets,
    get_working_directories,
    merge_family_secrets,
)
from ai_history.query.summary_cache import ListedSession
from ai_history.redaction import Redactor, Secrets, merge_secrets
from ai_history.redaction.known_secrets import KnownSecrets

_READ_SIZE = 1 << 20
_ESCAPED_CONTROLS = rb"\\u001b\[[0-?]*[ -/]*[@-~]|\\u00[01][0-9a-f]"


class SessionRedaction(NamedTuple):
    redactor: Redactor
    own_secrets: Secrets
    digest: str  # of all secrets that `redactor` knows


class FamilySecrets:
    """A snapshot of the secrets in the archive's cache entries and in `relatives`, which are not being exported."""

    def __init__(self, manifest: ArchiveManifest, relatives: Sequence[ListedSession] = ()) -> None:
        self._parents = {session.key: session.parent_id for session in relatives}
        self._own_secrets = {session.key: session.secrets for session in relatives}
        for key, _, entry, parent_id in _iter_sessions(manifest):
            if parent_id:
                self._parents[key] = parent_id
            if secrets := entry.get("secrets"):
                self._own_secrets[key] = merge_secrets([secrets, self._own_secrets.get(key, {})])
        self._by_root = merge_family_secrets(self._own_secrets, self._parents)

    def get_secrets(self, key: SessionKey, parent: str | None) -> Secrets:
        return self._by_root.get(find_root((key[0], parent) if parent else key, self._parents), {})

    def prepare_redaction(
        self, session: Session, redactor: Redactor, own_secrets: Secrets | None = None
    ) -> SessionRedaction:
        """Derive the redactor for `session` from `redactor`. `own_secrets` are collected unless they are given."""
        key = session[0].agent, session[0].session_id
        redactor = redactor.with_scan_cache()
        if own_secrets is None:
            own_secrets = collect_secrets(session, redactor)
        if session[0].redacted:  # its JSONL no longer has the values
            own_secrets = merge_secrets([own_secrets, self._own_secrets.get(key, {})])
        secrets = merge_secrets([own_secrets, self.get_secrets(key, session[0].parent_session_id)])
        session_redactor = redactor.with_secrets(secrets, get_working_directories(session))
        return SessionRedaction(session_redactor, own_secrets, _hash_secrets(secrets))

    def find_outdated_pages(self, manifest: ArchiveManifest, previous: "FamilySecrets") -> Iterator[str]:
        """Yield the sessions to render again. One that contains none of its family's new secrets is marked current."""
        for key, name, entry, parent_id in _iter_sessions(manifest):
            if not entry["is_up_to_date"]:
                continue
            secrets = self.get_secrets(key, parent_id)
            if entry.get("secrets_digest", "") == (digest := _hash_secrets(secrets)):
                continue
            has_only_grown = previous.get_secrets(key, parent_id).items() <= secrets.items()
            foreign_secrets = dict(secrets.items() - entry.get("secrets", {}).items())
            if has_only_grown and not _may_contain(manifest.root / f"{name}.jsonl", foreign_secrets):
                manifest.set_entry(name, entry | {"secrets_digest": digest})
            else:
                yield name


def restore_secrets(manifest: ArchiveManifest, redactor: Redactor, workers: int | None) -> None:
    """Collect the secrets that the cache has lost, so that no relative's page is first rendered without them."""
    pending = [name for name in _find_family_members(manifest).values() if "secrets" not in manifest.entries[name]]
    sizes = [get_fingerprint_size(manifest.entries[name]["jsonl_fingerprint"]) for name in pending]
    for name, secrets in run_jobs(
        partial(_read_secrets, manifest.root, redactor), pending, sizes, workers, progress=False
    ):
        manifest.set_entry(name, manifest.entries[name] | {"secrets": secrets})


def retain_secrets(manifest: ArchiveManifest) -> None:
    """Save the secrets that a redacted archive's families share, since only the disposable cache has them."""
    for key, name in _find_family_members(manifest).items():
        secrets = manifest.entries[name].get("secrets", {})
        with catch_errors(manifest.root / f"{name}.jsonl", is_data_loss=False):
            add_retained_secrets(key, {value: kind for value, kind in secrets.items() if kind != "custom"})


def _iter_sessions(manifest: ArchiveManifest) -> Iterator[tuple[SessionKey, str, ManifestEntry, str | None]]:
    """Yield (key, name, entry, parent id) for each JSONL file that is not a backup."""
    for name, entry in manifest.entries.items():
        if (header := entry["header"]) and BACKUP_INFIX not in name:
            yield get_session_key(name, entry), name, entry, header["parent"]


def _find_family_members(manifest: ArchiveManifest) -> dict[SessionKey, str]:
    """Return the name of each session that has a relative in the archive."""
    parents = {key: parent_id for key, _, _, parent_id in _iter_sessions(manifest) if parent_id}
    candidates = {*parents, *((agent, parent_id) for (agent, _), parent_id in parents.items())}
    sessions = _iter_sessions(manifest) if candidates else ()
    names = dict(sorted(((key, name) for key, name, _, _ in sessions if key in candidates), reverse=True))
    roots = {key: find_root(key, parents) for key in names}
    family_sizes = Counter(roots.values())
    return {key: names[key] for key, root in roots.items() if family_sizes[root] > 1}


def _read_secrets(root: Path, redactor: Redactor, name: str) -> Secrets:
    with suppress(OSError, ValueError):  # reported when the session itself is written
        if turns := read_archived_turns(root / f"{name}.jsonl").turns:
            return collect_secrets(turns, redactor)
    return {}


def _may_contain(path: Path, secrets: Secrets) -> bool:
    """Return whether the JSONL at `path` contains any form of `secrets`, without parsing it."""
    known_secrets = KnownSecrets(secrets)
    with suppress(OSError), path.open("rb") as file:
        while lines := file.read(_READ_SIZE) + file.readline():
            lines = lines.replace(b"\\\\", b"\0").replace(b'\\"', b'"').replace(b"\\t", b"\t")
            lines = re.sub(_ESCAPED_CONTROLS, b"", lines).replace(b"\0", b"\\")
            if known_secrets.find_literals(lines.decode(errors="replace")):
                return True
        return False
    return True


def _hash_secrets(secrets: Secrets) -> str:
    return compute_cache_key(sorted(secrets.items())) if secrets else ""
