"""The weekly totals that a site's charts show. They are those of `stats`, which counts a copied turn once."""

from collections.abc import Mapping
from typing import NamedTuple

from ai_history.model.lineage import SessionKey, find_root
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.query.usage import compute_usage
from ai_history.writers.html.site_index import WeekTotals


class FamilyUsage(NamedTuple):
    weeks: dict[str, WeekTotals]
    unpriced_models: list[str]


def compute_family_usage(
    selection: SessionSelection, sessions: Mapping[SessionKey, ListedSession], retained_keys: set[SessionKey]
) -> dict[SessionKey, FamilyUsage]:
    """Return each family's usage under its root, or under its first member in `sessions` if the root is absent.

    The page of a root in `retained_keys` has its family's usage already.
    """
    parents = {session.key: session.parent_id for session in selection.all_sessions}
    owners: dict[SessionKey, SessionKey] = {}
    for key in sorted(sessions):
        if (root := find_root(key, parents)) not in retained_keys:
            owners.setdefault(root, root if root in sessions else key)
    usage = {owner: FamilyUsage({}, []) for owner in owners.values()}
    for row in compute_usage(selection, ["agent", "session", "week"]).rows:
        agent, root_id, monday = map(str, row.keys.values())
        if owner := owners.get((agent, root_id)):
            weeks, unpriced_models = usage[owner]
            estimate = row.cost_estimate
            weeks[monday] = WeekTotals(
                prompts=row.prompt_count,
                toolCalls=row.tool_call_count,
                cost=estimate.cost,
                isPartial=estimate.is_partial,
            )
            unpriced_models[:] = sorted({*unpriced_models, *estimate.unpriced_models})
    return usage
