"""Removing sessions from every archive and cache: a read-only plan, then its execution."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import WORK_DIRECTORY, is_session_name, list_file_name_ids
from ai_history.archive.manifest import ArchiveManifest, list_subdirectories
from ai_history.archive.registration import find_default_archives, is_archive_present, list_archives, list_sites
from ai_history.archive.session_files import SessionFile, build_name_matcher, list_session_files, select_session_files
from ai_history.archive.tombstones import get_tombstone_path, load_tombstones, write_tombstone
from ai_history.common.cache import clear_cache
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics
from ai_history.common.directories import get_private_root, get_working_directory
from ai_history.common.errors import HistoryError, describe_error
from ai_history.config import Config
from ai_history.decoders.registry import AGENTS
from ai_history.discovery.exclusions import MIN_ID_PREFIX_LENGTH
from ai_history.export.pages.index import find_existing_indexes
from ai_history.export.pages.removed_text import iterate_strings
from ai_history.export.purge import purge_sessions, rebuild_indexes
from ai_history.export.site_directory import SiteDirectory, get_page_name
from ai_history.model.lineage import Parents, SessionKey, add_descendants, find_root, match_id_prefix
from ai_history.model.serialization import dump_turn
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.session_scan import InventoryScope
from ai_history.query.session_secrets import add_retained_secrets, delete_retained_secrets, merge_family_secrets
from ai_history.query.summary_cache import ListedSession, SummaryCache
from ai_history.redaction import PrivacyOptions, Redactor, Secrets
from ai_history.redaction.controls import strip_controls
from ai_history.redaction.known_secrets import KnownSecrets
from ai_history.stores.git import find_worktree_root
from ai_history.stores.git_process import run_git

MAX_LISTED_MATCHES = 20


class SessionRecord(NamedTuple):
    agent: str
    id: str
    parent: str | None = None
    origin: str | None = None
    title: str = ""


class ForgetPlan(NamedTuple):
    families: dict[SessionKey, set[SessionKey]]  # each requested session, with itself and its descendants
    sessions: list[SessionRecord]
    archives: list[Path]
    sites: list[Path]
    files: dict[Path, list[str]]  # the names to delete, by archive or site
    missing_archives: list[Path]
    store_paths: list[Path]
    git_paths: list[Path]
    forks: list[SessionRecord]
    retained_secrets: dict[SessionKey, Secrets]  # by remaining relative
    diagnostics: list[Diagnostic]


class ForgetResult(NamedTuple):
    deleted_file_count: int
    tombstone_paths: list[Path]
    failures: list[str]


def build_forget_plan(
    session_ids: Sequence[str],
    config: Config,
    *,
    agents: Collection[str] = (),
    homes: Sequence[Path] = (),
    roots: Sequence[Path] = (),
    workers: int | None = None,
    progress: bool = False,
) -> ForgetPlan:
    """Resolve `session_ids` and locate every copy. `homes` and `roots` are searched besides the configured ones."""
    config = config._replace(homes=(*config.homes, *homes), exclude_sessions=(), exclude_projects=())
    inventory = SessionInventory(InventoryScope(with_forgotten=True), config, read_only=True)
    # The cache must not receive excluded sessions.
    summary_cache = SummaryCache(inventory, workers, progress=progress, read_only=True)
    listed_sessions = {
        (session.group.agent, session.summary.id): session for session in summary_cache.list_sessions(inventory.groups)
    }
    archives, missing_archives = _find_archives(inventory, roots)
    files: dict[Path, list[SessionFile]] = {}
    with collect_diagnostics() as diagnostics:
        for root in archives:
            files[root] = list_session_files(ArchiveManifest(root, config.redaction_settings, AGENTS))
    site_pages = {root: SiteDirectory(root).read_entries() for root in list_sites() if is_archive_present(root)}
    site_records = {
        entry.key: SessionRecord(*entry.key, entry.parent_session_id, title=entry.title)
        for entries in site_pages.values()
        for entry in filter(None, entries.values())
    }
    records = site_records | _collect_records(inventory, listed_sessions, files)
    parents = {key: record.parent for key, record in records.items()}
    candidates = {key: record for key, record in records.items() if not agents or key[0] in agents}
    requested_keys = [_resolve_id(session_id, candidates, listed_sessions) for session_id in session_ids]
    families = {key: add_descendants([key], parents) for key in requested_keys}
    keys = set().union(*families.values())
    selected_files = {root: select_session_files(root_files, keys) for root, root_files in files.items()}
    deleted_names = {root: {file.name for file in matches} for root, matches in selected_files.items()}
    for root, entries in site_pages.items():
        deleted_names.setdefault(root, set()).update(entries.keys() & set(map(get_page_name, keys)))
    return ForgetPlan(
        families=families,
        sessions=[records[key] for key in sorted(keys, key=lambda key: (key not in families, key))],
        archives=archives,
        sites=list(site_pages),
        files={root: sorted(names) for root, names in deleted_names.items() if names},
        missing_archives=[*missing_archives, *(root for root in list_sites() if root not in site_pages)],
        store_paths=_find_store_paths(inventory, listed_sessions, keys),
        git_paths=[path for root in deleted_names for path in _find_git_paths(root, keys)],
        forks=_find_forks(records, listed_sessions, keys),
        retained_secrets=_find_retained_secrets(listed_sessions, parents, keys),
        diagnostics=[*inventory.diagnostics, *summary_cache.diagnostics, *diagnostics],
    )


def execute_forget_plan(plan: ForgetPlan, config: Config, on_wait: Callable[[Path], None]) -> ForgetResult:
    """Delete what `plan` lists. A failure in one archive does not stop the others."""
    for key, secrets in plan.retained_secrets.items():
        add_retained_secrets(key, secrets)
    for key, family in plan.families.items():  # before the deletion, so that a concurrent export cannot restore them
        write_tombstone(key, family)
    keys = set().union(*plan.families.values())
    for key in keys:
        delete_retained_secrets(key)
    deleted_file_count, failures = 0, []
    for root in plan.archives:
        if root not in plan.files and not (root / WORK_DIRECTORY).is_dir():
            continue  # locking would create files in a directory that has nothing to delete
        try:
            with (archive := ArchiveDirectory(root)).acquire_lock(partial(on_wait, root)):
                manifest = ArchiveManifest(root, config.redaction_settings, AGENTS)
                deleted_names = purge_sessions(archive, manifest, keys)
                deleted_file_count += len(deleted_names)
                if deleted_names or _is_indexed(archive, keys):
                    rebuild_indexes(
                        archive,
                        manifest,
                        Redactor(config.secret_patterns, PrivacyOptions(*config.privacy, config.list_known_homes())),
                    )
        except (HistoryError, OSError) as error:
            if root in plan.files:
                failures.append(f"{root}: {describe_error(error)}")
    for root in plan.sites:
        try:
            deleted_file_count += SiteDirectory(root).purge_sessions(keys, partial(on_wait, root))
        except (HistoryError, OSError) as error:
            failures.append(f"{root}: {describe_error(error)}")
    try:
        clear_cache()
    except OSError as error:
        failures.append(f"{error.filename}: {describe_error(error)}")
    return ForgetResult(deleted_file_count, [*map(get_tombstone_path, plan.families)], failures)


def _is_indexed(archive: ArchiveDirectory, keys: Collection[SessionKey]) -> bool:
    """Return whether an index links to one of `keys`, as it does after a manual or interrupted deletion."""
    file_names = [f"_{name}".encode() for _, session_id in keys for name in list_file_name_ids(session_id)]
    indexes = (archive.read_file(name) or b"" for name in find_existing_indexes(archive.root))
    return any(file_name in index for index in indexes for file_name in file_names)


def _find_archives(inventory: SessionInventory, roots: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the reachable archives, and the registered ones that are missing."""
    registered_roots = [archive.root for redacted in (False, True) for archive in list_archives(redacted=redacted)]
    private_roots = [get_private_root() / name for name in list_subdirectories(get_private_root())]
    configured_roots = [root.path for root in inventory.config.roots if not root.agents]
    default_roots = find_default_archives(
        [get_working_directory(), *(group.location.project for group in inventory.groups)], AGENTS
    )
    candidates = (*registered_roots, *private_roots, *configured_roots, *roots, *default_roots)
    archives = {root.resolve() for root in candidates if os.path.isdir(root)}
    return sorted(archives), sorted(root for root in registered_roots if not is_archive_present(root))


def _collect_records(
    inventory: SessionInventory,
    listed_sessions: Mapping[SessionKey, ListedSession],
    files: Mapping[Path, list[SessionFile]],
) -> dict[SessionKey, SessionRecord]:
    """Return every known session, including undecodable and already forgotten ones."""
    records = {key: SessionRecord(*key) for key in load_tombstones()}
    decoded_group_keys = {session.group.key for session in listed_sessions.values()}
    for group in inventory.groups:
        if group.key not in decoded_group_keys:
            records[group.agent, group.id] = SessionRecord(group.agent, group.id, group.parent_id)
    for file in sorted((file for root_files in files.values() for file in root_files), key=lambda file: file.title):
        if file.key:
            origin = file.origin or (records[file.key].origin if file.key in records else None)
            records[file.key] = SessionRecord(*file.key, file.parent, origin, file.title)
    for key, listed in listed_sessions.items():
        summary = listed.summary
        records[key] = SessionRecord(*key, summary.parent_session_id, summary.origin_session_id, summary.title)
    return records


def _resolve_id(
    text: str, records: Mapping[SessionKey, SessionRecord], listed_sessions: Mapping[SessionKey, ListedSession]
) -> SessionKey:
    """Return the one session that `text` names: by id, by a prefix, by file name or by its agent's own id."""
    parents = {key: record.parent for key, record in records.items()}
    matches = match_id_prefix(text, parents)
    if not any(session_id == text for _, session_id in matches):
        prefix_matches = matches if len(text) >= MIN_ID_PREFIX_LENGTH else []
        matches = [key for key in records if _is_alias(text, key, listed_sessions.get(key))] or prefix_matches
    if len(matches) == 1:
        return matches[0]
    if not matches:
        raise HistoryError(
            f"no session has the id {text!r} (a prefix needs {MIN_ID_PREFIX_LENGTH} characters); nothing was deleted."
            " `ai-history sessions --include-subagents` lists the ids"
        )
    lines = "".join(f"\n  {session_id}  {agent}" for agent, session_id in sorted(matches)[:MAX_LISTED_MATCHES])
    raise HistoryError(
        f"{text!r} matches {len(matches)} sessions; nothing was deleted. Pass a longer id, or --agent:{lines}"
    )


def _is_alias(text: str, key: SessionKey, session: ListedSession | None) -> bool:
    if is_session_name(text):
        return any(map(build_name_matcher([key]), (f"{key[0]}/{text}", f"{key[0]}/{text}.md")))
    native_ids = (
        [source.native_id for source in session.group.sources if source.session_id == key[1]] if session else []
    )
    return text in (*list_file_name_ids(key[1]), " ".join(key[1].split()), *native_ids)


def _find_store_paths(
    inventory: SessionInventory, listed_sessions: Mapping[SessionKey, ListedSession], keys: Collection[SessionKey]
) -> list[Path]:
    groups = [group for group in inventory.groups if (group.agent, group.id) in keys]
    groups += [listed_sessions[key].group for key in keys if key in listed_sessions]
    paths = {path for group in groups for source in group.sources for path in (source.path, *source.related_files)}
    return sorted(filter(os.path.exists, paths))


def _find_git_paths(root: Path, keys: Collection[SessionKey]) -> Iterator[Path]:
    """Yield the files of `keys` below `root` that are in a commit, a stash or the staging area."""
    if not find_worktree_root(str(root)):
        return
    pathspecs = [f"*_{name}*" for _, session_id in keys for name in list_file_name_ids(session_id)]
    pathspecs += (page_names := list(map(get_page_name, keys)))
    names: set[str] = set()
    log_command = ["log", "--all", "--reflog", "--full-history", "--format=", "--name-only", "--relative"]
    for command in (log_command, ["ls-files"]):
        names.update((run_git(["-C", str(root), *command, "-z", "--", *pathspecs]) or "").split("\0"))
    is_named_for_keys = build_name_matcher(keys)
    yield from (root / name for name in sorted(names) if name in page_names or is_named_for_keys(name))


def _find_retained_secrets(
    listed_sessions: Mapping[SessionKey, ListedSession], parents: Parents, keys: Collection[SessionKey]
) -> dict[SessionKey, Secrets]:
    """Return the secrets of `keys` that remaining relatives contain, which their pages must continue to redact."""
    forgotten_secrets = {key: listed_sessions[key].secrets for key in keys if key in listed_sessions}
    secrets_by_root = merge_family_secrets(forgotten_secrets, parents)
    removed_keys = add_descendants({*keys, *load_tombstones()}, parents)
    retained_secrets = {}
    for key, listed in listed_sessions.items():
        if key not in removed_keys and (secrets := secrets_by_root.get(find_root(key, parents))):
            sessions = [session for session in load_sessions(listed.group) if session[0].session_id == key[1]]
            text = strip_controls(
                "\n".join(iterate_strings([dump_turn(turn) for session in sessions for turn in session]))
            )
            retained_secrets[key] = {
                value: kind for value, kind in secrets.items() if KnownSecrets({value: kind}).find_literals(text)
            }
    return retained_secrets


def _find_forks(
    records: Mapping[SessionKey, SessionRecord],
    listed_sessions: Mapping[SessionKey, ListedSession],
    keys: Collection[SessionKey],
) -> list[SessionRecord]:
    """Return the other sessions that are linked to `keys` by origin, or that start with the same turn."""
    first_turns = {
        key: (listed.summary.created_at, listed.summary.first_prompt) for key, listed in listed_sessions.items()
    }
    forgotten_first_turns = {first_turns[key] for key in keys if key in first_turns}
    ids = {session_id for _, session_id in keys}
    origins = {records[key].origin for key in keys}
    # A mirror's origin belongs to another agent, so origins are compared by id alone.
    while fork_ids := {record.id for record in records.values() if record.origin in ids} - ids:
        ids |= fork_ids
    excluded_keys = {*keys, *load_tombstones()}
    return [
        record
        for key, record in sorted(records.items())
        if key not in excluded_keys
        and (record.origin in ids or record.id in origins or first_turns.get(key) in forgotten_first_turns)
    ]
