"""Conversion of a store's JSON messages to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_str,
    open_database,
    parse_embedded_json,
    split_content,
    split_leading_elements,
)
from ai_history.decoders.cursor.blobs import is_summary, normalize_model_name
from ai_history.decoders.cursor.external_output import append_external_output
from ai_history.decoders.cursor.fields import omit_encryption_keys
from ai_history.decoders.cursor.tools import add_tool_call
from ai_history.decoders.cursor.wrappers import classify_template_text, is_injected, parse_user_query
from ai_history.decoders.cursor_cli.fields import MESSAGE_FIELDS, META_FIELDS
from ai_history.decoders.cursor_cli.message_order import read_messages
from ai_history.decoders.cursor_cli.store import ROOT_BRANCH, ROOT_STARTED, ROOT_TIME_ZONE, BlobStore
from ai_history.decoders.cursor_cli.typed_turns import PromptMetadata, TypedTurnIndex

PLACEHOLDER_TITLE = "New Agent"
EXIT_CODE_PATTERN = r"(?m)^(?:Exit code:|Finished with exit code) (-?\d{1,10})"
FAILURE_KEYS = ("failure", "error", "timeout", "rejected", "spawnError", "permissionDenied")


def read_conversation(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    with open_database(source.path) as database:
        store = BlobStore(database)
        active_messages, rewound_messages = read_messages(store, source.path)
        decoder = ConversationDecoder(builder, store)
    sidecar, meta = source.metadata["sidecar"], store.meta
    for record in (sidecar, meta):
        builder.add_session_metadata(omit_encryption_keys(record), META_FIELDS)
    builder.started_at = meta.get("createdAt") or store.root.get_int(ROOT_STARTED)
    builder.model = normalize_model_name(meta.get("lastUsedModel"))
    decoder.decode_messages(active_messages, rewound_messages)
    titles = (get_str(meta, "name"), get_str(sidecar, "title"), get_str(meta, "subagentInfo", "typeName"))
    title = next((title for title in titles if title and title != PLACEHOLDER_TITLE), "")
    first_prompt = next((turn.text for turn in builder.turns if turn.role == "user"), "")
    if title.split() != first_prompt.split():  # early releases use the first prompt as a placeholder
        builder.title = title
    return builder


class ConversationDecoder:
    """Adds the messages of `store` to `builder`. Without `use_request_ids`, turn ids are derived from content."""

    def __init__(self, builder: TranscriptBuilder, store: BlobStore, *, use_request_ids: bool = True) -> None:
        self._builder = builder
        self._use_request_ids = use_request_ids
        self._typed_turns = TypedTurnIndex(store, builder.source.path)
        self._prompt: PromptMetadata | None = None
        builder.git_branch = store.root.get_str(ROOT_BRANCH) or builder.git_branch
        builder.add_session_metadata({"timeZone": store.root.get_str(ROOT_TIME_ZONE)}, META_FIELDS)

    def decode_messages(self, active_messages: list[Record], rewound_messages: list[Record]) -> None:
        self._add_messages(active_messages)
        self._add_commands(self._typed_turns.get_remaining_commands())
        self._builder.is_active, self._prompt = False, None
        self._add_messages(rewound_messages)

    def _add_messages(self, messages: list[Record]) -> None:
        for message in messages:
            with self._builder.guard_record(message, MESSAGE_FIELDS):
                match message:
                    case {"role": "system", "content": content}:
                        self._builder.add_event("context", split_content(content)[0])
                    case {"content": content} if is_summary(message):
                        self._builder.add_event("compaction", split_content(content)[0])
                    case {"role": "user", "content": str() | list()}:
                        self._add_prompt(message)
                    case {"role": "assistant", "content": str() | list()}:
                        self._add_response(message)
                    case {"role": "tool", "content": list(parts)}:
                        for part in parts:
                            self._add_result(part, message)
                    case _:
                        self._builder.add_unknown_record(message)

    def _add_commands(self, commands: list[Record]) -> None:
        for command in commands:
            self._builder.add_event("command", command)

    def _add_prompt(self, message: Record) -> None:
        builder, parts = self._builder, _get_parts(message)
        attachments = [_decode_attachment(part) for part in parts if _is_file(part)]
        texts = [split_content(part)[0] for part in parts if not _is_file(part)]
        typed_text, injected_context, timestamp = parse_user_query(texts)
        if typed_text is None:
            typed_text = "\n".join(text for text in texts if not is_injected(text))
            injected_context = "\n".join(filter(is_injected, texts))
            if not typed_text and not attachments:
                builder.add_event("context", injected_context, timestamp)
                return
        prompt = self._prompt = self._typed_turns.pop_prompt(typed_text) if builder.is_active else None
        self._add_commands(prompt.preceding_commands if prompt else [])
        prompt_timestamp = (prompt and prompt.timestamp) or timestamp
        turn_id = get_nested(message, "providerOptions", "cursor", "requestId") if self._use_request_ids else None
        if event := "notice" if prompt and prompt.is_simulated else classify_template_text(typed_text):
            builder.add_event(
                event, {"text": typed_text, "context": injected_context}, prompt_timestamp, turn_id=turn_id
            )
        else:
            context_files = prompt.files if prompt else ()
            builder.add_prompt(
                typed_text,
                prompt_timestamp,
                turn_id=turn_id,
                context_files=context_files,
                attachments=attachments,
                injected_context=injected_context,
            )

    def _add_response(self, message: Record) -> None:
        builder, parts = self._builder, _get_parts(message)
        models = (get_str(container, "providerOptions", "cursor", "modelName") for container in (*parts, message))
        steps = [get_str(part, "toolCallId") or get_str(part, "text").strip() for part in parts]
        prompt = self._prompt
        timestamp = next(filter(None, map(prompt.step_timestamps.get, steps)), None) if prompt else None
        turn = builder.add_response(timestamp, model=normalize_model_name(next(filter(None, models), None)))
        for part in parts:
            match part:
                case {"type": "text", "text": str(text)}:
                    self._add_text(turn, text)
                case {"type": "reasoning"}:
                    builder.append_reasoning(turn, part.get("text"))
                case {"type": "redacted-reasoning"}:
                    pass  # opaque
                case {"type": "tool-call"}:
                    add_tool_call(
                        builder,
                        turn,
                        part.get("toolCallId"),
                        part.get("toolName"),
                        parse_embedded_json(part.get("args")),
                    )
                case _ if _is_file(part):
                    builder.add_attachments(turn, [_decode_attachment(part)])
                case _:
                    builder.add_unknown_record(part)
        if prompt and not turn.reasoning:  # the message's own reasoning may be encrypted
            for step in steps:
                builder.append_reasoning(turn, prompt.step_reasoning.pop(step, None))

    def _add_text(self, turn: TurnDraft, text: str) -> None:
        reasoning_elements, remaining_text = split_leading_elements(text, ("think", "thinking"))
        for element in reasoning_elements:
            self._builder.append_reasoning(turn, element.partition(">")[2].rpartition("<")[0].strip())
        self._builder.append_text(turn, remaining_text)

    def _add_result(self, part: Any, message: Record) -> None:
        builder = self._builder
        if get_nested(part, "type") != "tool-result":
            builder.add_unknown_record(part)
            return
        duplicate_content = get_list(part, "experimental_content")
        output, images = split_content(part.get("result") or duplicate_content)
        call = builder.find_tool_call(part.get("toolCallId"))
        calling_turn = builder.find_calling_turn(part.get("toolCallId"))
        if calling_turn and calling_turn.is_active != builder.is_active:  # an earlier state of an active result
            if all(result.output != output for result in calling_turn.tool_results):
                builder.add_event("context", output)
            return
        outcome = get_dict(message, "providerOptions", "cursor", "highLevelToolCallResult")
        kind = call and call.kind
        exit_code = re.search(EXIT_CODE_PATTERN, output) if kind == "shell" else None
        details = {"exitCode": int(exit_code[1])} if exit_code else {}
        flags = (get_nested(container, "isError") for container in (part, outcome, *outcome.values()))
        has_failure = (
            not (get_dict(outcome, "outputDigest") or get_dict(outcome, "output")).keys().isdisjoint(FAILURE_KEYS)
        )
        is_error = (
            has_failure or any(flags) or details.get("exitCode") or (kind == "edit" and output.startswith("Error: "))
        )
        output, is_pruned = append_external_output(builder.source, output)
        turn = builder.add_tool_result(
            part.get("toolCallId"),
            output,
            name=part.get("toolName"),
            is_error=is_error,
            details=details,
            is_pruned=is_pruned,
        )
        builder.add_attachments(turn, images or split_content(duplicate_content)[1])


def _get_parts(message: Record) -> list[Any]:
    return get_list(message, "content") or [{"type": "text", "text": get_str(message, "content")}]


def _is_file(part: Any) -> bool:
    return get_nested(part, "type") in ("image", "file")


def _decode_attachment(part: Record) -> AttachmentDraft:
    data = part.get("image") or part.get("data")
    content = bytes.fromhex(get_str(data, "hex")) if isinstance(data, dict) else data
    return create_attachment(part.get("filename"), part.get("mimeType") or part.get("mediaType"), content)
