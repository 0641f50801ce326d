"""The stored fields of the Cursor editor that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import CONTENT_BLOCK_FIELDS, FieldTable, Record
from ai_history.decoders.cursor.prompts import CONTEXT_KEYS

URI_FIELDS = FieldTable(consumed="[str] path", encoded="$mid scheme authority", duplicate="fsPath external")
TOOL_FIELDS = FieldTable(
    consumed="name toolCallId rawArgs params result error additionalData userDecision",
    encoded="tool",
    duplicate="toolCallBinary",
)
HEADER_FIELDS = FieldTable(
    encoded="type bubbleId", duplicate="grouping", bookkeeping="contentHeightHint serverBubbleId"
)
BUBBLE_FIELDS = FieldTable(
    consumed=f"""text rawText delegate.a thinking[str] thinking.text allThinkingBlocks[str] allThinkingBlocks.text
        errorDetails serviceStatusUpdate conversationSummary.summary cachedConversationSummary.summary
        codeBlocks.content {" ".join(f"{key} context.{key}" for key in CONTEXT_KEYS)}""",
    encoded="type bubbleId id capabilityType isSimulatedMsg",
    duplicate="richText initText context.mentions",
    bookkeeping="_v checkpointId afterCheckpointId supportedTools capabilityStatuses capabilitiesRan",
    opaque="conversationState thinking.signature allThinkingBlocks.signature",
    nested={"toolFormerData": TOOL_FIELDS, "header": HEADER_FIELDS, "codeBlocks.uri": URI_FIELDS},
)
CHAT_FIELDS = FieldTable(
    consumed="""name chatTitle conversation conversationMap bubbles fullConversationHeadersOnly
        latestConversationSummary.summary.summary""",
    encoded="composerId tabId type headerLog.count headerLog.chunkCount headerLog.chunkSize workspaceIdentifier.id",
    # The top-level text, its context and the queue are unsent input.
    bookkeeping="""[type=null].text [type=head].text richText [type=null].context queueItems capabilities
        originalFileStates originalModelLines codeBlockData recency""",
    opaque="blobEncryptionKey speculativeSummarizationEncryptionKey conversationState",
    nested={"workspaceIdentifier.uri": URI_FIELDS},
)
TRANSCRIPT_FIELDS = FieldTable(
    consumed="[type=turn_ended].error",
    encoded="role type status",
    template_text=r"\[REDACTED\]",
    nested={"message.content": CONTENT_BLOCK_FIELDS},
)
# Login tokens, editor state and the model's copy of each chat.
UNREAD_FIELDS = FieldTable(
    duplicate="""cursorDiskKV.value[role=user] cursorDiskKV.value[role=assistant] cursorDiskKV.value[role=tool]
        ItemTable.value[commandType=4] params.parsingResult additionalData.precomputedDiff""",
    bookkeeping="""cursorDiskKV.key cursorDiskKV.value[role=system] ItemTable.key ItemTable.value[str]
        selectedComposerIds lastFocusedComposerIds""",
)


def omit_encryption_keys(record: Record) -> Record:
    """Return `record` without its encryption keys, including those that no field table lists yet."""
    return {key: value for key, value in record.items() if not key.endswith("EncryptionKey")}
