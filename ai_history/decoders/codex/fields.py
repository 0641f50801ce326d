"""The rollout fields that do not become `metadata`."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable

# Internal state. The part that was sent to the model is in the injected messages.
DROPPED_LINES = (
    *("inter_agent_communication_metadata", "additional_tools", "dynamic_tools_updated"),
    *("security_risk_score", "id_allocation"),
)
# Tool definitions, and the ids of undo commits.
DROPPED_RESPONSE_ITEMS = ("additional_tools", "ghost_snapshot")
# The UI's copies of response items and of `compacted`.
DROPPED_EVENTS = (
    *("agent_message", "agent_reasoning", "agent_reasoning_raw_content"),
    *("context_compacted", "item_started", "dynamic_tool_call_request"),
)
DROPPED_ITEMS = ("AgentMessage", "Reasoning", "Plan", "ContextCompaction", "FunctionCallOutput")
# References from a voice session to the thread's own items, and copies of them.
DROPPED_VOICE_ITEMS = ("bem_item_promoted", "turn_input_accepted", "session_input_saved")
# A copy of a form's result, and the ids of uploaded audio.
DROPPED_RETAINED_CONTEXT = ("verified_answer", "accepted_file_audio")
PASSTHROUGH_KEY = "internal_chat_message_metadata_passthrough"


def _join_paths(template: str, *type_lists: tuple[str, ...]) -> str:
    return " ".join(template.format(name) for names in type_lists for name in names)


DROPPED_RECORD_FIELDS = FieldTable(
    duplicate=f"""[type=compacted] [type=world_state] [payload=null][record_type=state]
        {_join_paths("payload[type={}]", DROPPED_VOICE_ITEMS, DROPPED_RETAINED_CONTEXT)}
        {_join_paths("[type=event_msg].payload[type={}]", DROPPED_EVENTS)}
        {_join_paths("item[type={}]", DROPPED_ITEMS)}""",
    bookkeeping=f"""{_join_paths("[type={}]", DROPPED_LINES, DROPPED_RESPONSE_ITEMS)} logs _sqlx_migrations
        [type=item_completed].started_at_ms [type=item_completed].completed_at_ms""",
    # Import markers, the program's system prompts, and the placeholder of an image that is stored as a blob.
    template_text=r"\[/?external_agent_tool_(?:call|result)[^\]\n]*\]"
    r"|\A(?:You are Codex, |You are now a newly spawned child agent|# Review guidelines:)[\s\S]*"
    r"|\Adata:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAHgAAAAYAQAAAAAZ6wQl\S*",
)
ENVELOPE_FIELDS = FieldTable(
    encoded="""timestamp type ordinal images.pointer images.prefix images.digest metadata.compaction_output
        metadata.delivered_assistant_message""",
    bookkeeping="""metadata.history_sequence metadata.sampled_through_sequence metadata.client_authored
        metadata.retained_source metadata.user_input_order metadata.inherited_user_message
        metadata.fallback_token_limit_override""",
)
# For a record whose entire payload is in a turn's `detail`, or is dropped.
CONSUMED_PAYLOAD_FIELDS = FieldTable(consumed="payload", nested={"": ENVELOPE_FIELDS})

_MESSAGE_PART_FIELDS = FieldTable(consumed="[type=encrypted_content].encrypted_content", nested={"": CONTENT_FIELDS})
_OUTPUT_FIELDS = FieldTable(consumed="content", nested={"": CONTENT_FIELDS})
RESPONSE_ITEM_FIELDS = FieldTable(
    consumed="""name arguments input action call_id output[str] output.success [type=image_generation_call].result
        [type=tool_search_output].tools""",
    encoded="type [type=message].role[str]",
    bookkeeping=f"""id {PASSTHROUGH_KEY}.turn_id {PASSTHROUGH_KEY}.create_time {PASSTHROUGH_KEY}.content_item_kinds
        {PASSTHROUGH_KEY}.content_item_metadata""",
    opaque="[type=reasoning].encrypted_content [type=compaction].encrypted_content",
    nested={"content": _MESSAGE_PART_FIELDS, "summary": CONTENT_FIELDS, "output": _OUTPUT_FIELDS},
)
# What an event of the legacy layout and the corresponding completed item both store.
_EXECUTION_FIELDS = FieldTable(
    consumed="""aggregated_output stdout stderr exit_code results changes.*.unified_diff changes.*.content
        changes.*.move_path""",
    encoded="type success changes.*.type",
    duplicate="command parsed_cmd formatted_output invocation arguments result",  # the call and its output
    bookkeeping="id call_id turn_id thread_id process_id started_at_ms",
)
_PROMPT_PART_FIELDS = FieldTable(consumed="path", bookkeeping="text_elements.byte_range", nested={"": CONTENT_FIELDS})
_ITEM_FIELDS = FieldTable(
    consumed="[type=EnteredReviewMode].target.instructions",
    nested={"": _EXECUTION_FIELDS, "[type=UserMessage].content": _PROMPT_PART_FIELDS},
)
_ITEM_EVENT_FIELDS = FieldTable(encoded="type", bookkeeping="turn_id thread_id")
_EVENT_FIELDS = FieldTable(
    consumed="""[type=user_message].message [type=user_message].images [type=user_message].local_images
        [type=task_complete].error.message [type=turn_aborted].reason [type=raw_response_completed].guardian.model""",
    encoded="type [type=user_message].kind [type=thread_rolled_back].num_turns",
    duplicate="""[type=token_count].info.total_token_usage [type=task_complete].last_agent_message
        [type=turn_complete].last_agent_message""",
    bookkeeping="""thread_id root_turn_id
        [type=token_count].rate_limits [type=token_count].info.model_context_window
        [type=token_count].info.last_usage_includes_reasoning [type=user_message].text_elements.byte_range""",
    nested={"[type=item_completed]": _ITEM_EVENT_FIELDS, "[type=item_completed].item": _ITEM_FIELDS},
)
_SETTING_FIELDS = FieldTable(
    encoded="type",
    duplicate="user_instructions developer_instructions collaboration_mode.settings",  # also in other records
    bookkeeping="root_turn_id turn_attribution.turn_id turn_attribution.root_turn_id",
)
SETTINGS_FIELDS = FieldTable(
    consumed="turn_context.cwd", duplicate="turn_context.turn_id", nested={"*": _SETTING_FIELDS}
)
_USAGE_RECORD_FIELDS = FieldTable(
    consumed="model",
    duplicate="turn_token_usage thread_token_usage",
    bookkeeping="thread_id turn_id session_id root_turn_id",
)
RECORD_FIELDS = FieldTable(
    consumed="[type=retained_context].payload.text [type=retained_context].payload.message_id",
    encoded="[type=retained_context].payload.type",
    nested={
        "": ENVELOPE_FIELDS,
        "[type=response_item].payload": RESPONSE_ITEM_FIELDS,
        "[type=event_msg].payload": _EVENT_FIELDS,
        "[type=token_usage_record].payload": _USAGE_RECORD_FIELDS,
    },
)
EXECUTION_RECORD_FIELDS = FieldTable(nested={"": RECORD_FIELDS, "payload": _EXECUTION_FIELDS})
THREAD_SETTINGS_RECORD_FIELDS = FieldTable(consumed="payload.thread_settings", nested={"": RECORD_FIELDS})
CONSUMED_ITEM_FIELDS = FieldTable(consumed="payload.item", nested={"": RECORD_FIELDS})
REPEATED_USAGE_FIELDS = FieldTable(duplicate="payload.info.last_token_usage", nested={"": RECORD_FIELDS})
VOICE_RECORD_FIELDS = FieldTable(
    consumed="payload.text payload.id payload.channels.voice_transcript.text",
    encoded="payload.type payload.role payload.channels.voice_transcript.role",
    nested={"": ENVELOPE_FIELDS},
)
MUTATION_FIELDS = FieldTable(
    consumed="payload.items", encoded="payload.operation payload.version", nested={"": ENVELOPE_FIELDS}
)
UNWRAPPED_ITEM_FIELDS = FieldTable(encoded="timestamp record_type", nested={"": RESPONSE_ITEM_FIELDS})
SESSION_META_FIELDS = FieldTable(
    consumed="id cwd cli_version model_provider instructions git.branch git.commit_hash",
    encoded="history_base.thread_id history_base.end_ordinal_exclusive history_base.end_byte_offset",
    duplicate="session_id",
    bookkeeping="base_instructions dynamic_tools",  # the program's system prompt and tool definitions
)
PROMPT_LOG_FIELDS = FieldTable(consumed="session_id ts text")
