"""Decoding of `toolFormerData`, which stores a tool call and its result as embedded JSON."""

from binascii import a2b_base64
from functools import cached_property
from typing import Any

from ai_history.decoders.base import (
    Database,
    ProtobufMessage,
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    format_unified_hunk,
    get_dict,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    parse_embedded_json,
)
from ai_history.decoders.cursor import blobs
from ai_history.decoders.cursor.external_output import append_external_output
from ai_history.decoders.cursor.rows import fetch_value

TOOL_NAMES = {
    3: "grep_search",
    5: "read_file",
    6: "list_dir",
    7: "edit_file",
    9: "codebase_search",
    11: "delete_file",
    15: "run_terminal_cmd",
    19: "mcp",
    38: "edit_file_v2",
    39: "list_dir_v2",
    40: "read_file_v2",
    41: "ripgrep_raw_search",
    42: "glob_file_search",
    48: "task_v2",
}
TOOL_KINDS: dict[str, ToolKind] = {"fetch_rules": "other", "reapply": "edit"}
SUMMARY_KEYS = ("glob_pattern", "search_term", "searchTerm", "target_notebook", "directoryPath")
DIRECTORY_KEYS = ("target_directory", "targetDirectory", "relative_workspace_path")
OUTPUT_KEYS = ("output", "contents", "resultForModel", "result")
DERIVED_PARAMETERS = ("parsingResult",)  # duplicates the command as a syntax tree
CONTENT_PREFIX = "composer.content."


def add_tool_call(builder: TranscriptBuilder, turn: TurnDraft, call_id: object, name: object, arguments: Any) -> str:
    summary = next(filter(None, (get_str(arguments, key) for key in SUMMARY_KEYS)), None)
    directory = next(filter(None, (get_str(arguments, key) for key in DIRECTORY_KEYS)), None)
    call_id = builder.add_tool_call(
        turn, call_id, name, arguments, kind=TOOL_KINDS.get(get_str(name)), summary=summary, fallback_summary=directory
    )
    builder.add_modified_files(turn, [get_nested(arguments, "target_notebook")])
    return call_id


def is_tool_call(tool_data: Record) -> bool:
    """Return whether `tool_data` names a tool; many bubbles have a placeholder that does not."""
    return bool(tool_data.get("name") or tool_data.get("tool"))


class ToolDecoder:
    def __init__(self, builder: TranscriptBuilder, database: Database, chat: Record) -> None:
        self._builder = builder
        self._database = database
        self._chat = chat

    def add_call(self, turn: TurnDraft, tool_data: Record) -> None:
        name = tool_data.get("name") or TOOL_NAMES.get(tool_data["tool"]) or f"tool_{tool_data['tool']}"
        call_id = add_tool_call(self._builder, turn, tool_data.get("toolCallId"), name, _merge_arguments(tool_data))
        result, error = parse_embedded_json(tool_data.get("result")), parse_embedded_json(tool_data.get("error"))
        if tool_data.get("status") == "loading" and not result and not error:
            return
        output, details = _split_result(result)
        if diff := self._build_diff(details):
            details["diff"] = diff
        additional_data = get_dict(tool_data, "additionalData")
        details = omit_keys(additional_data, ("precomputedDiff",) if diff else ()) | details
        if "exitCodeV2" in details:
            details["exitCode"] = details.pop("exitCodeV2")
        if error:
            message = get_str(error, "modelVisibleErrorMessage") or get_str(error, "clientVisibleErrorMessage")
            details["error"], output = error, output or message or error
        if tool_data.get("userDecision"):
            details["userDecision"] = tool_data["userDecision"]
        if is_pruned := bool(additional_data.get("isPruned")) or (not output and "totalLinesInFile" in details):
            is_pruned = call_id not in self._model_results
            output = self._model_results.get(call_id, output)
        if isinstance(output, str):
            output, is_file_missing = append_external_output(self._builder.source, output)
            is_pruned = is_pruned or is_file_missing
        is_aborted = tool_data.get("status") in ("error", "cancelled") or tool_data.get("userDecision") == "rejected"
        is_error = error or is_aborted or details.get("rejected") or details.get("exitCode")
        self._builder.add_tool_result(call_id, output, is_error=is_error, details=details, is_pruned=is_pruned)

    def _build_diff(self, details: Record) -> str:
        if chunks := get_records(details, "diff", "chunks"):
            return "\n".join(get_str(chunk, "diffString") for chunk in chunks)
        before, after = (self._fetch_content(get_str(details, key)) for key in ("beforeContentId", "afterContentId"))
        if after is not None and before is None:
            details["content"] = after
        return "" if before is None or after is None else format_unified_hunk(before, after)

    def _fetch_content(self, key: str) -> str | None:
        raw = fetch_value(self._database, key) if key.startswith(CONTENT_PREFIX) else None
        return None if raw is None else raw.decode(errors="replace")

    @cached_property
    def _model_results(self) -> dict[str, Any]:
        """Call id -> result as sent to the model, which may survive the pruning of the bubble."""

        def fetch_blob(blob_id: str) -> bytes | None:
            return fetch_value(self._database, f"agentKv:blob:{blob_id}")

        try:
            root = ProtobufMessage(a2b_base64(get_str(self._chat, "conversationState").removeprefix("~")))
            archives = [
                blobs.read_protobuf_blob(fetch_blob, reference) for reference in blobs.get_archive_references(root)
            ]
        except ValueError:
            return {}  # the results stay marked as pruned
        references = [
            reference for part in (*archives, root) for reference in part.get_repeated_bytes(blobs.ROOT_MESSAGES)
        ]
        parts = (
            part
            for reference in references
            for part in get_records(blobs.read_json_blob(fetch_blob, reference), "content")
        )
        return {get_str(part, "toolCallId"): part["result"] for part in parts if part.get("result")}


def _merge_arguments(tool_data: Record) -> Any:
    """Merge the model's `rawArgs`, which are often empty or truncated, over Cursor's parsed `params`."""
    raw_arguments, parameters = (
        parse_embedded_json(tool_data.get("rawArgs")),
        parse_embedded_json(tool_data.get("params")),
    )
    if not isinstance(parameters, dict):
        return raw_arguments or parameters or {}
    if not isinstance(raw_arguments, dict):
        raw_arguments = {"rawArgs": raw_arguments} if raw_arguments else {}
    raw_values = list(raw_arguments.values())
    extra_parameters = {
        key: value for key, value in parameters.items() if not (isinstance(value, str) and value in raw_values)
    }
    return omit_keys(extra_parameters, DERIVED_PARAMETERS) | raw_arguments


def _split_result(result: Any) -> tuple[Any, Record]:
    """Split `result` into (output, details)."""
    if not isinstance(result, dict):
        return result, {}
    for key in OUTPUT_KEYS:
        if isinstance(output := result.get(key), str):
            blocks = get_records(parse_embedded_json(output), "content") if key == "result" else None  # MCP
            return blocks or output, omit_keys(result, (key,))
    if not result or not result.keys().isdisjoint(
        ("diff", "afterContentId", "totalLinesInFile", "rejected", "exitCode")
    ):
        return "", dict(result)
    return result, {}
