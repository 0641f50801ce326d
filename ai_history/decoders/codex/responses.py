"""Grouping of items into model responses, and assignment of usage to each response."""

from typing import Any

from ai_history.decoders.base import FieldTable, Record, TranscriptBuilder, TurnDraft, get_nested, get_unique_id
from ai_history.decoders.codex.fields import REPEATED_USAGE_FIELDS
from ai_history.decoders.codex.settings import SettingsReader

CLASSIFIER_NOTICE = "Usage of the approval classifier"


class ResponseTracker:
    def __init__(self, builder: TranscriptBuilder, settings: SettingsReader) -> None:
        self._builder = builder
        self._settings = settings
        self._open_response: TurnDraft | None = None
        self._response_without_usage: TurnDraft | None = None
        self._has_usage_records = False
        self.running_total: Any = None
        """The running total of the last `token_count`."""

    def get_or_add_response(self, item: Record, timestamp: Any) -> TurnDraft:
        if self._open_response is None:
            self._open_response = self._response_without_usage = self._add_response(timestamp, item.get("id"))
        return self._open_response

    def close_response(self) -> None:
        self._open_response = None

    def reset(self) -> None:
        """Prevent later items and usage from being assigned to an earlier response."""
        self._open_response = self._response_without_usage = None

    def start_task(self) -> None:
        self.reset()
        self._has_usage_records = False  # an older release may have resumed the thread

    def add_usage_record(self, payload: Record, timestamp: Any) -> None:
        self._has_usage_records = True
        turn = self._set_usage(payload["usage"], timestamp)
        self._open_response = None
        if isinstance(model := payload.get("model"), str) and model:
            self._builder.set_model(turn, model)

    def add_token_count(self, payload: Record, timestamp: Any) -> FieldTable | None:
        """Add the usage in a `token_count` event, unless it is repeated or is the total that a fork starts with."""
        if not (info := payload.get("info")) or (total := info["total_token_usage"]) == self.running_total:
            return REPEATED_USAGE_FIELDS
        usage = info["last_token_usage"]
        is_carried_over = self.running_total is None and self._response_without_usage is None and total != usage
        self.running_total = total
        if self._has_usage_records or is_carried_over:
            return REPEATED_USAGE_FIELDS
        self._set_usage(usage, timestamp)
        return None

    def add_classifier_usage(self, event: Record, timestamp: Any) -> None:
        """Add the usage of the approval classifier, whose requests have no items in any rollout."""
        turn = self._builder.add_event("notice", CLASSIFIER_NOTICE, timestamp)
        self._builder.set_model(turn, get_nested(event, "guardian", "model"))
        self._builder.set_provider(turn, self._builder.provider)
        self._apply_usage(turn, event.get("token_usage") or {})

    def _add_response(self, timestamp: Any, item_id: object) -> TurnDraft:
        turn = self._builder.add_response(timestamp, turn_id=get_unique_id(item_id))
        self._settings.add_pending_changes(turn)
        return turn

    def _set_usage(self, usage: Record, timestamp: Any) -> TurnDraft:
        if turn := self._response_without_usage:
            self.reset()
        else:  # early releases count a response before they write its items
            turn = self._open_response = self._add_response(timestamp, None)
        self._apply_usage(turn, usage)
        return turn

    def _apply_usage(self, turn: TurnDraft, usage: Record) -> None:
        self._builder.set_usage(
            turn,
            input=usage.get("input_tokens"),
            output=usage.get("output_tokens"),
            cache_read=usage.get("cached_input_tokens"),
            cache_write=usage.get("cache_write_input_tokens"),
            reasoning=usage.get("reasoning_output_tokens"),
            input_includes_cache=True,
        )
