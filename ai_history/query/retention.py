"""Find the unarchived sessions that their agent will soon delete."""

import time

from ai_history.discovery.found_sessions import SECONDS_PER_DAY
from ai_history.query.inventory import SessionInventory
from ai_history.query.source_group import SourceGroup
from ai_history.query.summary_cache import ListedSession

NOTICE_DAYS = 7


def get_due_time(group: SourceGroup) -> float | None:
    """Return the epoch time at which the agent deletes `group`, or None if that is not within NOTICE_DAYS."""
    is_due = group.deletion_time is not None and group.deletion_time <= time.time() + NOTICE_DAYS * SECONDS_PER_DAY
    return group.deletion_time if is_due else None


def is_due_for_deletion(inventory: SessionInventory, session: ListedSession) -> bool:
    return get_due_time(session.group) is not None and session.key not in inventory.archived_keys
