"""The options that select the content of a rendered session."""

from typing import NamedTuple

from ai_history.common.detail import Detail


class RenderOptions(NamedTuple):
    """The defaults are those of an archive's page at the `full` detail level."""

    detail: Detail = "full"
    is_abridged: bool = False  # shorten intermediate prose, and only count the successful calls
    show_title: bool = True  # and numbered prompt headings; otherwise the headings name the speakers
    show_metadata: bool = True
    show_overview: bool = True  # with the contents; requires `show_metadata`
    fold_tool_runs: bool = True
    show_responses: bool = True
    show_reasoning: bool = True
    show_tools: bool = True
    show_events: bool = True  # compactions, errors, notices, commands and changes
    show_context: bool = False  # injected context and unknown records
    show_branches: bool = True  # abandoned branches
    show_timestamps: bool = True
    truncate_output: bool = True
    use_local_time: bool = False
    embed_images: bool = False  # otherwise an image is a label
    first_prompt_number: int = 1
    first_turn_number: int = 1
    anchor_prefix: str = "prompt-"
    expanded_turn_number: int | None = None  # this turn is shown with all of its content

    def for_turn(self, turn_number: int) -> "RenderOptions":
        if turn_number != self.expanded_turn_number:
            return self
        return self._replace(
            detail="full",
            show_responses=True,
            show_reasoning=True,
            show_tools=True,
            show_events=True,
            show_context=True,
        )


PAGE_OPTIONS = RenderOptions()


def build_page_options(detail: Detail, *, is_child: bool = False) -> RenderOptions:
    is_abridged = is_child and detail != "full"
    return RenderOptions(detail, is_abridged, show_reasoning=detail != "prose" and not is_abridged)
