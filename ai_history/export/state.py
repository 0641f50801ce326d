"""The values that the steps of one export pass on to each other."""

from pathlib import Path
from typing import Literal

from ai_history.common.diagnostics import Diagnostic
from ai_history.common.disk_collections import DiskDict
from ai_history.query.source_group import SourceGroup

SessionStatus = Literal["new", "updated", "unchanged"]


class ExportState:
    """Sessions are identified by their name in the manifest."""

    def __init__(self, groups: list[SourceGroup]) -> None:
        self.groups = groups
        """The plan's selection, which a restore or a concurrent `forget` can change."""
        self.excluded_names: set[str] = set()
        self.conflict_copies: dict[str, list[str]] = {}
        self.diverged_files: dict[str, Path] = {}
        """The JSONL files of the private copy that are not yet merged into the archive."""
        self.statuses: dict[str, SessionStatus] | DiskDict[SessionStatus] = {}
        self.redaction_counts: dict[str, int] = {}  # by name, since a page may be rendered twice
        self.restored_count = 0
        self.index_name = ""
        self.diagnostics: list[Diagnostic] = []
