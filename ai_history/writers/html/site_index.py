"""A site's `index.html`: projects, sessions by month, and the data for its charts and search."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, TypedDict

from ai_history.common.hashing import compute_digest
from ai_history.common.paths import get_base_name
from ai_history.common.text import format_count
from ai_history.decoders.registry import get_agent_display_name
from ai_history.model.lineage import find_root
from ai_history.writers.html.page import Link, render_page

# `calendar.month_name` depends on the locale.
MONTH_NAMES = "January February March April May June July August September October November December"


class WeekTotals(TypedDict):
    prompts: int
    toolCalls: int
    cost: float | None  # an estimate in US dollars
    isPartial: bool  # the estimate omits some usage


class IndexEntry(NamedTuple):
    """What a site records of one session. All text is redacted, except the ids that identify the session.

    Entries are stored in pages and parsed back, so a new field needs a default.
    """

    agent: str
    id: str
    parent_session_id: str | None
    title: str
    project: str | None
    cwd: str | None
    git_branch: str | None
    models: list[str]
    created_at: str
    updated_at: str
    duration: str
    prompt_count: int
    changed_file_count: int
    weeks: dict[str, WeekTotals]  # of the session and its descendants, by the date of the week's Monday
    unpriced_models: list[str]

    @property
    def key(self) -> tuple[str, str]:
        return self.agent, self.id


class _Project(NamedTuple):
    id: str
    name: str
    path: str
    session_count: int


class _Row(NamedTuple):
    url: str
    title: str
    month: str
    day: str
    project_id: str
    byline: list[str]
    children: list[Link]


def render_index_page(entries: Mapping[str, IndexEntry], shard_urls: Sequence[str]) -> str:
    """Render the index of `entries`, which are keyed by the URL of their page."""
    entries = dict(sorted(entries.items(), key=lambda item: (item[1].created_at, item[0]), reverse=True))
    urls = {entry.key: url for url, entry in entries.items()}
    parents = {
        entry.key: entry.parent_session_id
        for entry in entries.values()
        if (entry.agent, entry.parent_session_id) in urls
    }
    root_urls = {url: urls[find_root(key, parents)] for key, url in urls.items()}
    descendants: defaultdict[str, list[Link]] = defaultdict(list)
    for url, entry in reversed(entries.items()):
        if root_urls[url] != url:
            descendants[root_urls[url]].append(Link(url, entry.title))
    top_entries = {url: entry for url, entry in entries.items() if root_urls[url] == url}
    projects = _build_projects([entry.project for entry in top_entries.values()])
    rows = {
        url: _build_row(url, entry, projects[entry.project], descendants[url]) for url, entry in top_entries.items()
    }
    sessions = []
    for url, entry in entries.items():
        root_row, is_child = rows[root_urls[url]], url not in rows
        byline = [f"Subagent of {root_row.title}"] if is_child else root_row.byline
        sessions.append(
            {
                "page": url,
                "title": entry.title,
                "byline": " · ".join([entry.created_at[:10], *byline]),
                "project": root_row.project_id,
                "isChild": is_child,
                "weeks": entry.weeks,
                "unpricedModels": entry.unpriced_models,
            }
        )
    return render_page(
        "index",
        title="Sessions",
        projects=list(projects.values()),
        months=groupby(rows.values(), lambda row: row.month),
        # Search lists a subagent's hits after those of all top-level sessions.
        site={"sessions": sorted(sessions, key=lambda session: bool(session["isChild"])), "shards": shard_urls},
    )


def _build_projects(paths: list[str | None]) -> dict[str | None, _Project]:
    """Return the distinct projects in `paths`. Those with the same base name are named by their whole path."""
    counts = Counter(paths)
    names = {path: get_base_name(path) if path else "No project" for path in counts}
    name_counts = Counter(names.values())
    return {
        path: _Project(
            compute_digest(path, 4), name if name_counts[name] == 1 else path or name, path or "", counts[path]
        )
        for path, name in names.items()
    }


def _build_row(url: str, entry: IndexEntry, project: _Project, children: list[Link]) -> _Row:
    counts = {"prompt": entry.prompt_count, "changed file": entry.changed_file_count}
    byline = [project.name, get_agent_display_name(entry.agent), entry.git_branch, entry.duration]
    byline += [format_count(count, noun) for noun, count in counts.items() if count]
    year, month_number, day = map(int, entry.created_at[:10].split("-"))
    month = MONTH_NAMES.split()[month_number - 1]
    return _Row(
        url, entry.title, f"{month} {year}", f"{month[:3]} {day}", project.id, [*filter(None, byline)], children
    )
