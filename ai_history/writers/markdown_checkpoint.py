"""Render the body of a page, and resume after the exchanges that an earlier rendering completed."""

from collections import Counter
from typing import NamedTuple

from ai_history.model import Session, is_prompt_or_task
from ai_history.model.summary import SessionSummary
from ai_history.writers.block_builder import BlockBuilder
from ai_history.writers.markdown_body import Chunk, iter_chunks
from ai_history.writers.options import RenderOptions
from ai_history.writers.sanitizer import SanitizerState, TextSanitizer


class BodyCheckpoint(NamedTuple):
    """The rendering of the turns before a prompt. Later turns cannot change it."""

    turn_count: int
    settings: str
    chunks: list[Chunk]
    sanitizer_state: SanitizerState


class BodyRenderer:
    def __init__(self, checkpoint: BodyCheckpoint | None = None) -> None:
        """`checkpoint` must come from the same turns, up to and including its prompt, and an equal redactor."""
        self.checkpoint = checkpoint
        """After `render_chunks`, the checkpoint at the session's last prompt."""

    def render_chunks(
        self, session: Session, summary: SessionSummary, sanitizer: TextSanitizer, options: RenderOptions, max_size: int
    ) -> list[Chunk]:
        builder = BlockBuilder(summary, sanitizer, options)
        settings = repr((options, max_size, builder.show_model))
        initial_counts = Counter(sanitizer.get_state().redaction_counts)
        start, chunks = 0, []
        if self.checkpoint and self.checkpoint.settings == settings:
            start, chunks = self.checkpoint.turn_count, list(self.checkpoint.chunks)
            builder.skip_turns(session[:start])
            sanitizer.restore_state(self.checkpoint.sanitizer_state)
        end = _find_last_prompt(session)
        chunks += iter_chunks(builder.iter_blocks(session[start:end], start), options, max_size)
        state = sanitizer.get_state()
        state = state._replace(redaction_counts=dict(Counter(state.redaction_counts) - initial_counts))
        self.checkpoint = BodyCheckpoint(end, settings, chunks, state)
        return [*chunks, *iter_chunks(builder.iter_blocks(session[end:], end), options, max_size)]


def _find_last_prompt(session: Session) -> int:
    """Return the index of the last turn that starts a numbered exchange, or 0."""
    for index in reversed(range(len(session))):
        if (turn := session[index]).active and turn.role != "assistant" and is_prompt_or_task(turn):
            return index
    return 0
