"""The argument of a decoder's `discover_sources`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar

from ai_history.stores.files import compile_name_pattern, find_paths
from ai_history.stores.home import HomeDirectory
from ai_history.stores.sqlite import DATABASE_SUFFIXES

Value = TypeVar("Value")


class DiscoveryBackend(Protocol):
    """The file access and the caches of one agent's discovery."""

    def find_paths(self, directory: Path, pattern: str) -> list[str]: ...
    def read_cached(self, path: Path, read: Callable[[Path], Value]) -> Value: ...
    def read_incremental(self, path: Path, read: Callable[[Path, Value | None], Value]) -> Value: ...
    def get_known_directories(self, agent: str) -> list[str]: ...
    def get_session_ids(self, agent: str, other_agent: str) -> Collection[str]: ...
    def get_store_locations(self, agent: str) -> tuple[str, ...]: ...


class DiscoveryContext:
    """Access to one agent's store `roots` in one `home` directory.

    With `match_suffixes`, a root may lie deep inside a store, so patterns also match without their leading segments.
    """

    def __init__(
        self,
        agent: str,
        home: HomeDirectory,
        roots: list[Path],
        backend: DiscoveryBackend,
        *,
        match_suffixes: bool = False,
    ) -> None:
        self.agent = agent
        self.home = home
        self.roots = roots
        self._backend = backend
        self._match_suffixes = match_suffixes
        self._pattern_by_path: dict[Path, str] = {}
        self._found_paths: list[str] = []
        self._is_recognized: dict[str, bool] = {}  # by path; hashing a `Path` is slow

    def find_files(self, pattern: str) -> list[Path]:
        """Return the paths that match the glob `pattern` under any root.

        A path that matches only by suffix, or is itself a root, is returned for the first matching pattern alone.
        Search for transcripts before sidecar files.
        """
        return list(self.iter_files(pattern))

    def iter_files(self, pattern: str) -> Iterator[Path]:
        """Like `find_files`, for a pattern that matches a file per session, of which there may be very many."""
        for root in self.roots:
            for path in self._find_under_root(root, pattern):
                self._found_paths.append(str(path))
                yield path

    def find_external_files(self, directory: Path, pattern: str) -> list[Path]:
        """Return the paths that match the glob `pattern` under `directory`, which a setting names."""
        return list(map(Path, self._backend.find_paths(directory, pattern)))

    def list_unrecognized_files(self) -> list[Path]:
        """Return the found files for which every cached reader returned an empty result. For the pipeline."""
        empty_paths = {path for path, is_recognized in self._is_recognized.items() if not is_recognized}
        return sorted(map(Path, empty_paths.intersection(self._found_paths)))

    def _record_result(self, path: Path, result: Value) -> Value:
        if not self._is_recognized.get(name := str(path)):
            self._is_recognized[name] = any(result.values()) if isinstance(result, dict) else bool(result)
        return result

    def _find_under_root(self, root: Path, pattern: str) -> Iterable[Path]:
        segments = pattern.split("/")
        if root.is_file():
            is_database = root.name.endswith(DATABASE_SUFFIXES) and pattern.endswith(DATABASE_SUFFIXES)
            matches = [root] if is_database or compile_name_pattern(segments[-1])(root.name) else []
        elif self._match_suffixes:
            suffixes = ("/".join(segments[start:]) for start in range(len(segments)))
            matches = next(filter(None, (find_paths(root, suffix) for suffix in suffixes)), [])
        else:
            return map(Path, self._backend.find_paths(root, pattern))
        return [path for path in matches if self._pattern_by_path.setdefault(path, pattern) == pattern]

    def read_cached(self, path: Path, read: Callable[[Path], Value]) -> Value:
        """Return `read(path)`, cached between runs until the file or its WAL changes.

        `read` must be a module-level function that returns plain JSON: dicts and lists, no tuples or paths.
        """
        return self._record_result(path, self._backend.read_cached(path, read))

    def read_incremental(self, path: Path, read: Callable[[Path, Value | None], Value]) -> Value:
        """Like `read_cached`, but pass `read` its previous result, so that it can skip unchanged rows."""
        return self._record_result(path, self._backend.read_incremental(path, read))

    def get_known_directories(self) -> list[str]:
        """Return the current and selected directories, and those of the agents in `AgentSpec.directories_from`."""
        return self._backend.get_known_directories(self.agent)

    def get_session_ids(self, other_agent: str) -> Collection[str]:
        """Return the session ids of `other_agent`, which must be listed in `AgentSpec.session_ids_from`."""
        return self._backend.get_session_ids(self.agent, other_agent)

    def get_store_locations(self, agent: str) -> tuple[str, ...]:
        """Return `AgentSpec.locations` of `agent`, without running its discovery."""
        return self._backend.get_store_locations(agent)
