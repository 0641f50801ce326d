"""Merge policies: each computes one field of a merged model from two versions. `turns` assigns them to fields."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ai_history.merge.values import is_superset, merge_stored_fields, merge_values
from ai_history.model import PENDING_KEY

if TYPE_CHECKING:
    from ai_history.model.turn import SchemaModel, ToolCall, ToolResult, Turn

Model = TypeVar("Model", bound="SchemaModel")
OTHER_OUTPUTS_KEY = "otherOutputs"
PRUNED_KEY = "pruned"


@dataclass(frozen=True)
class Versions(Generic[Model]):
    """Two versions of one turn, or of one model nested in it."""

    old: Model
    new: Model
    preferred: Model  # `old` or `new`
    decoder_change: int = 0  # the new decoder version minus the old one

    def get_values(self, field: str) -> tuple[Any, Any]:
        return getattr(self.old, field), getattr(self.new, field)


Policy = Callable[[Versions[Any], str], Any]


class ContentConflictError(Exception):
    """One decoder version produced two values for a field, and neither contains the other."""


def select_old(versions: Versions[Any], field: str) -> Any:
    return getattr(versions.old, field)


def select_preferred(versions: Versions[Any], field: str) -> Any:
    return getattr(versions.preferred, field)


def select_non_empty(versions: Versions[Any], field: str) -> Any:
    old_value, new_value = versions.get_values(field)
    return select_preferred(versions, field) or old_value or new_value


def select_first_stored(versions: Versions[Turn], field: str) -> Any:
    """Keep the old value unless the decoder is newer: a store may overwrite it when the session is resumed."""
    old_value, new_value = versions.get_values(field)
    return (new_value or old_value) if versions.decoder_change > 0 else (old_value or new_value)


def merge_metadata(versions: Versions[Turn], field: str) -> Any:
    """Keep the fields of both versions, which never conflict."""
    other = versions.old if versions.preferred is versions.new else versions.new
    other_fields = other.metadata
    if other_fields and PENDING_KEY in other_fields:
        other_fields = {key: value for key, value in other_fields.items() if key != PENDING_KEY} or None
    return merge_stored_fields(other_fields, versions.preferred.metadata)


def select_session_value(versions: Versions[Turn], field: str) -> Any:
    """Select the new value unless it is empty. `merge_sessions` sets such a field on every turn of the session."""
    old_value, new_value = versions.get_values(field)
    return new_value or old_value


def select_timestamp(versions: Versions[Turn], field: str) -> Any:
    """Never replace a timestamp with an inferred one."""
    return getattr(versions.old if versions.new.timestamp_inferred else versions.preferred, field)


def select_inherited(versions: Versions[Turn], field: str) -> bool:
    """Keep True unless the decoder is newer: the evidence may have been deleted with the origin session."""
    return versions.preferred.inherited or (versions.decoder_change <= 0 and versions.old.inherited)


def merge_text(versions: Versions[Turn], field: str) -> Any:
    """Keep the more complete value, unless the decoder versions differ."""
    if versions.decoder_change < 0 or _is_corrected(versions):
        return select_preferred(versions, field)
    return _select_superset(versions, field)


def merge_reasoning(versions: Versions[Turn], field: str) -> Any:
    """Keep the more complete value, unless a newer decoder produced a non-empty one."""
    if _is_corrected(versions) and versions.new.reasoning:
        return versions.new.reasoning
    return _select_superset(versions, field)


def merge_detail(versions: Versions[Turn], field: str) -> Any:
    """Merge an event's detail like text. The details of a prompt or a response never conflict."""
    values = versions.get_values(field)
    complete_values = [value for value in values if not (isinstance(value, dict) and value.get(PRUNED_KEY) is True)]
    if len(complete_values) == 1 and complete_values[0] and versions.old.event == versions.new.event:
        return complete_values[0]  # the other version lacks an external output file
    if versions.new.role == "system" or _is_corrected(versions) or _is_either_superset(*values):
        return merge_text(versions, field)
    return merge_values(*values)


def _is_corrected(versions: Versions[Turn]) -> bool:
    """Return whether a newer decoder produced the new version from a record that the agent has not since emptied."""
    old, new = versions.old, versions.new
    is_text_relocated = len(new.tool_calls) > len(old.tool_calls) or len(new.reasoning) > len(old.reasoning)
    return versions.decoder_change > 0 and bool(
        new.text or new.detail or new.role != old.role or not old.text or is_text_relocated
    )


def _is_either_superset(first: Any, second: Any) -> bool:
    return is_superset(first, second) or is_superset(second, first)


def _select_superset(versions: Versions[Turn], field: str) -> Any:
    if _is_either_superset(*(values := versions.get_values(field))):
        return merge_values(*values)
    if versions.decoder_change == 0:
        raise ContentConflictError(field)
    return select_preferred(versions, field)


def select_longer_list(versions: Versions[Turn], field: str) -> Any:
    old_items, new_items = versions.get_values(field)
    return new_items if versions.decoder_change > 0 or len(new_items) >= len(old_items) else old_items


def select_files_touched(versions: Versions[Turn], field: str) -> Any:
    """Prefer the version with more failed edits: an edit counts until its result reports an error."""
    old_count, new_count = _count_failed_edits(versions.old), _count_failed_edits(versions.new)
    if versions.decoder_change <= 0 and _has_directory_prefixes(versions.new.files_touched, versions.old.files_touched):
        return versions.old.files_touched  # relative to a worktree that has since been removed
    if versions.decoder_change > 0 or old_count == new_count:
        return select_longer_list(versions, field)
    return getattr(versions.old if old_count > new_count else versions.new, field)


def _has_directory_prefixes(paths: list[str], other_paths: list[str]) -> bool:
    """Return whether each of `paths` is the corresponding one of `other_paths`, or that with a directory prefix."""
    return len(paths) == len(other_paths) and all(
        f"/{path}".endswith(f"/{other_path}") for path, other_path in zip(paths, other_paths, strict=True)
    )


def _count_failed_edits(turn: Turn) -> int:
    edit_ids = {call.id for call in turn.tool_calls if call.kind == "edit"}
    return sum(result.is_error and result.call_id in edit_ids for result in turn.tool_results)


def merge_call_input(versions: Versions[ToolCall], field: str) -> Any:
    old, new = versions.old, versions.new
    return new.input if versions.decoder_change > 0 and new.input else merge_values(old.input, new.input)


def select_call_summary(versions: Versions[ToolCall], field: str) -> str:
    """Select the summary that belongs to the merged input."""
    return (versions.new if merge_call_input(versions, "input") == versions.new.input else versions.old).summary


def select_complete_result(old: ToolResult, new: ToolResult, decoder_change: int) -> ToolResult:
    """Return the result that is not pruned, if it has output; otherwise the one with the longer output."""
    if decoder_change > 0 and old.output == new.output:
        return new  # an older decoder may not have recognized the output as pruned
    unpruned = new if _is_pruned(old) else old
    if _is_pruned(old) != _is_pruned(new) and unpruned.output:
        return unpruned
    return new if len(new.output) >= len(old.output) else old


def merge_result_details(versions: Versions[ToolResult], field: str) -> dict[str, Any] | None:
    """Merge the details, and add outputs that the preferred output does not contain under `otherOutputs`."""
    old, new, preferred = versions.old, versions.new, versions.preferred
    other = new if preferred is old else old
    is_other_longer = len(other.output) > len(preferred.output)
    details = dict(merge_values(other.details, preferred.details) or {})
    if versions.decoder_change > 0 and preferred is new:
        details |= {key: value for key, value in (new.details or {}).items() if value and isinstance(value, str)}
    if _is_pruned(other) and not _is_pruned(preferred):
        if other is new and not is_other_longer:
            return preferred.details
        del details[PRUNED_KEY]
    outputs = [output for result in (old, new) for output in (result.details or {}).get(OTHER_OUTPUTS_KEY, ())]
    if not _is_pruned(other) or is_other_longer:
        outputs.append(other.output)
    details.pop(OTHER_OUTPUTS_KEY, None)
    if outputs := [output for output in dict.fromkeys(outputs) if output not in preferred.output]:
        details[OTHER_OUTPUTS_KEY] = outputs
    return details or None


def _is_pruned(result: ToolResult) -> bool:
    return bool((result.details or {}).get(PRUNED_KEY))
