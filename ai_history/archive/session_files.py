"""Attributing every file in an archive to its session: JSONL, pages, `.kept-` files, conflict and backup copies."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.file_names import PART_INFIX, hash_session_id, is_session_name, list_file_name_ids
from ai_history.archive.manifest import ArchiveManifest, iter_directories, read_session_header
from ai_history.archive.page_metadata import get_part_number, parse_page_identity, read_metadata_comment
from ai_history.model.lineage import SessionKey, add_descendants
from ai_history.stores.files import list_directory

# What ai-history, sync clients and editors put after the id in a file name.
NAME_SUFFIX = rf"(_\d+)?( .*|{PART_INFIX}.*|\.(sync-conflict|kept)-.*)?\.(jsonl|md)(\W.*)?"


class SessionFile(NamedTuple):
    name: str  # relative to the archive's root
    key: SessionKey | None  # None if the content does not identify a session
    parent: str | None = None
    origin: str | None = None
    title: str = ""


def list_session_files(manifest: ArchiveManifest) -> list[SessionFile]:
    """Return the files in the agent directories of `manifest`. Only those without an entry in `manifest` are read."""
    return [
        _identify_file(manifest, f"{directory}/{entry.name}")
        for directory in _find_agent_directories(manifest.root)
        for entry in list_directory(manifest.root / directory)
        if entry.is_file(follow_symlinks=False)
    ]


def select_session_files(files: list[SessionFile], keys: Collection[SessionKey]) -> list[SessionFile]:
    """Return the `files` of the sessions `keys` and their descendants; a corrupt file is matched by its name."""
    keys = [*keys, *((agent, hash_session_id(session_id)) for agent, session_id in keys)]  # as pages may have it
    family = add_descendants(keys, {file.key: file.parent for file in files if file.key and file.parent})
    owners = {_get_stem(file.name): file.key for file in files if file.key}
    is_named_for_family = build_name_matcher(family)
    return [
        file
        for file in files
        if (key in family if (key := file.key or owners.get(_get_stem(file.name))) else is_named_for_family(file.name))
    ]


def build_name_matcher(keys: Collection[SessionKey]) -> Callable[[str], bool]:
    """Return a test of whether a path is in the agent directory of one of `keys`, and is named after its id."""
    name_keys = {(agent, name_id) for agent, session_id in keys for name_id in list_file_name_ids(session_id)}
    id_lengths = {len(name_id) for _, name_id in name_keys}

    def is_named_for_keys(name: str) -> bool:
        file_name, agent = name.rpartition("/")[2], _get_agent(name)
        undated_name = file_name[11:]
        return is_session_name(file_name) and any(
            (agent, undated_name[:length]) in name_keys and re.fullmatch(NAME_SUFFIX, undated_name[length:])
            for length in id_lengths
        )

    return is_named_for_keys


def _get_agent(name: str) -> str:
    """Return the name of the file's directory, without the suffix that a conflict copy of it has."""
    return re.split(r"[ .(]", posixpath.basename(posixpath.dirname(name)))[0]


def _get_stem(name: str) -> str:
    return re.sub(rf"({PART_INFIX}\d+)?\.(jsonl|md)(\W[^/]*)?$", "", name)


def _find_agent_directories(root: Path) -> Iterator[str]:
    """Yield the directories with session files, except those of another archive nested in `root`."""
    for directory in iter_directories(root, skip_nested_archives=True):
        if any(is_session_name(entry.name) for entry in list_directory(root / directory)):
            yield directory


def _identify_file(manifest: ArchiveManifest, name: str) -> SessionFile:
    agent = _get_agent(name)
    stem, _, suffix = name.rpartition(".")
    if suffix in ("jsonl", "md") and (entry := manifest.entries.get(stem)):
        header, page = (entry["header"], None) if suffix == "jsonl" else (None, entry["page"])
    else:
        page = read_metadata_comment(manifest.root / name)
        header = None if page else read_session_header(manifest.root / name)
    if header:
        return SessionFile(name, (agent, header["id"]), header["parent"], header["origin"])
    if page and (identity := parse_page_identity(page)):
        return SessionFile(name, (agent, identity[0]), identity[1], title=page["title"] * (get_part_number(page) == 1))
    return SessionFile(name, None)
