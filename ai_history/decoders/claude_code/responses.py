"""Assembly of model responses, which are stored as one record per content block."""

from typing import Any

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    TurnDraft,
    TurnState,
    add_content_block,
    get_nested,
    get_number,
    get_records,
    get_str,
)
from ai_history.decoders.claude_code.fields import ALL_FIELDS, RESPONSE_FIELDS

INPUT_COUNT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
TEXT_BLOCK_TYPES = ("text", "thinking")  # each stores its text under the name of its type


class _ResponseState(TurnState):
    """The records of one API response that were read so far. `owner` is its first turn."""

    __slots__ = ("blocks", "cost", "end_timestamp", "prompt_count", "turn", "usage")

    def __init__(self, turn: TurnDraft, prompt_count: int) -> None:
        super().__init__(turn)
        self.turn = turn  # not `owner` if a queued prompt is stored between two blocks
        self.prompt_count = prompt_count
        self.blocks: list[tuple[object, Record]] = []  # each with its `apiBlockIndex`
        self.usage: Record = {}
        self.cost: object = None
        self.end_timestamp: object = None  # of the last record, if there are several


class ResponseAssembler:
    """Joins the `assistant` records of each response into one turn."""

    def __init__(self, builder: TranscriptBuilder) -> None:
        self.prompt_count = 0  # the caller increments it for each prompt
        self.message_ids: set[object] = set()
        self._builder = builder
        self._responses: list[_ResponseState] = []
        self._responses_by_key: dict[tuple[object, object], _ResponseState] = {}
        self._advisor_turns: dict[str, TurnDraft] = {}

    def add_record(self, record: Record, blocks: list[Record], model: object, uuid: str | None) -> None:
        builder, message, timestamp = self._builder, record["message"], record.get("timestamp")
        usage, key = message.get("usage") or {}, (message.get("id"), record.get("requestId"))
        state = self._responses_by_key.get(key)
        if state is None or not (key[1] or (key[0] and self._is_same_request(state, usage))):
            turn = builder.add_response(timestamp, turn_id=uuid, model=model)
            state = self._responses_by_key[key] = _ResponseState(turn, self.prompt_count)
            self._responses.append(state)
            self.message_ids.add(key[0])
        else:
            state.end_timestamp = timestamp
        block_index = record.get("apiBlockIndex")
        if state.blocks:
            blocks = [block for block in blocks if not self._merge_repeated_block(state, block, block_index)]
        if blocks and state.prompt_count != self.prompt_count:
            state.turn = builder.add_response(timestamp, turn_id=uuid, model=model)
            state.prompt_count = self.prompt_count
        for block in blocks:
            self._add_block(state.turn, block, timestamp)
            state.blocks.append((block_index, block))
        if "wireToolInputs" in record:
            _remove_duplicate_inputs(record, blocks)
        builder.append_text(state.turn, None)  # selects the turn that receives the metadata
        builder.collect_metadata(record, RESPONSE_FIELDS)
        # Each record repeats the usage, and an early one may have only part of the output.
        if usage and (usage.get("output_tokens") or 0) >= (state.usage.get("output_tokens") or 0):
            state.usage, state.cost = usage, record.get("costUSD", state.cost)
            if _has_duplicate_iteration(usage):
                del usage["iterations"]
            elif usage.get("iterations"):
                self._add_advisor_requests(state, timestamp)

    def apply_usage(self) -> None:
        """After the last record, set the final usage of every response, and keep that object in its metadata."""
        for state in self._responses:
            if state.is_sealed:
                continue
            set_response_usage(self._builder, state.owner, state.usage, state.cost)
            metadata = {
                "message": {"usage": state.usage} if state.usage else None,
                "timestamp": state.end_timestamp,
            }
            self._builder.add_metadata(state.owner, metadata, ALL_FIELDS)

    def _is_same_request(self, state: _ResponseState, usage: Record) -> bool:
        """Without a request id, a prompt or other input counts distinguish responses that share a message id."""
        if state.prompt_count != self.prompt_count:
            return False
        old_counts, new_counts = ([each.get(key) or 0 for key in INPUT_COUNT_KEYS] for each in (state.usage, usage))
        return old_counts == new_counts or not any(old_counts) or not any(new_counts)

    def _merge_repeated_block(self, state: _ResponseState, block: Record, block_index: object) -> bool:
        """Return whether `block` repeats a block in `state`. If it extends that block, apply the extension."""
        block_type = block.get("type")
        for index, (old_block_index, old_block) in enumerate(state.blocks):
            if old_block.get("type") != block_type:
                continue
            if call_id := block.get("id"):
                if call_id != old_block.get("id"):
                    continue
                if block.get("input") and (call := self._builder.find_tool_call(call_id)):
                    self._builder.set_tool_input(call, block["input"])
                return True
            if block_type not in TEXT_BLOCK_TYPES:
                if block == old_block:
                    return True
            elif block_index == old_block_index or block == old_block:
                old_text, text = get_str(old_block, block_type), get_str(block, block_type)
                if old_text.startswith(text):
                    return True
                if old_text.strip() and text.startswith(old_text) and index == len(state.blocks) - 1:
                    append = self._builder.append_text if block_type == "text" else self._builder.append_reasoning
                    append(state.turn, text[len(old_text) :], is_delta=True)
                    state.blocks[index] = block_index, block
                    return True
        return False

    def _add_block(self, turn: TurnDraft, block: Record, timestamp: Any) -> None:
        if isinstance(block_type := block.get("type"), str) and block_type.endswith("_tool_result"):
            self._builder.add_tool_result(
                block.get("tool_use_id"), block.get("content"), is_error=block.get("is_error")
            )
        elif block_type == "fallback":
            self._builder.add_event("change", block, timestamp)
        else:
            add_content_block(self._builder, turn, block, timestamp)

    def _add_advisor_requests(self, state: _ResponseState, timestamp: Any) -> None:
        """Add a notice for each advisor iteration, which has its own model and is not in the response's counts."""
        builder = self._builder
        for index, iteration in enumerate(get_records(state.usage, "iterations")):
            if iteration.get("type") == "advisor_message":
                key = f"{state.owner.id or self._responses.index(state)}-advisor-{index}"
                with builder.guard_record({"message": {"usage": iteration}}, ALL_FIELDS):
                    if key not in self._advisor_turns:
                        turn_id = state.owner.id and key
                        self._advisor_turns[key] = builder.add_event(
                            "notice", "Advisor request", timestamp, turn_id=turn_id
                        )
                    builder.set_model(self._advisor_turns[key], iteration.get("model"))
                    set_response_usage(builder, self._advisor_turns[key], iteration)


def set_response_usage(builder: TranscriptBuilder, turn: TurnDraft, usage: Record, cost: object = None) -> None:
    """Set the counts of `turn` from `usage`, an Anthropic usage object."""
    builder.set_usage(
        turn,
        input=usage.get("input_tokens"),
        output=usage.get("output_tokens"),
        cache_read=usage.get("cache_read_input_tokens"),
        cache_write=usage.get("cache_creation_input_tokens"),
        reasoning=get_nested(usage, "output_tokens_details", "thinking_tokens"),
        cost=cost,
        input_includes_cache="context_usage_ratio" in usage and _can_input_include_cache(usage),  # Qoder's own records
    )


def _can_input_include_cache(usage: Record) -> bool:
    input_count, *cache_counts = (get_number(usage.get(key)) for key in INPUT_COUNT_KEYS)
    return input_count >= sum(cache_counts)


def _has_duplicate_iteration(usage: Record) -> bool:
    """Return whether `usage` lists a single ordinary iteration, whose fields repeat those of `usage`."""
    iterations = usage.get("iterations")
    if type(iterations) is not list or len(iterations) != 1 or type(iterations[0]) is not dict:
        return False
    fields = dict(iterations[0])
    return fields.pop("type", None) == "message" and fields.items() <= usage.items()


def _remove_duplicate_inputs(record: Record, blocks: list[Record]) -> None:
    """Remove the entries of `wireToolInputs` that equal the input of their call in `blocks`."""
    for block in blocks:
        if get_nested(record, "wireToolInputs", call_id := get_str(block, "id")) == block.get("input", ()):
            del record["wireToolInputs"][call_id]
