"""Conversion of pi messages to turns. Related agents override the methods for which their format differs."""

from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Event,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_nested,
    get_str,
    omit_keys,
    split_content,
)
from ai_history.decoders.pi.prompts import ParsedPrompt

ENVELOPE_KEYS = {"id", "parentId", "timestamp", "usage"}
DUPLICATE_OUTPUT_KEYS = ("aggregated", "content")  # in a result's details
EXIT_CODE_PREFIX = "Command exited with code "


class MessageReader:
    """Reader of messages. `timestamp` and `turn_id` belong to the current record."""

    def __init__(self, source: Source) -> None:
        self.builder = TranscriptBuilder(source)
        self.builder.title = get_str(source.metadata, "title")
        self.timestamp: object = None
        self.turn_id: str | None = None

    def add_message(self, message: Record) -> None:
        match message.get("role"):
            case "user":
                self.add_user_message(message)
            case "assistant":
                self.add_assistant_message(message)
            case "toolResult":
                self.add_tool_result(message)
            case "bashExecution":
                self._add_user_command(message, "!", "command")
            case "pythonExecution":
                self._add_user_command(message, "$", "code")
            case "custom" | "hookMessage":
                self.add_extension_message(message)
            case "system" | "developer":
                self.add_injected_message("context", message)
            case "compactionSummary":
                self.add_event("compaction", message, message["summary"], "summary")
            case _:
                self.builder.add_unknown_record(message, self.timestamp)

    def add_event(self, event: Event, record: Record, text: str = "", *omitted_keys: str) -> TurnDraft:
        """Add `record` without `omitted_keys` as an event, with the usage of its model request if it has one."""
        detail = omit_keys(record, ENVELOPE_KEYS.union(omitted_keys))
        turn = self.builder.add_event(
            event, {**detail, "text": text} if text else detail, self.timestamp, turn_id=self.turn_id
        )
        if usage := get_dict(record, "usage"):
            self.builder.set_model(turn, get_str(record, "model") or get_str(self.builder.model))
            self.builder.set_provider(turn, get_str(record, "provider") or get_str(self.builder.provider))
            self._set_usage(turn, usage)
        return turn

    def add_injected_message(self, event: Event, message: Record) -> None:
        text, images = split_content(self.get_content(message))
        self.builder.add_attachments(self.add_event(event, message, text, "content"), images)

    def add_extension_message(self, message: Record) -> None:
        self.add_injected_message("notice" if message.get("display") else "context", message)

    def get_content(self, message: Record) -> list[Any]:
        content = message.get("content")
        if isinstance(content, str):
            return [{"type": "text", "text": content}]
        if content is not None and not isinstance(content, list):
            raise TypeError("content is neither text nor blocks")
        return content or []

    def add_user_message(self, message: Record) -> TurnDraft | None:
        text, other_content, images = self.split_message(message)
        prompt = self.parse_prompt(text)
        injected_context = "\n".join(filter(None, (*prompt.injected, other_content)))
        return self.builder.add_prompt(
            prompt.text,
            self.timestamp,
            turn_id=self.turn_id,
            context_files=prompt.files,
            attachments=images,
            injected_context=injected_context,
        )

    def split_message(self, message: Record) -> tuple[str, str, list[AttachmentDraft]]:
        """Return the text of `message`, its unrecognized blocks as JSON, and its images."""
        texts, other_blocks = [], []
        for block in self.get_content(message):
            match block:
                case {"type": "text", "text": str(text)}:
                    texts.append(text)
                case _:
                    other_blocks.append(block)
        return "\n".join(texts), *split_content(other_blocks)

    def parse_prompt(self, text: str) -> ParsedPrompt:
        return ParsedPrompt(text)

    def add_assistant_message(self, message: Record) -> None:
        builder, blocks = self.builder, self.get_content(message)
        builder.model = get_str(message, "model") or builder.model
        builder.provider = get_str(message, "provider") or builder.provider
        turn = builder.add_response(self.timestamp, turn_id=self.turn_id, model=message.get("responseModel"))
        self._set_usage(turn, get_dict(message, "usage"))
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self.append_text(turn, text)
                case {"type": "toolCall"}:
                    name, arguments = get_str(block, "name"), block.get("arguments")
                    kind, summary = self.describe_call(name, arguments)
                    builder.add_tool_call(
                        turn,
                        block.get("id"),
                        name,
                        arguments,
                        kind=kind,
                        summary=summary,
                        fallback_summary=block.get("intent"),
                    )
                case {"type": "thinking", "thinking": str(reasoning)}:
                    builder.append_reasoning(turn, reasoning)
                case {"type": "redactedThinking"}:
                    pass  # encrypted
                case {"type": "image", "data": _}:
                    builder.add_attachments(turn, split_content([block])[1])
                case _:
                    self.add_other_block(turn, block)
        if error_message := message.get("errorMessage"):
            builder.add_event(
                "notice" if message.get("stopReason") == "aborted" else "error", error_message, self.timestamp
            )

    def add_other_block(self, turn: TurnDraft, block: Any) -> None:
        self.builder.add_unknown_record(block, self.timestamp)

    def append_text(self, turn: TurnDraft, text: str) -> None:
        self.builder.append_text(turn, text)

    def describe_call(self, name: str, arguments: Any) -> tuple[ToolKind | None, str | None]:
        """Return the kind and summary of a call; None selects the inferred value."""
        return None, None

    def add_tool_result(self, message: Record) -> TurnDraft:
        stored_output, images = split_content(self.get_content(message))
        details = message.get("details")
        details = dict(details) if isinstance(details, dict) else {"value": details} if details else {}
        for key in DUPLICATE_OUTPUT_KEYS:
            if isinstance(details.get(key), str) and details[key] in stored_output:
                del details[key]
        if (truncated_output := get_str(details, "truncation", "content")) and truncated_output in stored_output:
            details["truncation"] = omit_keys(details["truncation"], {"content"})
        if (
            message.get("isError")
            and (exit_code := stored_output[-40:].partition(EXIT_CODE_PREFIX)[2].rstrip(")\n")).isdecimal()
        ):
            details.setdefault("exitCode", int(exit_code))
        output, is_pruned = self.resolve_output(message, stored_output, details)
        is_error = message.get("isError") or (isinstance(details.get("exitCode"), int) and details["exitCode"])
        turn = self.builder.add_tool_result(
            message.get("toolCallId"),
            output,
            name=message.get("toolName"),
            is_error=is_error,
            details=details,
            is_pruned=is_pruned,
        )
        self.builder.add_attachments(turn, images)
        return turn

    def resolve_output(self, message: Record, stored_output: str, details: Record) -> tuple[str, bool]:
        """Return the full output and whether it is truncated. pi's external output files are outside the store."""
        return stored_output, bool(details.get("fullOutputPath"))

    def _add_user_command(self, message: Record, prefix: str, key: str) -> None:
        self.add_event("command", message, f"{prefix}{message[key]}\n{get_str(message, 'output')}", key, "output")

    def _set_usage(self, turn: TurnDraft, usage: Record) -> None:
        self.builder.set_usage(
            turn,
            input=usage.get("input"),
            output=usage.get("output"),
            cache_read=usage.get("cacheRead"),
            cache_write=usage.get("cacheWrite"),
            reasoning=usage.get("reasoning", usage.get("reasoningTokens")),
            cost=get_nested(usage, "cost", "total"),
        )
