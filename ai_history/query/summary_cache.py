"""The summary and the extracts of every session, cached until the session changes."""

import marshal
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.common import disk_collections
from ai_history.common.cache import CacheTable, write_cache_file
from ai_history.common.diagnostics import Diagnostic, catch_errors, collect_diagnostics
from ai_history.common.hashing import compute_cache_key
from ai_history.model import Session
from ai_history.model.lineage import SessionKey, find_root
from ai_history.model.summary import SessionSummary
from ai_history.query.extracts import Extract
from ai_history.query.inventory import SessionInventory
from ai_history.query.listed_session import ListedSession as ListedSession
from ai_history.query.source_group import SourceGroup, list_relatives
from ai_history.query.summaries import PackedSummary, pack_summary, pack_totals, redact_previews, unpack_summary
from ai_history.redaction import Redactor
from ai_history.stores.files import list_directory


class _CacheRow(NamedTuple):
    fingerprint: str | None  # None if the group must be decoded again
    summaries: list[PackedSummary]
    diagnostics: list[tuple[Any, ...]]
    part_names: list[str]
    has_previews: bool  # if False, `summaries` have neither chat text nor secrets


class SummaryCache:
    def __init__(
        self,
        inventory: SessionInventory,
        workers: int | None = None,
        *,
        progress: bool = True,
        read_only: bool = False,
        needs_previews: bool = True,
    ) -> None:
        """With `read_only`, summaries are not written to the cache.

        Without `needs_previews`, secrets are not collected: a listed session may lack its title, prompts and `secrets`.
        """
        self._needs_previews = needs_previews
        self._read_only = read_only
        self._inventory = inventory
        self._workers = workers
        self._progress = progress
        self._may_have_obsolete_rows = inventory.is_unfiltered
        self._table = CacheTable[tuple[Any, ...]](
            inventory.cache_directory / "catalog.table", inventory.config.secret_patterns
        )
        self.diagnostics: list[Diagnostic] = []
        self.child_counts: Counter[tuple[str, str | None]] = Counter()
        self._load_summary = lru_cache(disk_collections.MAX_RESIDENT_ITEMS)(self._unpack_summary)
        self._get_family_redactor = lru_cache(16)(lambda secrets: inventory.redactor.with_secrets(dict(secrets)))

    def list_sessions(
        self, groups: list[SourceGroup], extracts: Iterable[Extract] = (), relatives: list[SourceGroup] | None = None
    ) -> list[ListedSession]:
        """Return the sessions of `groups`, newest first. Only groups that have changed are decoded.

        `relatives` are the other groups of their families, if the caller knows them.
        """
        relatives = list_relatives(self._inventory.groups, groups) if relatives is None else relatives
        self._refresh_rows([*groups, *relatives], tuple(extracts))
        sessions: dict[SessionKey, ListedSession] = {}
        for group in groups:
            for session in self._read_cached_sessions(group, self.diagnostics):
                # A file of several sessions and their archived copies are different groups.
                other = sessions.get(key := session.key)
                if not other or (session.turn_count, bool(group.sources)) > (other.turn_count, False):
                    sessions[key] = session
        relative_sessions = {
            session.key: session for group in relatives for session in self._read_cached_sessions(group, [])
        }
        _share_secrets(relative_sessions | sessions if relative_sessions else sessions)
        listed = list(sessions.values())
        sessions.clear()
        self.child_counts = Counter(
            [(session.group.agent, session.parent_id) for session in listed if session.parent_id]
        )
        listed.sort(key=attrgetter("extract_key"), reverse=True)
        listed.sort(key=attrgetter("updated_at"), reverse=True)
        return listed

    def reserve_rows(self, group_count: int) -> None:
        self._table.reserve_rows(group_count)

    def store_summaries(
        self, group: SourceGroup, summaries: list[PackedSummary], diagnostics: list[Diagnostic], part_names: list[str]
    ) -> None:
        """Record the result of decoding `group`, for which the extract files `part_names` were just written."""
        has_previews = self._needs_previews
        if group.key in self._table.rows:
            row = self._get_row(group.key)
            if row.fingerprint == group.fingerprint:
                part_names = sorted({*part_names, *row.part_names})
                if row.has_previews and not has_previews:
                    summaries, has_previews = row.summaries, True
            else:
                self._delete_extracts(group.key, part_names if len(row.summaries) <= len(summaries) else [])
        must_retry = any(diagnostic.is_data_loss for diagnostic in diagnostics)  # a lock or permission may change
        fingerprint = None if must_retry else group.fingerprint
        row = _CacheRow(fingerprint, summaries, [*map(tuple, diagnostics)], part_names, has_previews)
        self._table.set_row(group.key, tuple(row))

    def list_changed_groups(self, groups: list[SourceGroup]) -> list[SourceGroup]:
        """Return those of `groups` that must be decoded to be listed."""
        return [group for group in groups if not self._is_up_to_date(group, [])]

    def read_extract(self, session: ListedSession, extract: Extract, part_index: int) -> bytes:
        """Return one part of `extract`. It is built again if its file is missing or could not be written."""
        directory = self._inventory.cache_directory
        try:
            path = _get_extract_path(directory, extract.part_names[part_index], session.extract_key)
            with open(path, "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return self.rebuild_extract(session, extract, part_index)

    def load_extract(self, session: ListedSession, extract: Extract, part_index: int) -> Any:
        """Return the value of a marshalled part, or None if the session no longer exists. A corrupt one is rebuilt."""
        try:
            return marshal.loads(self.read_extract(session, extract, part_index))
        except (EOFError, ValueError, TypeError):
            content = self.rebuild_extract(session, extract, part_index)
            return marshal.loads(content) if content else None

    def rebuild_extract(self, session: ListedSession, extract: Extract, part_index: int) -> bytes:
        """Build `extract` again and return one part of it, which is empty if the session no longer exists."""
        from ai_history.query.loader import load_sessions

        for turns in load_sessions(session.group, attributes_only=True):
            if turns[0].session_id == session.summary.id:
                return _write_extract(self._inventory.cache_directory, extract, session.extract_key, turns)[part_index]
        return b""

    def save(self) -> None:
        # The extracts beside a new table are from another release, and may include deleted sessions.
        if self._table.is_new and (entries := list_directory(self._inventory.cache_directory / "extracts")):
            current_paths = {path for key in self._table.rows for path in self._iter_extract_paths(key)}
            for entry in entries:
                if entry.path not in current_paths:
                    with suppress(OSError):
                        os.unlink(entry.path)
        self._table.save()

    def _get_row(self, group_key: str) -> _CacheRow:
        return _CacheRow._make(self._table.rows[group_key])

    def _read_cached_sessions(self, group: SourceGroup, diagnostics: list[Diagnostic]) -> Iterator[ListedSession]:
        """Yield the sessions of `group`, and append its cached diagnostics to `diagnostics`."""
        _, summaries, cached_diagnostics, _, _ = self._table.rows[group.key]
        if cached_diagnostics:
            diagnostics += map(Diagnostic._make, cached_diagnostics)
        for index, packed in enumerate(summaries):
            yield ListedSession(group, index, packed, self._load_summary)

    def _unpack_summary(self, session: ListedSession) -> SessionSummary:
        """Return the summary of `session`, with its family's secrets redacted in the previews."""
        summary, own_secrets = unpack_summary(self._table.rows[session.group.key][1][session.index])
        if session.secrets == own_secrets:
            return summary
        return redact_previews(summary, self._get_family_redactor(tuple(session.secrets.items())))

    def _refresh_rows(self, groups: list[SourceGroup], extracts: tuple[Extract, ...]) -> None:
        part_names = [name for extract in extracts for name in extract.part_names]
        if stale_groups := [group for group in groups if not self._is_up_to_date(group, part_names)]:
            if not self._read_only:  # it costs little now, and spares `stats` and `sessions` another decoding
                from ai_history.query.usage_buckets import USAGE_EXTRACT

                extracts = tuple(dict.fromkeys((*extracts, USAGE_EXTRACT)))
                part_names = [name for extract in extracts for name in extract.part_names]
            from ai_history.common.process_pool import run_jobs

            redactor = self._inventory.redactor if self._needs_previews else None
            summarize = partial(_summarize_group, redactor, self._inventory.cache_directory, extracts)
            self.reserve_rows(len(stale_groups))
            sizes = [group.estimate_size() for group in stale_groups]
            for group, result in run_jobs(summarize, stale_groups, sizes, self._workers, progress=self._progress):
                self.store_summaries(group, *result, part_names)
        if self._read_only:
            return
        has_only_groups = len(self._table.rows) == len(groups) == len(self._inventory.groups)
        if self._may_have_obsolete_rows and not has_only_groups:
            self._may_have_obsolete_rows = False
            group_keys = {group.key for group in self._inventory.groups}
            obsolete_keys = [key for key in self._table.rows if key not in group_keys]
            for key in obsolete_keys:
                self._delete_extracts(key)
            self._table.delete_rows(obsolete_keys)
        self.save()

    def _is_up_to_date(self, group: SourceGroup, part_names: list[str]) -> bool:
        if not (row := self._table.rows.get(group.key)):
            return False
        fingerprint, _, _, cached_part_names, has_previews = row
        return (
            fingerprint == group.fingerprint
            and (has_previews or not self._needs_previews)
            and (not part_names or all(name in cached_part_names for name in part_names))
        )

    def _iter_extract_paths(self, group_key: str, skipped_part_names: Sequence[str] = ()) -> Iterator[str]:
        row = self._get_row(group_key)
        for name in set(row.part_names).difference(skipped_part_names):
            for index in range(len(row.summaries)):
                yield _get_extract_path(self._inventory.cache_directory, name, f"{group_key} {index}")

    def _delete_extracts(self, group_key: str, kept_part_names: Sequence[str] = ()) -> None:
        for path in self._iter_extract_paths(group_key, kept_part_names):
            with suppress(OSError):
                os.unlink(path)


def _share_secrets(sessions: dict[SessionKey, ListedSession]) -> None:
    """Give each of `sessions` the secrets of its whole family."""
    secrets = {key: session.secrets for key, session in sessions.items() if session.secrets}
    parents = {key: session.parent_id for key, session in sessions.items() if session.parent_id} if secrets else {}
    if not parents:
        return
    from ai_history.query.session_secrets import merge_family_secrets

    families = merge_family_secrets(secrets, parents)
    for key, session in sessions.items():
        session.secrets = families.get(find_root(key, parents), session.secrets)


def _get_extract_path(cache_directory: Path, part_name: str, extract_key: str) -> str:
    return os.path.join(cache_directory, "extracts", f"{compute_cache_key(extract_key)}.{part_name}")


def _write_extract(cache_directory: Path, extract: Extract, extract_key: str, session: Session) -> tuple[bytes, ...]:
    parts = extract.build_parts(session)
    for name, content in zip(extract.part_names, parts, strict=True):
        write_cache_file(Path(_get_extract_path(cache_directory, name, extract_key)), [content])
    return parts


def _summarize_group(
    redactor: Redactor | None, cache_directory: Path, extracts: tuple[Extract, ...], group: SourceGroup
) -> tuple[list[PackedSummary], list[Diagnostic]]:
    """Without `redactor`, the summaries have no previews."""
    from ai_history.query.loader import load_sessions
    from ai_history.query.session_secrets import collect_secrets

    summaries: list[PackedSummary] = []
    with collect_diagnostics() as diagnostics, catch_errors(group.path):
        for index, session in enumerate(load_sessions(group, attributes_only=True)):
            summaries.append(
                pack_summary(session, redactor, collect_secrets(session, redactor))
                if redactor
                else pack_totals(session)
            )
            for extract in extracts:
                _write_extract(cache_directory, extract, f"{group.key} {index}", session)
    return summaries, diagnostics
