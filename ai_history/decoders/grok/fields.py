"""The stored fields of Grok Build that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable

RAW_OUTPUT_FIELDS = FieldTable(
    consumed="exit_code",
    encoded="type",
    duplicate="""output output_for_prompt stdout stderr command description FileContent.content
        FileContent.content_concise FileContent.raw_output EditsApplied""",
    bookkeeping="output_file",
)
UPDATE_FIELDS = FieldTable(
    consumed="""toolCallId [sessionUpdate=tool_call].rawInput content.text content.data content.mimeType
        content.content.text content.content.data content.content.mimeType content[type=diff].path
        content[type=diff].oldText content[type=diff].newText content._meta.displayText""",
    encoded="""sessionUpdate status content.type content.content.type content._meta.bash_command _meta.promptIndex
        _meta.hostTurn _meta.hideFromScrollback _meta.modelId""",
    # An update without a final status changes only the display of a call.
    duplicate="""_meta.x\\.ai/tool [sessionUpdate=tool_call].title [sessionUpdate=tool_call_update][status=null]
        [sessionUpdate=tool_call_update][status=pending] [sessionUpdate=tool_call_update][status=in_progress]""",
    nested={"rawOutput": RAW_OUTPUT_FIELDS},
)
ENVELOPE_FIELDS = FieldTable(
    encoded="timestamp method params._meta.eventId",
    duplicate="params.sessionId params._meta.updateType params._meta.updateParams",
    bookkeeping="""params._meta.chunkId params._meta.promptId params._meta.streamStartMs params._meta.turnStartMs
        params._meta.totalTokens params.update.availableCommands""",
)
# A tool result keeps its time, which no turn has.
RESULT_LINE_FIELDS = FieldTable(nested={"": ENVELOPE_FIELDS, "params.update": UPDATE_FIELDS})
LINE_FIELDS = FieldTable(encoded="params._meta.agentTimestampMs", nested={"": RESULT_LINE_FIELDS})
EVENT_LINE_FIELDS = FieldTable(consumed="params.update params._meta.agentTimestampMs", nested={"": ENVELOPE_FIELDS})
SUMMARY_FIELDS = FieldTable(
    consumed="info.id info.cwd head_branch head_commit",
    bookkeeping="grok_home num_messages num_chat_messages next_trace_turn",
)
CHAT_ROW_FIELDS = FieldTable(
    consumed="""model_id tool_call_id tool_calls.id tool_calls.name tool_calls.arguments summary.text
        content[type=image].url images.url""",
    encoded="type summary.type images.type",
    opaque="encrypted_content",
    nested={"content": CONTENT_FIELDS},
)
AGENT_HOST_FIELDS = FieldTable(consumed="title", bookkeeping="manifest.latestRootBlobIdHex")
AGENT_HOST_USAGE_FIELDS = FieldTable(duplicate="usage.sessionId usage.session")  # the sum of `usage.turns`
UNREAD_FIELDS = FieldTable(
    bookkeeping="cursorDiskKV.key ItemTable.key latestRootBlobIdHex",
    duplicate="usage\\.json.sessionId usage\\.json.session",
    opaque="cursorDiskKV.value[str]",  # protobuf nodes
)
