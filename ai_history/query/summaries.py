"""Compute a session's summary, and convert it to and from its cached form."""

import marshal
from collections import Counter
from itertools import chain
from typing import Any, TypeGuard

from ai_history.common.text import truncate_line
from ai_history.model import Session, get_message_text, is_active_prompt
from ai_history.model.summary import SessionSummary
from ai_history.model.titles import DEFAULT_TITLE, is_descriptive_title
from ai_history.model.usage import sum_usage
from ai_history.redaction import Redactor, Secrets
from ai_history.redaction.controls import strip_controls

MAX_PREVIEW_LENGTH = 300
MAX_TITLE_LENGTH = 80
MAX_RECORD_TYPE_LENGTH = 40

# A session's id, parent id, update time, turn count and secrets, and then its marshalled summary.
PackedSummary = tuple[str, str | None, str, int, Secrets, bytes]


def summarize_session(session: Session, redactor: Redactor | None) -> SessionSummary:
    return _build_summary(session, *_build_previews(session, redactor))


def _build_summary(session: Session, title: str, first_prompt: str, last_prompt: str) -> SessionSummary:
    first_turn = session[0]
    timestamps = [turn.timestamp for turn in session]
    return SessionSummary(
        agent=first_turn.agent,
        id=first_turn.session_id,
        project=first_turn.project_path,
        cwd=first_turn.cwd,
        git_branch=first_turn.git_branch,
        title=title,
        created_at=min(timestamps),
        updated_at=max(timestamps),
        models=list(dict.fromkeys([turn.model for turn in session if turn.model])),
        providers=list(dict.fromkeys([turn.provider for turn in session if turn.provider])),
        first_prompt=first_prompt,
        last_prompt=last_prompt,
        turn_count=len(session),
        prompt_count=sum(map(is_active_prompt, session)),
        tool_call_count=sum([len(turn.tool_calls) for turn in session]),
        usage=sum_usage(session),
        parent_session_id=first_turn.parent_session_id,
        origin_session_id=first_turn.origin_session_id,
        unknown_record_counts=dict(
            Counter([_get_record_type(turn.detail) for turn in session if turn.event == "unknown"])
        ),
    )


def pack_summary(
    session: Session, redactor: Redactor, secrets: Secrets, summary: SessionSummary | None = None
) -> PackedSummary:
    """Return the summary to cache, which depends only on the session's own `secrets`. Reuse `summary`'s totals."""
    redactor = redactor.without_privacy().with_secrets(secrets)
    if summary is None:
        summary = summarize_session(session, redactor)
    else:
        title, first_prompt, last_prompt = _build_previews(session, redactor)
        summary = summary._replace(title=title, first_prompt=first_prompt, last_prompt=last_prompt)
    return _serialize_summary(summary, secrets)


def pack_totals(session: Session) -> PackedSummary:
    """Return a summary to cache that has no chat text, and therefore needs no secrets."""
    return _serialize_summary(_build_summary(session, title="", first_prompt="", last_prompt=""), {})


def _serialize_summary(summary: SessionSummary, secrets: Secrets) -> PackedSummary:
    fields: Any = tuple(summary)
    return summary.id, summary.parent_session_id, summary.updated_at, summary.turn_count, secrets, marshal.dumps(fields)


def unpack_summary(packed: PackedSummary) -> tuple[SessionSummary, Secrets]:
    return SessionSummary._make(marshal.loads(packed[5])), packed[4]


def redact_previews(summary: SessionSummary, redactor: Redactor) -> SessionSummary:
    """Return `summary` with the secrets that `redactor` knows removed from its already truncated previews."""
    return summary._replace(
        title=redactor.redact_preview(summary.title),
        first_prompt=redactor.redact_preview(summary.first_prompt),
        last_prompt=redactor.redact_preview(summary.last_prompt),
    )


def _build_previews(session: Session, redactor: Redactor | None) -> tuple[str, str, str]:
    """Return the title, the first prompt and the last prompt, redacted and then truncated."""

    def sanitize_text(text: str) -> str:
        return redactor.redact_text(strip_controls(text)) if redactor else strip_controls(text)

    texts = [turn.text for turn in session if is_active_prompt(turn) and turn.text.strip()] or [_get_task(session)]
    first_prompt = truncate_line(sanitize_text(texts[0]), MAX_PREVIEW_LENGTH)
    last_prompt = truncate_line(sanitize_text(texts[-1]), MAX_PREVIEW_LENGTH) if len(texts) > 1 else first_prompt
    response_texts = (turn.text for turn in session if turn.role == "assistant" and turn.active)
    candidates = chain([session[0].title or ""], texts, response_texts)
    title = next((text for text in candidates if is_descriptive_title(strip_controls(text))), DEFAULT_TITLE)
    title = first_prompt if title is texts[0] else sanitize_text(title)
    return truncate_line(title, MAX_TITLE_LENGTH), first_prompt, last_prompt


def _get_task(session: Session) -> str:
    return next((get_message_text(turn) for turn in session if turn.event == "task"), "")


def _get_record_type(record: Any) -> str:
    """Return the type names of an unknown `record`: enough for a bug report, and none of its content."""
    if not isinstance(record, dict):
        return "(damaged)"
    names = [record.get(key) for key in ("type", "kind", "role", "subtype")]
    names += [value.get("type") for value in record.values() if isinstance(value, dict)][:1]
    return "/".join(filter(_is_type_name, names)) or "(untyped)"


def _is_type_name(name: object) -> TypeGuard[str]:
    return (
        isinstance(name, str)
        and len(name) <= MAX_RECORD_TYPE_LENGTH
        and name.isascii()
        and name.translate({ord(separator): "_" for separator in "-.:"}).isidentifier()
    )
