"""Merging of the two stored copies of a response: the model's rounds (possibly incomplete) and the display parts."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    Record,
    ToolKind,
    classify_tool,
    get_base_name,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_uri_location,
    normalize_path,
    omit_keys,
)

TOOL_PART_KINDS = ("toolInvocationSerialized", "toolInvocation")
EDIT_PART_KINDS = ("textEditGroup", "notebookEditGroup", "codeblockUri", "workspaceEdit", "externalEdit")
# Progress indicators, which carry no information once the response is complete.
PROGRESS_PART_KINDS = (
    *("prepareToolInvocation", "progressMessage", "progressTask", "progressTaskSerialized", "mcpServersStarting"),
    *("undoStop", "clearToPreviousToolInvocation", "autoModeResolution"),
)
NOTICE_PART_KINDS = (
    *("warning", "info", "confirmation", "command", "hook", "systemNotification", "elicitationSerialized"),
    *("questionCarousel", "treeData", "extensions", "pullRequest", "multiDiffData", "toolInvocationSerialized"),
    *("planReview", "disabledClaudeHooks"),
)
CODE_FENCE_PATTERN = r"```[`\w+#-]*"
EDITOR_ID_PATTERN = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # replaces the model's id in some display parts
FIRST_STEP_NAME = "reply"


class ToolInvocation:
    def __init__(self, request: Record | None = None, part: Record | None = None) -> None:
        self.request = request or {}  # from a round
        self.part = part or {}  # from the display parts
        self.edits: list[Record] = []
        self.child_parts: list[Record] = []
        self.is_deferred = False  # waits for "Continue", and runs at the start of the next request

    @property
    def id(self) -> str:
        return get_str(self.part, "toolCallId") or get_str(self.request, "id").partition("__vscode-")[0]

    @property
    def name(self) -> str:
        return get_str(self.request, "name") or get_str(self.part, "toolId")

    @property
    def kind(self) -> ToolKind:
        return classify_tool(self.name.removeprefix("copilot_"))


class ResponseStep:
    """One model response, up to and including its first displayed tool call."""

    def __init__(self, model_round: Record | None = None) -> None:
        self.model_round = model_round or {}
        self.text = get_str(model_round, "response")
        self.thinking = _join_text(get_nested(model_round, "thinking", "text"))
        self.calls = [ToolInvocation(request) for request in get_records(model_round, "toolCalls")]
        self.edits: list[Record] = []  # made without a tool
        self.name = FIRST_STEP_NAME
        self.is_undone = False


def parse_response(request: Record, pending_calls: list[ToolInvocation]) -> tuple[list[ResponseStep], list[Any]]:
    """Return the steps of `request` and the display parts outside any step. Fill in the parts of `pending_calls`."""
    rounds = [ResponseStep(model_round) for model_round in get_records(request, "result", "metadata", "toolCallRounds")]
    if rounds and get_nested(request, "result", "metadata", "maxToolCallsExceeded"):
        for call in rounds[-1].calls:
            call.is_deferred = not get_nested(
                request, "result", "metadata", "toolCallResults", get_str(call.request, "id")
            )
    response = request.get("response")
    parts = [response] if isinstance(response, str | dict) else get_list(response)
    display = _DisplayParser(parts, pending_calls, get_str(request, "shouldBeRemovedOnSend", "afterUndoStop"))
    calls = [call for step in rounds for call in step.calls]
    paired_calls = _pair_calls(calls, display.calls)
    for displayed_call, call in paired_calls.items():
        call.part, call.edits, call.child_parts = displayed_call.part, displayed_call.edits, displayed_call.child_parts
    displayed_ids = [call.id for call in display.calls]
    if rounds and (_is_final_round(rounds[-1]) or not display.steps):
        _merge_display_into_rounds(rounds, display.steps, paired_calls)
        if not display.steps or display.steps[-1].calls:  # rounds are logged before the last display parts
            displayed_ids += reversed([call.id for call in takewhile(lambda call: not call.part, reversed(calls))])
        steps = [step for model_round in rounds for step in _split_round(model_round, displayed_ids)]
        other_parts = display.other_parts + [call.part for call in display.calls if call not in paired_calls]
    else:
        _merge_rounds_into_display(display.steps, rounds, paired_calls)
        steps, other_parts = display.steps, display.other_parts
    _assign_step_names(steps, displayed_ids)
    if display.undo_position:
        _mark_undone_steps(steps, display.undo_position)
    return steps, other_parts


def _is_final_round(step: ResponseStep) -> bool:
    """Return whether the response ended with `step`. With `hookContext`, a hook started another model call."""
    return bool(step.text.strip()) and not step.calls and not step.model_round.get("hookContext")


class _UndoPosition(NamedTuple):
    """The displayed content that precedes the undo stop."""

    call_ids: set[str]
    last_step: ResponseStep | None
    text_length: int
    has_calls: bool  # whether `last_step` was complete


def _mark_undone_steps(steps: list[ResponseStep], position: _UndoPosition) -> None:
    """Mark the `steps` after `position`, splitting a displayed step that spans it. A round is never split."""
    step = position.last_step
    if step in steps:
        active_count = steps.index(step) + 1
        if not position.has_calls and (step.calls or step.text[position.text_length :].strip()):
            suffix = ResponseStep()
            suffix.name, suffix.text, suffix.calls = (
                f"{step.name}-undone",
                step.text[position.text_length :],
                step.calls,
            )
            step.text, step.calls = step.text[: position.text_length], []
            steps.insert(active_count, suffix)
    else:
        counts = (
            count for count, step in enumerate(steps, 1) if any(call.id in position.call_ids for call in step.calls)
        )
        active_count = max(counts, default=0) + bool(step and not position.has_calls)
    for step in steps[active_count:]:
        step.is_undone = True


class _DisplayParser:
    def __init__(self, parts: list[Any], pending_calls: list[ToolInvocation], undo_stop_id: str) -> None:
        self._deferred_calls = list(pending_calls)
        self._undo_stop_id = undo_stop_id
        self._separator = ""
        self._calls_by_id: dict[str, ToolInvocation] = {}
        self.undo_position: _UndoPosition | None = None
        self._resumed_calls: list[ToolInvocation] = []
        self.steps: list[ResponseStep] = []
        self.calls: list[ToolInvocation] = []
        self.other_parts: list[Any] = []
        for part in parts:
            self._add_part(part)

    def _add_part(self, part: Any) -> None:
        match part:
            case {"kind": "undoStop", "id": stop_id} if stop_id and stop_id == self._undo_stop_id:
                last_step = self.steps[-1] if self.steps else None
                text_length, has_calls = (len(last_step.text), bool(last_step.calls)) if last_step else (0, False)
                self.undo_position = _UndoPosition({call.id for call in self.calls}, last_step, text_length, has_calls)
            case {"kind": "hook"}:  # separates the texts of two model calls
                self._separator = "\n\n"
                self.other_parts.append(part)
            case {"kind": kind} if kind in PROGRESS_PART_KINDS:
                pass
            case {"kind": "thinking"}:
                if reasoning := _join_text(part.get("value")):
                    step = self._get_open_step()
                    step.thinking += f"\n\n{reasoning}" if step.thinking else reasoning
            case {"kind": "inlineReference"}:
                self._append_text(_get_reference_name(part))
            case {"kind": "markdownVuln" | "markdownContent"}:
                self._append_text(get_str(part, "content", "value") or get_str(part, "value"))
            case {"kind": kind} if kind in TOOL_PART_KINDS:
                self._add_call(part)
            case {"kind": kind} if kind in EDIT_PART_KINDS and self._resumed_calls and not self.steps:
                self._resumed_calls[-1].edits.append(part)
            case {"kind": kind} if kind in EDIT_PART_KINDS:
                step = self.steps[-1] if self.steps else self._get_open_step()
                (step.calls[-1] if step.calls else step).edits.append(part)
            case str(text) | {"value": str(text)} if get_nested(part, "kind") is None:
                if not _is_edit_fence(text):
                    self._append_text(text)
            case _:
                self.other_parts.append(part)

    def _get_open_step(self) -> ResponseStep:
        if not self.steps or self.steps[-1].calls:
            self.steps.append(ResponseStep())
        return self.steps[-1]

    def _append_text(self, text: str) -> None:
        if text.strip() or (self.steps and not self.steps[-1].calls):
            step = self._get_open_step()
            step.text += self._separator + text if step.text else text
            self._separator = ""

    def _add_call(self, part: Record) -> None:
        parent = part.get("subAgentInvocationId")
        if (parent or part.get("fromSubAgent")) and (calls := self._resumed_calls + self.calls):
            next((call for call in reversed(calls) if call.id == parent), calls[-1]).child_parts.append(part)
        elif call := self._calls_by_id.get(call_id := get_str(part, "toolCallId")):
            call.part = _merge_tool_parts(call.part, part)
        else:
            displayed_call = ToolInvocation(part=part)
            if not (call := self._resume_call(displayed_call)):
                self.calls.append(call := displayed_call)
                self._get_open_step().calls.append(call)
            call.part = part
            if call_id:
                self._calls_by_id[call_id] = call

    def _resume_call(self, displayed_call: ToolInvocation) -> ToolInvocation | None:
        for call in self._deferred_calls:
            is_renamed = (
                not self.steps
                and call.kind == displayed_call.kind
                and re.fullmatch(EDITOR_ID_PATTERN, displayed_call.id)
            )
            if call.id == displayed_call.id or is_renamed:
                self._deferred_calls.remove(call)
                self._resumed_calls.append(call)
                return call
        return None


def _is_edit_fence(text: str) -> bool:
    """Return whether `text` has only the code fences that VS Code puts around edits."""
    return "```" in text and all(re.fullmatch(CODE_FENCE_PATTERN, token) for token in text.split())


def _merge_tool_parts(earlier: Record, later: Record) -> Record:
    """Merge two display parts of one call. The values of a visible part take precedence."""
    secondary, primary = (later, earlier) if later.get("presentation") == "hidden" else (earlier, later)
    return omit_keys(secondary, {"presentation"}) | primary | {"secondaryToolId": secondary.get("toolId")}


def _join_text(text: Any) -> str:
    return get_str(text) or "".join(map(get_str, get_list(text)))


def _get_reference_name(part: Record) -> str:
    target = part.get("inlineReference")
    location = get_uri_location(get_nested(target, "uri") or target)
    return (
        get_str(part, "name")
        or get_str(target, "name")
        or (get_base_name(normalize_path(location)) if location else "")
    )


def _pair_calls(
    calls: list[ToolInvocation], displayed_calls: list[ToolInvocation]
) -> dict[ToolInvocation, ToolInvocation]:
    """Map each of `displayed_calls` to the same call in `calls`. Many releases replace some or all displayed ids."""
    shared_ids = {call.id for call in calls} & {call.id for call in displayed_calls}
    candidates = [
        call
        for call in displayed_calls
        if not shared_ids or call.id in shared_ids or re.fullmatch(EDITOR_ID_PATTERN, call.id)
    ]
    by_order = not shared_ids and len(calls) == len(displayed_calls)

    def iter_keyed_calls(unpaired_calls: list[ToolInvocation]) -> Iterator[tuple[tuple[str, str], ToolInvocation]]:
        """Key each call by its shared id, else by the preceding shared id and its kind."""
        anchor = ""
        for call in unpaired_calls:
            anchor = call.id if call.id in shared_ids else anchor
            yield (anchor, "" if by_order or call.id in shared_ids else call.kind), call

    calls_by_key: defaultdict[tuple[str, str], deque[ToolInvocation]] = defaultdict(deque)
    for key, call in iter_keyed_calls(calls):
        calls_by_key[key].append(call)
    return {call: calls_by_key[key].popleft() for key, call in iter_keyed_calls(candidates) if calls_by_key[key]}


def _split_round(model_round: ResponseStep, displayed_ids: list[str]) -> list[ResponseStep]:
    """Split `model_round` after each displayed call, as the display parts of a running response are split."""
    calls, model_round.calls, steps = model_round.calls, [], [model_round]
    for call in calls:
        if call.id in displayed_ids and any(previous.id in displayed_ids for previous in steps[-1].calls):
            steps.append(
                ResponseStep(omit_keys(model_round.model_round, ("response", "thinking", "toolCalls", "summary")))
            )
        steps[-1].calls.append(call)
    return steps


def _assign_step_names(steps: list[ResponseStep], displayed_ids: list[str]) -> None:
    """Name each step after the preceding displayed call, so that its name is stable while the response runs."""
    ids = [FIRST_STEP_NAME, *displayed_ids]
    previous_ids = {current: previous for previous, current in pairwise(ids)}
    for step in steps:
        if displayed_call := next((call for call in step.calls if call.id in previous_ids), None):
            step.name = previous_ids[displayed_call.id]
        else:
            step.name = f"unshown-{step.calls[0].id}" if step.calls else ids[-1]


def _merge_display_into_rounds(
    rounds: list[ResponseStep], displayed_steps: list[ResponseStep], paired_calls: dict[ToolInvocation, ToolInvocation]
) -> None:
    """Copy edits and reasoning that only `displayed_steps` have to the complete `rounds`."""
    owners = {call: step for step in rounds for call in step.calls}
    has_thinking = any(step.thinking for step in rounds)
    for step in displayed_steps:
        owner = next((owners[paired_calls[call]] for call in step.calls if call in paired_calls), rounds[-1])
        owner.edits += step.edits
        if not has_thinking:
            owner.thinking += step.thinking


def _merge_rounds_into_display(
    displayed_steps: list[ResponseStep], rounds: list[ResponseStep], paired_calls: dict[ToolInvocation, ToolInvocation]
) -> None:
    """Replace the calls of `displayed_steps` with those of the incomplete `rounds`, including undisplayed ones."""
    pending_calls = deque((call, step) for step in rounds for call in step.calls)
    merged_calls: set[ToolInvocation] = set()
    for step in displayed_steps:
        calls: list[ToolInvocation] = []
        for call in step.calls:
            paired_call = paired_calls.get(call)
            while pending_calls and ((paired_call and paired_call not in merged_calls) or not pending_calls[0][0].part):
                round_call, model_round = pending_calls.popleft()
                if not calls and round_call is model_round.calls[0]:
                    step.model_round, step.thinking = model_round.model_round, step.thinking or model_round.thinking
                calls.append(round_call)
                merged_calls.add(round_call)
            if not paired_call:
                calls.append(call)
        step.calls = calls
    if pending_calls:
        displayed_steps[-1].calls += (call for call, _ in pending_calls)
