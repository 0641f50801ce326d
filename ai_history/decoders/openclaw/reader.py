"""Reader for the messages in which OpenClaw differs from pi."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    Source,
    ToolKind,
    TurnDraft,
    classify_tool,
    create_attachment,
    get_base_name,
    get_list,
    get_nested,
    get_records,
    get_str,
    read_sidecar_bytes,
    summarize_tool_call,
)
from ai_history.decoders.openclaw.fields import INDEX_FIELDS, OPENCLAW_ENTRY_FIELDS
from ai_history.decoders.openclaw.prompts import INJECTED_PREFIXES, TASK_PREFIX, find_inbound_files, parse_prompt
from ai_history.decoders.pi.entries import EntryReader
from ai_history.decoders.pi.prompts import ParsedPrompt

NO_REPLY_TOKENS = ("NO_REPLY", "HEARTBEAT_OK")
DELIVERY_TAG = r"\[\[\s*(?:reply_to_current|reply_to\s*:[^\]\n]*|audio_as_voice)\s*\]\]"
# The response format required of models without native reasoning.
TAGGED_RESPONSE = r"(?s)\s*(?:<think>(.*?)</think>\s*)?(?:<final>(.*?)(?:</final>\s*)?|(.*))"
GATEWAY_MODELS = ("gateway-injected", "gateway-publication", "session-catalog")
ACTION_TOOLS = ("message", "process", "browser", "cron")
GATEWAY_TOOLS = ("sessions_list", "agents_list", "subagents", "tool_search")


class OpenClawReader(EntryReader):
    entry_fields = OPENCLAW_ENTRY_FIELDS

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.builder.add_session_metadata(source.metadata["stored"], INDEX_FIELDS)
        self._response_texts: list[str] = []  # since the last user message

    def add_user_message(self, message: Record) -> TurnDraft | None:
        self._response_texts.clear()
        text = self.parse_prompt(self.split_message(message)[0]).text.lstrip()
        if text.startswith(TASK_PREFIX):
            self.add_injected_message("task", message)
        elif text.startswith(INJECTED_PREFIXES) or _is_internal(message):
            self.add_injected_message("context", message)
        elif turn := super().add_user_message(message):
            self.builder.add_attachments(
                turn, [media for media in self._read_media(message, turn) if not _is_attached(media, turn)]
            )
            if turn.role == "user" and not (turn.text or turn.attachments) and turn.detail:
                self.builder.convert_to_event(turn, "context", turn.detail)
            return turn
        return None

    def parse_prompt(self, text: str) -> ParsedPrompt:
        return parse_prompt(text)

    def _read_media(self, message: Record, prompt: TurnDraft) -> Iterator[AttachmentDraft]:
        paths = get_list(message, "MediaPaths") or [message.get("MediaPath")]
        locations = list(zip_longest(paths, get_list(message, "MediaTypes") or [message.get("MediaType")]))
        for media in get_records(message, "__openclaw", "media"):
            locations.append((media.get("url") or media.get("path"), media.get("contentType")))
        if not any(location for location, _ in locations):
            locations = [*find_inbound_files(get_str(prompt.detail))]
        state_directory = next(
            (directory.parent for directory in self.builder.source.path.parents if directory.name == "agents"),
            None,
        )
        for location, mime_type in locations:
            if name := get_base_name(get_str(location)):
                yield create_attachment(
                    name, mime_type, state_directory and read_sidecar_bytes(state_directory / "media" / "inbound", name)
                )

    def add_assistant_message(self, message: Record) -> None:
        builder, model = self.builder, message.get("model")
        if model in GATEWAY_MODELS:
            builder.add_attachments(
                self.add_event("notice", {}, self.split_message(message)[0]), self.split_message(message)[2]
            )
        elif model == "delivery-mirror":
            if not self._is_duplicate_response(message):  # sent by a tool or a job, so it has no model
                turn = builder.add_response(self.timestamp, turn_id=self.turn_id)
                builder.set_model(turn, None)
                builder.set_provider(turn, None)
                text, detail, attachments = self.split_message(message)
                builder.set_detail(turn, detail or None)
                builder.add_attachments(turn, attachments)
                self.append_text(turn, text)
        elif model or get_nested(message, "usage", "output") or not self._is_duplicate_response(message):
            super().add_assistant_message(message)

    def _is_duplicate_response(self, message: Record) -> bool:
        text, other_content, images = self.split_message(message)
        words = " ".join(_split_tagged_response(text)[1].split())
        return (
            bool(words)
            and not other_content
            and not images
            and words in " ".join(" ".join(self._response_texts[-20:]).split())
        )

    def append_text(self, turn: TurnDraft, text: str) -> None:
        reasoning, text = _split_tagged_response(text)
        self.builder.append_reasoning(turn, reasoning)
        if text.strip() in NO_REPLY_TOKENS:
            self.builder.set_detail(turn, text.strip())
        else:
            self._response_texts.append(text)
            super().append_text(turn, text)

    def add_extension_message(self, message: Record) -> None:
        if message.get("customType") != "openclaw.nested-tool.v1":
            super().add_extension_message(message)
            return
        outer_call = self.builder.find_tool_call(get_nested(message, "details", "parentToolCallId"))
        if not outer_call or outer_call.name != "tool_call":  # otherwise the outer call and its result duplicate it
            self.add_injected_message("context", message)

    def describe_call(self, name: str, arguments: Any) -> tuple[ToolKind | None, str | None]:
        if name in ACTION_TOOLS:
            words = (get_str(arguments, key) for key in ("action", "targetUrl", "url", "to", "target"))
            return None, " ".join(filter(None, words))
        if name != "tool_call":
            return "other" if name in GATEWAY_TOOLS else None, None
        inner_name = get_str(arguments, "id").rpartition(":")[2]
        kind = self.describe_call(inner_name, None)[0] or classify_tool(inner_name)
        return kind, f"{inner_name} {summarize_tool_call(kind, get_nested(arguments, 'args'))}".strip()


def _is_internal(message: Record) -> bool:
    return message.get("display") is False or get_nested(message, "provenance", "kind") in (
        "inter_session",
        "internal_system",
    )


def _split_tagged_response(text: str) -> tuple[str, str]:
    """Split `text` into reasoning and prose, and remove delivery tags."""
    reasoning = ""
    if text.lstrip().startswith(("<think>", "<final>")) and (match := re.fullmatch(TAGGED_RESPONSE, text)):
        reasoning, text = (match[1] or "").strip(), (match[2] or match[3] or "").strip()
    if "[[" in text:
        text = re.sub(rf"(?m)\A(?:\s*{DELIVERY_TAG})+\s*| ?{DELIVERY_TAG}$", "", text)
    return reasoning, text


def _is_attached(media: AttachmentDraft, turn: TurnDraft) -> bool:
    return bool(media.data) and any(media.data == attachment.data for attachment in turn.attachments)
