"""A task's tool results. Their status is inferred from the output text."""

import re
from pathlib import Path

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    get_str,
    resolve_external_output,
    split_content,
)
from ai_history.decoders.cline.discovery import OUTPUT_DIRECTORY
from ai_history.decoders.cline.user_messages import StoredResult

FAILURE_PREFIXES = (
    *("The tool execution failed", "The user denied", '{"status":"error"', '{"status":"denied"', "Command failed"),
    *("Task was interrupted before", "Unable to apply diff", "Error executing", "<error_details>"),
)
TRUNCATION_NOTICE = "\nFull output saved to: "


def add_task_result(
    builder: TranscriptBuilder, call_id: str, result: StoredResult, task_directory: Path, ui_output: list[str]
) -> str:
    """Add `result` and return its output. `ui_output` is the UI log's command output, which is often longer."""
    output, images = split_content(result.blocks)
    call = builder.find_tool_call(call_id)
    details: Record = {}
    is_pruned = False
    if call and call.kind == "shell":
        status = output[:1000].partition("Output")[0]
        if exit_code := re.search(r"[Ee]xit code:? (-?\d{1,10})", status):
            details["exitCode"] = int(exit_code[1])
        if artifact := re.search(r"persisted\. Artifact ID: (cmd-\d+\.txt)", output[:1000]):
            full_output, is_pruned = resolve_external_output(output, artifact[1], task_directory / OUTPUT_DIRECTORY)
            if not is_pruned:
                details["preview"], output = output.removeprefix(status), status + full_output
        is_pruned = is_pruned or TRUNCATION_NOTICE in output[-500:]
        if (is_pruned or " lines omitted" in output) and ui_output:
            details["shownOutput"] = "\n".join(ui_output)
    is_error = output.startswith(FAILURE_PREFIXES) or details.get("exitCode")
    turn = builder.add_tool_result(
        call_id, output, name=result.name, is_error=is_error, details=details, is_pruned=is_pruned
    )
    builder.add_attachments(turn, images)
    if call and call.kind == "edit" and not is_error:
        builder.add_modified_files(turn, [get_str(call.input, "absolutePath")])
    return output
