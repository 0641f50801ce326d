"""The stored fields that do not become `metadata`."""

from ai_history.decoders.base import FieldTable

# The columns of message and part rows that hold ids, order and the record itself. Others are added to the record.
ROW_COLUMNS = frozenset(
    {"id", "session_id", "message_id", "call_id", "type", "seq", "ordinal", "enqueued_seq"}
    | {"time_created", "time_updated", "data", "payload"}
)
UNREAD_FIELDS = FieldTable(
    encoded=" ".join(
        f"{table}.{column}"
        for table in ("*message", "*part", "session_inbox")
        for column in sorted(ROW_COLUMNS - {"data", "payload"})
    ),
    # A synthetic row is dropped only if it repeats a shell row.
    duplicate="""event todo kilo_board session_message[type=idle] session_message[type=synthetic].data.text
        session_message[type=synthetic].data.time""",
    bookkeeping="__drizzle_migrations migration kv event_sequence project project_directory worktree external_import",
)
SESSION_FIELDS = FieldTable(
    consumed="id directory title version parent_id parentID fork_session_id",
    encoded="revert.messageID revert.partID",
    duplicate="""cost tokens_input tokens_output tokens_reasoning tokens_cache_read tokens_cache_write
        revert.diff summary_diffs summary.diffs""",
    bookkeeping="time_updated time.updated time_idle time_busy resume_attempts revert.snapshot",
)
_ID_FIELDS = FieldTable(encoded="id sessionID messageID type")
_FILE_FIELDS = FieldTable(
    consumed="filename name url uri data source.uri source.path",
    encoded="source.type",
    duplicate="source.text mention",  # the mention in the prompt
    nested={"": _ID_FIELDS},
)
TOOL_FIELDS = FieldTable(
    consumed="""callID tool name state.input state.raw state.output state.metadata state.error[str] state.error.message
        state.content[type=text].text""",
    encoded="state.status",
    duplicate="""state.metadata.output state.metadata.outputPreview state.metadata.preview
        state.metadata.display state.metadata.filediff
        state.metadata.files.before state.metadata.files.after state.metadata.files.diff state.metadata.files.patch""",
    opaque="metadata.*.thoughtSignature metadata.*.reasoning_details native.thoughtSignature",
    nested={"": _ID_FIELDS, "state.content": _FILE_FIELDS, "state.attachments": _FILE_FIELDS},
)
# Tool parts are read with TOOL_FIELDS.
_PART_FIELDS = FieldTable(
    consumed="text [type=tool] [type=patch].files [type=subtask] [type=retry].error",
    encoded="synthetic ignored [type=compaction].auto",
    duplicate="[type=agent] [type=step-finish].tokens [type=step-finish].cost [type=step-finish].reason",
    bookkeeping="snapshot [type=patch].hash",  # objects in OpenCode's own git store
    opaque="""[type=reasoning].metadata [type=reasoning].native.signature
        [type=reasoning].native.reasoningEncryptedContent""",
    nested={"": _ID_FIELDS, "[type=file]": _FILE_FIELDS},
)
V1_MESSAGE_FIELDS = FieldTable(
    consumed="[role=user].time.created [summary=null].time.created modelID providerID error [role=user].system",
    encoded="role parentID agent_id columns.agent_id [summary=true].summary",
    duplicate="[role=user].summary.diffs",
    bookkeeping="[role=assistant].system",
    nested={"": _ID_FIELDS, "parts": _PART_FIELDS},
)
STEP_FIELDS = FieldTable(bookkeeping="steps.snapshot", nested={"steps": _ID_FIELDS})
V2_MESSAGE_FIELDS = FieldTable(
    consumed="""time.created text model.id model.providerID error snapshot.files skills.text summary reason recent
        command exit output[str] output.output""",
    bookkeeping="snapshot.start snapshot.end output.cursor",
    nested={"content": _PART_FIELDS, "files": _FILE_FIELDS},
)
