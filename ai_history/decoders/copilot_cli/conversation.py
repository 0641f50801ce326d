"""The events of one agent as turns."""

from ai_history.decoders.base import (
    AttachmentDraft,
    Event,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    split_leading_elements,
)
from ai_history.decoders.copilot_cli.timeline import add_timeline
from ai_history.decoders.copilot_cli.tools import add_call, add_result
from ai_history.decoders.copilot_cli.usage import Ledger, add_usage

# Progress marks and the program's own state. `model.*` traces a request and repeats the whole conversation.
BOOKKEEPING = (
    *("model.", "assistant.turn_", "session.compaction_start", "session.permissions_changed", "session.usage_"),
    *("subagent.started", "subagent.configured", "subagent.completed", "session.journal_link"),
)
EVENTS: dict[str, Event] = {
    **dict.fromkeys(("session.error", "subagent.failed"), "error"),
    **dict.fromkeys(("session.model_change", "session.mode_changed", "session.context_changed"), "change"),
    **dict.fromkeys(("abort", "session.info", "session.warning", "system.notification"), "notice"),
    **dict.fromkeys(("session.task_complete", "session.truncation", "session.handoff"), "notice"),
    "session.compaction_complete": "compaction",
}
# The other events of these families are the harness's own doing, and are kept whole as context.
FAMILIES = (
    *("session.", "subagent.", "hook.", "permission.", "skill.", "external_tool.", "tool_search.", "system."),
    *("instruction.", "human_response.", "mcp.", "assistant.fusion_"),
)
READABLE_KEYS = ("summaryContent", "message", "content", "summary", "error", "newModel", "newMode", "reason", "cwd")
TRAILING_TAGS = ("reminder", "current_datetime", "system_reminder")


class Conversation:
    def __init__(self, transcript: TranscriptBuilder, assets: dict[str, Record], ledger: Ledger) -> None:
        self.transcript = transcript
        self._assets = assets
        self._ledger = ledger
        self._usage_record: Record = {}  # comes just before the message that it paid for
        self._reply: TurnDraft | None = None
        self._thinking: TurnDraft | None = None  # reasoning that came before its message
        self._escapes: dict[str, Record] = {}
        self._system_prompts: set[str] = set()

    def read(self, event: Record, kind: str, data: Record) -> None:
        transcript, at, id = self.transcript, event.get("timestamp"), event.get("id")
        match kind:
            case "assistant.message":
                self._assistant(data, at, id)
            case "tool.execution_start":  # repeats the request, unless that was lost
                call_id = get_str(data, "toolCallId")
                if not transcript.find_tool_call(call_id) and call_id not in self._escapes:
                    add_call(
                        transcript, transcript.get_or_add_response(at), call_id, data["toolName"], data.get("arguments")
                    )
            case "tool.execution_complete":
                self._result(data, at, id)
            case "assistant.turn_start":
                self._reply = self._thinking = None
            case "assistant.reasoning":
                self._reasoning(data["content"], at)
            case "user.message":
                self._user(data, at, id)
            case "tool.user_requested":
                detail = {"text": f"!{get_str(data, 'arguments', 'command')}", "input": data.get("arguments")}
                self._escapes[get_str(data, "toolCallId")] = detail
                transcript.add_event("command", detail, at, turn_id=id)
            case "session.usage_record":
                self.spend_unused_usage()
                self._usage_record, self._ledger.itemised = event, True
            case "session.shutdown":
                self._shutdown(data, at, id)
            case "session.start" | "session.resume":
                transcript.model = data.get("selectedModel") or transcript.model
                self._move(get_dict(data, "context"))
            case "session.binary_asset":
                self._assets[data["assetId"]] = data
            case "session.import_legacy":
                add_timeline(transcript, data["legacySession"])
            case "session.title_changed":
                transcript.title = data["title"]
            case "system.message":
                if data["content"] not in self._system_prompts:
                    self._system_prompts.add(data["content"])
                    transcript.add_event("context", data["content"], at, turn_id=id)
            case _ if kind.startswith(BOOKKEEPING):
                pass
            case _ if kind in EVENTS or kind.startswith(FAMILIES):
                self._event(kind, data, at, id)
            case _:
                transcript.add_unknown_record(event, at)

    def spend_unused_usage(self) -> None:
        """A request that ended without a message still cost tokens."""
        if record := self._usage_record:
            self._spend(self.transcript.add_response(record.get("timestamp"), turn_id=record.get("id")), {})
            self.transcript.close_response()

    def _spend(self, turn: TurnDraft, message: Record) -> None:
        usage, self._usage_record = get_dict(self._usage_record, "data", "usage"), {}
        self.transcript.set_model(turn, get_str(message, "model") or get_str(usage, "model") or turn.model)
        self.transcript.set_provider(turn, get_str(usage, "providerType"))
        is_counted = self._ledger.itemised and "chunkIndex" in message  # one record covers all of a response's chunks
        add_usage(self.transcript, turn, usage or ({} if is_counted else message))
        self._ledger.note(turn)

    def _move(self, context: Record) -> None:
        if cwd := context.get("cwd"):
            self.transcript.cwd, self.transcript.git_branch = cwd, context.get("branch")

    def _event(self, kind: str, data: Record, at: object, id: object) -> None:
        if kind == "session.model_change":
            previous, self.transcript.model = self.transcript.model, data.get("newModel")
            if previous == self.transcript.model:
                return
        elif kind == "session.context_changed":
            self._move(data)
        key = next((key for key in READABLE_KEYS if get_str(data, key)), "")
        detail = {"text": data.get(key, kind), "type": kind, **omit_keys(data, {key})}
        failed = kind == "session.compaction_complete" and data.get("success") is False
        turn = self.transcript.add_event("error" if failed else EVENTS.get(kind, "context"), detail, at, turn_id=id)
        if spent := get_dict(data, "compactionTokensUsed"):
            self.transcript.set_model(turn, get_str(spent, "model") or get_str(self.transcript.model))
            add_usage(self.transcript, turn, spent)

    def _user(self, data: Record, at: object, id: object) -> None:
        """`transformedContent` is left out: it is the prompt again, with the time and reminders."""
        self.spend_unused_usage()
        self._reply = self._thinking = None
        content = data["content"]
        injected = data.get("isAutopilotContinuation") or (data.get("source") or "user") != "user"
        if not self.transcript.parent_id and (injected or content.startswith("<skill-context")):
            self.transcript.add_event("context", content, at, turn_id=id)
            return
        text, wrappers = _unwrap(content)
        attached = get_records(data, "attachments")
        files = [item.get("path") or item.get("filePath") for item in attached]
        quoted = [item for item in attached if item.get("type") not in ("file", "directory", "blob")]
        context = {"text": wrappers, "attachments": quoted} if quoted else wrappers
        self.transcript.add_prompt(
            text, at, turn_id=id, context_files=files, attachments=self._binaries(attached), injected_context=context
        )

    def _binaries(self, references: list[Record]) -> list[AttachmentDraft]:
        return [
            create_attachment(
                item.get("displayName"),
                item.get("mimeType") or get_nested(asset, "mimeType"),
                get_nested(asset, "data"),
            )
            for item in references
            if (asset := self._assets.get(get_str(item, "assetId"), item)).get("data") or "assetId" in item
        ]

    def _reasoning(self, thought: str, at: object) -> None:
        turn = self._reply or self._thinking
        if turn is None:
            turn = self._thinking = self.transcript.add_response(at)
        if thought not in turn.reasoning:
            self.transcript.append_reasoning(turn, thought)

    def _assistant(self, data: Record, at: object, id: object) -> None:
        transcript = self.transcript
        turn = transcript.add_response(
            at, turn_id=self._usage_record.get("id") or id
        )  # an export may have met the record alone
        if self._thinking:
            transcript.append_reasoning(turn, self._thinking.reasoning)
            transcript.discard_turn(self._thinking)
        self._reply, self._thinking = turn, None
        self._reasoning(get_str(data, "reasoningText"), at)
        transcript.append_text(turn, data.get("content"))
        for request in get_records(data, "toolRequests"):
            add_call(transcript, turn, request.get("toolCallId"), request.get("name"), request.get("arguments"))
        self._spend(turn, data)

    def _result(self, data: Record, at: object, id: object) -> None:
        escape = self._escapes.pop(get_str(data, "toolCallId"), None)
        if escape is None and not data.get("isUserRequested"):
            self._reply = None
            turn = add_result(self.transcript, data)
            self.transcript.add_attachments(turn, self._binaries(get_records(data, "result", "binaryResultsForLlm")))
            return
        if escape is None:
            self.transcript.add_event("command", escape := {"text": "!"}, at, turn_id=id)
        escape["text"] += "\n" + (get_str(data, "result", "content") or get_str(data, "error", "message"))
        escape.update(get_dict(data, "shellExecution"))

    def _shutdown(self, data: Record, at: object, id: object) -> None:
        self.spend_unused_usage()
        for model, remainder in self._ledger.close_run(get_dict(data, "modelMetrics")):
            turn = self.transcript.add_event(
                "context", "Usage that is stored only as a total", at, turn_id=f"{id}-{model}"
            )
            self.transcript.set_model(turn, model)
            add_usage(self.transcript, turn, remainder)


def _unwrap(content: str) -> tuple[str, str]:
    """What was typed, and the blocks that early releases put around it."""
    leading, text = split_leading_elements(content, ("agent_instructions",))
    end = len(text)
    while tag := next((tag for tag in TRAILING_TAGS if text[:end].rstrip().endswith(f"</{tag}>")), None):
        if (start := text.rfind(f"\n<{tag}>", 0, end)) < 0:
            break
        end = len(text[:start].rstrip())
    return text[:end], "\n".join((*leading, text[end:].strip())).strip()
