"""Conversion of a session's messages to turns."""

from collections import deque

from ai_history.decoders.base import (
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    compute_digest,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    is_slash_command,
    normalize_timestamp,
    read_json,
)
from ai_history.decoders.gemini.fields import CALL_FIELDS, HEADER_FIELDS, MESSAGE_FIELDS
from ai_history.decoders.gemini.files import (
    get_checkpoint_tag,
    get_project_directory,
    read_chat_records,
    read_checkpoint_messages,
)
from ai_history.decoders.gemini.prompts import (
    CONTINUE_PROMPT,
    UserMessage,
    extract_texts,
    normalize_parts,
    parse_user_message,
)
from ai_history.decoders.gemini.replay import Replay
from ai_history.decoders.gemini.responses import add_call, add_parts, add_result, add_usage, restore_output

TOKEN_KEYS = ("input", "tool", "output", "cached", "thoughts", "total")
SUMMARY_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
BLOCKED_PREFIX = "Agent execution blocked: "
RETRY_NOTICE = "Loop detection has been disabled for this session. Retrying request..."
# Text that the harness stores as model responses.
TEMPLATE_RESPONSES = {
    *(SUMMARY_ACKNOWLEDGEMENT, "Got it. Thanks for the context!", "Binary content received. Proceeding with analysis."),
    "[The previous response was interrupted before it completed.]",
}


def read_chat(source: Source) -> TranscriptBuilder:
    replay = Replay()
    for path in (*source.related_files[: source.metadata["earlier_file_count"]], source.path):
        with catch_errors(path):
            replay.read(read_chat_records(path))
    builder = TranscriptBuilder(source)
    is_child = bool(source.parent_id) or replay.header.get("kind") == "subagent"
    builder.started_at = replay.header.get("startTime")
    builder.title = source.metadata["title"] if is_child else replay.header.get("summary")
    for header in (*replay.replaced_fields, replay.header):
        builder.add_session_metadata(header, HEADER_FIELDS)
    _ChatReader(builder, is_child=is_child).read(replay)
    return builder


def read_checkpoint(source: Source) -> TranscriptBuilder:
    replay = Replay()
    replay.read(read_checkpoint_messages(source.path))
    builder = TranscriptBuilder(source)
    builder.title, builder.origin_id = get_checkpoint_tag(source.path), source.metadata["origin"]
    builder.add_session_metadata(get_dict(read_json(source.path)), HEADER_FIELDS)
    _ChatReader(builder, is_child=False).read(replay)
    is_inherited = False
    for turn in builder.turns:
        if turn.role == "user":
            is_inherited = compute_digest(turn.text.strip()) in source.metadata["inherited_prompts"]
        if is_inherited:
            builder.mark_inherited([turn])
    return builder


def _is_summary_acknowledgement(message: Record) -> bool:
    return "model" not in message and extract_texts(message.get("content")) == [SUMMARY_ACKNOWLEDGEMENT]


class _ChatReader:
    def __init__(self, builder: TranscriptBuilder, *, is_child: bool) -> None:
        self._builder = builder
        self._is_child = is_child
        self._tmp_directory = get_project_directory(builder.source.path).parent
        self._typed_continue_times = deque(
            map(normalize_timestamp, get_list(builder.source.metadata, "continue_times"))
        )
        self._completed_calls: set[str] = set()
        self._seen_texts: set[str] = set()
        self._last_prompt: tuple[str, list[str]] = "", []  # (typed text, sent texts)

    def read(self, replay: Replay) -> None:
        builder, messages = self._builder, list(replay.messages.items())
        for index, (key, message) in enumerate(messages):
            builder.is_active = key not in replay.rewound
            texts, timestamp = extract_texts(message.get("content")), message.get("timestamp")
            next_message = get_dict(messages, index + 1, 1)
            with builder.guard_record(message, MESSAGE_FIELDS):
                if _is_summary_acknowledgement(next_message):
                    builder.add_event("compaction", "\n".join(texts), timestamp, turn_id=message.get("id"))
                elif key in replay.synced:
                    self._add_synced_message(message, texts, timestamp)
                else:
                    self._add_message(message, texts, timestamp, message.get("id"))
            self._seen_texts.update(text.strip() for text in texts)

    def _add_synced_message(self, message: Record, texts: list[str], timestamp: object) -> None:
        """Add the `texts` of a context sync that repeat no earlier turn, as an event."""
        new_texts = [text for text in texts if text.strip() not in self._seen_texts and text not in TEMPLATE_RESPONSES]
        if new_texts:
            self._builder.add_event(parse_user_message(message.get("content")).event, "\n".join(new_texts), timestamp)

    def _add_message(self, message: Record, texts: list[str], timestamp: object, turn_id: object) -> None:
        builder = self._builder
        match message.get("type"):
            case "user":
                self._add_user_message(message, timestamp, turn_id)
            case "gemini" | "qwen" if (
                len(texts) == 1 and texts[0] in TEMPLATE_RESPONSES and not message.get("toolCalls")
            ):
                builder.add_event("context", texts[0], timestamp, turn_id=turn_id)
            case "gemini" | "qwen":
                self._fill_response(
                    message, builder.add_response(timestamp, turn_id=turn_id, model=message.get("model"))
                )
            case "info" | "warning" | "error" as kind:
                attachments = parse_user_message(message.get("content")).attachments
                if texts or attachments:
                    event = builder.add_event(
                        "error" if kind == "error" else "notice", "\n".join(texts), timestamp, turn_id=turn_id
                    )
                    builder.add_attachments(event, attachments)
            case _:
                builder.add_unknown_record(message, timestamp)

    def _add_user_message(self, message: Record, timestamp: object, turn_id: object) -> None:
        builder, content = self._builder, parse_user_message(message["content"])
        is_duplicate = False
        for response in content.responses:
            call_id, name = get_str(response, "id"), get_str(response, "name")
            if (call_id or name) in self._completed_calls:
                is_duplicate = True
            else:
                add_result(builder, builder.find_tool_call(call_id) and call_id, response, [], {}, self._tmp_directory)
        attachments = [] if is_duplicate else content.attachments
        displayed = parse_user_message(message.get("displayContent"))
        for response in (*content.responses, *displayed.responses):
            restore_output(builder, response)
        typed_text, injected_text = content.split_prompt("".join(displayed.typed))
        if typed_text and self._is_follow_up(typed_text, content, displayed):
            builder.add_event("context", "\n".join(extract_texts(message["content"])), timestamp, turn_id=turn_id)
        elif typed_text == CONTINUE_PROMPT and not self._consume_typed_continue(timestamp):
            builder.add_event("context", typed_text, timestamp, turn_id=turn_id)
        elif typed_text and self._is_child:
            task = {"text": typed_text, "context": injected_text} if injected_text else typed_text
            builder.add_event("task", task, timestamp, turn_id=turn_id, attachments=attachments)
        elif typed_text or (attachments and not content.responses and not injected_text):
            builder.add_prompt(
                typed_text,
                timestamp,
                turn_id=turn_id,
                context_files=content.files,
                attachments=attachments,
                injected_context=injected_text,
            )
            self._last_prompt = typed_text, content.typed
        elif attachments or (injected_text and not (is_duplicate and self._is_output(injected_text))):
            # The opening context has the same id in every session.
            event = builder.add_event(
                content.event, injected_text, timestamp, turn_id=None if content.event == "context" else turn_id
            )
            builder.add_attachments(event, attachments)

    def _is_follow_up(self, typed_text: str, content: UserMessage, displayed: UserMessage) -> bool:
        """Return whether a hook or the harness sent `content`. Such a message is displayed as the preceding request."""
        if displayed.responses and not content.responses:
            return True
        if typed_text != self._last_prompt[0]:
            return False
        notice = get_str(self._builder.turns[-1].detail) if self._builder.turns else ""
        if content.typed == self._last_prompt[1]:
            return notice == RETRY_NOTICE
        # A custom command that is run again may expand differently.
        return (
            not is_slash_command(typed_text)
            or content.typed in ([], [CONTINUE_PROMPT])
            or notice.startswith(BLOCKED_PREFIX)
        )

    def _is_output(self, text: str) -> bool:
        results = self._builder.turns[-1].tool_results
        return any(text in result.output for result in results)

    def _consume_typed_continue(self, timestamp: object) -> bool:
        """Return whether the user typed the `CONTINUE_PROMPT` at `timestamp`. Only typed ones are in the prompt log."""
        if self._typed_continue_times and self._typed_continue_times[0][:19] <= normalize_timestamp(timestamp)[:19]:
            self._typed_continue_times.popleft()
            return True
        return not any(turn.role == "assistant" for turn in reversed(self._builder.turns))

    def _fill_response(self, message: Record, turn: TurnDraft) -> None:
        builder = self._builder
        thoughts, calls = get_records(message, "thoughts"), get_records(message, "toolCalls")
        for thought in thoughts:
            subject = get_str(thought, "subject")
            builder.append_reasoning(turn, f"{subject and f'**{subject}** '}{get_str(thought, 'description')}".strip())
        # A sync rewrites the content as parts that repeat the thoughts and calls.
        parts = normalize_parts(message.get("content"))
        new_parts = [
            part for part in parts if not (thoughts and part.get("thought")) and not (calls and "functionCall" in part)
        ]
        add_parts(builder, turn, new_parts)
        add_usage(builder, turn, message.get("tokens"), TOKEN_KEYS)
        for call in calls:
            with builder.guard_record(call, CALL_FIELDS):
                self._add_result(add_call(builder, turn, call), call)

    def _add_result(self, call_id: str, call: Record) -> None:
        parts = normalize_parts(call.get("result"))
        if not parts and call.get("status") not in ("success", "error", "cancelled"):
            return
        responses = [response for part in parts if (response := get_dict(part, "functionResponse"))]
        # After a sync, each of several parallel calls contains the results of all.
        matching_response = next((response for response in responses if response.get("id") == call.get("id")), None)
        response = matching_response or (responses[0] if len(responses) == 1 else {})
        extra_parts = [part for part in parts if not get_nested(part, "functionResponse")] if response else parts
        add_result(self._builder, call_id, response, extra_parts, call, self._tmp_directory)
        self._completed_calls.update((call_id, get_str(response, "id"), get_str(call, "name")))
