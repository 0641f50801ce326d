"""Warp's tool calls and results. Each has one field that is named after the tool."""

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    format_compact_json,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
)

TOOL_KINDS: dict[str, ToolKind] = {
    "apply_file_diffs": "edit",
    **dict.fromkeys(("edit_documents", "insert_review_comments", "suggest_prompt"), "other"),
}
EDIT_KEYS = ("diffs", "new_files", "deleted_files", "v4a_updates")
FAILURE_KEYS = ("error", "permission_denied", "terminal_busy")
RESULT_FIELDS = FieldTable(
    consumed="""output exit_code finished.output finished.exit_code snapshot.output payload message error.message
        success.files.file_path success.files.content any_files.files.text_content.file_path
        any_files.files.text_content.content any_files.files.binary_content success.results.text
        success.results.image""",
    duplicate="command",
)


def get_tool_payload(tool_message: Record) -> tuple[str, Record]:
    """Return the tool's name and fields in a call or result. An undeclared tool is `tool_<field number>`."""
    for key, value in omit_keys(tool_message, ("tool_call_id", "context")).items():
        return f"tool_{key}" if key.isdigit() else key, value if isinstance(value, dict) else {"value": value}
    return "unknown", {}


def add_call(builder: TranscriptBuilder, turn: TurnDraft, call: Record) -> None:
    name, arguments = get_tool_payload(call)
    targets = [
        *_list_edited_paths(arguments),
        *(get_str(file, "name") for file in get_list(arguments, "files")),
        *get_list(arguments, "queries"),
        *get_list(arguments, "patterns"),
    ]
    builder.add_tool_call(
        turn,
        call.get("tool_call_id"),
        name,
        arguments,
        kind=TOOL_KINDS.get(name),
        summary=", ".join(targets),
        infer_modified_files=False,
    )


def add_result(builder: TranscriptBuilder, result: Record) -> None:
    name, payload = get_tool_payload(result)
    call_id = result.get("tool_call_id")
    is_error = name in ("cancel", "denied_by_hook") or any(key in payload for key in FAILURE_KEYS)
    output, attachments = _extract_output(payload)
    has_finished = "finished" in payload or (name == "run_shell_command" and not is_error and "snapshot" not in payload)
    exit_code = get_dict(payload, "finished").get("exit_code", payload.get("exit_code", 0))  # 0 is not stored
    is_raw = not (output or attachments or has_finished) and any(payload.values())
    with builder.guard_record({} if is_raw else payload, RESULT_FIELDS):
        turn = builder.add_tool_result(
            call_id,
            format_compact_json(payload) if is_raw else output,
            name=name,
            is_error=is_error or exit_code,
            details={"exitCode": exit_code} if has_finished else None,
            attachments=attachments,
        )
        if (call := builder.find_tool_call(call_id)) and not is_error:
            builder.add_modified_files(turn, _list_edited_paths(call.input))


def _list_edited_paths(arguments: Record) -> list[str]:
    edits = (edit for key in EDIT_KEYS for edit in get_records(arguments, key))
    return list(dict.fromkeys(filter(None, (get_str(edit, key) for edit in edits for key in ("file_path", "move_to")))))


def _extract_output(payload: Record) -> tuple[str, list[AttachmentDraft]]:
    """Return the text and binary content of a result, if it has a shape that contains any."""
    any_files, mcp_items = get_records(payload, "any_files", "files"), get_records(payload, "success", "results")
    text_files = [
        *get_records(payload, "success", "files"),
        *filter(None, (file.get("text_content") for file in any_files)),
    ]
    texts = [
        get_str(payload, "finished", "output") or get_str(payload, "snapshot", "output") or get_str(payload, "output"),
        get_str(payload, "payload") or get_str(payload, "message") or get_str(payload, "error", "message"),
        *(f"# {get_str(file, 'file_path')}\n{get_str(file, 'content')}" for file in text_files),
        *(get_str(item, "text", "text") for item in mcp_items),
    ]
    binaries = filter(
        None, (*(file.get("binary_content") for file in any_files), *(item.get("image") for item in mcp_items))
    )
    attachments = [
        create_attachment(*(get_nested(item, key) for key in ("file_path", "mime_type", "data"))) for item in binaries
    ]
    return "\n".join(filter(None, texts)), attachments
