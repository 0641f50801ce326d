"""The stored fields of OpenClaw's records that are not exported as metadata."""

from ai_history.decoders.base import FieldTable
from ai_history.decoders.pi.fields import ENTRY_FIELDS

# Caches and read markers in a session's index entry, which change without new messages.
INDEX_BOOKKEEPING_KEYS = (
    *("skillsSnapshot", "systemPromptReport", "contextBudgetStatus", "sessionDiffBaseline", "updatedAt"),
    *("lastReadAt", "updated_at", "transcript_updated_at", "transcript_observed_at"),
)
INDEX_FIELDS = FieldTable(consumed="sessionId session_id", bookkeeping=" ".join(INDEX_BOOKKEEPING_KEYS))
OPENCLAW_ENTRY_FIELDS = FieldTable(
    encoded="message[provider=openclaw].provider message[provider=openclaw].model",
    duplicate="message[customType=openclaw.nested-tool.v1].details.result",
    nested={"": ENTRY_FIELDS},
)
UNREAD_FIELDS = FieldTable(
    # The compressed columns are decoded, and the other event columns are derived from the entry.
    duplicate="""transcript_events.event_zstd transcript_events.navigation_json transcript_events.created_at
        transcript_events.event_utf8_bytes transcript_events.seq session_transcript_* transcript_event_identities""",
    # `session_nodes` describes a session key. Its `entry_json` is exported with the key's current session.
    bookkeeping="""schema_meta session_nodes session_key_contract session_canonical_validation_pending
        session_participants transcript_rewrite_watermarks memory_* auth_profile_* cache_entries""",
)
