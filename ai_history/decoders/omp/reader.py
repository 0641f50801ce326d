"""Reader for the messages in which oh-my-pi differs from pi."""

import re
from typing import Any

from ai_history.decoders.base import (
    Record,
    Source,
    ToolKind,
    TurnDraft,
    create_attachment,
    extract_preview_details,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    split_content,
)
from ai_history.decoders.omp.fields import OMP_ENTRY_FIELDS
from ai_history.decoders.omp.prompts import RETRY_PROMPT, parse_prompt
from ai_history.decoders.omp.sidecars import BLOB_PREFIX, SHAKEN_PREFIX, SidecarFiles
from ai_history.decoders.pi.entries import EntryReader
from ai_history.decoders.pi.prompts import ParsedPrompt, format_skill_command

PRUNED_PREFIXES = ("[Output truncated - ", "[Superseded by a newer read", SHAKEN_PREFIX)
PRUNED_SUFFIX = "[Session persistence truncated large content]"
DISPLAY_CONTENT_KEY = "displayContent"  # duplicates the output of a read
ARTIFACT_NOTICE = r"(?m)^\[raw output: artifact://(\d+)\]$"
MEDIA_TYPES = ("image", "audio")


class OmpReader(EntryReader):
    entry_fields = OMP_ENTRY_FIELDS

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._sidecars = SidecarFiles(source)
        self._last_prompt: TurnDraft | None = None

    def add_message(self, message: Record) -> None:
        if "output" in message and (artifact_id := _get_artifact_id(message)):  # a `!` or `$` command
            output = self._sidecars.read_artifact(artifact_id)
            message = {**message, "output": output} if output else {**message, "pruned": True}
        match message:
            case {"role": "fileMention"}:
                self._add_file_mention(message)
            case {"role": "bashExecution", "images": list(images)}:
                super().add_message(omit_keys(message, {"images"}))
                self.builder.add_attachments(
                    self.builder.turns[-1], split_content(list(map(self._restore_block, images)))[1]
                )
            case _:
                super().add_message(message)

    def _add_file_mention(self, message: Record) -> None:
        files = message["files"]
        turn = self.add_event("context", {**message, "files": [omit_keys(file, MEDIA_TYPES) for file in files]})
        target_turn = self._last_prompt or turn
        self.builder.add_context_files(target_turn, [get_str(file, "path") for file in files])
        media = [self._restore_block(file[key]) for file in files for key in MEDIA_TYPES if file.get(key)]
        self.builder.add_attachments(target_turn, split_content(media)[1])

    def add_user_message(self, message: Record) -> TurnDraft | None:
        is_retry = re.match(RETRY_PROMPT, get_str(message, "content", 0, "text"))
        if (
            message.get("attribution") == "agent" or message.get("synthetic") or is_retry
        ) and not self.builder.parent_id:
            self._last_prompt = None
            self.add_injected_message("context", message)
        else:
            self._last_prompt = super().add_user_message(message)
        return self._last_prompt

    def parse_prompt(self, text: str) -> ParsedPrompt:
        return parse_prompt(text)

    def add_extension_message(self, message: Record) -> None:
        match message:
            case {"customType": "skill-prompt", "attribution": "user", "details": dict(skill)}:
                command = get_str(skill, "prompt") or format_skill_command(skill["name"], skill.get("args"))
                body, images = split_content(self.get_content(message))
                self._last_prompt = self.builder.add_prompt(
                    command, self.timestamp, turn_id=self.turn_id, attachments=images, injected_context=body
                )
            case {"customType": "collab-prompt", "attribution": "user"}:
                if turn := self.add_user_message(message):
                    self.builder.set_detail(turn, turn.detail or message.get("details"))
            case _:
                super().add_extension_message(message)

    def get_content(self, message: Record) -> list[Any]:
        return [self._restore_block(block) for block in super().get_content(message)]

    def _restore_block(self, block: Any) -> Any:
        match block:
            case {"type": "text", "text": str(text)} if SHAKEN_PREFIX in text:
                return {**block, "text": self._sidecars.restore_shaken_text(text)}
            case {"type": "image" | "audio", "data": str(data)}:
                content = (
                    create_attachment(data=self._sidecars.read_blob(data)).data
                    if data.startswith(BLOB_PREFIX)
                    else data
                )
                return {**block, "type": "image", "data": content}
        return block

    def add_other_block(self, turn: TurnDraft, block: Any) -> None:
        builder = self.builder
        match block:
            case {"type": "anthropicServerTool", "block": {"type": "server_tool_use"} as call}:
                builder.add_tool_call(turn, call.get("id"), call.get("name"), call.get("input"))
            case {"type": "anthropicServerTool", "block": {"tool_use_id": call_id, "content": content}}:
                pages = [omit_keys(page, {"encrypted_content"}) for page in get_records(content)]
                builder.add_tool_result(call_id, pages or content, is_error=get_nested(content, "error_code"))
            case {"type": "fallback", "to": {"model": model}}:
                builder.add_event("change", {"text": f"Model: {model}", **block}, self.timestamp)
            case _:
                super().add_other_block(turn, block)

    def describe_call(self, name: str, arguments: Any) -> tuple[ToolKind | None, str | None]:
        if "://" in (path := get_str(arguments, "path")):  # a web page or an internal resource, not a file
            return "web" if path.startswith("http") else "other", path
        if name in ("eval", "python", "ssh"):
            return "shell", get_str(arguments, "code")
        return None, None

    def add_tool_result(self, message: Record) -> TurnDraft:
        turn = super().add_tool_result(message)
        call = self.builder.find_tool_call(message.get("toolCallId"))
        if call and call.kind == "edit":
            details = get_dict(message, "details")
            edits = get_records(details, "perFileResults") or ([] if message.get("isError") else [details])
            files = [
                get_str(edit, key) for edit in edits if not get_nested(edit, "isError") for key in ("path", "move")
            ]
            self.builder.add_modified_files(turn, files)
        return turn

    def resolve_output(self, message: Record, stored_output: str, details: Record) -> tuple[str, bool]:
        details.pop(DISPLAY_CONTENT_KEY, None)
        if diffs := [diff for edit in get_list(details, "perFileResults") if (diff := get_str(edit, "diff"))]:
            details.setdefault("diff", "\n".join(diffs))
        artifact_id = _get_artifact_id(details) or _find_artifact_id(stored_output)
        if full_output := self._sidecars.read_artifact(artifact_id):
            details |= extract_preview_details(stored_output, full_output)
            return full_output, False
        is_placeholder = stored_output.startswith(PRUNED_PREFIXES) or stored_output.endswith(PRUNED_SUFFIX)
        return stored_output, bool(
            artifact_id or is_placeholder or (message.get("prunedAt") and not _was_shaken(message))
        )


def _get_artifact_id(record: Record) -> object:
    return get_nested(record, "meta", "truncation", "artifactId")


def _find_artifact_id(output: str) -> str | None:
    """Return the artifact that the footer of a shortened `output` names."""
    match = re.search(ARTIFACT_NOTICE, output[-300:])
    return match[1] if match else None


def _was_shaken(message: Record) -> bool:
    return get_str(message, "content", 0, "text").startswith(SHAKEN_PREFIX)
