"""The stored fields of pi's records that are not exported as metadata."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable

BLOCK_FIELDS = FieldTable(
    consumed="[type=thinking].thinking [type=toolCall].id [type=toolCall].name [type=toolCall].arguments",
    duplicate="partialArgs partialJson",
    opaque="thinkingSignature thoughtSignature [type=redactedThinking]",
    nested={"": CONTENT_FIELDS},
)
MESSAGE_FIELDS = FieldTable(
    consumed="""[role=assistant].provider [role=assistant].responseModel [role=assistant][responseModel=null].model
        [role=assistant].errorMessage [role=toolResult].toolCallId [role=toolResult].details
        [role=bashExecution].command [role=bashExecution].output [role=pythonExecution].code
        [role=pythonExecution].output [role=compactionSummary].summary""",
    encoded="role [role=toolResult].isError",
    duplicate="""[role=user].timestamp [role=toolResult].toolName [role=toolResult].details.truncation.content
        providerPayload""",
    nested={"content": BLOCK_FIELDS},
)
HEADER_FIELDS = FieldTable(consumed="id cwd", encoded="type")
ENTRY_FIELDS = FieldTable(
    consumed="[type=compaction].summary [type=branch_summary].summary",
    encoded="type id parentId timestamp [type=leaf]",
    # Repeats a tool call or a model change.
    duplicate="[customType=tool_execution_start] [customType=model-snapshot]",
    bookkeeping="[customType=session_exit] [customType=openclaw.cache-ttl]",
    opaque="[type=credential_pin] [type=compaction].preserveData",
    nested={"message": MESSAGE_FIELDS, "[type=custom_message].content": BLOCK_FIELDS},
)
BRANCH_POINT_FIELDS = FieldTable()
