"""Render a session within a token budget: its first request, the files that it changed and its latest turns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from ai_history.common.errors import UsageError
from ai_history.common.text import format_count
from ai_history.model import Session, is_prompt_or_task
from ai_history.model.turn import Turn
from ai_history.writers.json_document import iter_json_turns
from ai_history.writers.links import escape_inline_text
from ai_history.writers.sanitizer import TextSanitizer
from ai_history.writers.text import render_text
from ai_history.writers.token_estimate import estimate_tokens, fits_budget, truncate_to_tokens
from ai_history.writers.transcript import Transcript

MIN_TEXT_TOKENS = 16
_TEXT_SHARES = (1 / 4, 2 / 3, 1 / 8, 1 / 16, 1 / 40)  # limits on one text, tried until half of the budget is used
_CONTENT_FIELDS = {"text", "reasoning", "tool_calls", "tool_results", "detail", "context_files"}
_IDENTIFIER_KEYS = ("id", "call_id", "kind")  # never truncated


def render_handoff(transcript: Transcript, max_tokens: int) -> str:
    """Return a rendering that fits `max_tokens`. Later sections contribute only their changed files."""
    renderer = _HandoffRenderer(transcript)
    if content := renderer.render_if_complete(max_tokens):
        return content
    content = ""
    for text_tokens in (*(int(max_tokens * share) for share in _TEXT_SHARES), MIN_TEXT_TOKENS):
        content = max(content, renderer.render_latest(max_tokens, max(text_tokens, MIN_TEXT_TOKENS)), key=len)
        if estimate_tokens(content) > max_tokens / 2:
            break
    if not content:
        min_tokens = estimate_tokens(renderer.render_from(renderer.last_index, MIN_TEXT_TOKENS))
        raise UsageError(f"a budget of {max_tokens} tokens is too small for this session; it needs {min_tokens}")
    return content


class _HandoffRenderer:
    """`text_tokens` limits each text and the list of files; None leaves them complete."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._summary, self._turns, self._min_index, _ = transcript.sections[0]
        self._options = transcript.options.to_render_options()._replace(show_title=False)
        self._sanitizer = TextSanitizer(transcript.redactor)
        self._truncated_turns: dict[tuple[int, int], Turn] = {}
        paths = (path for section in transcript.sections for turn in section.turns for path in turn.files_touched)
        self._files = [path for path, _ in Counter(map(self._sanitizer.sanitize_name, paths)).most_common()]
        active_turns = [(index, turn) for index, turn in enumerate(self._turns) if turn.active]
        self._prompt_indexes = [index for index, turn in active_turns if is_prompt_or_task(turn)]
        show_tools = self._options.show_tools
        message_indexes = [index for index, turn in active_turns if turn.text or (show_tools and turn.tool_calls)]
        self.last_index = max(self._min_index, *message_indexes[-1:], *self._prompt_indexes[-1:], 0)
        """Every rendering contains the turns from here on."""

    def render_if_complete(self, max_tokens: int) -> str | None:
        """Return the rendering without omissions if it fits, after trying shorter ones that fail sooner."""
        turn_count = 1
        while fits_budget(content := self.render_from(index := self._get_start(turn_count), None), max_tokens):
            if index == self._min_index:
                return content
            turn_count *= 8
        return None

    def render_latest(self, max_tokens: int, text_tokens: int) -> str:
        """Return the rendering with the most turns that fits, or "", by exponential and then binary search."""
        best, fitting_count, excessive_count = "", 0, self.last_index - self._min_index + 2
        while fitting_count + 1 < excessive_count:
            turn_count = min(2 * fitting_count + 1, (fitting_count + excessive_count) // 2)
            if fits_budget(content := self.render_from(self._get_start(turn_count), text_tokens), max_tokens):
                best, fitting_count = content, turn_count
            else:
                excessive_count = turn_count
        return best

    def render_from(self, start_index: int, text_tokens: int | None) -> str:
        """Render the first request, the prompt that `start_index` belongs to, and the turns from there on."""
        earlier_prompts = self._prompt_indexes[: bisect_right(self._prompt_indexes, start_index)]
        indexes = {*earlier_prompts[:1], *earlier_prompts[-1:], *range(start_index, len(self._turns))}
        turns = self._turns.copy()
        if text_tokens:
            for index in indexes:
                turns[index] = self._truncate_turn(index, text_tokens)
        segments = _group_consecutive(sorted(indexes))
        gaps = [range(previous.stop, segment.start) for previous, segment in pairwise([range(0), *segments])]
        if not any(turn.text for turn in turns[: gaps[0].stop]):  # only events precede the first request
            gaps[0] = range(0)
        files = _take_within_budget(self._files, text_tokens)
        if self._transcript.options.format == "json":
            return self._render_json(turns, segments, gaps, files, text_tokens)
        return self._render_page(turns, segments, gaps, files)

    def _get_start(self, turn_count: int) -> int:
        return max(self._min_index, self.last_index + 1 - turn_count)

    def _truncate_turn(self, index: int, text_tokens: int) -> Turn:
        if (index, text_tokens) not in self._truncated_turns:
            turn = self._turns[index]
            hidden_fields = set() if self._options.show_tools else {"tool_calls", "tool_results"}
            fields = self._sanitizer.sanitize_value(turn.model_dump(include=_CONTENT_FIELDS - hidden_fields))
            fields = {name: value for name, value in fields.items() if name in _CONTENT_FIELDS}
            self._truncated_turns[index, text_tokens] = Turn.model_validate(
                vars(turn) | _truncate_strings(fields, text_tokens)
            )
        return self._truncated_turns[index, text_tokens]

    def _render_json(
        self, turns: Session, segments: list[range], gaps: list[range], files: Sequence[str], text_tokens: int | None
    ) -> str:
        session = self._summary.to_json()
        rows = (iter_json_turns(turns[: segment.stop], self._options, segment.start) for segment in segments)
        document = {
            "session": {key: session[key] for key in ("agent", "id", "title", "project", "turns")},
            "filesChanged": list(files),
            "omittedFileCount": len(self._files) - len(files),
            "omittedTurns": [{"first": gap.start + 1, "last": gap.stop} for gap in gaps if gap],
            "turns": [row for segment_rows in rows for row in segment_rows],
            "warnings": list(_take_within_budget(self._transcript.warnings, text_tokens)),
        }
        return self._transcript.format_json(document)

    def _render_page(self, turns: Session, segments: list[range], gaps: list[range], files: Sequence[str]) -> str:
        summary, is_markdown = self._summary, self._transcript.options.format == "markdown"
        escape = escape_inline_text if is_markdown else str
        paragraphs = [escape(self._sanitizer.sanitize_name(f"Session {summary.id} ({summary.agent})"))]
        if self._files:
            lines = [f"- {escape(path)}" for path in files]
            if omitted_count := len(self._files) - len(files):
                lines.append(f"- [… {format_count(omitted_count, 'file')} omitted …]")
            paragraphs.append("\n".join(["Files changed:", *lines]))
        for gap, segment in zip(gaps, segments, strict=True):
            if gap:
                numbers = f"turns {gap.start + 1}-{gap.stop}" if len(gap) > 1 else f"turn {gap.stop}"
                paragraphs.append(f"[… {numbers} omitted …]")
            paragraphs.append(self._render_turns(turns[segment.start : segment.stop]).strip("\n"))
        return "\n\n".join(filter(None, paragraphs)) + "\n"

    def _render_turns(self, turns: Session) -> str:
        arguments = turns, self._summary, self._transcript.redactor, self._options
        if self._transcript.options.format == "text":
            return render_text(*arguments, lambda text, style: text)
        from ai_history.writers.markdown import render_markdown

        return render_markdown(*arguments)


def _group_consecutive(indexes: list[int]) -> list[range]:
    segments: list[range] = []
    for index in indexes:
        start = segments.pop().start if segments and segments[-1].stop == index else index
        segments.append(range(start, index + 1))
    return segments


def _take_within_budget(lines: Sequence[str], max_tokens: int | None) -> Sequence[str]:
    if max_tokens is None:
        return lines
    return lines[: bisect_right(list(accumulate(estimate_tokens(f"- {line}\n") for line in lines)), max_tokens)]


def _truncate_strings(value: Any, max_tokens: int) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in _IDENTIFIER_KEYS else _truncate_strings(item, max_tokens) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_truncate_strings(item, max_tokens) for item in value]
    return truncate_to_tokens(value, max_tokens) if isinstance(value, str) else value
