"""Decoders for the partial logs that remain after a transcript is deleted."""

import re
from pathlib import Path

from ai_history.decoders.base import (
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    get_dict,
    get_nested,
    get_str,
    is_slash_command,
    omit_keys,
    open_stored,
    parse_record,
    read_jsonl,
    read_sidecar_text,
)

PROMPT_LOG_FIELDS = FieldTable(
    consumed="timestamp project pastedContents.*.content",
    encoded="pastedContents.*.id pastedContents.*.type pastedContents.*.contentHash",
    duplicate="sessionId display",  # the prompt is `display` with its paste placeholders expanded
)
PLUGIN_LOG_FIELDS = FieldTable(
    consumed="timestamp content tool_name [type=tool_use].tool_input tool_output",
    encoded="type",
    duplicate="[type=tool_result].tool_input",
)


def decode_prompt_log(source: Source) -> TranscriptBuilder:
    """Decode the session's lines of `history.jsonl`, which logs all prompt input and survives the cleanup."""
    builder = TranscriptBuilder(source)
    with open_stored(source.path) as file:
        for offset in source.metadata["offsets"]:
            file.seek(offset)
            record = parse_record(file.readline(), f"byte {offset}")
            text, timestamp = _expand_pastes(record, source.path.parent), record.get("timestamp")
            if text.startswith("!") or is_slash_command(text) or text.strip() in ("exit", "quit"):
                builder.add_event("command", text, timestamp)
            else:
                builder.add_prompt(text, timestamp)
            builder.collect_metadata(record, PROMPT_LOG_FIELDS)
    return builder


def _expand_pastes(record: Record, store_directory: Path) -> str:
    return re.sub(
        r"\[Pasted text #(\d+)[^\]]*\]",
        lambda match: _read_paste(get_dict(record, "pastedContents", match[1]), store_directory) or match[0],
        get_str(record, "display"),
    )


def _read_paste(paste: Record, store_directory: Path) -> str | None:
    if content_hash := get_str(paste, "contentHash"):
        return read_sidecar_text(store_directory / "paste-cache", f"{content_hash}.txt")
    return get_str(paste, "content")


def decode_plugin_log(source: Source) -> TranscriptBuilder:
    """Decode the oh-my-opencode plugin's log of an OpenCode session, which has prompts and tool calls."""
    builder = TranscriptBuilder(source)
    for record in read_jsonl(source.path):
        timestamp = record.get("timestamp")
        match record:
            case {"type": "user", "content": str(text)}:
                builder.add_prompt(text, timestamp)
            case {"type": "assistant", "content": str(text)}:
                builder.append_text(builder.add_response(timestamp), text)
            case {"type": "tool_use", "tool_name": name}:
                builder.add_tool_call(builder.get_or_add_response(timestamp), None, name, record.get("tool_input"))
            case {"type": "tool_result", "tool_name": name, "tool_output": {"output": output} as tool_output}:
                builder.add_tool_result(None, output, name=name, details=omit_keys(tool_output, {"output"}))
            case {"type": "tool_result", "tool_name": name}:
                builder.add_tool_result(None, get_nested(record, "tool_output"), name=name)
            case _:
                builder.add_unknown_record(record, timestamp)
        builder.collect_metadata(record, PLUGIN_LOG_FIELDS)
    return builder
