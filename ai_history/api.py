"""`History`: the interface that the command line and users' programs call.

Methods import their modules on first use, so that a quick command does not load the code of the others.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostics
from ai_history.common.errors import SessionNotFoundError, UsageError
from ai_history.config import Config, load_config
from ai_history.query.filters import SessionQuery, as_sequence
from ai_history.query.session_scan import InventoryScope, SessionScan

if TYPE_CHECKING:
    from ai_history.common.detail import Detail
    from ai_history.export.forget import ForgetPlan, ForgetResult
    from ai_history.export.result import ExportResult
    from ai_history.export.schedule.job import Schedule
    from ai_history.export.site import SiteResult
    from ai_history.export.status import Status
    from ai_history.export.transcript_cache import TranscriptCache
    from ai_history.export.transcripts import RenderedSession
    from ai_history.model.summary import SessionSummary
    from ai_history.model.turn import Turn
    from ai_history.query.blame.results import BlameReport
    from ai_history.query.blame.targets import BlameTarget
    from ai_history.query.doctor import DoctorReport
    from ai_history.query.extracts import Extract
    from ai_history.query.inventory import SessionInventory
    from ai_history.query.lookup import SessionLookup
    from ai_history.query.projects import ProjectSummary
    from ai_history.query.search.documents import VocabularyCache
    from ai_history.query.search.results import SearchResults
    from ai_history.query.search.scanner import SessionSearch
    from ai_history.query.selection import SessionList, SessionSelection
    from ai_history.query.source_group import SourceGroup
    from ai_history.query.usage_report import UsageReport
    from ai_history.writers.transcript import TranscriptOptions

AnyPath = str | os.PathLike[str]
Result = TypeVar("Result")
ALL_SESSIONS = SessionQuery()
# Reading many sessions one by one would otherwise repeat discovery for each. Their files are always read again.
MAX_INVENTORY_AGE_SECONDS = 2
MAX_INVENTORY_AGE_FACTOR = 4  # or this multiple of the time of discovery, so that its share of the work is bounded


class History:
    """The sessions in the agents' stores and in exported archives. Use one instance per thread."""

    def __init__(
        self,
        homes: Sequence[AnyPath] | AnyPath = (),
        roots: Sequence[AnyPath] | AnyPath = (),
        config: Config | AnyPath | None = None,
        *,
        workers: int | None = None,
        progress: bool = False,
    ) -> None:
        """`homes`, `roots` and `workers` are `--home`, `--root` and `--workers`. `config` replaces config.toml."""
        self._homes = _resolve_existing_paths("home", homes)
        self._roots = _resolve_existing_paths("root", roots)
        self._config = config
        self._workers = workers
        self._progress = progress
        self._recent_inventory: tuple[float, SessionInventory] | None = None  # with its expiry time
        self._lookup: SessionLookup | None = None
        self._vocabulary_cache: VocabularyCache = {}
        self.diagnostics: list[Diagnostic] = []
        """What the latest call could not read or write."""

    def list_projects(self, query: SessionQuery = ALL_SESSIONS) -> "list[ProjectSummary]":
        """Return the projects of the sessions that match `query`, the one with the most turns first."""
        from ai_history.query.projects import summarize_projects

        with self._record_diagnostics():
            return summarize_projects(self._select_sessions(query, needs_previews=False, skip_old=True))

    def list_sessions(self, query: SessionQuery = ALL_SESSIONS, *, estimate_costs: bool = True) -> "SessionList":
        """Return the summaries of the sessions that match `query`, newest first."""
        with self._record_diagnostics():
            if not estimate_costs:
                return self._select_sessions(query, skip_old=True).list_summaries()
            from ai_history.query.pricing.estimates import list_estimated_summaries
            from ai_history.query.usage_buckets import USAGE_EXTRACT

            return list_estimated_summaries(self._select_sessions(query, [USAGE_EXTRACT], skip_old=True))

    def iter_turns(self, session_id: "str | SessionSummary", query: SessionQuery = ALL_SESSIONS) -> "Iterator[Turn]":
        """Return the unredacted turns of a session, given its id, a unique prefix of it, or its summary."""
        from ai_history.query.lookup import LoadOptions

        with self._record_diagnostics():
            session = self._run_lookup(
                lambda lookup: lookup.load(session_id, LoadOptions()), query, reuse_inventory=True
            )
            return iter(session.turns)

    def render_session(
        self,
        session_id: "str | SessionSummary | None",
        options: "TranscriptOptions | None" = None,
        query: SessionQuery = ALL_SESSIONS,
        *,
        output_path: AnyPath | None = None,
    ) -> "RenderedSession":
        """Return what `show` prints, and write it to `output_path` if given. None selects the newest session."""
        from ai_history.export.transcripts import write_transcript
        from ai_history.model.summary import SessionSummary
        from ai_history.writers.transcript import TranscriptOptions

        options = options or TranscriptOptions()

        def render_from(lookup: "SessionLookup") -> "RenderedSession":
            with self._transcript_cache.open_renderer(lookup, session_id, options, self.diagnostics) as renderer:
                if output_path is None:
                    return renderer.render_transcript(options, self.diagnostics)
                return write_transcript(renderer, options, self.diagnostics, Path(output_path).expanduser())

        with self._record_diagnostics():
            return self._run_lookup(render_from, query, reuse_inventory=isinstance(session_id, SessionSummary))

    def search_sessions(
        self,
        terms: Sequence[str] | str,
        query: SessionQuery = ALL_SESSIONS,
        *,
        alternatives: Sequence[str] = (),
        include_tool_output: bool = False,
        snippet_length: int = 160,
        sort: str = "relevance",
    ) -> "SearchResults":
        """Return the sessions that contain all `terms`, or any phrase in `alternatives`.

        A string is split into words, except between double quotes. `sort` is "relevance" or "recent".
        """
        from ai_history.common.text import split_terms

        terms = split_terms(terms) if isinstance(terms, str) else list(terms)
        if not (term_lists := [terms] * bool(terms) + [[phrase] for phrase in as_sequence(alternatives)]):
            raise UsageError("search needs a word, or --query TEXT")
        search = self.open_search(query, include_tool_output=include_tool_output, snippet_length=snippet_length)
        return search.find_hits(term_lists, query.limit, sort=sort)

    def open_search(
        self, query: SessionQuery = ALL_SESSIONS, *, include_tool_output: bool = False, snippet_length: int = 160
    ) -> "SessionSearch":
        """Return an object that searches the sessions that match `query` now, any number of times."""
        from ai_history.query.search.index import get_search_extracts
        from ai_history.query.search.scanner import SessionSearch

        with self._record_diagnostics():
            extracts = get_search_extracts(include_tool_output=include_tool_output)
            return SessionSearch(
                self._select_sessions(query, extracts), extracts, snippet_length, self._vocabulary_cache
            )

    def blame_file(
        self,
        path: AnyPath,
        first_line: int | None = None,
        last_line: int | None = None,
        query: SessionQuery = ALL_SESSIONS,
    ) -> "BlameReport":
        """Return the sessions and prompts that wrote the file at `path`, or its lines `first_line` to `last_line`."""
        from ai_history.query.blame.targets import read_file_target

        return self._blame_target(read_file_target(path, first_line, last_line), query)

    def blame_commit(
        self, revision: str, repository: AnyPath = os.curdir, query: SessionQuery = ALL_SESSIONS
    ) -> "BlameReport":
        """Return the sessions and prompts that wrote the lines that `revision` added, or that made the commit."""
        from ai_history.query.blame.targets import read_commit_target

        return self._blame_target(read_commit_target(revision, repository), query)

    def compute_usage(
        self, query: SessionQuery = ALL_SESSIONS, group_by: Sequence[str] | str = "agent"
    ) -> "UsageReport":
        """Return the totals of the turns that match `query`, with every turn counted once."""
        from ai_history.query.usage_cache import get_usage_report

        def compute_report() -> "UsageReport":
            from ai_history.query.usage import compute_usage
            from ai_history.query.usage_buckets import USAGE_EXTRACT

            selection = self._select_sessions(query, [USAGE_EXTRACT], inventory=get_inventory(), needs_previews=False)
            return compute_usage(selection, group_by)

        with self._record_diagnostics():
            scan = SessionScan(self._build_scope(query), self._load_config())
            get_inventory = cache(lambda: self._build_inventory(query, scan))
            return get_usage_report(scan, query, group_by, get_inventory, compute_report)

    def export_sessions(
        self,
        query: SessionQuery = ALL_SESSIONS,
        output_directory: AnyPath | None = None,
        *,
        all_projects: bool = False,
        redact: bool = False,
        dry_run: bool = False,
        detail: "Detail | None" = None,
        on_wait: Callable[[Path], None] | None = None,
    ) -> "ExportResult":
        """Export the query's project, by default the one that contains the working directory, or `all_projects`.

        `detail` overrides the configured level.
        `on_wait` is called with the output directory if another export has locked it.
        """
        from ai_history.common.detail import validate_detail
        from ai_history.export.execution import execute_export_plan
        from ai_history.export.plan import ExportOptions, build_export_plan
        from ai_history.query.inventory import SessionInventory

        if all_projects and query.project is not None:
            raise UsageError("all_projects and query.project contradict each other")
        if query.file is not None:
            raise UsageError("an export cannot be limited by query.file")
        if not all_projects and query.project is None:
            query = query._replace(project=os.curdir)
        output_path = None if output_directory is None else Path(output_directory).expanduser().resolve()
        scope = self._build_scope(query).for_export(output_path)
        inventory = SessionInventory(scope, self._load_config(), read_only=dry_run)
        detail = validate_detail(detail or inventory.config.detail)
        options = ExportOptions(output_path, redact, dry_run, self._workers, self._progress, detail)
        result = execute_export_plan(build_export_plan(inventory, query.build_filter(), options), on_wait)
        self.diagnostics, self._recent_inventory = list(result.diagnostics), None
        return result

    def export_site(
        self,
        query: SessionQuery = ALL_SESSIONS,
        *,
        output_directory: AnyPath,
        on_wait: Callable[[Path], None] | None = None,
    ) -> "SiteResult":
        """Write or update a static HTML site of the sessions that match `query`, and their children."""
        from ai_history.export.site import export_site
        from ai_history.query.usage_buckets import USAGE_EXTRACT

        root = Path(output_directory).expanduser().resolve()
        with self._record_diagnostics():
            selection = self._select_sessions(query, [USAGE_EXTRACT])
            return export_site(selection, root, self._workers, progress=self._progress, on_wait=on_wait)

    def get_status(self) -> "Status":
        """Return the state of every archive, the sessions that they lack, and the schedule."""
        from ai_history.export.status import get_status

        return get_status(self._load_config(), self._workers, progress=self._progress)

    def plan_forget(self, session_ids: Sequence[str] | str, agents: Sequence[str] = ()) -> "ForgetPlan":
        """Locate every archived and cached copy of `session_ids` and their children. Nothing is deleted."""
        from ai_history.export.forget import build_forget_plan

        agent_names = [agent for agent, _ in SessionQuery(agents).parse_agents()]
        return build_forget_plan(
            as_sequence(session_ids),
            self._load_config(),
            agents=agent_names,
            homes=self._homes,
            roots=self._roots,
            workers=self._workers,
            progress=self._progress,
        )

    def forget_sessions(self, plan: "ForgetPlan", on_wait: Callable[[Path], None] | None = None) -> "ForgetResult":
        """Delete what `plan` lists. `on_wait` is called with an archive that another process has locked."""
        from ai_history.export.forget import execute_forget_plan

        self._recent_inventory = None
        return execute_forget_plan(plan, self._load_config(), on_wait or (lambda root: None))

    def install_schedule(self, output_directory: str | None = None) -> "Schedule":
        """Export every project hourly with the system's scheduler."""
        from ai_history.export.schedule import install_schedule, resolve_output_directory

        return install_schedule(resolve_output_directory(output_directory))

    def remove_schedules(self) -> "list[Schedule]":
        from ai_history.export.schedule import remove_schedules

        return remove_schedules()

    def diagnose_stores(self, query: SessionQuery = ALL_SESSIONS) -> "DoctorReport":
        """Return what was found for each agent, without any project name, user name or chat text."""
        from ai_history.query.doctor import build_doctor_report

        with self._record_diagnostics():
            return build_doctor_report(self._select_sessions(query, needs_previews=False))

    @staticmethod
    def get_json_schema() -> dict[str, Any]:
        """Return the JSON Schema of one line of an archive."""
        from ai_history.model.serialization import build_json_schema

        return build_json_schema()

    @cached_property
    def _transcript_cache(self) -> "TranscriptCache":
        from ai_history.export.transcript_cache import TranscriptCache

        return TranscriptCache()

    @contextmanager
    def _record_diagnostics(self) -> Iterator[None]:
        with collect_diagnostics() as self.diagnostics:
            yield

    def _load_config(self) -> Config:
        """Read the file on every call, so that a long-lived instance honours a new exclusion."""
        if isinstance(self._config, Config):
            return self._config
        return load_config(Path(self._config) if self._config else None)

    def _build_scope(self, query: SessionQuery) -> InventoryScope:
        return InventoryScope(query.parse_agents(), query.resolve_project(), self._homes, self._roots)

    def _build_inventory(self, query: SessionQuery, scan: SessionScan | None = None) -> "SessionInventory":
        from ai_history.query.inventory import SessionInventory

        start_time, self._lookup = time.monotonic(), None
        scan = scan or SessionScan(self._build_scope(query), self._load_config())
        inventory = SessionInventory(scan.scope, scan.config, scan=scan)
        if self._recent_inventory and (previous := self._recent_inventory[1]).config == inventory.config:
            inventory.redactor.rules = inventory.page_redactor.rules = previous.redactor.rules  # already compiled
        max_age = max(MAX_INVENTORY_AGE_SECONDS, MAX_INVENTORY_AGE_FACTOR * (time.monotonic() - start_time))
        self._recent_inventory = time.monotonic() + max_age, inventory
        return inventory

    def _select_sessions(
        self,
        query: SessionQuery,
        extracts: "Sequence[Extract]" = (),
        *,
        inventory: "SessionInventory | None" = None,
        needs_previews: bool = True,
        skip_old: bool = False,
    ) -> "SessionSelection":
        """With `skip_old`, sessions that ended before the query's period may be missing from `all_sessions`."""
        from ai_history.query.selection import SessionSelection

        inventory = inventory or self._build_inventory(query)

        def select_groups(groups: "list[SourceGroup]") -> "SessionSelection":
            return SessionSelection(
                inventory,
                query,
                extracts,
                groups=groups,
                workers=self._workers,
                progress=self._progress,
                needs_previews=needs_previews,
            )

        if skip_old and (start := query.build_filter().start):
            from ai_history.query.recency import RecencySearch

            selection = RecencySearch(inventory, select_groups).select_since(start)
        else:
            selection = select_groups(inventory.groups)
        report_diagnostics(selection.diagnostics)
        return selection

    def _blame_target(self, target: "BlameTarget", query: SessionQuery) -> "BlameReport":
        from ai_history.query.blame.extract import BLAME_EXTRACT
        from ai_history.query.blame.report import build_blame_report
        from ai_history.query.selection import SessionSelection

        with self._record_diagnostics():
            # The project locates the repository's own archive. A session of any project may have edited its files.
            inventory = self._build_inventory(query._replace(project=query.project or target.root))
            groups = inventory.groups if query.project else inventory.all_groups
            selection = SessionSelection(
                inventory, query, [BLAME_EXTRACT], groups=groups, workers=self._workers, progress=self._progress
            )
            report_diagnostics(selection.diagnostics)
            return build_blame_report(target, selection)

    def _run_lookup(
        self, read_session: "Callable[[SessionLookup], Result]", query: SessionQuery, *, reuse_inventory: bool
    ) -> Result:
        from ai_history.query.lookup import SessionLookup

        def get_lookup(inventory: "SessionInventory") -> SessionLookup:
            if not (self._lookup and self._lookup.inventory is inventory and self._lookup.query == query):
                self._lookup = SessionLookup(inventory, query, self._workers, progress=self._progress)
            return self._lookup

        if reuse_inventory and (inventory := self._find_recent_inventory(query)):
            with suppress(SessionNotFoundError):
                return read_session(get_lookup(inventory))
            self.diagnostics.clear()
        return read_session(get_lookup(self._build_inventory(query)))

    def _find_recent_inventory(self, query: SessionQuery) -> "SessionInventory | None":
        if not self._recent_inventory or time.monotonic() >= self._recent_inventory[0]:
            return None
        from ai_history.query.lookup import has_same_settings

        inventory = self._recent_inventory[1]
        return inventory if has_same_settings(inventory, self._build_scope(query), self._load_config()) else None


def _resolve_existing_paths(parameter_name: str, paths: Sequence[AnyPath] | AnyPath) -> tuple[Path, ...]:
    resolved_paths = tuple(dict.fromkeys(Path(path).expanduser().resolve() for path in as_sequence(paths)))
    for path in resolved_paths:
        if not path.exists():
            raise UsageError(f"{parameter_name} {path} does not exist")
    return resolved_paths
