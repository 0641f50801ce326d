"""The interface through which decoders create and change turns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, cast

from ai_history.common.timestamps import parse_timestamp
from ai_history.decoders.base.content import split_content
from ai_history.decoders.base.diagnostics import report_corrupt_data, report_malformed_record
from ai_history.decoders.base.drafts import (
    AttachmentDraft,
    MutableToolCall,
    MutableToolResult,
    MutableTurn,
    ToolCallDraft,
    ToolResultDraft,
    TurnDraft,
)
from ai_history.decoders.base.fields import FieldTable, add_identifying_keys
from ai_history.decoders.base.metadata import combine_fields, omit_detail
from ai_history.decoders.base.source import Source
from ai_history.decoders.base.tools import classify_tool, extract_edited_paths, summarize_tool_call
from ai_history.decoders.base.usage import normalize_usage
from ai_history.model import DERIVED_ID_PREFIX, Event, Role, ToolKind
from ai_history.stores.records import CorruptRecord

MALFORMED_RECORD_ERRORS = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class _RecordEffects:
    """What decoding one record changed, which determines the turn that receives its metadata."""

    __slots__ = ("call_ids", "calling_turn", "turn")

    def __init__(self) -> None:
        self.turn: MutableTurn | None = None  # added, or given text or usage
        self.calling_turn: MutableTurn | None = None  # given a tool call or result
        self.call_ids: tuple[str, ...] = ()  # of the results


class TranscriptBuilder:
    """One session under construction.

    Parameters and attributes of type `object` take stored values unchecked: a value of the wrong type is ignored.
    `timestamp` may have any stored form. `turn_id` must be unique across sessions: never an index or a counter.
    """

    def __init__(self, source: Source, session_id: str | None = None) -> None:
        self.source = source
        self.session_id = session_id or source.session_id
        self.parent_id: object = source.parent_id
        self.origin_id: object = None  # the session that this one forks or mirrors
        self.title: object = None
        self.started_at: object = None  # used if no turn has a timestamp
        self.is_partial = source.is_partial
        self.has_corrupt_records = False
        self.session_metadata: dict[str, Any] = {}

        # These apply to the turns that are added next.
        self.cwd: object = source.cwd
        self.git_branch: object = None
        self.git_commit: object = None
        self.agent_version: object = None
        self.response_settings: Mapping[str, Any] = {}  # copied to the metadata of responses, such as a service tier
        self.model: object = None
        self.provider: object = None
        self.is_active = True
        self.is_inherited = False

        self._turns: list[MutableTurn] = []
        self._calls: dict[str, tuple[MutableTurn, MutableToolCall]] = {}
        self._edit_calls: list[tuple[MutableTurn, MutableToolCall]] = []
        self._pending_call_names: dict[str, str] = {}
        self._open_response: MutableTurn | None = None
        self._guarded_records: list[tuple[object, FieldTable | None, _RecordEffects]] = []
        self._effects = _RecordEffects()
        self._unknown_records: dict[int, object] = {}  # by id(); the reference keeps that id unique
        self._leading_records: list[tuple[object, dict[str, Any]]] = []  # yielded no turn, and precede the first

    @property
    def turns(self) -> Sequence[TurnDraft]:
        return self._turns

    # Adding turns

    def add_prompt(
        self,
        text: object,
        timestamp: object = None,
        *,
        turn_id: object = None,
        context_files: Iterable[object] = (),
        attachments: Iterable[AttachmentDraft] = (),
        injected_context: Any = None,
    ) -> TurnDraft:
        """Add the `text` that the user typed. In a child session it becomes a `task` event."""
        if not isinstance(text, str):
            raise TypeError(f"prompt text must be a string, not {type(text).__name__}")
        if self.parent_id:
            turn = self._add_turn("system", timestamp, turn_id)
            turn.event, turn.detail = "task", {"text": text, "context": injected_context} if injected_context else text
        else:
            turn = self._add_turn("user", timestamp, turn_id)
            turn.text, turn.detail = text, injected_context or None
        turn.context_files += _filter_paths(context_files)
        turn.attachments += attachments
        self._open_response = None
        return turn

    def add_response(self, timestamp: object = None, *, turn_id: object = None, model: object = None) -> TurnDraft:
        """Add an empty model response, which becomes the open response."""
        turn = self._open_response = self._add_turn("assistant", timestamp, turn_id)
        turn.model = _get_nonempty_str(model) or _get_nonempty_str(self.model)
        if self.provider:
            turn.provider = _get_nonempty_str(self.provider)
        if self.response_settings:
            turn.metadata = {key: value for key, value in self.response_settings.items() if value is not None}
        return turn

    def get_or_add_response(self, timestamp: object = None, *, turn_id: object = None) -> TurnDraft:
        """Return the open response, or add one. A tool result, a prompt or `close_response` closes it."""
        turn = self._open_response
        if (
            turn
            and not turn.tool_results
            and (turn.is_active, turn.is_inherited) == (self.is_active, self.is_inherited)
        ):
            return turn
        return self.add_response(timestamp, turn_id=turn_id)

    def close_response(self) -> None:
        self._open_response = None

    def add_event(
        self,
        event: Event,
        detail: Any,
        timestamp: object = None,
        *,
        turn_id: object = None,
        attachments: Iterable[AttachmentDraft] = (),
    ) -> TurnDraft:
        """Add a system turn whose content is `detail`."""
        turn = self._add_turn("system", timestamp, turn_id)
        turn.event, turn.detail = event, detail
        turn.attachments += attachments
        return turn

    def add_unknown_record(self, record: Any, timestamp: object = None) -> TurnDraft:
        """Preserve an unrecognized `record` as an `unknown` event. A corrupt one is also reported."""
        if isinstance(record, CorruptRecord):
            report_corrupt_data(self.source.path, record.reason)
            record, self.has_corrupt_records = record.raw_text, True
        if isinstance(record, dict | list):
            self._unknown_records[id(record)] = record
        return self.add_event("unknown", record, timestamp)

    def add_malformed_record(self, record: object, error: Exception) -> None:
        """Report and preserve a `record` whose decoding raised `error`.

        Hot loops call this from `except MALFORMED_RECORD_ERRORS`, which is cheaper than `guard_record`.
        """
        report_malformed_record(self.source.path, error)
        self.add_unknown_record(record)
        self.has_corrupt_records = True

    def guard_record(self, record: object, fields: FieldTable | None = None) -> Self:
        """Return a context manager that passes `record` to `add_malformed_record` if decoding it raises.

        Otherwise, with `fields`, it calls `collect_metadata`. Guards may be nested.
        """
        self._guarded_records.append((record, fields, self._effects))
        if fields:
            self._effects = _RecordEffects()
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> bool:
        record, fields, outer_effects = self._guarded_records.pop()
        is_malformed = False
        if isinstance(error, MALFORMED_RECORD_ERRORS):
            self.add_malformed_record(record, error)
            is_malformed = True
        if fields:
            if self._guarded_records:
                outer_effects.turn = outer_effects.turn or self._effects.turn
                outer_effects.calling_turn = outer_effects.calling_turn or self._effects.calling_turn
            self.collect_metadata(record, fields)
            self._effects = outer_effects
        return is_malformed

    # Metadata

    def collect_metadata(self, record: object, fields: FieldTable) -> None:
        """Keep the fields of `record` that `fields` does not list, on the turn changed since the previous call.

        If only one tool result was added, they are kept under its call id. If no turn changed, they are kept with
        the latest turn, apart from its own fields.
        """
        effects = self._effects
        turn, calling_turn, call_ids = effects.turn, effects.calling_turn, effects.call_ids
        effects.turn, effects.calling_turn, effects.call_ids = None, None, ()
        if not (metadata := fields.extract_metadata(record, self._unknown_records)):
            return
        if calling_turn and not turn and len(call_ids) == 1:
            results = calling_turn.result_metadata = calling_turn.result_metadata or {}
            results[call_ids[0]] = combine_fields(results.get(call_ids[0]), metadata)
        elif turn := turn or calling_turn:
            _attach_metadata(turn, metadata)
        elif self._turns:
            _attach_other_records(self._turns[-1], [(record, metadata)])
        else:
            self._leading_records.append((record, metadata))

    def add_metadata(self, turn: TurnDraft, record: object, fields: FieldTable) -> None:
        """Keep the fields of `record` that `fields` does not list on `turn`."""
        if metadata := fields.extract_metadata(record, self._unknown_records):
            _attach_metadata(cast(MutableTurn, turn), metadata)

    def add_session_metadata(self, record: object, fields: FieldTable) -> None:
        """Keep the fields of a session's header, row or index entry that `fields` does not list."""
        if metadata := fields.extract_metadata(record, self._unknown_records):
            self.session_metadata = combine_fields(self.session_metadata, metadata)

    # Filling a turn

    def append_text(self, turn: TurnDraft, text: object, *, is_delta: bool = False) -> None:
        """Append `text` as a paragraph unless it is blank, or verbatim if it is a delta of a stream."""
        self._mark_changed(turn).text = _join_text(turn.text, text, is_delta)

    def append_reasoning(self, turn: TurnDraft, text: object, *, is_delta: bool = False) -> None:
        """Like `append_text`, for the model's reasoning."""
        self._mark_changed(turn).reasoning = _join_text(turn.reasoning, text, is_delta)

    def add_attachments(
        self, turn: TurnDraft, attachments: Iterable[AttachmentDraft], *, replace: bool = False
    ) -> None:
        cast(MutableTurn, turn).attachments = [*(() if replace else turn.attachments), *attachments]

    def add_context_files(self, turn: TurnDraft, paths: Iterable[object]) -> None:
        """Record files that the user attached to a prompt."""
        cast(MutableTurn, turn).context_files += _filter_paths(paths)

    def add_modified_files(self, turn: TurnDraft, paths: Iterable[object]) -> None:
        """Record modified files that the input of no edit call names."""
        cast(MutableTurn, turn).modified_files += _filter_paths(paths)

    def set_detail(self, turn: TurnDraft, detail: Any) -> None:
        self._mark_changed(turn).detail = detail

    def set_model(self, turn: TurnDraft, model: object) -> None:
        cast(MutableTurn, turn).model = _get_nonempty_str(model)

    def set_provider(self, turn: TurnDraft, provider: object) -> None:
        cast(MutableTurn, turn).provider = _get_nonempty_str(provider)

    def set_usage(
        self,
        turn: TurnDraft,
        *,
        input: object = None,
        output: object = None,
        cache_read: object = None,
        cache_write: object = None,
        reasoning: object = None,
        cost: object = None,
        input_includes_cache: bool = False,
        output_excludes_reasoning: bool = False,
    ) -> None:
        """Set token counts and cost as the store counts them. All zeros mean unknown, and change nothing."""
        if usage := normalize_usage(
            input, output, cache_read, cache_write, reasoning, cost, input_includes_cache, output_excludes_reasoning
        ):
            turn = self._effects.turn = cast(MutableTurn, turn)  # the stored usage object belongs to this turn
            turn.usage = usage

    # Tool calls

    def add_tool_call(
        self,
        turn: TurnDraft,
        call_id: object,
        name: object,
        arguments: Any,
        *,
        kind: ToolKind | None = None,
        summary: object = None,
        fallback_summary: object = None,
        infer_modified_files: bool = True,
    ) -> str:
        """Add a call to `turn` and return its id, which is generated if `call_id` is missing.

        `kind` and `summary` are inferred if omitted; `fallback_summary` applies if that yields no summary.
        With `infer_modified_files`, the paths in an edit's `arguments` count as modified unless the edit fails.
        """
        name = _get_nonempty_str(name) or "unknown"
        kind = kind or classify_tool(name)
        call_id = _get_nonempty_str(call_id) or f"{DERIVED_ID_PREFIX}call-{len(self._calls) + 1}"
        summary = (
            _get_nonempty_str(summary) or summarize_tool_call(kind, arguments) or _get_nonempty_str(fallback_summary)
        )
        call = MutableToolCall(call_id, name, kind, summary or "", arguments)
        turn = self._effects.calling_turn = cast(MutableTurn, turn)
        turn.tool_calls.append(call)
        self._calls[call_id] = turn, call
        self._pending_call_names[call_id] = name
        if kind == "edit" and infer_modified_files:
            self._edit_calls.append((turn, call))
        return call_id

    def add_tool_result(
        self,
        call_id: object,
        content: Any,
        *,
        name: object = None,
        is_error: object = False,
        details: Any = None,
        is_pruned: bool = False,
        attachments: Iterable[AttachmentDraft] = (),
    ) -> TurnDraft:
        """Add a result to the turn that made the call, and return that turn.

        Without `call_id`, it answers the oldest pending call of that `name`. `content` is a string, content blocks
        or any JSON. The `diff` and `exitCode` keys of `details` are rendered in Markdown. `is_pruned` means that
        the agent truncated or replaced the output, so that a merge prefers an archived one.
        """
        call_id = _get_nonempty_str(call_id) or self._find_pending_call_id(name)
        self._pending_call_names.pop(call_id, None)
        if entry := self._calls.get(call_id):
            turn, name = entry[0], entry[1].name
        else:
            turn = self._open_response or cast(MutableTurn, self.add_response())
            name = _get_nonempty_str(name) or "unknown"
        if not isinstance(content, str):
            content, embedded_attachments = split_content(content)
            turn.attachments += embedded_attachments
        turn.attachments += attachments
        if details and not isinstance(details, dict):
            details = {"value": details}
        if is_pruned:
            details = {**(details or {}), "pruned": True}
        turn.tool_results.append(MutableToolResult(call_id, name, content, bool(is_error), details or None))
        self._effects.calling_turn = turn
        self._effects.call_ids += (call_id,)
        return turn

    def find_tool_call(self, call_id: object) -> ToolCallDraft | None:
        """Return the latest call with `call_id`."""
        return self._calls[call_id][1] if isinstance(call_id, str) and call_id in self._calls else None

    def find_calling_turn(self, call_id: object) -> TurnDraft | None:
        """Return the turn that contains the latest call with `call_id`."""
        return self._calls[call_id][0] if isinstance(call_id, str) and call_id in self._calls else None

    def find_tool_results(self, call_id: object) -> Sequence[ToolResultDraft]:
        """Return the results of the latest call with `call_id`."""
        turn = self.find_calling_turn(call_id)
        return [result for result in turn.tool_results if result.call_id == call_id] if turn else []

    # Corrections, for stores in which a later record revises an earlier one

    def set_tool_input(self, call: ToolCallDraft, arguments: Any) -> None:
        cast(MutableToolCall, call).input = arguments

    def update_tool_result(
        self, result: ToolResultDraft, output: str, details: Mapping[str, Any] | None, *, is_error: bool = False
    ) -> None:
        """Replace the output and details of `result`. An earlier error status is kept."""
        result = cast(MutableToolResult, result)
        result.output, result.details, result.is_error = output, details or None, result.is_error or is_error
        if entry := self._calls.get(result.call_id):
            self._effects.calling_turn, self._effects.call_ids = entry[0], (result.call_id,)

    def remove_tool_results(self, turn: TurnDraft, call_id: str) -> None:
        turn = cast(MutableTurn, turn)
        turn.tool_results = [result for result in turn.tool_results if result.call_id != call_id]

    def convert_to_event(self, turn: TurnDraft, event: Event, detail: Any) -> None:
        """Make `turn` a system turn, with `detail` in place of its text."""
        turn = cast(MutableTurn, turn)
        turn.role, turn.event, turn.detail, turn.text = "system", event, detail, ""

    def discard_turn(self, turn: TurnDraft) -> None:
        """Clear a turn that a later one repeats. It keeps its index in `turns`; an empty turn is not exported."""
        turn = cast(MutableTurn, turn)
        turn.text, turn.reasoning, turn.event, turn.detail = "", "", None, None
        if not turn.tool_results:  # otherwise the attachments are tool output
            turn.attachments = []

    def mark_inactive(self, turns: Iterable[TurnDraft]) -> None:
        """Mark `turns` as part of a rewound or abandoned branch."""
        for turn in turns:
            cast(MutableTurn, turn).is_active = False

    def mark_inherited(self, turns: Iterable[TurnDraft]) -> None:
        """Mark `turns` as copied from another session."""
        for turn in turns:
            cast(MutableTurn, turn).is_inherited = True

    # For the pipeline; decoders do not call these

    def collect_turns(self) -> list[MutableTurn]:
        """Return the non-empty turns, with the files of successful edit calls added to their modified files."""
        for turn, call in self._edit_calls:
            if turn.is_sealed:
                continue
            if not any(result.is_error for result in turn.tool_results if result.call_id == call.id):
                turn.modified_files += extract_edited_paths(call.input)
        turns: list[MutableTurn] = []
        orphaned_records = list(self._leading_records)
        for turn in self._turns:
            if turn.has_content():
                turns.append(turn)
            else:
                orphaned_records += [(None, turn.metadata)] if turn.metadata else []
                orphaned_records += turn.other_records or ()
            if orphaned_records and turns:
                _attach_other_records(turns[-1], orphaned_records, prepend=turns[-1] is turn)
                orphaned_records = []
        return turns

    def list_orphaned_fields(self) -> list[dict[str, Any]]:
        """Return the unlisted fields of the records that yielded no turn or an empty one."""
        records = [*self._leading_records, *(record for turn in self._turns for record in turn.other_records or ())]
        empty_turns = [turn for turn in self._turns if not turn.has_content()]
        return [
            *(add_identifying_keys(fields, record) for record, fields in records),
            *({"role": turn.role, "fields": turn.metadata} for turn in empty_turns if turn.metadata),
        ]

    def release_turns(self) -> None:
        """Drop the turns, which reference cycles in a decoder would keep alive while the collector is disabled."""
        self._turns, self._edit_calls, self._calls, self._unknown_records = [], [], {}, {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unknown_records": {}}  # its keys are valid only in this process

    def _mark_changed(self, turn: TurnDraft) -> MutableTurn:
        """Make `turn` the recipient of the current record's metadata, unless a prompt or response already is."""
        turn, recipient = cast(MutableTurn, turn), self._effects.turn
        if recipient is None or (recipient.role == "system" and turn.role != "system"):
            self._effects.turn = turn
        return turn

    def _find_pending_call_id(self, name: object) -> str:
        pending_calls = self._pending_call_names.items()
        return next((call_id for call_id, call_name in pending_calls if name in (None, call_name)), "")

    def _add_turn(self, role: Role, stored_timestamp: object, turn_id: object) -> MutableTurn:
        timestamp, is_inferred = parse_timestamp(stored_timestamp)
        turn = MutableTurn(role, timestamp, is_inferred, self.is_active, self.is_inherited)
        if isinstance(turn_id, str):
            turn.id = turn_id
        if isinstance(self.cwd, str):
            turn.cwd = self.cwd
        if isinstance(self.git_branch, str):
            turn.git_branch = self.git_branch
        if isinstance(self.git_commit, str):
            turn.git_commit = self.git_commit
        if isinstance(self.agent_version, str):
            turn.agent_version = self.agent_version
        self._turns.append(turn)
        return self._mark_changed(turn)


def _attach_metadata(turn: MutableTurn, metadata: dict[str, Any]) -> None:
    turn.metadata = combine_fields(turn.metadata, omit_detail(metadata, turn.detail) if turn.detail else metadata)


def _attach_other_records(
    turn: MutableTurn, records: list[tuple[object, dict[str, Any]]], *, prepend: bool = False
) -> None:
    turn.other_records = turn.other_records or []
    index = 0 if prepend else len(turn.other_records)
    turn.other_records[index:index] = records


def _join_text(existing_text: str, text: object, is_delta: bool) -> str:
    if not isinstance(text, str) or not text or (text.isspace() and not is_delta):
        return existing_text
    return f"{existing_text}\n\n{text}" if existing_text and not is_delta else existing_text + text


def _filter_paths(paths: Iterable[object]) -> list[str]:
    return [path for path in paths if isinstance(path, str) and path]


def _get_nonempty_str(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
