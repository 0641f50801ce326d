"""The record types and fields of a transcript that do not become a turn's metadata."""

from ai_history.decoders.base import CONTENT_BLOCK_FIELDS, CONTENT_FIELDS, FieldTable

DUPLICATE_TYPES = {"call-started", "declined-call", "last-prompt", "tools-used", "content-replacement"}
# Raw API requests, file backups and application state.
BOOKKEEPING_TYPES = {
    *("api-request", "api-request-shape", "api-request-blob", "api-request-route", "api-request-resumed"),
    *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "atis-latch", "speculation-accept"),
    *("data-flow-records", "data-flow-incomplete", "observer-ref", "isolation-latch", "resume-head-vouch"),
    *("artifact-comment-monitor", "artifact-autoreact-ledger", "history-suppression"),
}
# Rewritten repeatedly. The last record of each type is kept in the session's metadata.
STATE_TYPES = {
    *("cost-state", "mode", "permission-mode", "memory-mode", "repl-mode", "worktree-state", "dev-mods"),
    *("agent-name", "agent-color", "agent-setting", "bridge-session", "session-owner", "hybrid-organization"),
    *("derived-from", "fork-context-ref", "goal-state", "task-summary", "session-branch"),
    *("active-leaf", "token-stats", "runtime-config", "workspace-directories"),  # Qoder
}

# The keys that a `system` record shares with other records, and that its `detail` therefore omits.
ENVELOPE_KEYS = {
    *("uuid", "parentUuid", "logicalParentUuid"),
    *("type", "timestamp", "sessionId", "session_id", "cwd", "gitBranch", "version", "isSidechain", "isMeta"),
    *("userType", "entrypoint", "slug", "agentId", "forkedFrom", "content"),
}
UNTIMED_FIELDS = FieldTable(
    consumed="cwd gitBranch version slug",
    encoded="""type uuid parentUuid logicalParentUuid isSidechain forkedFrom.sessionId forkedFrom.messageUuid
        message.role message.type""",
    duplicate="sessionId session_id agentId",
    bookkeeping="userType",
)
ENVELOPE_FIELDS = FieldTable(consumed="timestamp", nested={"": UNTIMED_FIELDS})
RESPONSE_FIELDS = FieldTable(
    consumed="""message.model message.content[type=fallback] message.content.tool_use_id
        message.content[type=web_search_tool_result].content message.content[type=web_fetch_tool_result].content""",
    encoded="apiBlockIndex isApiErrorMessage message.content.caller[type=direct].type",
    duplicate="message.usage",  # every record of a response repeats it; the final one is kept whole
    bookkeeping="[type=assistant].timestamp",  # those of a response's first and last record are kept
    nested={"": ENVELOPE_FIELDS, "message.content.content": CONTENT_FIELDS, "message.content": CONTENT_BLOCK_FIELDS},
)
USER_FIELDS = FieldTable(
    encoded="isMeta isCompactSummary",
    nested={"": ENVELOPE_FIELDS, "message.content": CONTENT_BLOCK_FIELDS},
)
SUMMARY_FIELDS = FieldTable(
    encoded="isCompactSummary", nested={"": UNTIMED_FIELDS, "message.content": CONTENT_BLOCK_FIELDS}
)
RESULT_FIELDS = FieldTable(
    consumed="toolUseResult",
    encoded="promptId sourceToolAssistantUUID",
    duplicate="entrypoint toolUseResult[str] toolUseResult.file.content toolUseResult.file.base64",
    nested={"": UNTIMED_FIELDS, "message.content": CONTENT_BLOCK_FIELDS},
)
ATTACHMENT_FIELDS = FieldTable(consumed="attachment", duplicate="rendered renderedRole", nested={"": ENVELOPE_FIELDS})
QUEUED_COMMAND_FIELDS = FieldTable(
    duplicate="rendered renderedRole", nested={"": ENVELOPE_FIELDS, "attachment.prompt": CONTENT_BLOCK_FIELDS}
)
SYSTEM_FIELDS = FieldTable(consumed="content", encoded="isMeta", nested={"": ENVELOPE_FIELDS})
QUEUE_FIELDS = FieldTable(nested={"": ENVELOPE_FIELDS, "content": CONTENT_BLOCK_FIELDS})
TITLE_FIELDS = FieldTable(consumed="customTitle aiTitle summary", encoded="leafUuid", nested={"": ENVELOPE_FIELDS})
ALL_FIELDS = FieldTable()

UNREAD_FIELDS = FieldTable(
    # A `progress` record copies a child's message, a queued prompt is stored again when it is sent, and a `summary`
    # titles another file. `history.jsonl` is read only for sessions without a transcript.
    duplicate=" ".join(f"[type={name}]" for name in (*DUPLICATE_TYPES, "progress", "queue-operation", "summary")),
    bookkeeping=" ".join(f"[type={name}]" for name in (*BOOKKEEPING_TYPES, *STATE_TYPES)),
)
