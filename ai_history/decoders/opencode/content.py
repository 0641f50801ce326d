"""Tool calls, files, usage and errors, which V1 and V2 records store alike."""

import re
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
    normalize_path,
    omit_keys,
    read_sidecar_bytes,
    read_sidecar_text,
    split_content,
)

# Previews of the output and second forms of the diff.
DUPLICATE_METADATA_KEYS = {"output", "outputPreview", "preview", "display", "filediff", "truncated", "exit"}
DUPLICATE_FILE_KEYS = {"before", "after", "diff", "patch"}
TOOL_KINDS: dict[str, ToolKind] = {"codesearch": "web", "execute": "other"}
EXTERNAL_OUTPUT_PATTERN = r"[/\\](tool-output[/\\]tool_\w+|shell[/\\][\w-]+[/\\]sh_\w+\.out)"
BLOB_SCHEME = "mimo-blob://"
ABORT_ERROR_NAMES = ("MessageAbortedError", "aborted")


def add_tool(builder: TranscriptBuilder, turn: TurnDraft, call_id: object, name: object, state: Record) -> None:
    unique_call_id = builder.add_tool_call(
        turn, call_id, name, state.get("input") or state.get("raw") or {}, kind=TOOL_KINDS.get(str(name))
    )
    metadata, is_error = get_dict(state, "metadata"), state.get("status") == "error"
    items = get_list(state, "content")
    files = [item for item in items if get_nested(item, "type") == "file"]
    output, _ = split_content([item for item in items if item not in files] or state.get("output"))
    is_unfinished = state.get("status") in ("pending", "streaming", "running")
    if is_error or is_unfinished:
        error = get_str(state, "error", "message") or split_content(state.get("error"))[0]
        output = "\n".join(filter(None, (output or get_str(metadata, "output"), error)))
    if is_unfinished and not output:
        return
    is_truncated = is_unfinished or metadata.get("truncated") is True
    full_output = _find_external_output(builder, metadata, output) if is_truncated else None
    if blob_path := _get_blob_path(output):
        metadata = {**metadata, "outputBlob": output}
        output, is_truncated = get_str(metadata, "outputPreview"), True
        full_output = full_output or read_external_output(builder, *blob_path)
    details = _build_details(metadata)
    if full_output and (notice := _get_truncation_notice(output, full_output)):
        details["truncationNotice"] = notice
    is_error = is_error or name == "invalid" or bool(details.get("exitCode"))
    builder.add_tool_result(
        unique_call_id,
        full_output or output,
        is_error=is_error,
        details=details,
        is_pruned=is_truncated and not full_output,
    )
    builder.add_attachments(
        turn, [create_file_attachment(builder, file) for file in (*files, *get_records(state, "attachments"))]
    )


def _build_details(metadata: Record) -> Record:
    details = {
        key: value for key, value in omit_keys(metadata, DUPLICATE_METADATA_KEYS).items() if value not in ({}, [])
    }
    if metadata.get("exit") is not None:
        details["exitCode"] = metadata["exit"]
    files = get_records(metadata, "files")
    changes = (get_str(file, "patch") or get_str(file, "diff") for file in (*files, metadata.get("filediff")))
    if diff := get_str(metadata, "diff") or "\n".join(filter(None, changes)):
        details["diff"] = diff
    if files:
        details["files"] = [omit_keys(file, DUPLICATE_FILE_KEYS) for file in files]
    return details


def _get_truncation_notice(preview: str, full_output: str) -> str:
    """Return the lines that the model received in `preview` and that are not lines of `full_output`."""
    output_lines = set(full_output.splitlines())
    return "\n".join(line for line in preview.splitlines() if line and line not in output_lines)


def _find_external_output(builder: TranscriptBuilder, metadata: Record, output: str) -> str | None:
    """Read the external output file named in `metadata` or in the last line of `output`, from this store only."""
    footer_lines = re.findall(r"(?m)^\[.*\]$", output[-2000:])
    match = re.search(EXTERNAL_OUTPUT_PATTERN, get_str(metadata, "outputPath") or "".join(footer_lines[-1:]))
    return read_external_output(builder, *re.split(r"[/\\]", match[1])) if match else None


def read_external_output(builder: TranscriptBuilder, directory: str, *parts: str) -> str | None:
    texts = (
        read_sidecar_text(Path(data_directory, directory), *parts)
        for data_directory in builder.source.metadata["data_directories"]
    )
    return next(filter(None, texts), None)


def create_file_attachment(builder: TranscriptBuilder, file: Record) -> AttachmentDraft:
    content = file.get("data") or file.get("url") or file.get("uri")
    if blob_path := _get_blob_path(content):
        directories = builder.source.metadata["data_directories"]
        content = next(
            filter(None, (read_sidecar_bytes(Path(directory), *blob_path) for directory in directories)), None
        )
    return create_attachment(file.get("filename") or file.get("name"), file.get("mime"), content)


def _get_blob_path(reference: object) -> tuple[str, ...] | None:
    """Return the path segments, under the data directory, of a MiMo Code blob `reference`."""
    if not (isinstance(reference, str) and reference.startswith(BLOB_SCHEME)):
        return None
    digest = reference.removeprefix(BLOB_SCHEME).lower()
    return ("attachments", "blobs", digest[:2], digest[2:4], digest) if re.fullmatch("[0-9a-f]{64}", digest) else None


def get_file_path(file: Record) -> str | None:
    """Return the source path of the attached `file`, without the line range that its URL may have."""
    url = get_str(file, "url") or get_str(file, "source", "uri")
    return normalize_path(url.partition("?")[0]) if url.startswith("file:") else get_str(file, "source", "path") or None


def add_usage(
    builder: TranscriptBuilder, turn: TurnDraft, steps: list[Record], *, output_excludes_reasoning: bool
) -> None:
    def sum_field(*keys: str) -> float | None:
        values = [value for step in steps if (value := get_nested(step, *keys)) is not None]
        return sum(map(get_number, values)) if values else None

    builder.set_usage(
        turn,
        input=sum_field("tokens", "input"),
        output=sum_field("tokens", "output"),
        cache_read=sum_field("tokens", "cache", "read"),
        cache_write=sum_field("tokens", "cache", "write"),
        reasoning=sum_field("tokens", "reasoning"),
        cost=sum_field("cost"),
        output_excludes_reasoning=output_excludes_reasoning,
    )


def add_error_event(builder: TranscriptBuilder, error: Any, timestamp: float, message_id: str) -> None:
    if error:
        text = get_str(error, "data", "message") or get_str(error, "message") or get_str(error, "name")
        is_interrupt = (get_nested(error, "name") or get_nested(error, "type")) in ABORT_ERROR_NAMES
        detail = {**error, "text": text} if isinstance(error, dict) else error
        builder.add_event(
            "notice" if is_interrupt else "error", detail, timestamp, turn_id=message_id and f"{message_id}-error"
        )
