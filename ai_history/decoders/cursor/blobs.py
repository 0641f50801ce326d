"""Content-addressed blobs: the JSON messages sent to the model, ordered by a protobuf root."""

from collections.abc import Callable

from ai_history.decoders.base import ProtobufMessage, Record, get_nested, get_str, parse_record

BlobFetcher = Callable[[str], bytes | None]  # hexadecimal hash -> blob

ROOT_MESSAGES, ROOT_OLD_ARCHIVE, ROOT_ARCHIVES = 1, 11, 13
SUMMARY_PREFIX = "[Previous conversation summary]:"
ARCHIVE_MESSAGES, ARCHIVE_SUMMARY, ARCHIVE_SUMMARY_MESSAGE = 1, 2, 4


def get_archive_references(root: ProtobufMessage) -> list[bytes]:
    """Return the references of the archives that compactions removed from the context, oldest first."""
    return list(dict.fromkeys([*root.get_repeated_bytes(ROOT_OLD_ARCHIVE), *root.get_repeated_bytes(ROOT_ARCHIVES)]))


def read_protobuf_blob(fetch_blob: BlobFetcher, reference: bytes) -> ProtobufMessage:
    """Parse the blob at `reference` (empty: an empty message). Raise ValueError if it is missing or corrupt."""
    data = fetch_blob(reference.hex()) if reference else b""
    if data is None:
        raise ValueError(f"blob {reference.hex()[:12]} is missing")
    return ProtobufMessage(data)


def read_json_blob(fetch_blob: BlobFetcher, reference: bytes) -> Record:
    return parse_record(fetch_blob(reference.hex()), f"blob {reference.hex()[:12]}")


def is_summary(message: Record) -> bool:
    text = get_str(message, "content") or get_str(message, "content", 0, "text")
    has_prefix = message.get("role") == "user" and text.startswith(SUMMARY_PREFIX)
    return has_prefix or bool(get_nested(message, "providerOptions", "cursor", "isSummary"))


def is_preamble(message: Record) -> bool:
    """Return whether `message` is one of those that start every context, including after a compaction."""
    is_environment = get_str(message, "content").startswith("<user_info>")
    return message.get("role") == "system" or is_environment or is_summary(message)


def normalize_model_name(name: object) -> object:
    """Return None for `default` (automatic selection, where the actual model is not stored), else `name`."""
    return None if name == "default" else name
