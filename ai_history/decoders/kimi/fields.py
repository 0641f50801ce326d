"""The stored fields of Kimi's records that are not exported as metadata."""

from ai_history.decoders.base import FieldTable

MEDIA_KEYS = ("image_url", "imageUrl", "video_url", "videoUrl", "audio_url", "audioUrl")

PART_FIELDS = FieldTable(
    consumed="[str] text think",
    encoded=" ".join(("type", *(f"{key}.url" for key in MEDIA_KEYS))),
    opaque="encrypted",
)
CALL_FIELDS = FieldTable(consumed="id name arguments function.name function.arguments", encoded="type")
MESSAGE_FIELDS = FieldTable(
    consumed="id tool_call_id toolCallId",
    encoded="role isError origin[kind=user].kind",
    nested={"content": PART_FIELDS, "tool_calls": CALL_FIELDS, "toolCalls": CALL_FIELDS},
)
LOOP_EVENT_FIELDS = FieldTable(
    consumed="model provider toolCallId name args result",
    encoded="type uuid stepUuid parentUuid block callIndex",
    duplicate="argsRaw display",
    bookkeeping="[type=content.part].startedAt [type=content.part].durationMs",  # per chunk of a stream
    nested={"part": PART_FIELDS},
)
CODE_RECORD_FIELDS = FieldTable(
    consumed="systemPrompt [type=usage.record].model [type=turn.ended].error",
    encoded="""type agentId [type=context.append_loop_event].time [type=context.append_message].time
        [type=usage.record].time""",
    duplicate="""[type=turn.prompt] [type=turn.steer] [type=agent.message.appended] [type=context.undone]
        [type=subagent.completed].resultSummary [type=context.apply_compaction].contextSummary""",
    bookkeeping="""tools [type=changeNotifier.snapshot] [type=llm.tools_snapshot] [type=tools.settled]
        [type=tool_select.initialized] [type=file_history.tracked] [type=file_history.checkpoint]
        [type=context.update_token_count]""",
    nested={
        "[type=context.append_loop_event].event": LOOP_EVENT_FIELDS,
        "[type=context.append_message].message": MESSAGE_FIELDS,
        "[type=context.apply_compaction].summary": FieldTable(consumed="[str]", nested={"": MESSAGE_FIELDS}),
    },
)
CLI_MESSAGE_FIELDS = FieldTable(
    consumed="[type=ToolResult].payload.tool_call_id [type=ToolResult].payload.return_value",
    encoded="type",
    duplicate="[type=ToolCallRequest] [type=ToolCallPart].payload.arguments_part",
    bookkeeping="[type=StepBegin] [type=StatusUpdate].payload.mcp_status",
    nested={
        "payload.user_input": PART_FIELDS,
        "[type=ContentPart].payload": PART_FIELDS,
        "[type=ToolCall].payload": CALL_FIELDS,
    },
)
CLI_RECORD_FIELDS = FieldTable(
    encoded="timestamp message[type=SubagentEvent].type",
    nested={
        "message": CLI_MESSAGE_FIELDS,
        "message[type=SubagentEvent].payload.event": CLI_MESSAGE_FIELDS,
    },
)
STATE_FIELDS = FieldTable(
    consumed="id cwd workDir title custom_title",
    duplicate="lastPrompt",
    bookkeeping="agents updatedAt updated_at wire_mtime",
)
PRESERVED_FIELDS = FieldTable()
UNREAD_FIELDS = FieldTable(
    # Context files are read only where the wire file has no copy; a child's own wire file replaces `SubagentEvent`.
    duplicate="context* message[type=SubagentEvent]",
    bookkeeping="[role=_checkpoint] [role=_usage]",
)
