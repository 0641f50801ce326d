"""Detection of the records at the start of a fork or child that are an unmarked copy of its origin."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ai_history.decoders.base import Record, catch_errors, compute_digest, get_dict, get_str, normalize_timestamp
from ai_history.decoders.codex.lines import read_rollout, take_before_ordinal
from ai_history.decoders.codex.prompts import get_prompt_text

MODEL_OUTPUT_TYPES = ("reasoning", "function_call", "custom_tool_call")


class CopiedPrefix:
    def __init__(self, session_meta: Record, origin_path: str | None) -> None:
        self._session_meta = session_meta
        self._origin_path = origin_path
        self.boundary_records: list[Record] = []
        """The thread's own records that `iter_copied_records` has consumed."""

    def iter_copied_records(self, records: Iterator[Record]) -> Iterator[Record]:
        """Yield `records` up to the thread's first own task.

        That is the first whose id is not older than the thread. Without such ids, it is the first prompt that the
        origin lacks or answered differently.
        """
        thread_created_at = _get_uuid_timestamp(self._session_meta.get("id"))
        start_ordinal = self._session_meta.get("subagent_history_start_ordinal")  # after a migration, the file's length
        if isinstance(start_ordinal, int):
            records = take_before_ordinal(records, start_ordinal, self.boundary_records)
        task_started_at = ""
        unanswered: list[Record] = []  # a prompt that the origin has, and the records before its response
        for record in records:
            payload = get_dict(record, "payload")
            if payload.get("type") == "task_started":
                task_started_at = thread_created_at and _get_uuid_timestamp(payload.get("turn_id"))
            prompt_text = None if task_started_at else get_prompt_text(payload)
            if task_started_at or prompt_text is not None:
                yield from unanswered
                unanswered = []
            if task_started_at:
                is_own = task_started_at >= thread_created_at
            elif prompt_text is not None:
                self._origin_counts[prompt_text] -= 1
                is_own = self._origin_counts[prompt_text] < 0
            else:
                is_own = bool(unanswered and (key := _get_response_key(payload)) and key not in self._origin_counts)
            if is_own:
                self.boundary_records += (*unanswered, record)
                return
            if prompt_text is not None or (unanswered and not _is_model_output(payload)):
                unanswered.append(record)
            else:
                yield from (*unanswered, record)
                unanswered = []
        yield from unanswered

    @cached_property
    def _origin_counts(self) -> Counter[str | None]:
        """The prompt texts and response keys that the origin had when it was forked."""
        counts: Counter[str | None] = Counter()
        if self._origin_path:
            forked_at = normalize_timestamp(self._session_meta.get("timestamp")) or "9"
            with catch_errors(self._origin_path, is_data_loss=False):
                for record in read_rollout(Path(self._origin_path)):
                    if get_str(record, "timestamp") <= forked_at:
                        payload = get_dict(record, "payload")
                        counts[_get_response_key(payload) or get_prompt_text(payload)] += 1
        return counts


def _is_model_output(payload: Record) -> bool:
    return payload.get("role") == "assistant" or payload.get("type") in MODEL_OUTPUT_TYPES


def _get_response_key(payload: Record) -> str | None:
    """Return a digest that identifies a model output or a token count in any copy, or None for any other `payload`."""
    if _is_model_output(payload):
        return compute_digest([payload.get("call_id"), get_str(payload, "content", 0, "text")])
    total = get_dict(payload, "info", "total_token_usage")
    return compute_digest([total.get("input_tokens"), total.get("output_tokens")]) if total else None


def _get_uuid_timestamp(value: object) -> str:
    """Return the timestamp prefix of the UUIDv7 `value` as a sortable string, or "" for any other value."""
    return value[:13] if isinstance(value, str) and len(value) == 36 and value[14] == "7" else ""
