"""The stored fields of Kiro's layouts that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable

# CLI log
LOG_BLOCK_FIELDS = FieldTable(
    consumed="""data[str] data.text data.toolUseId data.name data.input data.content.data [kind=image].data.source
        [kind=image].data.format""",
    encoded="kind data.status data.content.kind data.content.data.exit_status data.source.kind",
    opaque="data.signature data.redactedContent",
)
LOG_LINE_FIELDS = FieldTable(
    consumed="data.meta.timestamp data.summary",
    encoded="kind version data.message_id",
    duplicate="data.results data.messages_snapshot",
    nested={"data.content": LOG_BLOCK_FIELDS},
)
LOG_RUN_FIELDS = FieldTable(encoded="message_ids", duplicate="result.Ok")
LOG_SIDECAR_FIELDS = FieldTable(
    consumed="session_id cwd title", nested={"session_state.conversation_metadata.user_turn_metadatas": LOG_RUN_FIELDS}
)

# CLI database
USER_MESSAGE_FIELDS = FieldTable(
    consumed="""content.*.prompt content.*.tool_use_results.tool_use_id content.*.tool_use_results.content images
        additional_context""",
    encoded="content.*.tool_use_results.status",
)
ASSISTANT_MESSAGE_FIELDS = FieldTable(
    consumed="*.message_id *.content *.thinking.text *.tool_uses.id *.tool_uses.name *.tool_uses.args",
    opaque="*.thinking.signature *.thinking.redacted_content",
)
HISTORY_ENTRY_FIELDS = FieldTable(consumed="user assistant request_metadata.model_id")
CONVERSATION_FIELDS = FieldTable(
    consumed="conversation_id history next_message latest_summary[str] tangent_state.main_history",
    duplicate="transcript tangent_state.main_transcript",
    bookkeeping="tools valid_history_range file_line_tracker",
)
CONVERSATION_ROW_FIELDS = FieldTable(consumed="key conversation_id value")

# Session directories
PAYLOAD_LINE_FIELDS = FieldTable(
    consumed="""payload.toolCallId payload.toolName payload.args payload.documents payload.images.data
        payload.images.mimeType payload.prompt payload.response payload[type=tool_result].content""",
    encoded="id payload.type payload.operationType payload.success",
    nested={"payload[type=user].content": CONTENT_FIELDS, "payload[type=assistant].content": CONTENT_FIELDS},
)
SESSION_HEADER_FIELDS = FieldTable(consumed="id title")

# IDE workspace sessions, executions and chat files
WORKSPACE_ENTRY_FIELDS = FieldTable(
    consumed="contextItems.content",
    encoded="message.role message.id",
    duplicate="editorState promptLogs.prompt promptLogs.completion",
    nested={"message.content": CONTENT_FIELDS},
)
WORKSPACE_SESSION_FIELDS = FieldTable(consumed="sessionId title history workspaceDirectory", bookkeeping="config")
ACTION_FIELDS = FieldTable(
    consumed="[actionType=say].output.message [actionType=reasoning].output.message",
    encoded="actionType actionId",
    duplicate="executionId chatSessionId",
)
TOOL_ACTION_FIELDS = FieldTable(consumed="input output", nested={"": ACTION_FIELDS})
EXECUTION_FIELDS = FieldTable(consumed="actions", duplicate="input.data.messages context.messages chatSessionId")
CHAT_ENTRY_FIELDS = FieldTable(consumed="content", encoded="role")
CHAT_FIELDS = FieldTable(consumed="chat")

# The tables that contain login tokens and settings; template responses; the reference to an external output file.
UNREAD_FIELDS = FieldTable(
    bookkeeping="auth_kv state migrations",
    template_text=r"\A(?:On it|I will follow these instructions)\.\Z|.*[/\\]tool-outputs[/\\].*",
)
