"""Render a session for a terminal. Chat text is indented, so it cannot imitate a generated line."""

from collections.abc import Callable

from ai_history.model import Session
from ai_history.model.summary import SessionSummary
from ai_history.redaction import Redactor
from ai_history.writers import header
from ai_history.writers.block import Block
from ai_history.writers.block_builder import BlockBuilder
from ai_history.writers.options import RenderOptions
from ai_history.writers.runs import ToolRun, group_tool_runs
from ai_history.writers.sanitizer import TextSanitizer
from ai_history.writers.transcript import Transcript

StyleFunction = Callable[[str, str], str]

RULE = "──"
_INDENT = "   "
_CODE_PREFIX = f"{_INDENT}│ "
_DIFF_STYLES = {"+": "green", "-": "yellow"}


def render_transcript(transcript: Transcript) -> str:
    if transcript.options.grep_terms:
        return transcript.format_excerpts() + "\n"
    apply_style = transcript.options.apply_style or (lambda text, style: text)
    return "\n".join(
        render_text(turns, summary, transcript.redactor, options, apply_style)
        for turns, summary, options in transcript.iter_pages()
    )


def render_text(
    session: Session,
    summary: SessionSummary,
    redactor: Redactor | None,
    options: RenderOptions,
    apply_style: StyleFunction,
) -> str:
    sanitizer = TextSanitizer(redactor, truncate=options.truncate_output)
    header_lines = [apply_style(f"# {summary.title}", "bold")] if options.show_title else []
    if options.show_metadata:
        header_lines += [
            apply_style(f"{label + ':':<11}", "dim") + value
            for label, value in header.list_header_fields(summary, sanitizer, options)
        ]
    paragraphs = ["\n".join(header_lines)] if header_lines else []
    for item in group_tool_runs(BlockBuilder(summary, sanitizer, options).iter_blocks(session)):
        blocks = item.blocks if isinstance(item, ToolRun) else [item]
        if isinstance(item, ToolRun) and any(block.is_omitted for block in blocks):
            paragraphs.append(apply_style(f" ▸ {item.format_label()}", "dim"))
        paragraphs += [_format_block(block, options, apply_style) for block in blocks if not block.is_omitted]
    return "\n\n".join(paragraphs) + "\n" if paragraphs else ""


def _format_block(block: Block, options: RenderOptions, apply_style: StyleFunction) -> str:
    kind, label, text, note, parts, number, *_ = block
    match kind:
        case "prose":
            return _indent_text(text, _INDENT)
        case "prompt":
            name = f"{number}. {label}" if options.show_title and number is not None else label
            return _format_speaker(name, "cyan", note, apply_style) + (
                f"\n\n{_indent_text(text, _INDENT)}" if text else ""
            )
        case "response":
            return _format_speaker(label, "green", " · ".join(filter(None, (note, text))), apply_style)
        case "branch":
            return apply_style(f"┌─ {label}, {note}", "yellow")
        case "end":
            return apply_style("└─ End of the abandoned branch", "yellow")
        case "reasoning" | "compaction":
            line = (
                apply_style(f" ∴ {label}", "dim")
                if kind == "reasoning"
                else apply_style(f"{RULE} {label} {RULE}", "yellow")
            )
            return f"{line}\n{_format_code('', text, apply_style)}" if text else line
    line = f" {'▸' if kind == 'tool' else '•'} {apply_style(label, 'yellow' if kind == 'error' else 'bold')}"
    line += f": {text}" if text else ""
    line += ", " + apply_style(note, "yellow" if block.is_failed else "dim") if note else ""
    visible_parts = [(language, code) for language, code in parts if code != text and kind != "image"]
    return "\n".join([line, *[_format_code(language, code, apply_style) for language, code in visible_parts]])


def _format_speaker(name: str, style: str, note: str, apply_style: StyleFunction) -> str:
    return apply_style(f"{RULE} {name}", style) + (apply_style(f" · {note}", "dim") if note else "")


def _indent_text(text: str, prefix: str) -> str:
    return (prefix + text.replace("\n", "\n" + prefix)).replace(f"\n{prefix}\n", f"\n{prefix.rstrip()}\n")


def _format_code(language: str, code: str, apply_style: StyleFunction) -> str:
    """Style each line separately, since pagers reset styles at a line break."""
    styles = _DIFF_STYLES if language == "diff" else {}
    return "\n".join([apply_style(_CODE_PREFIX + line, styles.get(line[:1], "dim")) for line in code.split("\n")])
