"""Keep the latest rendered session in memory, so that reading it piece by piece decodes it once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ai_history.common.diagnostics import Diagnostic
from ai_history.export.transcripts import TranscriptRenderer
from ai_history.model.summary import SessionSummary
from ai_history.query.lookup import LoadOptions, SessionLookup
from ai_history.query.session_secrets import read_retained_secrets
from ai_history.query.source_group import SourceGroup
from ai_history.writers.formats import get_format
from ai_history.writers.transcript import TranscriptOptions


class _Entry(NamedTuple):
    state: object
    renderer: TranscriptRenderer
    diagnostics: list[Diagnostic]  # those of decoding


class TranscriptCache:
    def __init__(self) -> None:
        self._entry: _Entry | None = None

    @contextmanager
    def open_renderer(
        self,
        lookup: SessionLookup,
        session_id: str | SessionSummary | None,
        options: TranscriptOptions,
        diagnostics: list[Diagnostic],
    ) -> Iterator[TranscriptRenderer]:
        """Yield a renderer of the session's current turns. `diagnostics` is the active collector."""
        # For a summary, `History` reuses a recent inventory, whose fingerprints may be stale.
        group = lookup.find_group(session_id) if isinstance(session_id, str) else None
        # The formats for programs and the token budget serialize turns.
        load_options = LoadOptions(options.leaf_id, get_format(options.format).is_page and not options.max_tokens)
        state = group and (_get_family_state(lookup, group), load_options)
        entry, self._entry = self._entry, None
        if entry and entry.state == state:
            entry.renderer.session = entry.renderer.session._replace(lookup=lookup)
            diagnostics += entry.diagnostics
        else:
            del entry  # so that two sessions are never in memory
            renderer = TranscriptRenderer(lookup.load(session_id, load_options))
            entry = _Entry(state, renderer, list(diagnostics))
        yield entry.renderer
        is_complete = not any(diagnostic.is_data_loss for diagnostic in diagnostics)  # a lock may be released
        if is_complete and (session := entry.renderer.session).group == group and session.id == group.id:
            self._entry = entry


def _get_family_state(lookup: SessionLookup, group: SourceGroup) -> object:
    """Return a value that changes with any input of rendering the session of `group`, but not with other families."""
    inventory = lookup.inventory
    members = [
        (member.key, member.fingerprint, (member.agent, member.id) in inventory.archived_keys)
        for member in (group, *lookup.index.list_relatives(group))
    ]
    return members, read_retained_secrets((group.agent, group.id)), inventory.scope, inventory.config
