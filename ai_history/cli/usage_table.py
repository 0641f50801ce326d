"""Format a usage report as a table with bars."""

import sys
from collections.abc import Callable, Iterator, Sequence

from ai_history.cli.columns import COLUMN_GAP, align_columns, get_display_width, get_terminal_width
from ai_history.cli.console import apply_style, sanitize_text
from ai_history.model.usage import CostEstimate
from ai_history.query.usage_report import UsageReport, UsageRow

MAX_BAR_WIDTH = 30
MAX_LABEL_LENGTH = 40
PARTIAL_MARK = "+"

Columns = dict[str, Callable[[UsageRow], str]]
USAGE_COLUMNS: Columns = {
    "sessions": lambda row: f"{row.session_count:,}",
    "prompts": lambda row: f"{row.prompt_count:,}",
    "tool calls": lambda row: f"{row.tool_call_count:,}",
    "input": lambda row: _format_token_count(row.usage["input"]),
    "output": lambda row: _format_token_count(row.usage["output"]),
    "cached": lambda row: _format_token_count(row.usage["cacheRead"] + row.usage["cacheWrite"]),
    "estimated cost": lambda row: _format_estimate(row.cost_estimate),
}
STORED_COST_COLUMNS: Columns = {"stored cost": lambda row: _format_cost(row.usage["cost"])}
TOOL_COLUMNS: Columns = {
    "calls": lambda row: f"{row.tool_call_count:,}",
    "failures": lambda row: f"{row.tool_failure_count:,}",
    "failure rate": lambda row: f"{row.tool_failure_count / (row.tool_call_count or 1):.1%}",
}


def format_usage_table(report: UsageReport) -> list[str]:
    total, is_by_tool = report.total, "tool" in report.groupings
    columns = TOOL_COLUMNS if is_by_tool else USAGE_COLUMNS | (STORED_COST_COLUMNS if total.usage["cost"] else {})
    label_count = len(report.groupings)

    def format_cells(labels: Sequence[str | None], row: UsageRow) -> tuple[str, ...]:
        return (*map(_format_label, labels), *(format_cell(row) for format_cell in columns.values()))

    table = align_columns(
        [
            (*report.groupings, *columns),
            *(format_cells(list(row.keys.values()), row) for row in report.rows),
            format_cells(["total", *[""] * (label_count - 1)], total),
        ],
        right_aligned=range(label_count, label_count + len(columns)),
    )
    heading, *lines, total_line = map(COLUMN_GAP.join, table)
    bar_name = "calls" if is_by_tool else "tokens" if total.token_count else "prompts"
    attribute = {"calls": "tool_call_count", "tokens": "token_count", "prompts": "prompt_count"}[bar_name]
    values = [getattr(row, attribute) for row in report.rows]
    bar_width = max(0, min(MAX_BAR_WIDTH, (get_terminal_width() or 200) - get_display_width(heading + COLUMN_GAP)))
    bar_character, max_value = "█" if "utf" in sys.stdout.encoding.lower() else "#", max(values) or 1
    bars = (apply_style(bar_character * -(-value * bar_width // max_value), "cyan") for value in values)
    return [
        apply_style(heading + (COLUMN_GAP + bar_name if bar_width >= len(bar_name) else ""), "bold"),
        *(f"{line}{COLUMN_GAP}{bar}".rstrip() for line, bar in zip(lines, bars, strict=True)),
        apply_style(total_line.rstrip(), "bold"),
        *(() if is_by_tool else _iter_estimate_notes(total.cost_estimate)),
    ]


def _iter_estimate_notes(estimate: CostEstimate) -> Iterator[str]:
    yield ""
    yield "The cost is an estimate at API list prices, not a bill."
    if estimate.is_partial:
        yield f'It is incomplete ("{PARTIAL_MARK}" or "unknown"), and leaves out:'
    if estimate.unpriced_models:
        names = ", ".join(map(_sanitize_line, estimate.unpriced_models))
        yield f"  models without a price (see [prices] in config.toml): {names}"
    if estimate.sessions_without_usage:
        yield f"  {estimate.sessions_without_usage:,} session(s) whose agent stored no token counts"
    if estimate.base_rate_tokens:
        yield f"  any surcharges on {_format_token_count(estimate.base_rate_tokens)} tokens without request details"


def _sanitize_line(text: str) -> str:
    return " ".join(sanitize_text(text).split())


def _format_label(label: str | None) -> str:
    label = "(unknown)" if label is None else _sanitize_line(label)
    return label if len(label) <= MAX_LABEL_LENGTH else "…" + label[1 - MAX_LABEL_LENGTH :]


def _format_estimate(estimate: CostEstimate) -> str:
    if not estimate.is_partial:
        return _format_cost(estimate.cost) + " "
    return "unknown " if estimate.cost is None else _format_cost(estimate.cost) + PARTIAL_MARK


def _format_cost(cost: float | None) -> str:
    return "-" if cost is None else "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def _format_token_count(count: int) -> str:
    for suffix, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= max(size, 10_000):
            return f"{count / size:.1f}{suffix}"
    return f"{count:,}" if count else "-"
