"""The result of discovery."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class ProjectHint(NamedTuple):
    """What a store records about a working directory, used to resolve the project if that directory is deleted."""

    repository: str | None = None
    """The main worktree, if the store proves that the directory is its subdirectory or a linked worktree."""
    remote_url: str | None = None
    is_temporary_worktree: bool = False
    """The directory is a temporary worktree of a repository that the store does not name."""


class Source(NamedTuple):
    """One session, or one file of several sessions, located without decoding it.

    It is decoded again when `path`, a related file, `fingerprint`, `cwd`, `parent_id` or `metadata` changes.
    """

    session_id: str
    path: Path
    cwd: str | None = None
    """The working directory, as a path or URI. It determines the project."""
    parent_id: str | None = None
    related_files: tuple[Path, ...] = ()
    """The other files that `decode_source` reads."""
    metadata: Mapping[str, Any] = {}
    """JSON values that discovery passes to `decode_source`, such as a title from an index."""
    layout: str | None = None
    """Which of the decoder's storage layouts `path` has, if there are several."""
    fingerprint: str | None = None
    """Changes whenever the session does. If set, it replaces the fingerprint of `path`."""
    shares_path: bool = False
    """`path` also contains other sources, as a database does."""
    is_partial: bool = False
    """A lossy record of the session, such as a prompt log. A merge drops what a complete copy also has."""
    project_hint: ProjectHint = ProjectHint()
    retention_days: float | None = None
    """The agent deletes the session after this many days without activity."""
    native_id: str | None = None
    """The agent's own id for the session, if `session_id` had to be extended to be unique."""
    tag: str | None = None
    """One of `AgentSpec.tags`, which `--agent NAME-TAG` selects."""
    offset: int = 0
    """The session's byte offset in a shared file. An export reads in this order, which a compressed file favors."""
    former_agent: str | None = None
    """For a partial source whose link to its session may have been deleted: the agent of that session.

    If an archive has the session, the source is assigned to it instead of becoming a duplicate session.
    """
    former_session_markers: tuple[str, ...] = ()
    """Strings that all occur in the turns of that session. Without any, it is the session with the same id."""
    former_id_prefix: str | None = None
    """For a source whose id was deleted with a sidecar file: the start of that id.

    If exactly one archived session of the agent has this prefix, the source takes its id.
    """
    superseded_by: str | None = None
    """The session that includes this source, which an earlier decoder version archived as a session of its own.

    The source is decoded only if an archive has it, and its turns are then marked as inherited.
    """
