"""Reconstruction of the conversation from files that mirror the model's context.

Removals, reorderings and rewrites by `$patch` and `$set.messages` are ignored: they result from resuming, compression,
masking and the rollback of a cancelled prompt. Only `$rewindTo` deactivates messages.

"""

from collections.abc import Hashable, Iterable

from ai_history.decoders.base import CorruptRecord, Record, get_nested, get_records, get_str
from ai_history.decoders.gemini.prompts import extract_texts
from ai_history.decoders.gemini.responses import MASKED_OUTPUT_TAG


class Replay:
    def __init__(self) -> None:
        self.header: Record = {}
        self.replaced_fields: list[Record] = []  # the header values that each update overwrote
        self.messages: dict[Hashable, Record] = {}
        self.synced: set[Hashable] = set()  # messages that first appear in a context sync
        self.rewound: set[Hashable] = set()
        self._active_keys: list[Hashable] = []
        self._has_corrupt_records = False

    def read(self, records: Iterable[Record]) -> None:
        batch: list[Record] = []  # the record after a batch of messages shows whether it was a sync
        has_updates = False
        for record in records:
            if "id" in record:
                batch.append(record)
                continue
            self._flush_batch(batch, is_sync="$patch" in record)
            has_updates |= "$set" in record
            match record:
                case {"$set": dict(header)} | ({"sessionId": _} as header):
                    if keys := (header.keys() & self.header.keys()) - {"lastUpdated", "messages"}:
                        self.replaced_fields.append({key: self.header[key] for key in sorted(keys)})
                    started_at = self.header.get("startTime")  # a resume writes a header with a later one
                    self.header.update(header | {"startTime": started_at} if started_at else header)
                    self._add_message_list(get_records(header, "messages"), is_original="$set" not in record)
                case {"$rewindTo": str(message_id)}:
                    self._rewind(message_id)
                case {"$patch": _}:
                    pass
                case _:
                    self._has_corrupt_records |= isinstance(record, CorruptRecord)
                    self._store_message(record)
        self._flush_batch(batch, is_sync=has_updates and any(map(self._is_copy, batch)))

    def _is_copy(self, message: Record) -> bool:
        """Return whether `message` belongs to an unfinished sync, which rewrites timestamps and omits the model."""
        if message.get("type") == "gemini":
            return "model" not in message
        earlier_message = self.messages.get(get_str(message, "id"), message)
        return earlier_message.get("timestamp") != message.get("timestamp")

    def _flush_batch(self, batch: list[Record], *, is_sync: bool) -> None:
        for message in batch:
            if not is_sync or "model" in message:
                self._store_message(message)
            elif get_str(message, "id") not in self.messages:
                self.synced.add(self._store_message(message))
        batch.clear()

    def _add_message_list(self, messages: list[Record], *, is_original: bool) -> None:
        """Add the unseen `messages`. Copies have no model, so an unseen response with one marks them as originals."""
        new_messages = [message for message in messages if get_str(message, "id") not in self.messages]
        is_original = is_original or any("model" in message for message in new_messages)
        for message in new_messages:
            key = self._store_message(message)
            if not is_original:
                self.synced.add(key)

    def _store_message(self, message: Record) -> Hashable:
        key = get_str(message, "id") or len(self.messages)
        if earlier_message := self.messages.get(key):
            _restore_masked_results(message, earlier_message)
        else:
            self._active_keys.append(key)
        self.messages[key] = message
        return key

    def _rewind(self, message_id: str) -> None:
        if message_id in self.rewound or (message_id not in self.messages and self._has_corrupt_records):
            return
        target = self._find_original(message_id) if message_id in self.synced else message_id
        synced_keys = []
        while self._active_keys:
            key = self._active_keys.pop()
            if key in self.synced:
                synced_keys.append(key)
            else:
                self.rewound.add(key)
            if key == target:
                break
        self._active_keys += reversed(synced_keys)
        self.rewound.add(message_id)

    def _find_original(self, copy_id: str) -> Hashable:
        """Return the key of the prompt that `copy_id` duplicates. After a compression the CLI refers to the copies."""
        texts = extract_texts(self.messages[copy_id].get("content"))[:1]
        for key in reversed(self._active_keys[: self._active_keys.index(copy_id)]):
            if key not in self.synced and texts and extract_texts(self.messages[key].get("content"))[:1] == texts:
                return key
        return copy_id


def _restore_masked_results(message: Record, earlier_message: Record) -> None:
    results = {get_str(call, "id"): call.get("result") for call in get_records(earlier_message, "toolCalls")}
    for call in get_records(message, "toolCalls"):
        output = get_str(call, "result", 0, "functionResponse", "response", "output")
        if output.startswith(MASKED_OUTPUT_TAG) and (full_result := get_nested(results, get_str(call, "id"))):
            call["result"] = full_result
