"""The stored fields of the Copilot CLI that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import FieldTable

TIMELINE_ENTRY_FIELDS = FieldTable(
    consumed="text callId name arguments result", encoded="type id timestamp result.type"
)
DOCUMENT_FIELDS = FieldTable(consumed="sessionId timeline", duplicate="chatMessages")
ENVELOPE_FIELDS = FieldTable(encoded="type id parentId agentId checkpoint data.parentToolCallId")
EVENT_FIELDS = FieldTable(
    consumed="""[type=user.message].timestamp [type=user.message].data.content [type=assistant.message].timestamp
        [type=assistant.message].data.content data.reasoningText [type=assistant.reasoning].data.content
        data.toolRequests.toolCallId data.toolRequests.name data.toolRequests.arguments
        [type=tool.execution_complete].data.toolCallId [type=tool.execution_complete].data.result
        [type=tool.execution_complete].data.error.message data.shellExecution [type=session.usage_record]
        [type=system.message].data.content [type=session.binary_asset].data.data data.attachments.data
        [type=session.title_changed].data.title data.legacySession data.copilotVersion data.context.cwd
        data.context.branch data.context.headCommit [type=session.compaction_complete].data [type=session.info].data
        [type=skill.invoked].data [type=system.notification].data [type=session.task_complete].data""",
    encoded="data.toolRequests.type [type=tool.execution_complete].data.success",
    # The `model.*` events trace a request, and repeat the conversation.
    duplicate="""data.sessionId [type=tool.execution_start].data.toolCallId [type=tool.execution_start].data.toolName
        [type=tool.execution_start].data.arguments data.result.detailedContent [type=system.message].data.contentBlocks
        [type=model.message] [type=model.messages_snapshot] [type=model.response] [type=model.model_call_started]
        [type=model.model_call_success] [type=model.turn_started] [type=model.turn_ended]""",
    bookkeeping="[type=assistant.turn_start] [type=assistant.turn_end] [type=session.journal_link]",
    opaque="data.reasoningOpaque data.encryptedContent",
    nested={"": ENVELOPE_FIELDS},
)
SESSION_FIELDS = FieldTable(consumed="id cwd branch assistant_usage_events.session_id", bookkeeping="updated_at")
