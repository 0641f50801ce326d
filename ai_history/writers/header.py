"""The fields that describe a session above its first turn."""

from ai_history.common.text import format_count
from ai_history.common.timestamps import to_local_time
from ai_history.decoders.registry import get_agent_display_name
from ai_history.model.summary import SessionSummary
from ai_history.model.usage import UsageTotals
from ai_history.writers.options import RenderOptions
from ai_history.writers.sanitizer import TextSanitizer

CODE_LABELS = ("Session", "Project", "Folder", "Branch", "Parent id", "Origin id")


def format_time(timestamp: str, options: RenderOptions) -> str:
    if options.use_local_time:
        return to_local_time(timestamp).strftime("%Y-%m-%d %H:%M:%S")
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def list_header_fields(
    summary: SessionSummary, sanitizer: TextSanitizer, options: RenderOptions
) -> list[tuple[str, str]]:
    start, end = format_time(summary.created_at, options), format_time(summary.updated_at, options)
    period = start if start == end else f"{start.removesuffix(' UTC')} to {end.removeprefix(start[:11])}"
    counts = [(summary.prompt_count, "prompt"), (summary.turn_count, "turn"), (summary.tool_call_count, "tool call")]
    fields = {
        "Agent": sanitizer.sanitize_name(get_agent_display_name(summary.agent)),
        "Session": sanitizer.sanitize_name(summary.id),
        "Project": sanitizer.sanitize_name(summary.project or ""),
        "Folder": sanitizer.sanitize_name(summary.cwd or "") if summary.cwd != summary.project else "",
        "Branch": sanitizer.sanitize_name(summary.git_branch or ""),
        "Time": period if options.show_timestamps else "",
        "Models" if len(summary.models) > 1 else "Model": ", ".join(map(sanitizer.sanitize_name, summary.models)),
        "Length": ", ".join([format_count(number, noun) for number, noun in counts if number]),
        **(_format_usage(summary.usage) if summary.usage else {}),
        "Parent id": sanitizer.sanitize_name(summary.parent_session_id or ""),
        "Origin id": sanitizer.sanitize_name(summary.origin_session_id or ""),
    }
    return [(label, value) for label, value in fields.items() if value]


def _format_usage(usage: UsageTotals) -> dict[str, str]:
    tokens = {
        "in": usage["input"],
        "out": usage["output"],
        "read from cache": usage["cacheRead"],
        "written to cache": usage["cacheWrite"],
    }
    cost = usage["cost"]
    return {
        "Tokens": ", ".join([f"{number:,} {label}" for label, number in tokens.items() if number]),
        "Cost": f"{cost:,.{2 if cost >= 0.1 else 4}f} USD" if cost else "",
    }
