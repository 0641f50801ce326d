"""The input of every output format: the sessions to render, and the options that select their content."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ai_history.common.detail import Detail, validate_detail
from ai_history.common.timestamps import to_local_time
from ai_history.model import Session, is_active_prompt
from ai_history.model.summary import SessionSummary
from ai_history.redaction import Redactor
from ai_history.redaction.controls import redact_json, serialize_for_terminal, strip_controls
from ai_history.writers.options import RenderOptions, build_page_options

DEFAULT_EXCERPT_LENGTH = 240


class TranscriptOptions(NamedTuple):
    """What `History.render_session` includes. A comment names the option of `show` where the name differs."""

    format: str = "text"
    annotated: bool = False
    verbose: bool = False
    user_only: bool = False
    include_tools: bool = False
    include_reasoning: bool = True  # where `annotated`, `verbose` or the format shows it
    include_timestamps: bool = True
    include_children: bool = False  # --with-subagents
    include_images: bool = False
    tail: int | None = None
    max_turn_count: int | None = None
    grep_terms: Sequence[str] = ()
    excerpt_length: int = DEFAULT_EXCERPT_LENGTH
    leaf_id: str | None = None
    redact: bool = True
    is_shared: bool = False  # a page is also redacted of home directories and e-mail addresses
    apply_style: Callable[[str, str], str] | None = None  # colours terminal text, given the text and a style name
    detail: Detail | None = None  # the content of an archive's page at this level; overrides `annotated` and `verbose`
    turn: int | None = None  # from 1, as search reports it
    context: int | None = None  # the number of exchanges on each side of the one that contains `turn`
    max_tokens: int | None = None

    def to_render_options(self) -> RenderOptions:
        if self.detail:
            options = build_page_options(validate_detail(self.detail))
            return options._replace(
                show_reasoning=options.show_reasoning and self.include_reasoning,
                show_timestamps=self.include_timestamps,
                truncate_output=self.detail != "full",
                use_local_time=True,
                embed_images=self.include_images,
            )
        return RenderOptions(
            show_title=self.annotated or self.verbose,
            show_metadata=self.verbose,
            show_overview=self.verbose,
            show_responses=not self.user_only,
            show_reasoning=(self.annotated or self.verbose) and self.include_reasoning,
            show_tools=self.include_tools or self.verbose,
            truncate_output=False,
            show_events=self.verbose,
            show_context=self.verbose,
            show_branches=self.verbose,
            show_timestamps=self.include_timestamps,
            use_local_time=True,
            embed_images=self.include_images,
        )


class TranscriptSection(NamedTuple):
    """One session. Only the turns from `start_index` on are shown, or only `excerpts` if there are search terms."""

    summary: SessionSummary
    turns: Session
    start_index: int = 0
    excerpts: Sequence[dict[str, Any]] = ()


class Transcript(NamedTuple):
    sections: list[TranscriptSection]  # the session, then its descendants
    options: TranscriptOptions
    redactor: Redactor | None
    warnings: list[str]

    def get_render_options(self, section: TranscriptSection) -> RenderOptions:
        """Whatever search can match in the requested turn is shown. It reports a match in the title as turn 1."""
        options, turn_number = self.options.to_render_options(), self.options.turn
        if not turn_number or section is not self.sections[0]:
            return options
        return options._replace(
            expanded_turn_number=turn_number,
            truncate_output=False,
            show_title=options.show_title or turn_number == 1,
            show_branches=options.show_branches or not section.turns[turn_number - 1].active,
        )

    def iter_pages(self) -> Iterator[tuple[Session, SessionSummary, RenderOptions]]:
        """Yield the turns to show, the summary and the options of each section. A child always has a title."""
        for index, section in enumerate(self.sections):
            summary, turns, start_index, _ = section
            render_options = self.get_render_options(section)
            first_prompt = 1 + sum(map(is_active_prompt, turns[:start_index]))
            yield (
                turns[start_index:],
                summary._replace(title=f"Subagent: {summary.title}") if index else summary,
                render_options._replace(
                    show_title=render_options.show_title or index > 0,
                    first_prompt_number=first_prompt,
                    first_turn_number=start_index + 1,
                    anchor_prefix=f"subagent-{index}-prompt-" if index else render_options.anchor_prefix,
                ),
            )

    def format_excerpts(self) -> str:
        lines = []
        for excerpt in (excerpt for section in self.sections for excerpt in section.excerpts):
            labels = [excerpt["sessionId"]] if len(self.sections) > 1 else []
            labels.append(f"turn {excerpt['turn']}")
            if self.options.include_timestamps:
                labels.append(f"{to_local_time(excerpt['timestamp']):%Y-%m-%d %H:%M}")
            labels.append(excerpt["field"] + ("" if excerpt["active"] else " (abandoned)"))
            lines.append(f"{'  '.join(labels)}: {excerpt['snippet']}")
        return strip_controls("\n".join(lines)) or "No matches."

    def redact_json(self, value: Any) -> Any:
        return redact_json(value, self.redactor) if self.redactor else value

    def format_json(self, value: Any, *, indent: bool = False) -> str:
        """Return `value` as redacted JSON with a final newline."""
        return serialize_for_terminal(self.redact_json(value), indent=indent).decode()
