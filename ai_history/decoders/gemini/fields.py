"""The stored fields that Gemini CLI's decoder consumes or drops. Qwen Code shares the tables of parts."""

from ai_history.decoders.base import FieldTable

MEDIA_FIELDS = FieldTable(
    consumed="[str] text inlineData.displayName inlineData.mimeType inlineData.data fileData.fileUri fileData.mimeType"
)
PART_FIELDS = FieldTable(
    consumed="""functionCall.id functionCall.name functionCall.args
        functionResponse.id functionResponse.name functionResponse.response""",
    encoded="thought",
    opaque="thoughtSignature",
    nested={"": MEDIA_FIELDS, "functionResponse.parts": MEDIA_FIELDS},
)
MESSAGE_FIELDS = FieldTable(
    consumed="model thoughts.subject thoughts.description toolCalls",
    encoded="id timestamp type",
    nested={"content": PART_FIELDS, "displayContent": PART_FIELDS},
)
CALL_FIELDS = FieldTable(
    consumed="id name args agentId resultDisplay",
    encoded="[status=success].status [status=error].status [status=scheduled].status",
    duplicate="displayName description",  # the tool's manual, or a rendering of `args`
    bookkeeping="renderOutputAsMarkdown",
    nested={"result": PART_FIELDS},
)
HEADER_FIELDS = FieldTable(consumed="sessionId summary messages history", bookkeeping="lastUpdated")
LOG_ENTRY_FIELDS = FieldTable(consumed="sessionId message timestamp", encoded="type", bookkeeping="messageId")
# A context sync copies earlier messages, and adds template responses, which have no model.
UNREAD_FIELDS = FieldTable(
    duplicate="$patch $set.messages",
    bookkeeping="[type=gemini][model=null].content startTime",  # a resume writes another header
    encoded="$rewindTo role",
    template_text=r"Output too large\. Showing .*|\.\.\. \[[\d,]+ characters omitted\] \.\.\.",
)
