"""Ordering of a store's messages, and detection of rewound ones."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    ProtobufMessage,
    Record,
    describe_error,
    get_str,
    parse_embedded_json,
    parse_record,
    report_corrupt_data,
    split_content,
)
from ai_history.decoders.cursor import blobs
from ai_history.decoders.cursor_cli.store import ROOT_IN_FLIGHT, BlobStore

ROLES = ("system", "user", "assistant", "tool")


def read_messages(store: BlobStore, path: Path) -> tuple[list[Record], list[Record]]:
    """Return the active messages (archives first, then the root's) and the unreachable, rewound ones."""
    archives = list(_read_archives(store, path))
    segments = [
        *(archive.get_repeated_bytes(blobs.ARCHIVE_MESSAGES) for archive in archives),
        store.root.get_repeated_bytes(blobs.ROOT_MESSAGES),
    ]
    messages = {
        reference: blobs.read_json_blob(store.fetch_blob, reference) for segment in segments for reference in segment
    }
    summaries = [split_content(message.get("content"))[0] for message in messages.values() if blobs.is_summary(message)]
    active_messages: list[Record] = []
    prompt_keys: set[tuple[str, str]] = set()
    for index, segment in enumerate(segments):
        segment_messages = _remove_overlap(segments[index - 1] if index else [], segment, messages)
        # A compaction can repeat the latest prompt without the messages that followed it.
        active_messages += (message for message in segment_messages if _get_prompt_key(message) not in prompt_keys)
        prompt_keys.update(filter(None, map(_get_prompt_key, segment_messages)))
        if index < len(archives):
            active_messages += _read_unlisted_summary(store, archives[index], summaries)
    active_messages += (
        parse_record(raw, "the message in flight") for raw in store.root.get_repeated_bytes(ROOT_IN_FLIGHT)
    )
    reachable_ids = {reference.hex() for reference in messages}
    reachable_ids.update(archive.get_bytes(blobs.ARCHIVE_SUMMARY_MESSAGE).hex() for archive in archives)
    unreachable_blobs = (
        parse_embedded_json(store.fetch_blob(blob_id))
        for blob_id in store.fetch_json_blob_ids()
        if blob_id not in reachable_ids
    )
    return active_messages, [
        blob for blob in unreachable_blobs if isinstance(blob, dict) and blob.get("role") in ROLES and "content" in blob
    ]


def _get_prompt_key(message: Record) -> tuple[str, str] | None:
    """Return the request id and text of a prompt, which identify it across compactions."""
    request_id = get_str(message, "providerOptions", "cursor", "requestId")
    return (
        (request_id, split_content(message.get("content"))[0]) if request_id and message.get("role") == "user" else None
    )


def _read_unlisted_summary(store: BlobStore, archive: ProtobufMessage, listed_summaries: list[str]) -> list[Record]:
    """Return the summary message of `archive`, unless its text is in `listed_summaries`."""
    text = archive.get_str(blobs.ARCHIVE_SUMMARY)
    if not text and (reference := archive.get_bytes(blobs.ARCHIVE_SUMMARY_MESSAGE)):
        text = split_content(blobs.read_json_blob(store.fetch_blob, reference).get("content"))[0]
    if not text or any(text in summary for summary in listed_summaries):
        return []
    return [{"role": "user", "content": text, "providerOptions": {"cursor": {"isSummary": True}}}]


def _read_archives(store: BlobStore, path: Path) -> Iterator[ProtobufMessage]:
    for reference in blobs.get_archive_references(store.root):
        try:
            yield blobs.read_protobuf_blob(store.fetch_blob, reference)
        except ValueError as error:
            report_corrupt_data(path, f"cannot read the order of compacted messages: {describe_error(error)}")


def _remove_overlap(previous_segment: list[bytes], segment: list[bytes], messages: dict[bytes, Record]) -> list[Record]:
    """Return the messages of `segment` without the prefix that repeats the end of `previous_segment`."""
    start = next(
        (index for index, reference in enumerate(segment) if not blobs.is_preamble(messages[reference])), len(segment)
    )
    suffixes = (
        previous_segment[index:]
        for index, reference in enumerate(previous_segment)
        if [reference] == segment[start : start + 1]
    )
    overlap = next((len(suffix) for suffix in suffixes if segment[start : start + len(suffix)] == suffix), 0)
    return [messages[reference] for reference in segment[:start] + segment[start + overlap :]]
