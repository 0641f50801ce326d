"""The errors for an output directory that cannot receive an export. They are raised before it is changed."""

from collections.abc import Sequence
from pathlib import Path

from ai_history.common.directories import get_config_path
from ai_history.common.errors import HistoryError
from ai_history.common.shell import quote_argument


class ExportError(HistoryError):
    """The export to `root` is refused."""

    def __init__(self, root: Path, *values: object) -> None:
        super().__init__(root, *values)
        self.root = root

    @property
    def _quoted_root(self) -> str:
        return quote_argument(str(self.root))


class InvalidOutputDirectoryError(ExportError):
    """`root` is a file or a symbolic link."""

    def __init__(self, root: Path, reason: str) -> None:
        super().__init__(root, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.root} {self.reason}"


class RedactionMismatchError(ExportError):
    """The export would mix redacted and unredacted sessions. `is_redacted` describes the existing files."""

    def __init__(self, root: Path, is_redacted: bool) -> None:
        super().__init__(root, is_redacted)
        self.is_redacted = is_redacted

    def __str__(self) -> str:
        if self.is_redacted:
            return f"{self._quoted_root} is a redacted export; add --redact, or choose another --out"
        return f"{self._quoted_root} is an unredacted archive, which --redact must not replace; choose another --out"


class LayoutMismatchError(ExportError):
    """The export would mix the single-project and `--all` layouts. `has_all_projects` describes the existing files."""

    def __init__(self, root: Path, has_all_projects: bool) -> None:
        super().__init__(root, has_all_projects)
        self.has_all_projects = has_all_projects

    def __str__(self) -> str:
        root = self._quoted_root
        if self.has_all_projects:
            return f"{root} is an --all archive; use `ai-history --all --out {root}`, or another --out"
        return f"{root} is a single-project archive; use `ai-history --all --out DIR` with another DIR"


class ProjectMismatchError(ExportError):
    """The archive belongs to `archived_projects`, which is empty if they are unknown, and not to `project`."""

    def __init__(self, root: Path, project: str, archived_projects: Sequence[str]) -> None:
        super().__init__(root, project, archived_projects)
        self.project, self.archived_projects = project, archived_projects

    def __str__(self) -> str:
        owners = ", ".join(self.archived_projects) or "another project"
        lines = [
            f"{self._quoted_root} contains the history of {owners}, not of {self.project}.",
            f"Export elsewhere with `ai-history --project {quote_argument(self.project)} --out DIR`.",
        ]
        if self.archived_projects:
            alias = f"{self.archived_projects[0]!r} = {self.project!r}"
            lines += [f"If they are one project, add to {get_config_path()}:", "  [aliases]", f"  {alias}"]
        return "\n".join(lines)
