"""Merges two versions of one turn, field by field, according to `FIELD_POLICIES`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ai_history.merge import policies
from ai_history.merge.policies import ContentConflictError, Model, Policy, Versions
from ai_history.merge.values import is_superset, merge_dicts
from ai_history.model import DERIVED_ID_PREFIX, UNFINISHED_KEY

if TYPE_CHECKING:
    from ai_history.model.turn import Attachment, ToolCall, ToolResult, Turn, Usage


def merge_turns(old: Turn, new: Turn) -> Turn | None:
    """Return one turn with the content of `old` and `new`, or None if their content conflicts."""
    if old == new:
        return new
    old, new = _complete_unfinished(old, new), _complete_unfinished(new, old)
    decoder_change = new.decoder_version - old.decoder_version
    if decoder_change == 0 and {(old.role, old.event), (new.role, new.event)} == {
        ("user", None),
        ("system", "context"),
    }:
        return old if old.role == "user" else new  # the other copy lacks the record with the typed text
    try:
        return _merge_models(Versions(old, new, old if decoder_change < 0 else new, decoder_change))
    except ContentConflictError:
        return None


def _merge_models(versions: Versions[Model]) -> Model:
    """Apply each field's policy, and keep the unknown keys of both versions."""
    field_policies = FIELD_POLICIES[type(versions.preferred).__name__]
    merged = versions.preferred.model_copy()
    vars(merged).update({field: field_policies[field](versions, field) for field in vars(merged)})
    merged.__pydantic_extra__ = merge_dicts(versions.old.model_extra or {}, versions.new.model_extra or {})
    return merged


def _complete_unfinished(turn: Turn, other: Turn) -> Turn:
    """If `turn` is an unfinished response and `other` is finished, return `turn` with the text of `other`."""
    if not _is_unfinished(turn) or _is_unfinished(other):
        return turn
    detail = {key: value for key, value in turn.detail.items() if key != UNFINISHED_KEY} or None
    text, reasoning = other.text or turn.text, other.reasoning or turn.reasoning
    return turn.model_copy(update={"text": text, "reasoning": reasoning, "detail": detail})


def _is_unfinished(turn: Turn) -> bool:
    return turn.role == "assistant" and isinstance(turn.detail, dict) and UNFINISHED_KEY in turn.detail


def _match_tool_calls(versions: Versions[Turn]) -> list[tuple[int | None, ToolCall]]:
    """Return each new call with the index of its old version, or None. Match by stored id, then by name."""
    old_calls, new_calls = versions.old.tool_calls, versions.new.tool_calls
    stored_ids = {call.id for call in new_calls if not call.id.startswith(DERIVED_ID_PREFIX)}
    unmatched_calls = dict(enumerate(old_calls))
    matches = []
    for call in new_calls:
        id_matches = (index for index, old in unmatched_calls.items() if old.id == call.id and call.id in stored_ids)
        name_matches = (
            index
            for index, old in unmatched_calls.items()
            if old.id not in stored_ids and (versions.decoder_change > 0 or old.name == call.name)
        )
        if (old_index := next(id_matches, next(name_matches, None))) is not None:
            del unmatched_calls[old_index]
        matches.append((old_index, call))
    return matches


def _merge_tool_calls(versions: Versions[Turn], field: str) -> list[ToolCall]:
    calls = list(versions.old.tool_calls)
    for index, call in _match_tool_calls(versions):
        if index is None:
            calls.append(call)
        else:
            calls[index] = _merge_models(Versions(calls[index], call, call, versions.decoder_change))
    return calls


def _merge_tool_results(versions: Versions[Turn], field: str) -> list[ToolResult]:
    """Match results by call id. A changed output is merged, and never conflicts."""
    old_calls = versions.old.tool_calls
    old_call_ids = {call.id: old_calls[index].id for index, call in _match_tool_calls(versions) if index is not None}
    results = list(versions.old.tool_results)
    unmatched_indexes = list(range(len(results)))
    for result in versions.new.tool_results:
        result = result.model_copy(update={"call_id": old_call_ids.get(result.call_id, result.call_id)})
        if candidates := [index for index in unmatched_indexes if results[index].call_id == result.call_id]:
            index = next((index for index in candidates if results[index].output == result.output), candidates[0])
            unmatched_indexes.remove(index)
            preferred = policies.select_complete_result(results[index], result, versions.decoder_change)
            results[index] = _merge_models(Versions(results[index], result, preferred, versions.decoder_change))
        else:
            results.append(result)
    return results


def _merge_attachments(versions: Versions[Turn], field: str) -> list[Attachment]:
    """Use the new list if it extends the old one. Otherwise append the attachments that the old one lacks."""
    old_items, new_items = versions.old.attachments, versions.new.attachments
    if is_superset(list(map(vars, new_items)), list(map(vars, old_items))):
        merged = [_merge_models(Versions(old, new, new)) for old, new in zip(old_items, new_items, strict=False)]
        return merged + new_items[len(merged) :]
    if versions.decoder_change > 0 and len(new_items) == len(old_items) and all(item.data for item in new_items):
        return new_items  # a correction
    merged = list(old_items)
    for new in new_items:
        index = next((index for index, old in enumerate(old_items) if is_superset(vars(old), vars(new))), None)
        if index is None:
            merged.append(new)
        else:
            merged[index] = _merge_models(Versions(merged[index], new, merged[index]))
    return merged


def _merge_usage(versions: Versions[Turn], field: str) -> Usage | None:
    """Prefer the usage with more output tokens, unless the decoder is newer.

    The result goes to `inherited_usage` if the merged turn is inherited, and otherwise to `usage`.
    """
    old, new = (turn.usage or turn.inherited_usage for turn in (versions.old, versions.new))
    if policies.select_inherited(versions, "inherited") != (field == "inherited_usage"):
        return None
    if not old or not new:
        return old if not new or versions.decoder_change < 0 else new
    has_decreased = versions.decoder_change == 0 and (old.output or 0) > (new.output or 0)
    return _merge_models(Versions(old, new, old if has_decreased or versions.decoder_change < 0 else new))


# Model name -> field -> policy. The preferred version of a turn is the new one, unless its decoder is older.
FIELD_POLICIES: dict[str, dict[str, Policy]] = {
    "Turn": {
        "agent": policies.select_preferred,
        "session_id": policies.select_preferred,
        "project_path": policies.select_session_value,
        "timestamp": policies.select_timestamp,
        "role": policies.select_preferred,
        "text": policies.merge_text,
        "context_files": policies.select_longer_list,
        "tool_calls": _merge_tool_calls,
        "tool_results": _merge_tool_results,
        "files_touched": policies.select_files_touched,
        "model": policies.select_non_empty,
        "provider": policies.select_non_empty,
        "usage": _merge_usage,
        "inherited_usage": _merge_usage,
        "reasoning": policies.merge_reasoning,
        "attachments": _merge_attachments,
        "event": policies.select_preferred,
        "detail": policies.merge_detail,
        "id": policies.select_old,
        "active": policies.select_preferred,
        "inherited": policies.select_inherited,
        "timestamp_inferred": policies.select_timestamp,
        "parent_session_id": policies.select_session_value,
        "origin_session_id": policies.select_session_value,
        "title": policies.select_session_value,
        "cwd": policies.select_non_empty,
        "git_branch": policies.select_non_empty,
        "git_commit": policies.select_first_stored,
        "agent_version": policies.select_first_stored,
        "metadata": policies.merge_metadata,
        "schema_version": policies.select_preferred,
        "decoder_version": policies.select_preferred,
        "redacted": policies.select_preferred,
    },
    "ToolCall": {
        "id": policies.select_old,
        "name": policies.select_preferred,
        "kind": policies.select_preferred,
        "summary": policies.select_call_summary,
        "input": policies.merge_call_input,
    },
    "ToolResult": {
        "call_id": policies.select_old,
        "name": policies.select_preferred,
        "output": policies.select_preferred,
        "is_error": policies.select_preferred,
        "details": policies.merge_result_details,
    },
    "Attachment": {
        "name": policies.select_preferred,
        "mime_type": policies.select_preferred,
        "data": policies.select_preferred,
    },
    "Usage": {
        "input": policies.select_preferred,
        "output": policies.select_preferred,
        "cache_read": policies.select_preferred,
        "cache_write": policies.select_preferred,
        "reasoning": policies.select_preferred,
        "cost": policies.select_preferred,
    },
}


def merge_session_fields(old: Turn, new: Turn) -> dict[str, Any]:
    """Return the merged values of the fields that every turn of a session repeats."""
    versions = Versions(old, new, new)
    field_policies = FIELD_POLICIES["Turn"].items()
    return {
        field: policy(versions, field) for field, policy in field_policies if policy is policies.select_session_value
    }
