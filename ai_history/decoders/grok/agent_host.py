"""The 2.x layout: Cursor's content-addressed blobs in `session.sqlite`, with JSON sidecar files."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from ai_history.decoders.base import (
    Database,
    Record,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_dict,
    get_records,
    get_str,
    normalize_timestamp,
    open_database,
    read_sidecar_json,
    read_vscode_item,
    split_content,
)
from ai_history.decoders.cursor.blobs import is_summary
from ai_history.decoders.cursor.fields import omit_encryption_keys
from ai_history.decoders.cursor.wrappers import parse_user_query
from ai_history.decoders.cursor_cli.conversation import ConversationDecoder
from ai_history.decoders.cursor_cli.message_order import read_messages
from ai_history.decoders.cursor_cli.store import BlobStore
from ai_history.decoders.grok.discovery import META, USAGE
from ai_history.decoders.grok.fields import AGENT_HOST_FIELDS, AGENT_HOST_USAGE_FIELDS
from ai_history.decoders.grok.usage import convert_usage, split_by_model

BLOB_PREFIX = "agentKv:blob:"
EMPTY_BLOB_REFERENCE = sha256().digest()


class AgentHostStore(BlobStore):
    BLOB_QUERY = f"SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = '{BLOB_PREFIX}' || ?"
    JSON_IDS_QUERY = f"""SELECT substr(key, {len(BLOB_PREFIX) + 1}) AS id FROM cursorDiskKV
        WHERE key LIKE '{BLOB_PREFIX}%' AND substr(CAST(value AS BLOB), 1, 1) = x'7b' ORDER BY rowid"""

    def read_meta(self, database: Database) -> Record:
        return {
            "manifest": omit_encryption_keys(get_dict(read_vscode_item(database, "agentHost:sessionManifest"))),
            "turnModel": read_vscode_item(database, "agentHost:turnModel"),
        }

    def get_root_reference(self) -> bytes:
        reference = bytes.fromhex(get_str(self.meta, "manifest", "latestRootBlobIdHex"))
        return b"" if reference == EMPTY_BLOB_REFERENCE else reference


def add_agent_host_session(builder: TranscriptBuilder, path: Path) -> None:
    """Add the session at `path`, without the turns that `builder` already has from its 1.x log."""
    meta = omit_encryption_keys(get_dict(read_sidecar_json(path.with_name(META))))
    with open_database(path) as database:
        if "cursorDiskKV" not in database.table_names:
            return
        store = AgentHostStore(database)
        active_messages, rewound_messages = read_messages(store, path)
        # Migrated prompts have new ids, which would not match those of an archived 1.x session.
        is_migrated = get_str(meta, "origin").startswith("migrated")
        decoder = ConversationDecoder(builder, store, use_request_ids=not is_migrated)
    builder.title = meta.get("title") or builder.title
    builder.started_at = builder.started_at or meta.get("createdAtMs")
    builder.model = get_str(store.meta, "turnModel", "modelId") or builder.model
    builder.is_inherited, first_index = False, len(builder.turns)
    for record in (meta, store.meta):
        builder.add_session_metadata(record, AGENT_HOST_FIELDS)
    decoder.decode_messages(_skip_migrated_messages(active_messages, builder.turns), rewound_messages)
    _add_usage(builder, read_sidecar_json(path.with_name(USAGE)), builder.turns[first_index:])


def _skip_migrated_messages(messages: list[Record], logged_turns: Sequence[TurnDraft]) -> list[Record]:
    """Return `messages` without the leading exchanges whose prompts are the last ones of `logged_turns`."""
    logged_texts = [turn.text.strip() for turn in logged_turns if turn.role == "user" and turn.is_active]
    if not logged_texts:
        return messages
    prompts = [
        (index, text) for index, message in enumerate(messages) if (text := _get_typed_text(message)) is not None
    ]
    texts = [text for _, text in prompts]
    count = next((count for count in range(len(logged_texts), 0, -1) if logged_texts[-count:] == texts[:count]), 0)
    if not count:
        return messages
    start, end = prompts[0][0], prompts[count][0] if count < len(prompts) else len(messages)
    return messages[:start] + [message for message in messages[start:end] if is_summary(message)] + messages[end:]


def _get_typed_text(message: Record) -> str | None:
    if message.get("role") != "user" or is_summary(message):
        return None
    text = parse_user_query([split_content(message.get("content"))[0]]).typed_text
    return text and text.strip()


def _add_usage(builder: TranscriptBuilder, document: object, turns: Sequence[TurnDraft]) -> None:
    """Put each prompt's usage on the last response before its end time, or else into a total per model."""
    builder.add_session_metadata({"usage": document}, AGENT_HOST_USAGE_FIELDS)
    responses = sorted((turn for turn in turns if turn.role == "assistant" and turn.timestamp), key=_get_timestamp)
    remainders: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in get_records(document, "turns"):
        count = bisect_right(responses, normalize_timestamp(entry.get("endedAt")), key=_get_timestamp)
        for model, counts in split_by_model(entry).items():
            response = responses[count - 1] if count else None
            if response and not response.usage and model in ("", response.model):
                builder.set_usage(response, **convert_usage(counts))
            else:
                remainders[model].update(counts)
    default_model = builder.model
    for model, counts in remainders.items():
        builder.model = model or default_model
        add_session_usage(builder, f"{builder.session_id}-{model}", **convert_usage(counts))


def _get_timestamp(turn: TurnDraft) -> str:
    return turn.timestamp or ""
