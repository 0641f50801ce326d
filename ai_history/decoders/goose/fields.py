"""The stored fields of goose's records that are not exported as metadata."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable

RESULT_ITEM_FIELDS = FieldTable(consumed="resource.text", encoded="annotations.audience", nested={"": CONTENT_FIELDS})
BLOCK_FIELDS = FieldTable(
    consumed="""[type=thinking].thinking [type=document].data [type=document].name [type=document].mimeType
        [type=toolRequest].id toolCall.value.name toolCall.value.arguments toolCall.error
        [type=toolResponse].id toolResult.error toolResult.value._meta toolResult.value.structuredContent
        [type=null].tool_name [type=null].arguments [type=null].tool_result""",
    encoded="toolCall.status toolResult.status toolResult.value.isError annotations.audience",
    duplicate="toolResult.value.structuredContent.stdout toolResult.value.structuredContent.stderr",
    opaque="[type=thinking].signature [type=redactedThinking]",
    nested={
        "": CONTENT_FIELDS,
        "toolResult.value": RESULT_ITEM_FIELDS,
        "toolResult.value.content": RESULT_ITEM_FIELDS,
    },
)
MESSAGE_FIELDS = FieldTable(
    consumed="metadata.inference.provider metadata.inference.requestedModel origin session_id",
    encoded="id role created metadata.userVisible",
    bookkeeping="timestamp metadata.agentVisible",  # a compaction rewrites both
    nested={"content": BLOCK_FIELDS},
)
SESSION_FIELDS = FieldTable(
    consumed="working_dir",
    duplicate="message_count",
    # The extension list contains tool descriptions and may contain environment variables.
    bookkeeping="updated_at extension_data.enabled_extensions\\.v0",
)
LEDGER_FIELDS = FieldTable(consumed="session_id model", bookkeeping="id")
UNREAD_FIELDS = FieldTable(
    encoded="messages.message_id messages.created_timestamp messages.metadata_json.userVisible",
    duplicate="usage_ledger",  # repeats the usage of responses; the rows of compactions are exported
    bookkeeping="schema_version provider_inventory_* messages.id",
)
