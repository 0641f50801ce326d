"""The stored fields of Copilot Chat that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import FieldTable
from ai_history.decoders.copilot_chat.responses import (
    CODE_FENCE_PATTERN,
    EDIT_PART_KINDS,
    NOTICE_PART_KINDS,
    PROGRESS_PART_KINDS,
    TOOL_PART_KINDS,
)
from ai_history.decoders.copilot_chat.state import PUSH, SET


def _select_kinds(*kinds: str) -> str:
    return " ".join(f"[kind={kind}]" for kind in kinds)


MARKDOWN_FIELDS = FieldTable(
    consumed="[str] value", bookkeeping="baseUri uris isTrusted supportThemeIcons supportHtml supportAlertSyntax"
)
TOOL_PART_FIELDS = FieldTable(
    consumed="toolCallId toolSpecificData.terminalCommandState.exitCode toolSpecificData.commandLine.userEdited",
    encoded="kind isComplete subAgentInvocationId toolSpecificData.kind",
    # Labels, and display copies of the call's input and output.
    duplicate="""invocationMessage pastTenseMessage resultDetails toolSpecificData.rawInput toolSpecificData.prompt
        toolSpecificData.result toolSpecificData.command toolSpecificData.confirmation
        toolSpecificData.commandLine.original toolSpecificData.commandLine.forDisplay
        toolSpecificData.terminalCommandOutput""",
    bookkeeping="""icon source.instructions toolSpecificData.terminalTheme toolSpecificData.terminalCommandUri
        toolSpecificData.terminalCommandId toolSpecificData.terminalToolSessionId""",
)
TOOL_RESULT_FIELDS = FieldTable(
    consumed="content.value[str] content.data content.mimeType",
    encoded="$mid content.$mid",
    duplicate="content.value.node",  # the render tree, whose text is the output
)
# One call, assembled from its display part, its entry in a round, and its result.
CALL_FIELDS = FieldTable(
    consumed="toolCall.name toolCall.arguments",
    encoded="toolCall.id",
    nested={"": TOOL_PART_FIELDS, "subagentParts": TOOL_PART_FIELDS, "toolCallResult": TOOL_RESULT_FIELDS},
)
CALLS_FIELDS = FieldTable(nested={"toolInvocations.*": CALL_FIELDS})
ROUND_FIELDS = FieldTable(
    consumed="response thinking.text toolCalls timestamp modelId summary",
    opaque="thinking.id thinking.encrypted statefulMarker",
)
# A round that no response was decoded from, since the display parts have more of the text.
UNUSED_ROUND_FIELDS = FieldTable(consumed="toolCallRounds.response toolCallRounds.toolCalls")
URI_FIELDS = FieldTable(consumed="path", encoded="$mid scheme authority", duplicate="fsPath external")
ATTACHED_FILE_FIELDS = FieldTable(nested={"variables.value": URI_FIELDS, "variables.value.uri": URI_FIELDS})
PART_FIELDS = FieldTable(
    consumed=f"[kind=inlineReference].name {_select_kinds(*TOOL_PART_KINDS, *NOTICE_PART_KINDS)}",
    encoded="kind",
    duplicate=f"inlineReference {_select_kinds(*EDIT_PART_KINDS)}",
    bookkeeping=f"[kind=thinking].metadata resolveId {_select_kinds(*PROGRESS_PART_KINDS)}",
    opaque="[kind=thinking].id",
    nested={"": MARKDOWN_FIELDS, "content": MARKDOWN_FIELDS},
)
RESULT_FIELDS = FieldTable(
    consumed="""errorDetails.message metadata.toolCallRounds metadata.toolCallResults metadata.summary.text
        metadata.summaries.text""",
    duplicate="metadata.codeBlocks metadata.renderedUserMessage metadata.renderedGlobalContext metadata.sessionId",
    bookkeeping="errorDetails.confirmationButtons",
)
REQUEST_FIELDS = FieldTable(
    consumed="""requestId timestamp message[str] message.text editedFileEvents responseErrorDetails.message
        variableData.variables""",
    duplicate="message.parts slashCommand.description",
    nested={"response": PART_FIELDS, "result": RESULT_FIELDS},
)
SESSION_FIELDS = FieldTable(
    consumed="sessionId requests customTitle sessions.id sessions.cwd sessions.branch",
    bookkeeping="inputState pendingRequests hasPendingEdits requesterAvatarIconUri responderAvatarIconUri",
)
EVENT_FIELDS = FieldTable(
    consumed="""data.content data.reasoningText data.toolCallId data.toolRequests.toolCallId data.toolRequests.name
        data.toolRequests.arguments""",
    encoded="type id parentId data.success data.toolRequests.type",
    duplicate="[type=tool.execution_start] data.sessionId",
    bookkeeping="[type=assistant.turn_start] [type=assistant.turn_end]",
)
TURN_ROW_FIELDS = FieldTable(consumed="session_id user_message assistant_response", encoded="id turn_index timestamp")
# The operators of the mutation log, and the manifest of the chat extension, of which the id and version are kept.
UNREAD_FIELDS = FieldTable(
    encoded="k i",
    # The event log's envelope, which is read only if the session's own file is gone.
    duplicate="data.messageId data.toolCallId data.toolRequests.toolCallId",
    bookkeeping="agent ItemTable.key data.producer data.startTime data.vscodeVersion",
    # Code fences, and the preview of an output file, whose content replaces it.
    template_text=rf"{CODE_FENCE_PATTERN}|\A\[Output too large [\s\S]*",
)
# Counts that the mutation log sets again after each round. The last value is kept.
SUPERSEDED_FIELDS = FieldTable(
    bookkeeping=" ".join(
        f"[kind={kind}].requests.{name}"
        for kind in (SET, PUSH)
        for name in ("completionTokens", "promptTokens", "promptTokenDetails")
    )
)
