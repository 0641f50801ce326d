from types import SimpleNamespace

from ai_history.query.group_index import GroupIndex
from ai_history.query.summary_cache import list_relatives

# A tree, children of a missing parent, a cycle with a child, a session that is its own parent, and a single session
PARENTS = {"a": None, "b": "a", "c": "b", "d": "x", "e": "x", "f": "g", "g": "f", "h": "g", "i": "i", "j": None}


def test_relatives_equal_those_of_a_scan():
    groups = [
        SimpleNamespace(agent=agent, id=session_id, parent_id=parent_id, sources=())
        for agent in ("one", "two")
        for session_id, parent_id in PARENTS.items()
    ]
    index = GroupIndex(groups)
    for group in groups:
        assert sorted(index.list_relatives(group), key=groups.index) == list_relatives(groups, [group])
