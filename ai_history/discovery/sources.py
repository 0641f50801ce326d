"""Locate each agent's stores, and find its sessions in them or in the cache."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path

from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostics
from ai_history.common.paths import get_relative_path, normalize_path
from ai_history.config import Root
from ai_history.decoders.registry import AGENTS, AgentSpec, get_directory_providers
from ai_history.discovery.found_sessions import FoundSession, SessionCollector
from ai_history.discovery.inputs import DiscoveryInputs
from ai_history.discovery.source_cache import SourceCache
from ai_history.stores.files import list_directory
from ai_history.stores.git import RepositoryLocator
from ai_history.stores.home import HomeDirectory

PROJECT_PREFIX = "{project}/"

Search = tuple[HomeDirectory, list[Path], bool]  # a home, stores in it, and whether the user named them


class SourceDiscovery:
    def __init__(
        self,
        homes: list[HomeDirectory],
        roots: list[Root],
        cache_directory: Path,
        start_directories: list[str],
        *,
        search_homes: bool,
        uncached_ids: Collection[str] = (),
    ) -> None:
        """`start_directories` are the working directory and the selected project.

        With `search_homes`, `homes` are searched for more projects. Nothing that mentions one of `uncached_ids` is
        cached, since it may contain that session's title.
        """
        self._uncached_ids = uncached_ids
        self._homes = homes
        self._locator = RepositoryLocator()
        self._roots = roots
        self._cache_directory = cache_directory
        self._start_directories = start_directories
        self._search_homes = search_homes
        self._sessions: dict[str, dict[str, FoundSession]] = {}  # by agent and session id
        self._directories: dict[str, set[str]] = {}  # by agent
        self.collector = SessionCollector()
        self.diagnostics: dict[str, list[Diagnostic]] = {}
        self.stores: dict[str, dict[Path, str]] = {}
        """By agent, its stores, each with a label that contains no user or project name."""

    def get_sessions(self, agent_name: str) -> Mapping[str, FoundSession]:
        """Return the sessions of an agent by id."""
        if agent_name not in self._sessions:
            agent = AGENTS[agent_name]
            self._sessions[agent_name], self.stores[agent_name] = {}, {}
            with collect_diagnostics() as self.diagnostics[agent_name]:
                searches = [(home, stores, False) for home in self._homes if (stores := self._find_stores(agent, home))]
                for root in self._roots:
                    if agent_name in root.agents:
                        self.stores[agent_name][root.path] = "--root"
                        searches.append((self._homes[0], [root.path], True))
                if searches:
                    self._find_sessions(agent, searches)
        return self._sessions[agent_name]

    def _find_sessions(self, agent: AgentSpec, searches: list[Search]) -> None:
        inputs, cache = DiscoveryInputs(self.get_sessions), None
        if agent.has_recorded_inputs and all(
            not is_explicit and all(map(os.path.isdir, stores)) for _, stores, is_explicit in searches
        ):
            stores = [(str(home.path), home.is_current_user, [*map(str, stores)]) for home, stores, _ in searches]
            cache = SourceCache(self._cache_directory / f"{agent.name}.sources", (stores, sorted(self._uncached_ids)))
        if cache and (entries := cache.load_entries(inputs)):
            self.collector.add_sessions(self._sessions[agent.name], entries)
            return
        with collect_diagnostics() as diagnostics:
            self._run_decoder(agent, searches, inputs, cache, diagnostics)
        report_diagnostics(diagnostics)
        if cache:
            cache.save(inputs, diagnostics, self._uncached_ids)

    def _run_decoder(
        self,
        agent: AgentSpec,
        searches: list[Search],
        inputs: DiscoveryInputs,
        cache: SourceCache | None,
        diagnostics: list[Diagnostic],
    ) -> None:
        """`diagnostics` is the active collector."""
        from ai_history.discovery.agent_run import AgentRun

        header_path, sessions = self._cache_directory / f"{agent.name}.headers", self._sessions[agent.name]
        run = AgentRun(agent, inputs, header_path, self._uncached_ids, self._list_known_directories)
        entries = (
            (source.session_id, self.collector.describe_source(source, inputs.get_fingerprint, store=not cache))
            for home, stores, is_explicit in searches
            for source in run.iter_sources(home, stores, is_explicit_root=is_explicit)
        )
        self.collector.add_sessions(sessions, cache.pack_entries(entries) if cache else entries)
        sources = chain.from_iterable(session.sources for session in sessions.values())
        run.report_unused_files(sources, sessions, chain(diagnostics, *self.diagnostics.values()))
        run.save_headers(is_complete=self._search_homes)

    def _find_stores(self, agent: AgentSpec, home: HomeDirectory) -> list[Path]:
        stores: dict[str, Path] = {}
        project_directories: list[str] = []
        for location in agent.locations:
            if location.startswith(PROJECT_PREFIX):
                project_directories = project_directories or self._list_project_directories(agent.name, home)
                suffix = os.sep + location.removeprefix(PROJECT_PREFIX)
                candidates = (directory.rstrip(os.sep) + suffix for directory in project_directories)
                paths = [path for path in candidates if os.access(path, os.F_OK) and not os.path.islink(path)]
            else:
                paths = home.resolve_location(location, report_broken_links=True)
            for path in paths:
                relative_path = not location.startswith(("$", PROJECT_PREFIX)) and get_relative_path(
                    path, str(home.path)
                )
                store = stores.setdefault(os.path.realpath(path), Path(path))
                self.stores[agent.name].setdefault(store, f"~/{relative_path}" if relative_path else location)
        return list(stores.values())

    def _list_project_directories(self, agent: str, home: HomeDirectory) -> list[str]:
        directories = [normalize_path(directory) for directory in self._list_known_directories(agent)]
        directories = [directory for directory in directories if os.path.isabs(directory) and "\0" not in directory]
        directories += filter(None, list(map(self._locator.find_worktree_root, directories)))
        if not home.is_current_user:  # its stores contain the paths of another machine
            directories = [directory for directory in directories if get_relative_path(directory, str(home.path))]
        return sorted(
            {*directories, *(home.project_directories if self._search_homes or not home.is_current_user else ())}
        )

    def _list_known_directories(self, agent: str) -> list[str]:
        directories = set(self._start_directories)
        for provider in filter(self.get_sessions, get_directory_providers(agent)):
            if provider not in self._directories:
                origins = set(map(attrgetter("origins"), self.get_sessions(provider).values()))
                paths = {path for cwd, repository, _, _ in chain(*origins) for path in (cwd, repository)}
                self._directories[provider] = set(map(normalize_path, filter(None, paths)))
            directories |= self._directories[provider]
        return sorted(directories)

    def close(self) -> None:
        """Release the sessions, and delete the cache files of the agents whose stores no longer exist."""
        self._sessions.clear()
        with collect_diagnostics():
            for entry in list_directory(self._cache_directory) if self._search_homes else ():
                if self.stores.get(entry.name.partition(".")[0]) == {}:
                    with suppress(OSError):
                        os.unlink(entry.path)

    def get_diagnostics(self, agents: list[str]) -> Iterator[Diagnostic]:
        return (diagnostic for name in agents for diagnostic in self.diagnostics.get(name, ()))
