"""Everything that a query may read: the sessions of stores and archives, grouped and resolved to projects."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from sys import intern
from typing import TYPE_CHECKING

from ai_history.archive.path_records import PathRecordStore
from ai_history.common.disk_collections import Spool
from ai_history.common.hashing import compute_cache_key
from ai_history.common.paths import get_relative_path
from ai_history.config import Config
from ai_history.discovery.exclusions import Exclusions
from ai_history.discovery.found_sessions import FoundSession, Origin
from ai_history.discovery.projects import NO_LOCATION, ProjectLocation, ProjectResolver
from ai_history.model.lineage import SessionKey
from ai_history.query.ownership import SessionOwnership, restrict_aliases
from ai_history.query.session_scan import InventoryScope, SessionScan
from ai_history.query.source_group import ArchivedFile, SourceGroup
from ai_history.redaction import PrivacyOptions, Redactor

if TYPE_CHECKING:
    from ai_history.archive.manifest import ArchiveManifest
    from ai_history.decoders.base.source import Source
    from ai_history.query.archive_evidence import ArchiveEvidence
    from ai_history.query.archived_sessions import ArchivedSession

NO_SESSION = FoundSession((), None, 0, None, False, ())  # of a session that only an archive has


class SessionInventory:
    def __init__(
        self, scope: InventoryScope, config: Config, *, read_only: bool = False, scan: SessionScan | None = None
    ) -> None:
        """`scan` is the `SessionScan` of the other arguments, if the caller has it. Its sessions are released."""
        self._scan = scan = scan or SessionScan(scope, config, read_only=read_only)
        self.scope = scope
        self.config = config
        self.agents = scan.agents
        self.cache_directory = scan.cache_directory
        self.diagnostics = scan.diagnostics
        self.discovery = scan.discovery
        self.forgotten_keys = scan.forgotten_keys
        privacy = PrivacyOptions(*config.privacy, config.list_known_homes(scope.homes))
        self.page_redactor = Redactor(config.secret_patterns, privacy)
        self.redactor = self.page_redactor.without_privacy()
        sessions, copies = scan.sessions, scan.copies
        origins = {session.origins for session in sessions.values()}
        locations = [*scan.nearby_directories, *(cwd for cwd, *_ in chain(*origins) if cwd)]
        self._ungrouped_sessions = sessions
        """Until the groups exist, every session in a store; then the excluded ones."""
        records = PathRecordStore()
        homes = [str(Path.home()), *(str(home.path) for home in scan.homes)]
        self.resolver = ProjectResolver(locations, homes, restrict_aliases(config.aliases, records))
        self._ownership = SessionOwnership(
            self.resolver, records, self._create_evidence, self._get_sources, config.redaction_settings
        )
        self._locate_origins, self._is_contested = cache(self._compute_location), cache(self._compute_is_contested)
        self.project = self.resolver.resolve_location(scope.project).project
        # Without a selection, this includes the archived sessions of agents that the registry lacks.
        keys = [
            *sessions,
            *(key for key in copies if key not in sessions and (not scope.agents or key[0] in self.agents)),
        ]
        keys.sort()
        self.exclusions = Exclusions(config, self.resolver, {key[1] for key in keys} if config.exclude_sessions else ())
        self.excluded_keys: set[SessionKey] = set()
        self.all_groups: list[SourceGroup] = []
        self.all_groups = list(self._iter_groups(keys, sessions, copies))
        """The selected agents' groups, in any project, ordered by key."""
        # The keys of `sessions` share their strings with the groups, unlike those of `copies`.
        self.archived_keys = set(filter(copies.__contains__, sessions))
        self.archived_keys.update(key for key in copies if key not in sessions)
        self._ungrouped_sessions = {key: sessions[key] for key in self.excluded_keys if key in sessions}
        self.groups = [
            group for group in self.all_groups if not scope.project or group.location.project == self.project
        ]
        self.unmatched_pages = scan.list_unmatched_pages()
        """The archives' pages whose sessions have no other copy. Exclusions and the scope are not applied."""
        self._ownership.save_cache()
        scan.release_sessions()

    @cached_property
    def discovered_keys(self) -> set[SessionKey]:
        """The keys of all groups, before exclusions and filters."""
        return self.excluded_keys.union((group.agent, group.id) for group in self.all_groups)

    @property
    def is_unfiltered(self) -> bool:
        return not self.scope.agents and not self.scope.project and self.scope.include_registered_archives

    def select_export_groups(self, manifest: "ArchiveManifest") -> list[SourceGroup]:
        """Return the groups to export into the archive of `manifest`, including its moved sessions."""
        # A group of the selected project, or in an export of all projects one with a verified location, stays as it is.
        keys = {
            (group.agent, group.id)
            for group in self.all_groups
            if (group.location.project != self.project if self.scope.project else not group.location.is_verified)
        }
        if not keys:
            return self.groups.copy()
        from ai_history.archive.manifest import get_names_by_key

        archived_projects = {
            key: intern(header["project"] or "")
            for key, name in get_names_by_key(manifest.core_entries, keys).items()
            if (header := manifest.core_entries[name]["header"])
        }
        groups = []
        for group in self.all_groups:
            key, location = (group.agent, group.id), group.location
            archived_project_path = archived_projects.get(key)
            if not self.scope.project:
                location = self._apply_archived_project(key, location, archived_project_path)
            elif location.project != self.project:
                if not archived_project_path:
                    continue
                if location.project != (archived_project := self.resolver.canonicalize_project(archived_project_path)):
                    location = self._prefer_archived_project(
                        self._ownership.resolve_owner(key, location), archived_project_path
                    )
                if location.project != archived_project:
                    continue
            groups.append(group if location is group.location else group._replace(location=location))
        return groups

    def record_identities(self) -> None:
        """Record which repository is at the path of each selected or nested project, and its sessions."""
        self._ownership.record_sessions(
            self.all_groups, self._is_in_scope, self.resolver.resolve_location(self.scope.project)
        )

    def _create_evidence(self) -> "ArchiveEvidence":
        from ai_history.query.archive_evidence import ArchiveEvidence

        return ArchiveEvidence(self._scan.read_archive, scan_siblings=not self.scope.include_registered_archives)

    def _get_sources(self, key: SessionKey) -> Sequence["Source"]:
        if key in self._ungrouped_sessions:
            return self._ungrouped_sessions[key].sources
        index = bisect_left(self.all_groups, key, key=lambda group: (group.agent, group.id))
        return next((group.sources for group in self.all_groups[index : index + 1] if group[:2] == key), ())

    def _is_in_scope(self, location: ProjectLocation) -> bool:
        """Return whether `location` is in the selected project or in a repository nested in it."""
        return (
            not self.project
            or location.project == self.project
            or bool(get_relative_path(location.project or "", self.project))
        )

    def _iter_groups(
        self,
        keys: list[SessionKey],
        sessions: Mapping[SessionKey, FoundSession],
        copies: Mapping[SessionKey, Sequence["ArchivedSession"]],
    ) -> Iterator[SourceGroup]:
        """Yield the group of each of `keys`, or add the key to `excluded_keys`."""

        @cache
        def get_excluded_ids(agent: str) -> frozenset[str]:
            return self.exclusions.ids.union(session_id for owner, session_id in self.forgotten_keys if owner == agent)

        @cache
        def get_context_state(agent: str, location: ProjectLocation) -> int:
            """Return a digest of what affects the decoding of a session, besides its sources."""
            return int(compute_cache_key((location.project, location.roots, sorted(get_excluded_ids(agent)))), 16)

        @cache
        def resolve_ancestor(key: SessionKey) -> tuple[ProjectLocation, str | None]:
            return self._resolve_origin(key, sessions, copies.get(key, ()))

        spool: Spool[ArchivedFile] = Spool()
        has_exclusions = bool(self.config.exclude_sessions or self.config.exclude_projects)
        for key in keys:
            agent, session_id = key
            session, archived_copies = sessions.get(key, NO_SESSION), copies.get(key, ())
            location, parent_id = self._resolve_origin(key, sessions, archived_copies)
            ancestry, ancestor = [session_id], parent_id
            while ancestor and ancestor not in ancestry:
                ancestry.append(ancestor)
                ancestor_location, ancestor = resolve_ancestor((agent, ancestor))
                if (
                    ancestor_location.project and ancestor_location.project != location.project
                ):  # a child belongs to its parent's project
                    location = ancestor_location._replace(
                        roots=ancestor_location.roots
                        if location.is_verified
                        else location.roots + ancestor_location.roots
                    )
            excluded = get_excluded_ids(agent)
            if (
                not excluded.isdisjoint(ancestry)
                or (self.scope.agents and not self._has_tag(agent, session.sources))
                or (has_exclusions and self.exclusions.is_excluded(ancestry, _list_directories(location, session)))
            ):
                self.excluded_keys.add(key)
                continue
            fingerprint = f"{session.state ^ get_context_state(agent, location):x}"
            archives: Sequence[ArchivedFile] = ()
            if archived_copies and (
                differing_copies := [copy for copy in archived_copies if copy.live_fingerprint != fingerprint]
            ):
                fingerprint = compute_cache_key(
                    (fingerprint, [(copy.path, copy.fingerprint) for copy in differing_copies])
                )
                archives = spool.store(tuple(copy.file for copy in differing_copies))
            yield SourceGroup(
                agent,
                session_id,
                parent_id,
                location,
                session.sources,
                archives,
                fingerprint,
                excluded,
                session.deletion_time,
            )

    def _resolve_origin(
        self, key: SessionKey, sessions: Mapping[SessionKey, FoundSession], copies: Sequence["ArchivedSession"]
    ) -> tuple[ProjectLocation, str | None]:
        """Return the location and the parent id of session `key`, each from the first source or copy that has one."""
        session, archived_project = sessions.get(key, NO_SESSION), None
        origins, parent_id = session.origins, session.parent_id
        location, is_selected = self._locate_origins(origins)
        for copy in sorted(copies, key=lambda copy: not copy.moved_to) if len(copies) > 1 else copies:
            moved_project = copy.moved_to and self.resolver.resolve_location(copy.moved_to).project
            archived_project = archived_project or moved_project or copy.project
            parent_id = parent_id or copy.parent_id
        resolved = location
        if (copies or is_selected) and (key[0], parent_id) not in sessions and self._is_contested(origins):
            resolved = self._ownership.resolve_owner(key, location, copies)
        if not resolved.is_verified:
            resolved = self._apply_archived_project(key, resolved, archived_project, copies)
        if resolved.replaced_by and (owner := self._scan.archive_owners.get(key)):
            return self._prefer_archived_project(resolved, self.resolver.resolve_location(owner).project), parent_id
        return resolved, parent_id

    def _compute_location(self, origins: tuple[Origin, ...]) -> tuple[ProjectLocation, bool]:
        """Return the location of `origins`, and whether its sessions may belong to the selected project."""
        locations = (self.resolver.resolve_location(*origin) for origin in origins)
        location = next((location for location in locations if location.project), NO_LOCATION)
        return location, self._is_in_scope(location) or self.resolver.has_previous_alias(location.project)

    def _compute_is_contested(self, origins: tuple[Origin, ...]) -> bool:
        return self._ownership.is_contested(self._locate_origins(origins)[0], [url for _, _, url, _ in origins])

    def _apply_archived_project(
        self,
        key: SessionKey,
        location: ProjectLocation,
        archived_project: str | None,
        copies: Sequence["ArchivedSession"] = (),
    ) -> ProjectLocation:
        """Return `location` under `archived_project`, unless that path now names a different repository."""
        if location.is_verified:
            return location
        archived_location = self._prefer_archived_project(location, archived_project)
        if (
            archived_location is location
            or not (project_location := self.resolver.resolve_location(archived_location.project)).is_verified
        ):
            return archived_location
        if archived_location.project == location.replaced_by:
            return location
        previous = self._ownership.resolve_owner(key, project_location, copies)
        return (
            previous._replace(roots=archived_location.roots)
            if previous.replaced_by == archived_location.project
            else archived_location
        )

    def _prefer_archived_project(self, location: ProjectLocation, archived_project: str | None) -> ProjectLocation:
        """Return `location`, or `archived_project` if the session's directory no longer exists."""
        if location.is_verified or not archived_project:
            return location
        if (project := self.resolver.canonicalize_project(archived_project)) == location.project:
            return location
        is_inside = any(get_relative_path(root, archived_project) for root in location.roots)
        return ProjectLocation(project, (archived_project, *location.roots) if is_inside else location.roots)

    def _has_tag(self, agent: str, sources: Sequence["Source"]) -> bool:
        selectors = self.scope.agents
        return (agent, None) in selectors or any((agent, source.tag) in selectors for source in sources)


def _list_directories(location: ProjectLocation, session: FoundSession) -> list[str | None]:
    return [location.project, *location.roots, *(cwd for cwd, *_ in session.origins)]
