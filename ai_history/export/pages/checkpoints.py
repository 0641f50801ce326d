"""Cache the rendered body of a long session's page, so that an export renders only what was appended."""

import os
from contextlib import closing
from itertools import chain
from pathlib import Path

from ai_history.common.cache import iter_records, write_records
from ai_history.common.directories import get_cache_directory
from ai_history.common.hashing import compute_cache_key
from ai_history.writers.block import Block
from ai_history.writers.markdown_body import Chunk
from ai_history.writers.markdown_checkpoint import BodyCheckpoint
from ai_history.writers.sanitizer import SanitizerState

MIN_TURN_COUNT = 500  # a shorter session renders in less time than the process takes to start


def save_checkpoint(root: Path, name: str, checkpoint: BodyCheckpoint | None) -> str:
    """Return the id under which `checkpoint` was saved, or "" if it is too short to be worth saving."""
    if not checkpoint or checkpoint.turn_count < MIN_TURN_COUNT:
        return ""
    turn_count, settings, chunks, state = checkpoint
    rows = ((content, prompt and tuple(prompt)) for content, prompt in chunks)
    checkpoint_id = os.urandom(8).hex()
    write_records(_get_path(root, name), chain([(turn_count, settings, tuple(state))], rows), checkpoint_id)
    return checkpoint_id


def load_checkpoint(root: Path, name: str, checkpoint_id: str, unchanged_turn_count: int) -> BodyCheckpoint | None:
    """Return the checkpoint `checkpoint_id` if it depends only on the first `unchanged_turn_count` turns."""
    if not checkpoint_id:
        return None
    with closing(iter_records(_get_path(root, name), checkpoint_id)) as rows:
        turn_count, settings, state = next(rows, (unchanged_turn_count, "", ()))
        if turn_count >= unchanged_turn_count:
            return None
        chunks = [Chunk(content, prompt and Block._make(prompt)) for content, prompt in rows]
    return BodyCheckpoint(turn_count, settings, chunks, SanitizerState._make(state))


def _get_path(root: Path, name: str) -> Path:
    return get_cache_directory() / "trees" / f"{compute_cache_key((str(root), name))}.checkpoint"
