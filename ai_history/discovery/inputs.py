"""Record what one agent's discovery reads from outside, so that a later run can check that nothing has changed."""

from collections.abc import Callable, Collection
from pathlib import Path

from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostics
from ai_history.common.hashing import compute_state_key
from ai_history.stores.files import PathFinder
from ai_history.stores.sqlite import get_content_fingerprint

PATH_BATCH_SIZE = 1000
MAX_RETAINED_PATHS = 10_000  # of one check; the discovery reads further ones again

# The kind of an input, its arguments, and a digest of its result.
InputRecord = tuple[str, tuple[str, ...], str]
Glob = tuple[str, str]  # a directory and a pattern
Matches = tuple[list[str], list[Diagnostic]]


class DiscoveryInputs:
    """A discovery reuses what the failed check before it has read."""

    def __init__(self, list_session_ids: Callable[[str], Collection[str]]) -> None:
        self._list_session_ids = list_session_ids
        self._checked_matches: dict[Glob, Matches] = {}  # read by `is_unchanged`, and not yet by the discovery
        self._checked_fingerprints: dict[str, str] = {}  # likewise
        self._finder = PathFinder()
        self._fingerprints: dict[str, str] = {}  # by path
        self._glob_records: list[InputRecord] = []
        self._used_agents: set[str] = set()

    def find_paths(self, directory: Path, pattern: str) -> list[str]:
        glob = str(directory), pattern
        paths, diagnostics = matches = self._checked_matches.pop(glob, None) or self._match_glob(*glob)
        self._glob_records.append(("glob", glob, _digest_matches(matches)))
        report_diagnostics(diagnostics)
        return paths

    def get_fingerprint(self, path: str) -> str:
        if (fingerprint := self._fingerprints.get(path)) is None:
            fingerprint = self._fingerprints[path] = self._checked_fingerprints.pop(
                path, ""
            ) or get_content_fingerprint(path)
        return fingerprint

    def get_session_ids(self, agent: str) -> Collection[str]:
        self._used_agents.add(agent)
        return self._list_session_ids(agent)

    def list_records(self) -> list[InputRecord]:
        """Return the inputs that the discovery has read."""
        records = self._glob_records.copy()
        records += [("ids", (agent,), self._digest_ids(agent)) for agent in sorted(self._used_agents)]
        paths = tuple(self._fingerprints)
        for start in range(0, len(paths), PATH_BATCH_SIZE):
            batch = paths[start : start + PATH_BATCH_SIZE]
            records.append(("files", batch, compute_state_key([*map(self._fingerprints.get, batch)])))
        return records

    def is_unchanged(self, record: InputRecord) -> bool:
        """Read the input of `record` again, and return whether its result is the same."""
        kind, arguments, digest = record
        if kind == "files":
            fingerprints = [*map(get_content_fingerprint, arguments)]
            if len(self._checked_fingerprints) < MAX_RETAINED_PATHS:
                self._checked_fingerprints.update(zip(arguments, fingerprints, strict=True))
            return digest == compute_state_key(fingerprints)
        if kind == "glob":
            directory, pattern = arguments
            matches = self._match_glob(directory, pattern)
            if len(matches[0]) < MAX_RETAINED_PATHS:
                self._checked_matches[directory, pattern] = matches
            return digest == _digest_matches(matches)
        return digest == self._digest_ids(*arguments)

    def _digest_ids(self, agent: str) -> str:
        return compute_state_key(sorted(self._list_session_ids(agent)))

    def _match_glob(self, directory: str, pattern: str) -> Matches:
        with collect_diagnostics() as diagnostics:
            return self._finder.find_path_names(directory, pattern), diagnostics


def _digest_matches(matches: Matches) -> str:
    paths, diagnostics = matches
    batches = (paths[start : start + PATH_BATCH_SIZE] for start in range(0, len(paths), PATH_BATCH_SIZE))
    return compute_state_key(([*map(compute_state_key, batches)], sorted(map(tuple, diagnostics))))
