"""Reader for prompts, which come from events, and for the input messages that only the model receives."""

import re
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Event,
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_list,
    get_str,
    get_unique_id,
    split_content,
)
from ai_history.decoders.codex.attachments import AttachmentStore
from ai_history.decoders.codex.fields import CONSUMED_PAYLOAD_FIELDS, PASSTHROUGH_KEY
from ai_history.decoders.codex.imports import ImportedTurnReader
from ai_history.decoders.codex.responses import ResponseTracker
from ai_history.decoders.codex.wrappers import is_app_context, is_task, split_prompt

INJECTED_PREFIXES = ("<environment_context>", "<user_instructions>")
INJECTED_PATTERN = r"(?s)\s*(?:<([\w-]+)[^>]*>.*</\1>\s*\Z|# AGENTS\.md instructions)"
IMAGE_DELIMITERS = ("<image name=", "<image>", "</image>")
USER_GOAL_PREFIX = '<codex_internal_context source="user_goal">\nUser set the goal: '
GOAL_FILE_PATTERN = r"Read the Codex goal objective file at (.+) before continuing\."
BASE_INSTRUCTIONS = ["model.base_instructions"]  # dropped: Codex's own system prompt, the same in every thread


def get_prompt_text(event: Any) -> str | None:
    """Return the full text of a prompt `event` of either layout, or None for any other payload."""
    match event:
        case {"type": "user_message", "message": str(text)}:
            return text
        case {"type": "item_completed", "item": {"type": "UserMessage", "content": list(parts)}}:
            return _join_text_parts(parts)
    return None


def _join_text_parts(parts: list[Any]) -> str:
    return "".join([get_str(part, "text") for part in parts])


class PromptReader:
    def __init__(
        self,
        builder: TranscriptBuilder,
        responses: ResponseTracker,
        attachments: AttachmentStore,
        *,
        is_delegated: bool,
    ) -> None:
        self._builder = builder
        self._responses = responses
        self._attachments = attachments
        self._is_delegated = is_delegated
        self.imported_turn: ImportedTurnReader | None = None  # set during an imported task
        self._prompt_indexes: list[int] = []  # index in `builder.turns` of each active prompt
        self._unmatched_messages: dict[str, TurnDraft] = {}  # candidates for the model's copy of the next prompt
        self._unmatched_prompts: dict[str, TurnDraft] = {}  # the last prompt, until its copy is read
        self._has_prompt_events = False
        self._prompt_without_event: str | None = None  # its event may still follow
        self._review_request: str | None = None
        self._is_user_goal_pending = False

    def add_prompt_event(self, event: Record, timestamp: Any) -> None:
        if not isinstance(text := event["message"], str):
            raise TypeError("the `message` of a user_message event is not a string")
        if event.get("kind") not in (None, "plain"):
            return  # the event of an injected message, which is kept as such
        images = [create_attachment(data=url) for url in get_list(event, "images")]
        if self._register_prompt_event(text):
            self._add_prompt(text, timestamp, None, get_list(event, "local_images"), images)

    def add_prompt_item(self, item: Record, timestamp: Any) -> None:
        files, other_parts = [], []
        for part in item["content"]:
            if part.get("type") in ("local_image", "local_audio", "skill", "mention") and "://" not in part["path"]:
                files.append(part["path"])
            elif part.get("type") != "text":
                other_parts.append(part)
        context, images = split_content(other_parts)
        if self._register_prompt_event(text := _join_text_parts(item["content"])):
            self._add_prompt(text, timestamp, get_unique_id(item.get("id")), files, images, context)

    def add_unwrapped_message(self, item: Record, timestamp: Any) -> None:
        """Add a user message of the layouts without events, where every message that is not injected is a prompt."""
        text, images = split_content(item["content"])
        if text.startswith(INJECTED_PREFIXES):
            self._builder.add_event("context", text, timestamp)
        else:
            self._add_prompt(text, timestamp, None, [], images)

    def add_input_message(self, item: Record, timestamp: Any, *, may_lack_event: bool) -> None:
        """Add a message that the model received, unless it repeats a prompt.

        With `may_lack_event`, a user message without markup is a prompt until the rollout has a prompt event.
        """
        if PASSTHROUGH_KEY in item and get_list(item, PASSTHROUGH_KEY, "content_item_kinds") == BASE_INSTRUCTIONS:
            return
        builder = self._builder
        text, images = split_content(item["content"])
        comparable_text = text
        if len(parts := item["content"]) > 1 and isinstance(parts, list):
            comparable_text = _join_text_parts(
                [part for part in parts if not (images and get_str(part, "text").startswith(IMAGE_DELIMITERS))]
            )
        if prompt := self._unmatched_prompts.pop(comparable_text, None):
            if images:  # they supersede the event's images, but not the attached files, which have names
                builder.add_attachments(
                    prompt, [*(file for file in prompt.attachments if file.name and file.data), *images], replace=True
                )
            return
        if (
            may_lack_event
            and not self._has_prompt_events
            and item["role"] == "user"
            and not re.match(INJECTED_PATTERN, comparable_text)
        ):
            self._add_prompt(comparable_text, timestamp, get_unique_id(item.get("id")), [], images)
            self._unmatched_prompts, self._prompt_without_event = {}, comparable_text
            return
        event: Event = "context"
        if text.startswith("<user_shell_command>") and not any(turn.event == "command" for turn in builder.turns[-1:]):
            event = "command"
        turn = builder.add_event(event, text, timestamp, turn_id=get_unique_id(item.get("id")))
        builder.add_attachments(turn, images)
        if item.get("role") == "user":
            self._unmatched_messages[comparable_text] = turn
            self._is_user_goal_pending |= text.startswith(USER_GOAL_PREFIX)

    def add_goal_update(self, event: Record, timestamp: Any) -> FieldTable:
        """Add a goal `event`. It is a prompt only if the preceding message states that the user set the goal."""
        objective: str | None = get_str(event, "goal", "objective")
        if reference := re.fullmatch(GOAL_FILE_PATTERN, objective or ""):
            objective = self._attachments.read_text(reference[1])
        if self._is_user_goal_pending and objective and not self._is_delegated:
            self._builder.add_prompt(f"/goal {objective}", timestamp, injected_context=event)
        else:
            self._builder.add_event(
                "context", {**event, "text": objective} if reference and objective else event, timestamp
            )
        self._is_user_goal_pending = False
        return CONSUMED_PAYLOAD_FIELDS

    def clear_duplicate_candidates(self) -> None:
        """Stop matching duplicates: after a response, equal text is a new message."""
        self._unmatched_messages.clear()
        self._unmatched_prompts.clear()
        self._prompt_without_event = None

    def roll_back(self, event: Record, timestamp: Any) -> None:
        if (turn_count := event["num_turns"]) > 0 and self._prompt_indexes:
            self._builder.mark_inactive(self._builder.turns[self._prompt_indexes[-turn_count:][0] :])
            del self._prompt_indexes[-turn_count:]
        self._responses.reset()

    def enter_review(self, request: Record, timestamp: Any) -> None:
        """Add a review `request`. Only custom instructions are typed; other targets use a template."""
        self.leave_review()
        self._review_request = instructions = get_str(request, "target", "instructions")
        self._start_prompt()
        if instructions and not self._is_delegated:
            self._builder.add_prompt(instructions, timestamp, turn_id=get_unique_id(request.get("id")))
        else:
            self._builder.add_event(
                "command", {**request, "text": f"/review {get_str(request, 'user_facing_hint')}"}, timestamp
            )

    def leave_review(self) -> None:
        self._review_request = None

    def _register_prompt_event(self, text: str) -> bool:
        """Return whether the prompt event with `text` is new, and was not already added from its message."""
        is_new = text != self._prompt_without_event
        self._has_prompt_events, self._prompt_without_event = True, None
        return is_new

    def _add_prompt(
        self,
        stored_text: str,
        timestamp: Any,
        turn_id: str | None,
        files: list[Any],
        images: list[AttachmentDraft],
        context: str = "",
    ) -> None:
        builder = self._builder
        if self._review_request is not None:  # a copy of the reviewer's task
            if stored_text.strip() != self._review_request.strip():
                builder.add_event("context", stored_text, timestamp)
            self.leave_review()
            return
        if duplicate := self._unmatched_messages.pop(stored_text, None):
            images = list(duplicate.attachments) or images
            builder.discard_turn(duplicate)
        self._start_prompt()
        if self.imported_turn:
            turn = self.imported_turn.add_user_message(stored_text, timestamp, turn_id, images)
        else:
            turn = self._add_native_prompt(stored_text, timestamp, turn_id, files, context)
            builder.add_attachments(turn, images)
        self._unmatched_prompts = {} if duplicate else {stored_text: turn}

    def _add_native_prompt(
        self, stored_text: str, timestamp: Any, turn_id: str | None, files: list[Any], context: str
    ) -> TurnDraft:
        """Add `stored_text` as a prompt with the files that it refers to, or as an event if no part of it is typed."""
        builder = self._builder
        text, injected_context, mentioned_files = split_prompt(stored_text)
        pasted_texts, attachments = self._attachments.read_referenced_files(injected_context)
        if self._is_delegated or is_task(stored_text) or is_task(text):
            context = "\n".join(filter(None, (context, *pasted_texts)))
            detail = {"text": stored_text, "context": context} if context else stored_text
            turn = builder.add_event("task", detail, timestamp, turn_id=turn_id, attachments=attachments)
            builder.add_context_files(turn, files)
            return turn
        if not (text or files or context) and is_app_context(stored_text):
            return builder.add_event("context", stored_text, timestamp, turn_id=turn_id)
        if not text:
            text, pasted_texts = "\n\n".join(pasted_texts), []
        context = "\n".join(filter(None, (injected_context, context, *pasted_texts))).strip()
        return builder.add_prompt(
            text,
            timestamp,
            turn_id=turn_id,
            context_files=mentioned_files + files,
            attachments=attachments,
            injected_context=context,
        )

    def _start_prompt(self) -> None:
        self._responses.reset()
        if self._builder.is_active:
            self._prompt_indexes.append(len(self._builder.turns))
