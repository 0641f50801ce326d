"""The stored fields of DeepSeek Harness events that are not exported as metadata."""

from ai_history.decoders.base import FieldTable

BLOCK_FIELDS = FieldTable(
    consumed="text [type=tool-call].id [type=tool-call].name [type=tool-call].arguments attachment.mediaType",
    encoded="type isError toolCallId",
)
MESSAGE_FIELDS = FieldTable(
    consumed="id toolCallId source.model source.provider",
    encoded="role isError source[kind=user].kind source[kind=model].kind source[kind=tool].kind source.callId",
    opaque="source.replayState",
    nested={"content": BLOCK_FIELDS, "content[type=tool-result].content": BLOCK_FIELDS},
)
DISPATCH_FIELDS = FieldTable(consumed="subCallId name arguments", encoded="isError", nested={"content": BLOCK_FIELDS})
ENVELOPE_FIELDS = FieldTable(encoded="type seq surfaceOp[str] sourceEventSeqs data.turn data.step")
EVENT_FIELDS = FieldTable(
    consumed="""[type=user/message].time [type=assistant/message].time [type=tool/result].data.meta
        [type=compaction/summary].data.summary.text [type=command/run].data.name [type=command/run].data.args
        [type=command/done].data.text""",
    # A replacement has an object as its `surfaceOp`, which the selector `[surfaceOp=]` matches.
    duplicate="""[type=tool/call] [type=tool/ptc-dispatch-start] [type=tool/code-dispatch-start]
        [type=agent/inbox/spliced] [type=assistant/message].data.stream [type=assistant/chunk] [type=text-chunks]
        [type=reasoning-chunks] [type=tool-call-chunks] [type=tool/result][surfaceOp=]
        [type=compaction/summary].data.rawOutput [type=session/title-llm-request].data.messages
        [type=tool/result].data.meta.lines""",
    bookkeeping="""[type=turn/start] [type=step/start] [type=step/end] [type=request/header].data.header.tools
        [type=session/title-llm-request].data.system [type=compaction/summary].data.shadowedSeqs
        [type=session-log-deepseek/delivery-accepted]""",
    nested={
        "": ENVELOPE_FIELDS,
        "[type=user/message].data": MESSAGE_FIELDS,
        "[type=assistant/message].data.message": MESSAGE_FIELDS,
        "[type=system/message].data.message": MESSAGE_FIELDS,
        "[type=developer/message].data.message": MESSAGE_FIELDS,
        "[type=tool/result].data.message": MESSAGE_FIELDS,
        "[type=tool/ptc-dispatch].data": DISPATCH_FIELDS,
        "[type=tool/code-dispatch].data": DISPATCH_FIELDS,
    },
)
HEADER_FIELDS = FieldTable(consumed="id cwd", encoded="type")
