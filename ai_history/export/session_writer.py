"""Merge one session with its archived versions, and write its JSONL and its page."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, cast

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import BACKUP_INFIX, hash_session_id, is_jsonl_file, iter_session_names
from ai_history.archive.jsonl import (
    JsonlComparison,
    compare_with_file,
    iter_updated_content,
    read_archived_turns,
    serialize_session,
)
from ai_history.archive.manifest import ManifestEntry, SessionHeader, get_page_fingerprint, get_session_header
from ai_history.common.detail import Detail
from ai_history.common.diagnostics import catch_errors, report_diagnostic
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.export.family_secrets import FamilySecrets, SessionRedaction
from ai_history.export.growth import compare_with_archived
from ai_history.export.pages.checkpoints import load_checkpoint, save_checkpoint
from ai_history.export.pages.links import SessionLinks
from ai_history.export.pages.page_renderer import PageRenderer
from ai_history.export.pages.page_writer import PageWriter, WrittenPage
from ai_history.export.redacted_turns import redact_turns
from ai_history.export.resumption import DecodedSession, decode_group
from ai_history.export.session_ids import CaseCollisions, get_public_id
from ai_history.merge.alignment import get_last_stored_timestamp
from ai_history.merge.sessions import MergeResult, merge_sessions
from ai_history.model import Session
from ai_history.model.lineage import SessionKey
from ai_history.model.serialization import dump_turn
from ai_history.query.loader import load_sessions
from ai_history.query.session_secrets import update_secrets
from ai_history.query.source_group import SourceGroup
from ai_history.query.summaries import PackedSummary, pack_summary, summarize_session
from ai_history.redaction import Redactor
from ai_history.writers.markdown_checkpoint import BodyRenderer

Status = Literal["new", "updated", "unchanged"]


class WrittenSession(NamedTuple):
    name: str
    entry: ManifestEntry
    status: Status
    redaction_count: int
    summary: PackedSummary | None  # None unless the archived session equals the decoded one


class SessionWriter:
    def __init__(
        self,
        archive: ArchiveDirectory,
        entries: Mapping[str, ManifestEntry],
        session_links: SessionLinks,
        redactor: Redactor,
        families: FamilySecrets,
        conflict_copies: Mapping[str, list[str]],
        private_files: Mapping[str, Path],
        session_keys: Iterable[SessionKey],
        *,
        redact: bool,
        detail: Detail,
    ) -> None:
        """By name, `conflict_copies` are merged and then deleted, and `private_files` are merged.

        `session_keys` are the sessions that other processes may write at the same time.
        """
        self._case_collisions = CaseCollisions(chain(session_keys, session_links.names))
        self._conflict_copies = conflict_copies
        self._private_files = private_files
        self._archive = archive
        self._entries = entries
        self._links = session_links
        self._redactor = redactor
        self._families = families
        self._redact = redact
        self._detail = detail

    def write_group(self, group: SourceGroup, prefix: str) -> list[WrittenSession]:
        """Decode `group`, and write its sessions below the directory `prefix`."""
        if self._redact or self._archive.dry_run:
            sessions = list(map(DecodedSession, load_sessions(group)))
        else:
            name = self._links.names.get((group.agent, group.id), "")
            sessions = decode_group(group, self._archive.root, name, self._find_log_checkpoint_id(name))
        results = []
        for turns, checkpoint_id, comparison in sessions:
            with catch_errors(group.path):
                results.append(result := self._write_session(turns, prefix, comparison))
                if checkpoint_id and not result.entry["has_archive_only_data"]:
                    result.entry["log_checkpoint_id"] = checkpoint_id
        return results

    def _find_log_checkpoint_id(self, name: str) -> str:
        """Return "" if the session `name` must be merged with other versions, or with edits of its page."""
        entry = self._entries.get(name)
        if not (entry and entry["is_up_to_date"] and entry["page"]) or entry["page"].get("edited"):
            return ""
        has_other_versions = self._conflict_copies.get(name) or name in self._private_files
        return "" if has_other_versions else entry.get("log_checkpoint_id", "")

    def _write_session(self, decoded: Session, prefix: str, comparison: JsonlComparison | None) -> WrittenSession:
        redaction = None
        if self._redact:
            initial_count = self._redactor.counts.total()
            redaction = self._families.prepare_redaction(decoded, self._redactor)
            decoded = redact_turns(decoded, redaction.redactor)
            redaction_count = self._redactor.counts.total() - initial_count
        agent, session_id = decoded[0].agent, decoded[0].session_id
        name = (
            self._links.names.get((agent, session_id))
            or self._links.names.get((agent, hash_session_id(session_id)))  # a page without its JSONL
            or self._choose_name(decoded, f"{prefix}{agent}")
        )
        result = self._write_files(name, decoded, redaction, comparison, replace=self._redact)
        return result._replace(redaction_count=redaction_count) if self._redact else result

    def rewrite_session(self, name: str) -> WrittenSession:
        """Validate the archived session `name`, which has no source, and render its page again."""
        return self._write_files(name, [], None, None, replace=False)

    def _choose_name(self, session: Session, directory: str) -> str:
        session_id = session[0].session_id
        collides = self._case_collisions.add_id(session[0].agent, session_id)
        session_id = hash_session_id(session_id) if collides else get_public_id(session_id, self._redactor)
        for name in iter_session_names(session[0].timestamp, session_id):
            name = f"{directory}/{name}"
            if not any(self._archive.exists(name + suffix) for suffix in (".jsonl", ".md")):
                break
            lines = self._archive.read_file(f"{name}.jsonl")
            # A truncated file of this same session does not reserve the name.
            line_prefix = next(serialize_session(session[:1])).partition(b',"projectPath"')[0]
            if lines is not None and (lines.startswith(line_prefix) or line_prefix.startswith(lines)):
                break
        return name

    def _write_files(
        self,
        name: str,
        decoded: Session,
        redaction: SessionRedaction | None,
        comparison: JsonlComparison | None,
        *,
        replace: bool,
    ) -> WrittenSession:
        """With `comparison`, `decoded` is already merged with the archive's JSONL."""
        previous_entry = self._entries.get(name)
        is_up_to_date = bool(previous_entry and previous_entry["is_up_to_date"])
        exists = self._archive.exists(f"{name}.jsonl")
        conflict_files = [file for file in self._conflict_copies.get(name, ()) if self._archive.exists(file)]
        paths = [self._get_jsonl_path(name)] if exists else []
        paths += [self._archive.root / file for file in conflict_files if is_jsonl_file(file)]
        paths += [self._private_files[name]] if name in self._private_files else []
        is_resumed = comparison is not None
        session, needs_merge, has_archive_only_data = decoded, bool(paths and not replace and not is_resumed), False
        if exists and decoded and replace:
            comparison = compare_with_file(paths[0], decoded)
        elif needs_merge and exists and decoded and len(paths) == 1:
            session, comparison = compare_with_archived(paths[0], decoded)
            needs_merge = comparison.result == "different"
        if needs_merge:
            session, has_archive_only_data = self._merge_versions(name, paths, decoded)
            if previous_entry and is_up_to_date and not decoded and len(paths) == 1:  # only the page is rendered again
                has_archive_only_data = previous_entry["has_archive_only_data"]
            comparison = None
        if not session:
            raise ValueError("contains no readable turn")
        # The entry describes the JSONL on disk, and so those turns of `session` that equal its lines.
        reusable_entry = previous_entry if is_up_to_date and not self._redact else None
        if not redaction:
            own_secrets = None
            if reusable_entry and comparison and (is_resumed or comparison.has_only_equal_lines):
                own_secrets = update_secrets(reusable_entry["secrets"], session, comparison.turn_count, self._redactor)
            redaction = self._families.prepare_redaction(session, self._redactor, own_secrets)
        if self._redact and not replace:  # the patterns may have changed since it was redacted
            session = redact_turns(session, redaction.redactor)
        if exists and not comparison:
            comparison = compare_with_file(paths[0], session)
        body_renderer = BodyRenderer()
        if reusable_entry and comparison and reusable_entry["secrets_digest"] == redaction.digest:
            checkpoint_id = reusable_entry["checkpoint_id"]
            body_renderer.checkpoint = load_checkpoint(self._archive.root, name, checkpoint_id, comparison.turn_count)
        header = cast(SessionHeader, get_session_header(dump_turn(session[0])))
        links = self._links.format_links(name, header)
        renderer = PageRenderer(
            name, session, summarize_session(session, redaction.redactor), redaction.redactor, self._redact
        )
        page = WrittenPage(part_numbers=previous_entry["part_numbers"] if previous_entry else ())
        # The page is written first: after an interruption, the next run can verify that it has the page's turns.
        with catch_errors(self._archive.root / f"{name}.md", is_data_loss=False):
            page_copies = [self._archive.read_file(file) or b"" for file in conflict_files if not is_jsonl_file(file)]
            writer = PageWriter(self._archive, renderer, self._detail, partial(_read_versions, paths), body_renderer)
            page = writer.write_page(links, page.part_numbers, page_copies, is_covered=is_up_to_date or replace)
        if is_changed := not comparison or comparison.result != "equal":
            content = iter_updated_content(paths[0], session, comparison) if comparison else serialize_session(session)
            self._archive.write_file(f"{name}.jsonl", content, private=True, durable=bool(paths))
        else:
            self._archive.make_private(f"{name}.jsonl")
        for file in conflict_files:
            if page.fields or is_jsonl_file(file):
                self._archive.remove_file(file)
        checkpoint = body_renderer.checkpoint if page.fields and not (self._redact or self._archive.dry_run) else None
        flags = {"redacted": self._redact, "edited": page.is_edited}
        entry: ManifestEntry = {
            "jsonl_fingerprint": get_file_fingerprint(f"{self._archive.root}/{name}.jsonl"),
            "page_fingerprint": get_page_fingerprint(self._archive.root, name, page.part_numbers),
            "part_numbers": page.part_numbers,
            "detail": self._detail,
            "header": header,
            "page": page.fields and page.fields | {flag: True for flag, is_set in flags.items() if is_set},
            "is_up_to_date": page.fields is not None,
            "links": links,
            "has_archive_only_data": has_archive_only_data,
            "checkpoint_id": save_checkpoint(self._archive.root, name, checkpoint),
            "secrets": redaction.own_secrets,
            "secrets_digest": redaction.digest,
        }
        status: Status = (
            "new" if previous_entry is None else "updated" if is_changed or page.is_changed else "unchanged"
        )
        summary = None
        if not (needs_merge or self._redact):
            summary = pack_summary(session, self._redactor, redaction.own_secrets, renderer.summary)
        return WrittenSession(name, entry, status, page.redaction_count, summary)

    def _get_jsonl_path(self, name: str) -> Path:
        if (path := self._archive.root / f"{name}.jsonl").is_symlink() or not path.is_file():
            raise ValueError(f"{name}.jsonl in the archive is not a regular file, so it was not written")
        return path

    def _merge_versions(self, name: str, paths: list[Path], decoded: Session) -> MergeResult:
        """Merge the JSONL files `paths`, oldest first, and then `decoded`. The first file determines the project."""
        archives = [read_archived_turns(path) for path in paths]
        versions = [archive.turns for archive in archives if archive.turns]
        turns, *later_versions = (
            sorted(versions, key=get_last_stored_timestamp) if len(versions) > 1 else versions or [[]]
        )
        for version in later_versions:
            turns = merge_sessions(turns, version).turns
        if later_versions:
            turns = [turn.model_copy(update={"project_path": versions[0][0].project_path}) for turn in turns]
        merged = merge_sessions(turns, decoded)
        corrupt_lines = dict.fromkeys(line for archive in archives for line in archive.corrupt_lines)
        merged_content = b"".join(serialize_session(merged.turns)) if corrupt_lines else b""
        if lost_lines := [line for line in corrupt_lines if line.strip() not in merged_content]:
            backup_name = self._archive.back_up_file(
                f"{name}.jsonl{BACKUP_INFIX}\0", b"".join(lost_lines), private=True
            )
            report_diagnostic(
                "backup-created", paths[0], f"{len(lost_lines)} corrupt line(s) were moved to {backup_name}"
            )
        return merged


def _read_versions(paths: list[Path]) -> list[Session]:
    return [turns for path in paths if (turns := read_archived_turns(path).turns)]
