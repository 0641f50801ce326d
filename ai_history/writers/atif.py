"""Render a session and its descendants as an ATIF (Agent Trajectory Interchange Format) v1.8 trajectory."""

import re
from collections.abc import Mapping
from typing import Any

from ai_history.common.json_codec import format_compact_json
from ai_history.model import is_prompt_or_task
from ai_history.model.serialization import dump_turn
from ai_history.model.usage import COST_DECIMALS, sum_usage
from ai_history.redaction.controls import serialize_for_terminal
from ai_history.writers.transcript import Transcript, TranscriptOptions, TranscriptSection

SCHEMA_VERSION = "ATIF-v1.8"
UNKNOWN_VERSION = "unknown"  # ATIF requires the agent's version

_Object = dict[str, Any]


def render_transcript(transcript: Transcript) -> str:
    children: dict[str | None, list[TranscriptSection]] = {}
    for section in transcript.sections[1:]:
        children.setdefault(section.summary.parent_session_id, []).append(section)
    trajectory = _build_trajectory(transcript.sections[0], children, transcript)
    return serialize_for_terminal(trajectory, indent=True).decode()


def _build_trajectory(
    section: TranscriptSection, children: dict[str | None, list[TranscriptSection]], transcript: Transcript
) -> _Object:
    """Values are redacted before the conversion, since ATIF's own keys, such as `prompt_tokens`, suggest secrets."""
    options, turns = transcript.options, section.turns[section.start_index :]
    numbered_turns = list(enumerate(turns, section.start_index + 1))
    selected_turns = [
        (number, turn)
        for number, turn in numbered_turns
        if number == options.turn or (turn.active and (is_prompt_or_task(turn) or not options.user_only))
    ] or numbered_turns  # ATIF requires a step
    steps = [
        _build_step(step_id, number, transcript.redact_json(dump_turn(turn) | {"metadata": None}), options)
        for step_id, (number, turn) in enumerate(selected_turns, 1)
    ]
    subagents = [_build_trajectory(child, children, transcript) for child in children.pop(section.summary.id, ())]
    _link_subagents(steps, subagents)
    session = transcript.redact_json(section.summary.to_json())
    version = next((turn.agent_version for turn in reversed(turns) if turn.agent_version), UNKNOWN_VERSION)
    agent = {
        "name": session["agent"],
        "version": transcript.redact_json(version),
        "model_name": next(iter(session["models"]), None),
    }
    omitted_count = len(turns) - len(steps)
    notes = f"Abandoned or filtered turns that have no step but count in final_metrics: {omitted_count}."
    return _drop_empty(
        schema_version=SCHEMA_VERSION,
        session_id=session["id"],
        trajectory_id=session["id"],
        agent=_drop_empty(**agent),
        steps=steps,
        notes=notes if omitted_count else None,
        final_metrics=_build_final_metrics(sum_usage(turns), len(steps), subagents),
        subagent_trajectories=subagents,
        extra=_drop_empty(
            title=session["title"],
            project=session["project"],
            cwd=session["cwd"],
            git_branch=session["gitBranch"],
            parent_session_id=session["parentSessionId"],
            origin_session_id=session["originSessionId"],
        ),
    )


def _build_step(step_id: int, turn_number: int, turn: _Object, options: TranscriptOptions) -> _Object:
    is_agent, detail = turn["role"] == "assistant", turn["detail"]
    source = "agent" if is_agent else "user" if turn["role"] == "user" or turn["event"] == "task" else "system"
    message = turn["text"]
    if turn["event"] and isinstance(detail, str):
        message, detail = detail, None
    elif turn["event"] and isinstance(detail, dict) and isinstance(detail.get("text"), str):
        detail = detail.copy()
        message = detail.pop("text")
    agent_fields = _drop_empty(
        model_name=turn["model"],
        reasoning_content=turn["reasoning"] if options.include_reasoning and turn["reasoning"] else None,
        tool_calls=[_build_tool_call(call) for call in turn["toolCalls"]],
        metrics=_build_metrics(turn["usage"]),
    )
    call_ids = {call["id"] for call in turn["toolCalls"] if is_agent}
    results = [_build_result(result, call_ids) for result in turn["toolResults"]]
    attachments = [
        _drop_empty(
            name=file["name"], media_type=file["mimeType"], data=file["data"] if options.include_images else None
        )
        for file in turn["attachments"]
    ]
    return _drop_empty(
        step_id=step_id,
        timestamp=turn["timestamp"] if options.include_timestamps and not turn["timestampInferred"] else None,
        source=source,
        message=message,
        **(agent_fields if is_agent else {}),
        observation=_drop_empty(results=results),
        is_copied_context=turn["inherited"] or None,
        extra=_drop_empty(
            turn=turn_number,
            event=turn["event"],
            detail=detail,
            abandoned=not turn["active"] or None,
            context_files=turn["contextFiles"],
            files_touched=turn["filesTouched"],
            attachments=attachments,
            **({} if is_agent else agent_fields),  # ATIF allows them only on an agent's step
        ),
    )


def _build_tool_call(call: _Object) -> _Object:
    arguments = call["input"] if isinstance(call["input"], dict) else _drop_empty(input=call["input"])
    extra = {"kind": call["kind"]}
    return {"tool_call_id": call["id"], "function_name": call["name"], "arguments": arguments, "extra": extra}


def _build_result(result: _Object, call_ids: set[str]) -> _Object:
    return _drop_empty(
        source_call_id=result["callId"] if result["callId"] in call_ids else None,
        content=result["output"],
        extra=_drop_empty(is_error=result["isError"] or None, details=result["details"]),
    )


def _build_metrics(usage: Mapping[str, Any] | None) -> _Object:
    """ATIF's `prompt_tokens` includes cached tokens, and the schema's `input` does not."""
    if not usage:
        return {}
    prompt_counts = [usage[key] for key in ("input", "cacheRead", "cacheWrite") if usage[key] is not None]
    return _drop_empty(
        prompt_tokens=sum(prompt_counts) if prompt_counts else None,
        completion_tokens=usage["output"],
        cached_tokens=usage["cacheRead"],
        cost_usd=usage["cost"],
        extra=_drop_empty(cache_creation_input_tokens=usage["cacheWrite"], reasoning_tokens=usage["reasoning"]),
    )


def _build_final_metrics(usage: Mapping[str, Any] | None, step_count: int, subagents: list[_Object]) -> _Object:
    """As ATIF specifies, the cost includes the subagents' and the token counts do not."""
    totals = {key if key == "extra" else f"total_{key}": value for key, value in _build_metrics(usage).items()}
    all_totals = [totals, *(subagent["final_metrics"] for subagent in subagents)]
    if costs := [metrics["total_cost_usd"] for metrics in all_totals if "total_cost_usd" in metrics]:
        totals["total_cost_usd"] = round(sum(costs), COST_DECIMALS)
    return totals | {"total_steps": step_count}


def _link_subagents(steps: list[_Object], subagents: list[_Object]) -> None:
    """Refer to each subagent from the result that names its id, or else from the only call that contains its task."""
    delegations = [
        (format_compact_json(call["arguments"]), format_compact_json(result), result)
        for step in (steps if subagents else ())
        for call in step.get("tool_calls", ())
        if call["extra"]["kind"] == "agent"
        for result in step.get("observation", {}).get("results", ())
        if result.get("source_call_id") == call["tool_call_id"]
    ]
    for subagent in subagents:
        subagent_id = subagent["trajectory_id"]
        task = next((step["message"].strip() for step in subagent["steps"] if step["source"] == "user"), "")
        task_json = format_compact_json(task)
        id_pattern = rf"(?<![\w-]){re.escape(subagent_id)}(?![\w-])"
        by_task = [result for arguments, _, result in delegations if task and task_json in arguments]
        by_id = [result for _, text, result in delegations if subagent_id in text and re.search(id_pattern, text)]
        for result in by_task if len(by_task) == 1 and not by_id else by_id[:1]:
            result.setdefault("subagent_trajectory_ref", []).append({"trajectory_id": subagent_id})


def _drop_empty(**fields: Any) -> _Object:
    """Return `fields` without None, empty lists and empty objects."""
    return {key: value for key, value in fields.items() if value not in (None, [], {})}
