"""The stored fields that the Cline family's decoder consumes or drops."""

from ai_history.decoders.base import CONTENT_BLOCK_FIELDS, FieldTable

ALL_FIELDS = FieldTable()

# Task directories
ROW_FIELDS = FieldTable(
    consumed="text images files reasoning contextCondense.summary",
    encoded="type say ask ts partial",
    duplicate="modelInfo",
    bookkeeping="""conversationHistoryIndex conversationHistoryDeletedRange isCheckpointCheckedOut lastCheckpointHash
        checkpoint commandCompleted""",
)
REQUEST_FIELDS = FieldTable(
    consumed="ts modelInfo.modelId modelInfo.providerId text.streamingFailedMessage",
    encoded="type say",
    duplicate="text.request",
    bookkeeping="conversationHistoryIndex conversationHistoryDeletedRange",
)
QUESTION_FIELDS = FieldTable(consumed="question response selected")
API_MESSAGE_FIELDS = FieldTable(
    consumed="modelInfo.modelId modelInfo.providerId reasoning_details.text reasoning_details.summary",
    encoded="role ts isSummary isTruncationMarker reasoning_details.type",
    opaque="""encrypted_content reasoning_details.data reasoning_details.signature content.signature
        content.thoughtSignature content.encrypted_content""",
    nested={"content": CONTENT_BLOCK_FIELDS},
)
TASK_SIDECAR_FIELDS = FieldTable(duplicate="task")

# Session directories
SESSION_MESSAGE_FIELDS = FieldTable(
    consumed="""modelInfo.id modelInfo.provider content[type=file].path content[type=file].content
        content[type=tool_result].name content[type=tool_result].content.result
        content[type=tool_result].content.error content[type=media].media.name content[type=media].media.mediaType
        content[type=media].media.source.data metadata.modelToolActivities.toolCallId
        metadata.modelToolActivities.toolName metadata.modelToolActivities.input metadata.modelToolActivities.output""",
    encoded="id role ts content[type=tool_result].content.success",
    duplicate="content[type=tool_result].content.query",
    nested={"content": CONTENT_BLOCK_FIELDS},
)
DOCUMENT_FIELDS = FieldTable(consumed="messages sessionId system_prompt origin.version", bookkeeping="updated_at")
MANIFEST_FIELDS = FieldTable(
    consumed="session_id cwd metadata.title metadata.git.branch",
    duplicate="prompt metadata.prompt metadata.systemPrompt",
    bookkeeping="pid messages_path",
)
SUMMARY_FIELDS = FieldTable(consumed="summary generatedAt", encoded="kind")
COMPACTION_FILE_FIELDS = FieldTable(duplicate=r"*\.compaction\.json")  # apart from the summary
