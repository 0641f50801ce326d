"""The stored fields that do not become `metadata`."""

from ai_history.decoders.base import FieldTable

UNREAD_FIELDS = FieldTable(
    duplicate="orchestration_events orchestration_v2_projection_messages",
    bookkeeping="""[kind=context-window.updated] orchestration_v2_legacy_imports projection_projects
        provider_session_runtime orchestration_v2_projection_provider_threads""",
)
THREAD_FIELDS = FieldTable(
    consumed="thread_id title branch worktree_path",
    duplicate="payload_json.id payload_json.projectId payload_json.title payload_json.branch payload_json.createdAt",
    bookkeeping="updated_at payload_json.updatedAt",
)
_ATTACHMENT_FIELDS = FieldTable(consumed="name mimeType", encoded="id type")
_V1_PAYLOAD_FIELDS = FieldTable(
    consumed="toolCallId data",
    encoded="status itemType",
)
V1_ROW_FIELDS = FieldTable(
    consumed="text plan_markdown context_json call [call=null].payload",
    encoded="message_id plan_id activity_id created_at thread_id turn_id role kind tone sequence",
    bookkeeping="is_streaming updated_at",
    nested={"attachments_json": _ATTACHMENT_FIELDS, "payload": _V1_PAYLOAD_FIELDS},
)
V1_TURN_FIELDS = FieldTable(
    consumed="turn.checkpoint_files_json.path",
    encoded="turn.thread_id turn.turn_id turn.pending_message_id turn.assistant_message_id turn.row_id",
)
_V2_ITEM_FIELDS = FieldTable(
    consumed="text markdown context files.path",
    encoded="id messageId startedAt type threadId runId providerThreadId providerTurnId ordinal",
    bookkeeping="streaming updatedAt",
    nested={"attachments": _ATTACHMENT_FIELDS},
)
V2_ROW_FIELDS = FieldTable(
    encoded="turn_item_id thread_id run_id provider_thread_id provider_turn_id ordinal type",
    duplicate="status updated_at node_id parent_item_id",
    nested={"payload": _V2_ITEM_FIELDS},
)
_V2_RUN_FIELDS = FieldTable(
    encoded="""run_id thread_id provider_thread_id provider_turn_id ordinal payload.id payload.threadId
        payload.ordinal payload.userMessageId""",
    duplicate="payload.status payload.requestedAt",
)
V2_RUN_FIELDS = FieldTable(nested={"run": _V2_RUN_FIELDS, "providerTurn": _V2_RUN_FIELDS})
