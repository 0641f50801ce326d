"""Convert blocks to the rows that `blocks.html.jinja` lays out, the outline of prompts, and the search entries."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from markupsafe import Markup

from ai_history.common.paths import get_base_name
from ai_history.common.text import truncate_line
from ai_history.writers.block import MAX_LINE_LENGTH, Block, format_heading
from ai_history.writers.html.code import render_code
from ai_history.writers.html.prose import render_prompt, render_reply
from ai_history.writers.runs import ToolRun, group_tool_runs

MAX_UNSCROLLED_PROMPT_LINES = 30
MAX_UNSCROLLED_PROMPT_LENGTH = 3000

SearchEntry = tuple[str, str, str]  # anchor, label, text


class Row(NamedTuple):
    layout: Literal["prompt", "response", "prose", "call", "folded", "line", "image", "group", "end"]
    css_class: str = ""
    anchor: str = ""
    label: str = ""
    line: str = ""
    note: str = ""
    body: str = ""  # `Markup`, or the data URL of an image


@dataclass
class OutlineEntry:
    anchor: str
    number: int
    heading: str
    time: str
    call_count: int = 0


class RowBuilder:
    """A turn's first block has the anchor `tN`, further ones `tN-2`, and its reasoning `tN-reasoning`."""

    def __init__(self, anchor_prefix: str) -> None:
        self.rows: list[Row] = []
        self.outline: list[OutlineEntry] = []
        self.search_entries: list[SearchEntry] = []
        self._anchor_prefix = anchor_prefix
        self._anchor_counts: Counter[str] = Counter()

    def add_blocks(self, blocks: Iterable[Block]) -> None:
        for item in group_tool_runs(blocks):
            if isinstance(item, ToolRun):
                self._add_run(item)
            else:
                self.rows.append(self._build_row(item))

    def _add_run(self, run: ToolRun) -> None:
        calls = run.calls
        if self.outline:
            self.outline[-1].call_count += len(calls)
        rows = [self._build_row(block) for block in run.blocks if not block.is_omitted]
        if not rows:
            rows = [Row("line", "event", label=run.format_label())]
        elif len(calls) > 1:
            edited_names = dict.fromkeys(get_base_name(call.text) for call in calls if call.tool_kind == "edit")
            line = truncate_line(", ".join(edited_names), MAX_LINE_LENGTH)
            rows = [Row("group", "run", label=run.format_label(), line=line), *rows, Row("end")]
        self.rows += rows

    def _build_row(self, block: Block) -> Row:
        kind, label, text, note = block.kind, block.label, block.text, block.note
        match kind:
            case "response":
                return Row("response", label=label, note=" · ".join(filter(None, (note, text))))
            case "branch":
                return Row("group", "branch", "", label, text, note)
            case "end":
                return Row("end")
        anchor = self._allocate_anchor(block)
        match kind:
            case "prompt":
                return self._build_prompt_row(block, anchor)
            case "prose":
                self.search_entries.append((anchor, "Reply", text))
                return Row("prose", anchor=anchor, body=Markup(render_reply(text)))
            case "tool":
                self.search_entries.append((anchor, "Tool", text))
                css_class = f"tool {block.tool_kind}{' failed' if block.is_failed else ''}"
                return Row("call", css_class, anchor, label, text, note, _render_parts(block))
            case "image":
                return Row("image", "", anchor, label, text, body="data:{};base64,{}".format(*block.parts[0]))
            case "reasoning" | "compaction":
                heading = format_heading(text).replace("**", "")
                return Row("folded" if text else "line", kind, anchor, label, heading, body=Markup(render_reply(text)))
        css_class = "event failed" if kind == "error" else "event"
        return Row("folded" if block.parts else "line", css_class, anchor, label, text, body=_render_parts(block))

    def _build_prompt_row(self, block: Block, anchor: str) -> Row:
        label, text, number = block.label, block.text, block.prompt_number
        self.search_entries.append((anchor, "Prompt", text))
        if number is not None:
            time = block.note.partition(" · ")[0].removesuffix(" UTC")
            self.outline.append(OutlineEntry(anchor, number, format_heading(text) or label, time))
            label = f"{number}. {label}"
        is_long = len(text) > MAX_UNSCROLLED_PROMPT_LENGTH or text.count("\n") > MAX_UNSCROLLED_PROMPT_LINES
        return Row(
            "prompt", "typed long" if is_long else "typed", anchor, label, "", block.note, Markup(render_prompt(text))
        )

    def _allocate_anchor(self, block: Block) -> str:
        anchor = f"{self._anchor_prefix}t{block.turn_number}{'-reasoning' if block.kind == 'reasoning' else ''}"
        self._anchor_counts[anchor] += 1
        return anchor if (count := self._anchor_counts[anchor]) == 1 else f"{anchor}-{count}"


def _render_parts(block: Block) -> Markup:
    # A call's arguments only resemble YAML, and a YAML lexer miscolours the prose and code in them.
    plain_language = "" if block.tool_kind == "edit" else "yaml"
    return Markup(
        "".join([render_code("" if language == plain_language else language, code) for language, code in block.parts])
    )
