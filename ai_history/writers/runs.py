"""Group consecutive tool calls into runs, and describe a run in one line."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ai_history.common.text import format_count
from ai_history.model.literals import ToolKind
from ai_history.writers.block import Block

# Singular and plural, in the order of the label.
_NOUNS_BY_TOOL_KIND: dict[ToolKind, tuple[str, str]] = {
    "read": ("read", "reads"),
    "search": ("search", "searches"),
    "edit": ("edit", "edits"),
    "shell": ("command", "commands"),
    "web": ("web request", "web requests"),
    "agent": ("subagent", "subagents"),
}


class ToolRun(NamedTuple):
    """Consecutive tool calls and the reasoning between them. The first and last blocks are calls."""

    blocks: list[Block]

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "tool"]

    def format_label(self) -> str:
        """Return the counts, as in "14 calls: 9 reads, 3 edits, 1 failed"."""
        calls = self.calls
        kind_counts = Counter([call.tool_kind for call in calls])
        counts = [
            f"{call_count:,} {nouns[call_count > 1]}"
            for tool_kind, nouns in _NOUNS_BY_TOOL_KIND.items()
            if (call_count := kind_counts[tool_kind])
        ]
        if failure_count := sum([call.is_failed for call in calls]):
            counts.append(f"{failure_count:,} failed")
        return format_count(len(calls), "call") + (f": {', '.join(counts)}" if counts else "")


def group_tool_runs(blocks: Iterable[Block]) -> Iterator[Block | ToolRun]:
    """Yield `blocks` in order, with every tool call in a `ToolRun`, which may have a single call."""
    run_blocks: list[Block] = []
    pending_reasoning: list[Block] = []
    for block in blocks:
        if block.kind == "tool":
            run_blocks += [*pending_reasoning, block]
            pending_reasoning = []
        elif block.kind == "reasoning" and run_blocks:
            pending_reasoning.append(block)
        else:
            if run_blocks:
                yield ToolRun(run_blocks)
                yield from pending_reasoning
                run_blocks, pending_reasoning = [], []
            yield block
    if run_blocks:
        yield ToolRun(run_blocks)
        yield from pending_reasoning
