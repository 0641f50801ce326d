"""Constants of the JSONL schema and predicates on turns. Of this package, only `turn` imports pydantic."""

from typing import TYPE_CHECKING

from ai_history.model.literals import Event as Event
from ai_history.model.literals import Role as Role
from ai_history.model.literals import ToolKind as ToolKind

if TYPE_CHECKING:
    from ai_history.model.turn import Turn

SCHEMA_VERSION = 2
DERIVED_ID_PREFIX = "~"  # of an id that is computed because the agent stores none
PARTIAL_LOG_ID_PREFIX = "~r"  # of a turn decoded from a partial log, such as a prompt history
USAGE_REMAINDER_ID_SUFFIX = "-usage"  # of a notice with usage for which the store has no turns
CARRIED_OVER_KEY = "carriedOver"  # in that notice's detail: other sessions' usage, subtracted from the stored total
UNFINISHED_KEY = "unfinished"  # in the detail of a response whose final text may differ

# Keys of `metadata` that are not stored names
TOOL_RESULTS_KEY = "_toolResults"  # call id -> fields of the record that holds the result
OTHER_RECORDS_KEY = "_records"  # fields of adjacent records that yield no turn
SESSION_METADATA_KEY = "_session"  # fields of the session's header, on its first turn
PENDING_KEY = "_pending"  # records that may yet become turns, such as queued prompts; a merge keeps only the latest
OTHER_VALUES_KEY = "_otherValues"  # dotted path -> values that a later record of the turn replaced

Session = list["Turn"]  # never empty; every turn repeats the session-level fields


def is_active_prompt(turn: "Turn") -> bool:
    return turn.role == "user" and turn.active


def is_prompt_or_task(turn: "Turn") -> bool:
    return turn.role == "user" or turn.event == "task"


def get_message_text(turn: "Turn") -> str:
    """Return the stripped text of a prompt, response or event, or "" if it has none."""
    content = turn.detail if turn.event else turn.text
    text = content.get("text") if isinstance(content, dict) else content
    return text.strip() if isinstance(text, str) else ""
