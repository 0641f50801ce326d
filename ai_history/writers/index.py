"""The content of the pages that list an archive's sessions and projects."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from sys import intern
from typing import Any, NamedTuple

from ai_history.decoders.registry import get_agent_display_name
from ai_history.model.lineage import find_root
from ai_history.redaction.controls import strip_controls
from ai_history.writers.durations import format_exact_duration
from ai_history.writers.links import escape_inline_text, format_code_span, format_link
from ai_history.writers.templates import load_macros

PAGE_FIELD_NAMES = (
    "agent",
    "id",
    "parent",
    "created",
    "title",
    "branch",
    "seconds",
    "prompts",
    "files",
)  # that are used
PageFields = dict[str, Any]  # a page's metadata, its `file`, and whether it is an `earlier` copy


class IndexRow(NamedTuple):
    heading: str  # of the table that the row belongs to; may be empty
    cells: list[str]  # as Markdown; the second is the link


class ProjectRow(NamedTuple):
    name: str
    latest: str  # when its newest session was created
    row: IndexRow


class Index(NamedTuple):
    introduction: str
    table_header: str
    rows: Iterable[IndexRow]  # oldest first; may be consumed only once
    text_columns: tuple[int, ...]  # those with chat text or paths, which a user may redact


def get_page_order(page: PageFields) -> str:
    """Return a sort key that is unique in an index, and lowest for the oldest page."""
    return f"{page['created']}\0{not page['earlier']:d}{page['file']}"


def build_session_index(pages: Iterable[PageFields], paths: list[str]) -> Index:
    """List the top-level sessions. `pages` are ordered by `get_page_order`, and are iterated several times."""
    macros = load_macros("sessions")
    introduction = macros.render_introduction([*map(_escape_text, paths)])
    return Index(introduction, macros.render_table_header(), _iter_session_rows(pages), (1, 3))


def _iter_session_rows(pages: Iterable[PageFields]) -> Iterator[IndexRow]:
    """A child whose parent is not in `pages` counts as a top-level session."""
    parents = {(intern(page["agent"]), page["id"]): page["parent"] for page in pages if page["parent"] is not None}
    if missing_keys := {(agent, parent_id) for (agent, _), parent_id in parents.items()}:
        missing_keys.difference_update((page["agent"], page["id"]) for page in pages)
    parents = {key: parent_id for key, parent_id in parents.items() if (key[0], parent_id) not in missing_keys}
    child_counts = Counter(root for key in parents if (root := find_root(key, parents)) != key)
    for page in pages:
        key = page["agent"], page["id"]
        if key not in parents or page["earlier"] or find_root(key, parents) == key:
            seconds, file_count = page.get("seconds"), page.get("files")
            cells = [
                _escape_text(page["created"][:16].replace("T", " ")),
                format_link(page["title"], page["file"]) + " (earlier copy)" * page["earlier"],
                _escape_text(get_agent_display_name(page["agent"])),
                _format_branch(page.get("branch", "")),
                format_exact_duration(seconds) if isinstance(seconds, int) and seconds > 0 else "",
                *(f"{count:,}" if isinstance(count, int) else "" for count in (page["prompts"], file_count)),
                f"{child_counts[key]:,}",
            ]
            yield IndexRow(_escape_text(page["created"][:7]), cells)


def build_project_row(name: str, file: str, paths: list[str], pages: Iterable[PageFields]) -> ProjectRow:
    """Summarize the `pages` of the project whose directory is `name`, and whose index is `file`."""
    has_current_page = any(not page["earlier"] for page in pages)
    agent_counts: Counter[str] = Counter()
    latest = ""
    for page in pages:
        if not (page["earlier"] and has_current_page):
            agent_counts[page["agent"]] += 1
            latest = max(latest, page["created"])
    agents = sorted(agent_counts, key=lambda agent: (-agent_counts[agent], agent))
    cells = [
        _escape_text(latest[:10]),
        format_link(_escape_text(name), file),
        ", ".join(map(_escape_text, paths)),
        ", ".join(_escape_text(get_agent_display_name(agent)) for agent in agents),
        str(agent_counts.total()),
    ]
    return ProjectRow(name, latest, IndexRow("", cells))


def build_project_index(projects: list[ProjectRow]) -> Index:
    projects = sorted(sorted(projects), key=lambda project: project.latest, reverse=True)
    macros, rows = load_macros("projects"), [project.row for project in reversed(projects)]
    return Index(macros.render_introduction(), macros.render_table_header(), rows, (1, 2))


def format_row(row: IndexRow) -> str:
    return f"| {' | '.join(row.cells)} |\n"


def format_tables(index: Index, rows: Iterable[IndexRow]) -> dict[str, str]:
    """Return a table for each heading of `rows`."""
    groups = groupby(rows, lambda row: row.heading)
    return {heading: index.table_header + "".join(map(format_row, group)) for heading, group in groups}


def _format_branch(branch: str) -> str:
    branch = " ".join(strip_controls(branch).split())
    return escape_inline_text(branch) if "|" in branch else format_code_span(branch)


def _escape_text(stored: str) -> str:
    return escape_inline_text(" ".join(strip_controls(stored).split()))
