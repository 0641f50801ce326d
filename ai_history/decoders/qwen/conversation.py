"""Conversion of a log's records to turns."""

from itertools import pairwise

from ai_history.decoders.base import (
    Event,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    read_jsonl,
    read_sidecar_json,
)
from ai_history.decoders.gemini.conversation import SUMMARY_ACKNOWLEDGEMENT
from ai_history.decoders.gemini.fields import PART_FIELDS
from ai_history.decoders.gemini.prompts import extract_texts, normalize_parts
from ai_history.decoders.gemini.responses import add_parts, add_result, add_usage
from ai_history.decoders.qwen.chain import find_rewound_indexes, join_fragments
from ai_history.decoders.qwen.prompts import PromptReader

TOKEN_KEYS = (
    *("promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount"),
    *("cachedContentTokenCount", "thoughtsTokenCount", "totalTokenCount"),
)
TELEMETRY_TOKEN_KEYS = (
    *("input_token_count", "tool_token_count", "output_token_count"),
    *("cached_content_token_count", "thoughts_token_count", "total_token_count"),
)
# Records that yield no turn. The parent links represent a rewind.
BOOKKEEPING_SUBTYPES = {"ui_telemetry", "attribution_snapshot", "file_history_snapshot", "turn_result", "rewind"}
RECORD_FIELDS = FieldTable(
    consumed="""sessionId cwd gitBranch version model forkedFrom.sessionId toolCallResult.callId
        toolCallResult.resultDisplay systemPayload.displayText systemPayload.rawCommand systemPayload.customTitle
        systemPayload.outputHistoryItems systemPayload.info [type=user].timestamp [type=assistant].timestamp""",
    encoded="""uuid parentUuid type message.role isSidechain systemPayload.phase [type=system].timestamp
        [type=system].provenance [provenance=real_user].provenance [provenance=assistant_output].provenance
        [provenance=tool_result].provenance toolCallResult[status=success].status
        toolCallResult[status=error].status""",
    duplicate="""forkedFrom.messageUuid systemPayload.compressedHistory systemPayload.uiEvent.response_text
        systemPayload.uiEvent.function_args toolCallResult.responseParts""",
    bookkeeping="[subtype=attribution_snapshot] [subtype=file_history_snapshot]",
    nested={"message.parts": PART_FIELDS},
)
SIDECAR_FIELDS = FieldTable(bookkeeping="lastUpdatedAt")


def read_log(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    sidecar = read_sidecar_json(source.related_files[0])
    if get_nested(sidecar, "source") in ("manual", "auto"):  # not a copy of the first prompt; the log overrides it
        builder.title = sidecar.get("displayName")
    if source.parent_id:
        builder.title = get_str(sidecar, "description") or get_str(sidecar, "agentType")
        builder.model = get_nested(sidecar, "persistedCliFlags", "model")
    builder.add_session_metadata(sidecar, SIDECAR_FIELDS)
    reader = _LogReader(builder)
    records = join_fragments(read_jsonl(source.path))
    rewound_indexes = find_rewound_indexes(records)
    for index, record in enumerate(records):
        builder.is_active, builder.is_inherited = index not in rewound_indexes, "forkedFrom" in record
        builder.cwd, builder.git_branch = record.get("cwd") or builder.cwd, record.get("gitBranch")
        builder.agent_version = record.get("version")
        builder.origin_id = get_nested(record, "forkedFrom", "sessionId") or builder.origin_id
        with builder.guard_record(record, RECORD_FIELDS):
            reader.read(record, record.get("timestamp"), record.get("uuid"))
    return builder


class _LogReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        path = builder.source.path
        self._tmp_directory = (
            next((directory for directory in path.parents[2:4] if directory.name == "projects"), path).parent / "tmp"
        )
        self._prompts = PromptReader(builder, self._tmp_directory)

    def read(self, record: Record, timestamp: object, turn_id: object) -> None:
        match record.get("type"):
            case "user":
                self._prompts.add(record, timestamp, turn_id)
            case "assistant":
                self._add_response(record, timestamp, turn_id)
            case "tool_result":
                self._add_results(normalize_parts(record["message"]["parts"]), get_dict(record, "toolCallResult"))
            case "system" if texts := extract_texts(get_nested(record, "message", "parts")):
                self._builder.add_event(
                    "context", {"subtype": record["subtype"], "text": "\n".join(texts)}, timestamp, turn_id=turn_id
                )
            case "system":
                self._add_system_record(record["subtype"], get_dict(record, "systemPayload"), timestamp, turn_id)
            case _:
                self._builder.add_unknown_record(record, timestamp)

    def _add_response(self, record: Record, timestamp: object, turn_id: object) -> None:
        builder = self._builder
        if builder.parent_id and "usageMetadata" not in record:  # a child's calls are separate records
            turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
        else:
            turn = builder.add_response(timestamp, turn_id=turn_id, model=record.get("model"))
        add_parts(builder, turn, normalize_parts(get_nested(record, "message", "parts")))
        add_usage(builder, turn, record.get("usageMetadata"), TOKEN_KEYS)

    def _add_results(self, parts: list[Record], outcome: Record) -> None:
        responses = [response for part in parts if (response := get_dict(part, "functionResponse"))] or [{}]
        extra_parts = [part for part in parts if not get_dict(part, "functionResponse")]
        for response in responses:
            call_id = response.get("id") or outcome.get("callId")
            has_outcome = len(responses) == 1 or call_id == outcome.get("callId")
            add_result(
                self._builder, call_id, response, extra_parts, outcome if has_outcome else {}, self._tmp_directory
            )
            extra_parts = []

    def _add_system_record(self, subtype: str, payload: Record, timestamp: object, turn_id: object) -> None:
        builder = self._builder
        match subtype, payload:
            case "ui_telemetry", {"uiEvent": {"event.name": "qwen-code.api_error"} as failure}:
                builder.add_event(
                    "error", {"text": failure.get("error_message"), **failure}, timestamp, turn_id=turn_id
                )
            case "ui_telemetry", {"uiEvent": {"event.name": "qwen-code.api_response"} as request}:
                prompt_id = get_str(request, "prompt_id")
                if prompt_id.startswith(("compress-", "side-query")):  # no response repeats these counts
                    purpose = "compression" if prompt_id.startswith("compress-") else "side query"
                    turn = builder.add_event("context", f"Usage of a {purpose}", timestamp, turn_id=turn_id)
                    builder.set_model(turn, get_str(request, "model"))
                    add_usage(builder, turn, request, TELEMETRY_TOKEN_KEYS)
            case _ if subtype in BOOKKEEPING_SUBTYPES:
                pass
            case "at_command", {"status": "error"}:
                builder.add_event("error", {"text": payload.get("message"), **payload}, timestamp, turn_id=turn_id)
            case "at_command", _:
                self._prompts.mentions = payload
            case "slash_command", {"phase": "invocation", "rawCommand": str(command)}:
                turn = builder.add_event("command", command, timestamp, turn_id=turn_id)
                self._prompts.command = turn if payload.get("sentToModel") else None
            case "slash_command", {"phase": "result"}:
                if items := get_list(payload, "outputHistoryItems"):
                    text = "\n".join(filter(None, (get_str(item, "text") for item in items)))
                    builder.add_event(
                        "notice" if text else "context", {"text": text, "items": items}, timestamp, turn_id=turn_id
                    )
            case "chat_compression", _:  # the rest of its history is boilerplate and copies
                builder.add_event(
                    "compaction",
                    {"text": _extract_summary(payload), **get_dict(payload, "info")},
                    timestamp,
                    turn_id=turn_id,
                )
            case "custom_title", {"customTitle": title}:
                builder.title = title
            case _:
                self._prompts.is_delegated |= subtype == "parent_session"
                event: Event = "change" if subtype == "session_model" else "context"
                builder.add_event(event, {"subtype": subtype, **payload}, timestamp, turn_id=turn_id)


def _extract_summary(compression: Record) -> str:
    """Return the summary in `compression`. Startup context may precede it; a fast compression has none."""
    entries = (extract_texts(entry.get("parts")) for entry in get_records(compression, "compressedHistory"))
    return next(
        ("\n".join(texts) for texts, next_texts in pairwise(entries) if next_texts == [SUMMARY_ACKNOWLEDGEMENT]), ""
    )
