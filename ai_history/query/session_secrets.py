"""Connects sessions to the redactor: collects the secrets of a session, and joins those of a family."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory
from ai_history.common.hashing import compute_digest
from ai_history.common.json_codec import format_compact_json, parse_json, serialize_json
from ai_history.model import Session
from ai_history.model.lineage import Parents, find_root
from ai_history.redaction import Redactor, Secrets, merge_secrets
from ai_history.redaction.controls import strip_controls


def collect_secrets(session: Session, redactor: Redactor) -> Secrets:
    """Return the values that the rules or a tool call's context identify as secret anywhere in `session`."""
    from ai_history.query.session_credentials import find_in_messages, find_in_tool_calls
    from ai_history.redaction.collector import SecretCollector

    collector, first = SecretCollector(redactor.rules, strip_controls), session[0]
    calls = [call for turn in session for call in turn.tool_calls]
    results = [result for turn in session for result in turn.tool_results]
    collector.add_texts([first.title or "", *(turn.text for turn in session)])
    collector.add_texts([turn.reasoning for turn in session])
    collector.add_texts([call.summary for call in calls] + [result.output for result in results])
    collector.add_values([call.input for call in calls])
    collector.add_values([result.details for result in results if result.details])
    collector.add_values([turn.detail for turn in session if turn.detail])
    # Scanning the JSON text is faster than traversing it.
    collector.add_hidden_texts([format_compact_json(fields) for turn in session if (fields := turn.metadata)])
    collector.add_credentials(find_in_tool_calls(calls, results))
    collector.add_credentials(find_in_messages(session))
    metadata = {first.agent, first.session_id, first.parent_session_id, first.git_branch}
    metadata.update([turn.model for turn in session])
    for directory in get_working_directories(session):
        metadata.update([directory, *re.split(r"[\\/]", directory)])
    retained_secrets = read_retained_secrets((first.agent, first.session_id))
    return merge_secrets([collector.collect_secrets(set(filter(None, metadata))), retained_secrets])


def update_secrets(secrets: Secrets, session: Session, turn_count: int, redactor: Redactor) -> Secrets:
    """Return the secrets of `session`, given the `secrets` of its first `turn_count` turns.

    Those turns are scanned again only if the later ones could change the result.
    """
    old_turns, new_turns = session[:turn_count], session[turn_count:]
    call_ids = {call.id for turn in new_turns for call in turn.tool_calls}
    call_ids.update(result.call_id for turn in new_turns for result in turn.tool_results)
    continues_old_call = any(
        any(call.id in call_ids for call in turn.tool_calls)
        or any(result.call_id in call_ids for result in turn.tool_results)
        for turn in (old_turns if call_ids else ())
    )
    # A new turn may answer the last message, or be the output of a command in the last turn.
    context_start = next((index for index in reversed(range(turn_count)) if session[index].text), 0)
    context = [*old_turns[context_start:-1][:1], *old_turns[-1:]]
    is_unchanged = (
        not continues_old_call
        and {turn.model for turn in new_turns} <= {turn.model for turn in old_turns}  # a model's name is never a secret
        and collect_secrets([session[0], *context, *new_turns], redactor).items() <= secrets.items()
    )
    return secrets if is_unchanged else collect_secrets(session, redactor)


def read_retained_secrets(key: tuple[str, str]) -> Secrets:
    """Return the secrets of the session `key` whose evidence a forgotten relative or a redacted export has lost."""
    path = _get_retained_secrets_path(key)
    return dict(parse_json(path.read_bytes())) if os.path.exists(path) else {}


def add_retained_secrets(key: tuple[str, str], secrets: Secrets) -> None:
    if secrets and not secrets.keys() <= (retained_secrets := read_retained_secrets(key)).keys():
        path = _get_retained_secrets_path(key)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        content = serialize_json(merge_secrets([retained_secrets, secrets]))
        write_file_atomically(path, [content], private=True, durable=True)


def delete_retained_secrets(key: tuple[str, str]) -> None:
    _get_retained_secrets_path(key).unlink(missing_ok=True)


def _get_retained_secrets_path(key: tuple[str, str]) -> Path:
    return get_data_directory() / "retained-secrets" / f"{compute_digest(key)}.json"


def get_working_directories(session: Session) -> list[str]:
    return list(filter(None, (session[0].cwd, session[0].project_path)))


def merge_family_secrets(
    secrets: Mapping[tuple[str, str], Secrets], parents: Parents
) -> dict[tuple[str, str], Secrets]:
    """Return the secrets of each family that has any, by its root. `secrets` holds those of single sessions."""
    families: defaultdict[tuple[str, str], list[Secrets]] = defaultdict(list)
    for key, own_secrets in secrets.items():
        if own_secrets:
            families[find_root(key, parents)].append(own_secrets)
    return {root: merge_secrets(members) for root, members in families.items()}
