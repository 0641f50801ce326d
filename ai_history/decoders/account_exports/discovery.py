"""Discovery of the conversations and attachment files in a downloaded export."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.account_exports.index import (
    CHATGPT,
    CONVERSATIONS_FILE,
    FILE_ID,
    NESTED_ZIP,
    IndexEntry,
    index_conversations,
)
from ai_history.decoders.base import (
    DiscoveryContext,
    DownloadFile,
    Record,
    Source,
    catch_errors,
    find_paths,
    get_dict,
    get_list,
    get_records,
    get_str,
    list_download_files,
    parse_json,
    report_missing_data,
    report_unsupported_store,
)

DIRECTORY_PATTERNS = ("*.json", "*.zip", "*/conversations*.json", "*/conversations*.zip")
ASSET_PATTERNS = ("file[-_]*", "*/file[-_]*", "*/*/file[-_]*")


def find_sources(context: DiscoveryContext, root: Path) -> Iterator[Source]:
    """Yield the conversations of `context.agent` in `root`, which is a zip, a directory or a JSON file."""
    files = _list_files(root, DIRECTORY_PATTERNS)
    if not files and root.is_file():  # an unreadable zip, which was reported
        return
    paths = dict.fromkeys(
        file.path for file in files if file.path == root or re.fullmatch(CONVERSATIONS_FILE, file.name)
    )
    entries: list[tuple[Path, IndexEntry]] = []
    for path in paths:
        with catch_errors(path):
            entries += ((path, IndexEntry(*row)) for row in context.read_cached(path, index_conversations))
    own_entries = [(path, entry) for path, entry in entries if entry.agent == context.agent]
    if not own_entries:
        _report_empty_root(root, files, entries[0][1].agent if entries else None)
        return
    assets = _Assets(root, files) if context.agent == CHATGPT else None
    ids_by_branch_key = {entry.branch_key: entry.session_id for _, entry in own_entries}
    # Of several downloads of a conversation, the latest is merged last.
    for path, entry in sorted(own_entries, key=lambda pair: pair[1].updated_at):
        metadata: Record = {"file": [str(path), *entry.members], "length": entry.length}
        if assets:
            metadata |= assets.select_files(entry)
            metadata["origin_id"] = ids_by_branch_key.get(entry.origin_key)
        yield Source(
            entry.session_id,
            path,
            metadata=metadata,
            fingerprint=str(entry.checksum),
            shares_path=True,
            offset=entry.offset,
        )


def load_download_file(location: list[str]) -> DownloadFile:
    """Return the file whose `location`, as stored in `Source.metadata`, is [path, *zip members]."""
    return DownloadFile(Path(location[0]), tuple(location[1:]))


def _list_files(root: Path, patterns: tuple[str, ...]) -> list[DownloadFile]:
    paths = [path for pattern in patterns for path in find_paths(root, pattern)] if root.is_dir() else [root]
    files: list[DownloadFile] = []
    for path in filter(Path.is_file, paths):
        with catch_errors(path, is_data_loss=path == root):
            files += list_download_files(path, NESTED_ZIP)
    return files


def _report_empty_root(root: Path, files: list[DownloadFile], other_agent: str | None) -> None:
    if other_agent:
        report_unsupported_store(root, f"this is an export of another service; read it with --agent {other_agent}")
    elif not any(re.fullmatch(CONVERSATIONS_FILE, file.name) for file in files) and root.suffix != ".json":
        message = "no conversations.json found; if the download is a manifest, download the conversations zip it lists"
        report_missing_data(root, message, is_data_loss=True)


class _Assets:
    """The attachment files of a ChatGPT export, and the sidecar files that describe them."""

    def __init__(self, root: Path, files: list[DownloadFile]) -> None:
        if root.suffix == ".json" and root.is_file():  # its attachments are in the same directory
            files = _list_files(root.parent, ("*.json", *ASSET_PATTERNS[:1]))
        elif root.is_dir():
            files = files + _list_files(root, ASSET_PATTERNS)
        self._files = files
        self._files_by_id = {match[0]: file for file in files if (match := re.match(FILE_ID, file.name))}
        self._original_names: Record = {}
        for names in self._read_sidecars("conversation_asset_file_names.json"):
            self._original_names |= get_dict(names)
        self._library_entries: defaultdict[str, list[list[str]]] = defaultdict(list)
        for entry in (entry for library in self._read_sidecars("library_files.json") for entry in get_records(library)):
            fields = [get_str(entry, key) for key in ("origination_message_id", "file_id", "file_name", "mime_type")]
            self._library_entries[get_str(entry, "origination_thread_id")].append(fields)
        if root.suffix != ".json":
            self._report_missing_shards(root)

    def select_files(self, entry: IndexEntry) -> Record:
        """Return the name and location of each file of a conversation, and its entries in the file library."""
        library_entries = self._library_entries.get(entry.session_id, [])
        assets = {
            file_id: [self._original_names.get(file.name) or file.name, str(file.path), *file.members]
            for file_id in (*entry.file_ids, *(fields[1] for fields in library_entries))
            if (file := self._files_by_id.get(file_id))
        }
        return {"assets": assets, "library": library_entries}

    def _read_sidecars(self, name: str) -> list[Any]:
        documents = []
        for file in (file for file in self._files if file.name == name):
            with catch_errors(file.path, is_data_loss=False):
                documents.append(parse_json(file.read_bytes()))
        return documents

    def _report_missing_shards(self, root: Path) -> None:
        names = {file.name for file in self._files}
        for manifest in self._read_sidecars("export_manifest.json"):
            for name in get_list(manifest, "logical_files", "conversations.json", "files"):
                if isinstance(name, str) and name.rpartition("/")[2] not in names:
                    report_missing_data(root, f"export_manifest.json lists {name}, which is missing", is_data_loss=True)
