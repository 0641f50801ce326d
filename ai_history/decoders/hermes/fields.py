"""The stored fields of Hermes's records that are not exported as metadata."""

from ai_history.decoders.base import FieldTable

MESSAGE_FIELDS = FieldTable(
    consumed="""session_id content reasoning tool_call_id tool_calls.id tool_calls.name tool_calls.arguments
        tool_calls.function.name tool_calls.function.arguments reasoning_details.text reasoning_details.thinking
        reasoning_details.summary""",
    encoded="role active tool_calls.type reasoning_details.type",
    duplicate="reasoning_content codex_message_items tool_calls.call_id tool_name [role=tool].name",
    # `/retry` and compactions assign new row ids and timestamps.
    bookkeeping="id timestamp compacted [role=session_meta].tools",
    opaque="""codex_reasoning_items.encrypted_content reasoning_details.signature reasoning_details.data""",
)
SESSION_FIELDS = FieldTable(
    consumed="id session_id cwd title git_branch messages",
    duplicate="message_count tool_call_count",
    bookkeeping="tools last_updated",
)
MODEL_USAGE_FIELDS = FieldTable(consumed="modelUsage.session_id")
UNREAD_FIELDS = FieldTable(
    duplicate="messages_fts* async_delegations",  # a delegation's task and result are also messages
    bookkeeping="schema_version state_meta compression_locks gateway_routing",
    template_text=r"\[(?:END OF )?PRIOR CONTEXT[^\n]*",
)
