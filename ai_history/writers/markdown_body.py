"""Render blocks as Markdown, in chunks that can start a file. Text is escaped here; the template has the layout."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from ai_history.writers.block import MAX_LINE_LENGTH, Block, format_heading
from ai_history.writers.fences import find_open_fence, format_code_block
from ai_history.writers.links import escape_inline_text, format_code_span
from ai_history.writers.options import RenderOptions
from ai_history.writers.prose import format_prompt, format_response
from ai_history.writers.runs import ToolRun, group_tool_runs
from ai_history.writers.templates import load_macros

_Row = tuple[str, str, str, str, str]  # layout, label, line, note, body; Jinja unpacks faster than it looks up
_END_ROW: _Row = ("end", "", "", "", "")


class Chunk(NamedTuple):
    content: bytes  # UTF-8, since a string with one emoji takes four bytes per character
    prompt: Block | None = None  # the numbered prompt that `content` starts with


def format_anchor(prompt: Block, options: RenderOptions) -> str:
    return f"{options.anchor_prefix}{prompt.prompt_number}"


def iter_chunks(blocks: Iterable[Block], options: RenderOptions, max_size: int) -> Iterator[Chunk]:
    """Yield one chunk per exchange, or several if the exchange exceeds `max_size` bytes."""
    for exchange in _split_exchanges(blocks):
        prompt = exchange[0] if exchange[0].prompt_number is not None else None
        if len(content := _render_blocks(exchange, options)) <= max_size:
            yield Chunk(content, prompt)
            continue
        for element in _split_elements(exchange):
            for content in _render_element(element, options, max_size):
                yield Chunk(content, prompt)
                prompt = None


def _split_exchanges(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    exchange: list[Block] = []
    for block in blocks:
        if exchange and block.prompt_number is not None:
            yield exchange
            exchange = []
        exchange.append(block)
    if exchange:
        yield exchange


def _split_elements(blocks: list[Block]) -> Iterator[list[Block]]:
    """Yield the top-level elements of `blocks`: an abandoned branch, a run of tool calls, or a single block."""
    element: list[Block] = []
    for item in group_tool_runs(blocks):
        element += item.blocks if isinstance(item, ToolRun) else [item]
        if element[0].kind != "branch" or element[-1].kind == "end":
            yield element
            element = []


def _render_element(blocks: list[Block], options: RenderOptions, max_size: int) -> Iterator[bytes]:
    if len(content := _render_blocks(blocks, options)) <= max_size:
        yield content
    else:
        for half in _bisect_blocks(blocks):
            yield from _render_element(half, options, max_size)


def _bisect_blocks(blocks: list[Block]) -> list[list[Block]]:
    """Split `blocks` into two lists that each render as complete Markdown."""
    block = blocks[0]
    if block.kind == "branch":
        return [[block, *half, blocks[-1]] for half in _bisect_blocks(blocks[1:-1])]
    if middle := len(blocks) // 2:
        return [blocks[:middle], blocks[middle:]]
    if middle := len(block.parts) // 2:
        return [[block._replace(parts=block.parts[:middle])], [block._replace(parts=block.parts[middle:])]]
    block = block._replace(label=block.label[:MAX_LINE_LENGTH])
    head, tail = _bisect_text(block.text)
    return [[block._replace(text=head)], [block._replace(text=tail, note="continued", prompt_number=None)]]


def _bisect_text(text: str) -> tuple[str, str]:
    """Split `text` near its middle, preferably between paragraphs, and reopen a code block that was cut."""
    middle = len(text) // 2
    indexes = (text.rfind(separator, middle // 2, middle) for separator in ("\n\n", "\n", " "))
    index = next((index for index in indexes if index > 0), middle)
    fence = find_open_fence(text[:index])[:MAX_LINE_LENGTH]
    return text[:index], (fence and f"{fence}\n") + text[index:].removeprefix("\n")


def _render_blocks(blocks: list[Block], options: RenderOptions) -> bytes:
    return str(load_macros("session").render_rows(_iter_rows(blocks, options))).encode()


def _iter_rows(blocks: list[Block], options: RenderOptions) -> Iterator[_Row]:
    is_abandoned = False
    for item in group_tool_runs(blocks):
        if isinstance(item, ToolRun):
            yield from _build_run_rows(item, options)
        else:
            is_abandoned = item.kind == "branch" or (is_abandoned and item.kind != "end")
            yield _build_row(item, options, is_abandoned=is_abandoned)


def _build_run_rows(run: ToolRun, options: RenderOptions) -> Sequence[_Row]:
    rows = [_build_row(block, options, is_abandoned=False) for block in run.blocks if not block.is_omitted]
    if not options.fold_tool_runs or len(rows) == len(run.blocks) == 1:
        return rows
    if options.is_abridged and not rows and len(run.blocks) == 1:
        return []  # the prose before a single call usually announces it
    if not rows:
        return [("counts", run.format_label(), "", "", "")]
    return [("run", run.format_label(), "", "", ""), *rows, _END_ROW]


def _build_row(block: Block, options: RenderOptions, *, is_abandoned: bool) -> _Row:
    kind, label, text, note, parts, prompt_number = block[:6]
    if kind == "prose":
        return kind, "", "", "", format_response(text)
    if kind == "image":
        return kind, label, escape_inline_text(text), "", "data:{};base64,{}".format(*parts[0])
    if kind == "tool" or parts:
        layout = "folded" if kind != "tool" else "tool" if parts or options.detail == "full" else "call"
        return layout, _escape_html(label), _escape_html(text), note, "\n\n".join(starmap(format_code_block, parts))
    if kind == "prompt":
        body = "> " + format_prompt(text).replace("\n", "\n> ") if text else ""
        if not options.show_title or prompt_number is None:
            return "abandoned" if is_abandoned else "speaker", label, "", note, body
        anchor = f' <a id="{format_anchor(block, options)}"></a>' if options.show_overview else ""
        return kind, label, f"{prompt_number}. {format_prompt_heading(block)}{anchor}", note, body
    if kind == "response":
        layout = "abandoned" if is_abandoned else kind if options.show_title else "speaker"
        return layout, escape_inline_text(label), "", " · ".join(filter(None, (note, escape_inline_text(text)))), ""
    if kind in ("reasoning", "compaction"):
        return kind, label, _escape_html(format_heading(text).replace("**", "")), "", format_response(text)
    if kind in ("branch", "end"):
        return kind, label, _escape_html(text), note, ""
    is_code = kind == "file" or label == "Command"
    return "line", label, format_code_span(text) if is_code else escape_inline_text(text), "", ""


def format_prompt_heading(prompt: Block) -> str:
    return escape_inline_text(format_heading(prompt.text)) or prompt.label


def _escape_html(line: str) -> str:
    return line.replace("&", "&amp;").replace("<", "&lt;")
