"""Decoder for gptme, which has one directory per conversation, with one message log per branch."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    find_paths,
    get_base_name,
    get_str,
    link_copied_sessions,
    read_jsonl,
    read_sidecar_json,
    read_sidecar_text,
)
from ai_history.decoders.gptme.timestamps import list_dialogue_timestamps

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    keyed_sources = []
    for path in dict.fromkeys(context.find_files("*/conversation.jsonl")):
        with catch_errors(path):
            keyed_sources.append(
                (context.read_cached(path, _read_first_prompt_timestamp), _create_source(context, path))
            )

    def read_timestamps(source: Source) -> list[str]:
        return context.read_cached(source.path, _read_timestamps)

    return link_copied_sessions(keyed_sources, read_timestamps, read_timestamps)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.gptme.conversation import read_conversation

    yield read_conversation(source)


def _create_source(context: DiscoveryContext, path: Path) -> Source:
    directory = path.parent
    settings = context.read_cached(directory / "config.toml", _read_settings)
    workspace_link = directory / "workspace"
    workspace = settings["workspace"]
    if workspace.partition("/")[0] == "~":
        workspace = f"{context.home.path}{workspace[1:]}"
    return Source(
        directory.name,
        path,
        workspace or (str(workspace_link.readlink()) if workspace_link.is_symlink() else None),
        context.read_cached(directory / "subagent-meta.json", _read_parent_id),
        related_files=(*find_paths(directory, "branches/*.jsonl"), *find_paths(directory, "lossless.jsonl")),
        metadata={"title": settings["name"]},
    )


def _read_settings(path: Path) -> dict[str, str]:
    import tomllib

    document = {}
    with catch_errors(path, is_data_loss=False):
        document = tomllib.loads(read_sidecar_text(path.parent, path.name) or "")
    return {key: get_str(document, "chat", key) for key in ("name", "workspace")}


def _read_parent_id(path: Path) -> str:
    return get_base_name(get_str(read_sidecar_json(path), "parent_logdir"))


def _read_first_prompt_timestamp(path: Path) -> str:
    """Return the timestamp of the first user message if it has microseconds, which make it an identifier."""
    timestamp = next((get_str(record, "timestamp") for record in read_jsonl(path) if record.get("role") == "user"), "")
    return timestamp if "." in timestamp else ""


def _read_timestamps(path: Path) -> list[str]:
    with catch_errors(path):
        return list_dialogue_timestamps(read_jsonl(path))
    return []
