"""Reader for the records that precede a task and repeat its settings: model, service tier, effort and permissions."""

from typing import Any

from ai_history.decoders.base import FieldTable, Record, TranscriptBuilder, TurnDraft, get_str
from ai_history.decoders.codex.fields import CONSUMED_PAYLOAD_FIELDS, SETTINGS_FIELDS, THREAD_SETTINGS_RECORD_FIELDS


class SettingsReader:
    """Applies settings to the turns that follow, and keeps the changed ones for the next response's `metadata`."""

    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._turn_context: Record = {}
        self._thread_settings: Record = {}
        self._previous_values: dict[str, Record] = {}  # by record type, within the current file
        self._pending_changes: list[Record] = []

    def start_file(self) -> None:
        self._previous_values, self._pending_changes = {}, []

    def read_turn_context(self, context: Record, timestamp: Any) -> FieldTable:
        builder = self._builder
        builder.model = context.get("model") or builder.model
        builder.cwd = context.get("cwd") or builder.cwd
        self._turn_context = context
        self.record_changes("turn_context", context)
        self._update_response_settings()
        return CONSUMED_PAYLOAD_FIELDS

    def read_thread_settings(self, event: Record, timestamp: Any) -> FieldTable:
        self.record_changes("thread_settings", event["thread_settings"])
        self._thread_settings = event["thread_settings"]
        self._update_response_settings()
        return THREAD_SETTINGS_RECORD_FIELDS

    def read_world_state(self, payload: Record, timestamp: Any) -> FieldTable:
        """Use the model in `payload` until a `turn_context` is read, which some releases do not write."""
        if not self._turn_context:
            model = get_str(payload, "state", "model") or get_str(payload, "state", "model", "model")
            self._builder.model = model or self._builder.model
        return CONSUMED_PAYLOAD_FIELDS

    def record_changes(self, record_type: str, values: Record) -> None:
        """Queue the `values` that differ from those of the previous record of `record_type`."""
        previous_values = self._previous_values.get(record_type, {})
        changes = {key: value for key, value in values.items() if value != previous_values.get(key)}
        self._previous_values[record_type] = values
        self._pending_changes.append({record_type: changes})

    def add_pending_changes(self, turn: TurnDraft) -> None:
        for changes in self._pending_changes:
            self._builder.add_metadata(turn, changes, SETTINGS_FIELDS)
        self._pending_changes.clear()

    def _update_response_settings(self) -> None:
        context, settings = self._turn_context, self._thread_settings
        self._builder.response_settings = {
            "service_tier": context.get("service_tier") or settings.get("service_tier"),
            "effort": context.get("effort") or settings.get("reasoning_effort"),
        }
