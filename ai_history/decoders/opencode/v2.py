"""Reader for V2 records: one typed row per message."""

from ai_history.decoders.base import (
    CorruptRecord,
    Record,
    Row,
    TranscriptBuilder,
    TurnDraft,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
)
from ai_history.decoders.opencode.content import (
    add_error_event,
    add_tool,
    add_usage,
    create_file_attachment,
    get_file_path,
    read_external_output,
)
from ai_history.decoders.opencode.fields import TOOL_FIELDS, V2_MESSAGE_FIELDS
from ai_history.decoders.opencode.messages import QUEUED, Message
from ai_history.decoders.opencode.prompts import extract_goal_command, split_v2_prompt

IDLE_TYPE = "idle"  # closes each run; a failure or an interrupt is on the message before it


class V2Reader:
    def __init__(self, builder: TranscriptBuilder, session: Row) -> None:
        self._builder = builder
        self._project_id = get_str(session, "project_id")
        self._root_prefix = "../" * len([name for name in get_str(session, "path").split("/") if name])
        self._shell_ids: set[str] = set()

    def read_message(self, message: Message) -> None:
        if message.type != IDLE_TYPE or isinstance(message.data, CorruptRecord):
            with self._builder.guard_record(message.data, V2_MESSAGE_FIELDS):
                self._add_message(message)

    def _add_message(self, message: Message) -> None:
        builder, data, timestamp, turn_id = self._builder, message.data, message.created, message.id
        if isinstance(data, CorruptRecord):
            builder.add_unknown_record(data, timestamp)
            return
        match message.type:
            case "user" if get_nested(data, "metadata", "schedule"):
                builder.add_event("context", data["text"], timestamp, turn_id=turn_id)
            case "user":
                self._add_user_message(message)
            case "assistant":
                self._add_assistant_message(message)
            case "shell":
                self._add_shell_command(message)
            case "synthetic" if get_str(data, "metadata", "shellID") in self._shell_ids:
                pass  # the model's copy of the user's shell command
            case "synthetic" if data.get("description") and (command := extract_goal_command(data)):
                # Only the first round of a goal has a description.
                builder.add_prompt(command, timestamp, turn_id=turn_id, injected_context=data["text"])
            case "synthetic" | "system" | "skill":
                builder.add_event("context", data["text"], timestamp, turn_id=turn_id)
            case "compaction":
                detail = {"reason": data.get("reason"), "text": data.get("summary"), "recent": data.get("recent")}
                turn = builder.add_event(
                    "compaction", {key: value for key, value in detail.items() if value}, timestamp, turn_id=turn_id
                )
                self._finish_turn(turn, message)
            case "model-switched" | "agent-switched" | "location-switched":
                target = (
                    get_nested(data, "model", "id") or data.get("agent") or get_nested(data, "location", "directory")
                )
                text = f"{message.type.partition('-')[0].title()}: {target}"
                builder.add_event("change", {"text": text, **omit_keys(data, {"time"})}, timestamp, turn_id=turn_id)
            case message_type if message_type == QUEUED:
                builder.add_event("notice", {QUEUED: True, **data}, timestamp)
            case message_type:
                builder.add_unknown_record({"type": message_type, **data}, timestamp)

    def _add_user_message(self, message: Message) -> None:
        text, injected_blocks = split_v2_prompt(message.data)
        files = get_records(message.data, "files")
        context = [*(get_str(skill, "text") for skill in get_records(message.data, "skills")), *injected_blocks]
        self._builder.add_prompt(
            text,
            message.created,
            turn_id=message.id,
            context_files=map(get_file_path, files),
            attachments=[create_file_attachment(self._builder, file) for file in files],
            injected_context="\n".join(filter(None, context)),
        )

    def _add_assistant_message(self, message: Message) -> None:
        builder = self._builder
        turn = builder.add_response(message.created, turn_id=message.id)
        content = message.data.get("content") or []
        for item in content if isinstance(content, list) else [content]:
            with builder.guard_record(item, TOOL_FIELDS if get_nested(item, "type") == "tool" else None):
                self._add_content_item(turn, item, message.created)
        changed_files = get_list(message.data, "snapshot", "files")
        builder.add_modified_files(turn, (self._root_prefix + file for file in changed_files if isinstance(file, str)))
        self._finish_turn(turn, message)

    def _add_content_item(self, turn: TurnDraft, item: Record, timestamp: float) -> None:
        match item:
            case {"type": "text", "text": str(text)}:
                self._builder.append_text(turn, text)
            case {"type": "reasoning", "text": str(text)}:
                self._builder.append_reasoning(turn, text)
            case {"type": "tool", "state": dict(state)}:
                add_tool(self._builder, turn, item.get("id"), item.get("name"), state)
            case _:
                self._builder.add_unknown_record(item, timestamp)

    def _finish_turn(self, turn: TurnDraft, message: Message) -> None:
        data = message.data
        self._builder.set_model(turn, get_str(data, "model", "id"))
        self._builder.set_provider(turn, get_str(data, "model", "providerID"))
        add_usage(self._builder, turn, [data], output_excludes_reasoning=True)
        add_error_event(self._builder, data.get("error"), message.created, message.id)

    def _add_shell_command(self, message: Message) -> None:
        data = message.data
        output = get_str(data, "output", "output") or get_str(data, "output")
        if shell_id := get_str(data, "shellID"):
            self._shell_ids.add(shell_id)
        if get_nested(data, "output", "truncated"):
            output = read_external_output(self._builder, "shell", self._project_id, f"{shell_id}.out") or output
        detail = {"text": f"!{data['command']}\n{output}", "exitCode": data.get("exit")}
        self._builder.add_event("command", detail, message.created, turn_id=message.id)
