"""Discovery across databases: which copy of each chat to decode, and its working directory."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    ProjectHint,
    Record,
    Source,
    catch_errors,
    find_paths,
    get_user_directory,
    read_first_workspace_root,
    read_workspace_directory,
    report_corrupt_data,
)
from ai_history.decoders.cursor.index import read_index
from ai_history.decoders.cursor.projects import SlugResolver, find_cli_chat_ids, find_transcripts, list_data_directories
from ai_history.decoders.cursor.rows import COMPOSER_PREFIX

WORKSPACE_DATABASES = "workspaceStorage/*/state.vscdb"


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    chats = _ChatIndex(context)
    transcripts = find_transcripts(context)
    slugs = SlugResolver(context, chats.directories)
    for chat_id, transcript in transcripts.items():
        metadata = chats.metadata.setdefault(chat_id, {})
        metadata["transcript"] = transcript
        if (
            metadata.get("is_empty") and len(chats.locations.get(chat_id, ())) == 1
        ):  # its messages were deleted from the database
            chats.locations.pop(chat_id, None)
        if transcript.parent_id:
            metadata.setdefault("parent", transcript.parent_id)
    data_directories = list_data_directories(context)
    for chat_id, locations in chats.locations.items():
        metadata = chats.metadata.get(chat_id, {})
        directory, worktree = chats.resolve_directory(chat_id, slugs), metadata.get("worktree")
        source_metadata = {
            "title": metadata.get("title"),
            "header": metadata.get("header"),
            "is_child": metadata.get("is_child") or chat_id.startswith("task-"),
            "data_directories": data_directories,
        }
        for path, key, fingerprint in locations:
            yield Source(
                chat_id,
                path,
                worktree or directory,
                metadata.get("parent"),
                fingerprint=fingerprint,
                shares_path=True,
                metadata=source_metadata | {"key": key},
                project_hint=ProjectHint(directory if worktree else None),
            )
    if transcript_only := [transcript for chat_id, transcript in transcripts.items() if chat_id not in chats.locations]:
        cli_chat_ids = find_cli_chat_ids(context)
        for transcript in transcript_only:
            if cli_chat_ids.isdisjoint((transcript.session_id, transcript.parent_id)):
                yield transcript._replace(
                    cwd=chats.resolve_directory(transcript.session_id, slugs),
                    metadata={"title": chats.metadata[transcript.session_id].get("title")},
                    former_agent="cursor_cli",
                )


class _ChatIndex:
    def __init__(self, context: DiscoveryContext) -> None:
        self.locations: dict[str, list[tuple[Path, str, str]]] = {}  # (database, key, fingerprint)
        self.metadata: dict[str, Record] = {}
        self._context = context
        requested_paths = dict.fromkeys(
            [*context.find_files("globalStorage/state.vscdb"), *context.find_files(WORKSPACE_DATABASES)]
        )
        # Workspaces give the chats' directories even if --root names only the global database.
        user_directories = dict.fromkeys(
            [*filter(Path.is_dir, context.roots), *map(get_user_directory, requested_paths)]
        )
        workspace_files = [
            path
            for user_directory in user_directories
            for path in find_paths(user_directory, "workspaceStorage/*/workspace.json")
        ]
        self._workspaces = {
            path.parent.name: context.read_cached(path, read_workspace_directory) for path in workspace_files
        }
        sibling_paths = [
            path
            for user_directory in user_directories
            if user_directory not in context.roots
            for path in find_paths(user_directory, WORKSPACE_DATABASES)
        ]
        for path in dict.fromkeys([*requested_paths, *sibling_paths]):
            if indexed_database := self._load_index(path):
                self._add_index(*indexed_database, is_requested=path in requested_paths)

    @property
    def directories(self) -> list[str]:
        return list(
            filter(
                None, [*self._workspaces.values(), *(metadata.get("directory") for metadata in self.metadata.values())]
            )
        )

    def _load_index(self, path: Path) -> tuple[Path, Record] | None:
        with catch_errors(path):
            return path, self._context.read_incremental(path, read_index)
        if (backup := path.with_name(f"{path.name}.backup")).is_file():
            with catch_errors(backup):
                return backup, self._context.read_incremental(backup, read_index)
        return None

    def _add_index(self, path: Path, index: Record, *, is_requested: bool) -> None:
        for cause in index["errors"]:
            report_corrupt_data(path, cause, is_data_loss=True)
        for chat_id, metadata in index["metadata"].items():
            self.metadata[chat_id] = metadata | self.metadata.get(chat_id, {})
        if directory := self._workspaces.get(path.parent.name):
            for evidence, chat_ids in (
                ("listedIn", [*index["chats"], *index["metadata"]]),
                ("openedIn", index["opened"]),
            ):
                for chat_id in chat_ids:
                    self.metadata.setdefault(chat_id, {}).setdefault(evidence, directory)
        if is_requested:
            for chat_id, (key, fingerprint) in index["chats"].items():
                locations = self.locations.setdefault(chat_id, [])
                if key == COMPOSER_PREFIX:  # supersedes an inline copy; each installation may have continued its own
                    locations[:] = [location for location in locations if location[1] == key]
                if key == COMPOSER_PREFIX or not locations:
                    locations.append((path, key, fingerprint))

    def resolve_directory(self, chat_id: str, slugs: SlugResolver) -> str | None:
        """Return the working directory of `chat_id`, or else that of its nearest ancestor."""
        lineage: dict[str, Record] = {}
        while chat_id in self.metadata and chat_id not in lineage:
            lineage[chat_id] = self.metadata[chat_id]
            chat_id = lineage[chat_id].get("parent", "")
        for chat_id, metadata in lineage.items():
            directory: str | None = metadata.get("directory") or self._workspaces.get(metadata.get("workspace", ""))
            if not directory and chat_id in self.locations and "workspaceFile" in metadata:
                directory = read_first_workspace_root(
                    metadata["workspaceFile"], get_user_directory(self.locations[chat_id][0][0])
                )
            if directory := directory or metadata.get("listedIn") or metadata.get("openedIn"):
                return directory
        transcripts = (metadata["transcript"] for metadata in lineage.values() if "transcript" in metadata)
        return next(filter(None, (slugs.resolve_directory(transcript.path) for transcript in transcripts)), None)
