"""Pure functions on the parent relation between sessions, which are keyed by (agent, session id)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

SessionKey = tuple[str, str]  # agent, session id
Parents = Mapping[SessionKey, str | None]


def add_descendants(keys: Iterable[SessionKey], parents: Parents) -> set[SessionKey]:
    """Return `keys` and all their descendants in `parents`."""
    children: defaultdict[tuple[str, str | None], list[SessionKey]] = defaultdict(list)
    for key, parent in parents.items():
        children[key[0], parent].append(key)
    family = list(keys)
    for key in family:
        family += children.pop(key, ())
    return set(family)


def match_id_prefix(prefix: str, parents: Parents) -> list[SessionKey]:
    """Return the keys that `prefix` selects. A whole id wins, and so does a parent whose id its child's extends."""
    matches = [key for key in parents if key[1].startswith(prefix)]
    ids = {session_id for _, session_id in matches}
    if prefix in ids:
        return [key for key in matches if key[1] == prefix]
    return [key for key in matches if not (parents[key] in ids and key[1].startswith(parents[key] or ""))]


def find_root(key: SessionKey, parents: Parents) -> SessionKey:
    """Return the topmost ancestor of `key`, which identifies its family. It need not be in `parents`."""
    ancestry = [key]
    while parent := parents.get(key):
        if (key := (key[0], parent)) in ancestry:  # a cycle in a corrupt store
            return min(ancestry[ancestry.index(key) :])
        ancestry.append(key)
    return key
