"""The tools of the MCP server. Their docstrings and annotations are what the model reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ai_history.api import History
from ai_history.common.errors import ConfigError, UsageError
from ai_history.config import load_config
from ai_history.mcp.paging import (
    DATA_NOTICE,
    DEFAULT_PAGE_BYTES,
    MAX_PAGE_BYTES,
    MIN_PAGE_BYTES,
    Row,
    build_page,
    serialize_answer,
    truncate_strings,
)
from ai_history.mcp.passages import build_passages, find_passage
from ai_history.model.summary import SessionSummary
from ai_history.query.filters import SessionQuery
from ai_history.query.search.results import SearchHit
from ai_history.redaction import Redactor
from ai_history.redaction.controls import redact_json
from ai_history.writers.transcript import TranscriptOptions

MAX_STRING_BYTES = 400
MAX_ERROR_BYTES = 3000
MAX_LIST_LENGTH = 3  # of matches, suggestions and evidence
MAX_RANGE_COUNT = 8  # of the line ranges in a result
MIN_RESULT_BYTES = 200  # determines how many sessions are fetched for a page

Text = Annotated[str, Field(pattern=r"\S")]
Number = Annotated[int, Field(ge=1)]
Project = Annotated[Text | None, Field(description="Only this project: an absolute path. Default: every project.")]
Agent = Annotated[Text | None, Field(description="Only this agent, as results name it.")]
Date = Annotated[Text | None, Field(description="2026-06-29, 2026-06, today, yesterday or 7d.")]
Offset = Annotated[int, Field(ge=0, description="The previous answer's nextOffset, with the same other arguments.")]
PageBytes = Annotated[int, Field(ge=MIN_PAGE_BYTES, le=MAX_PAGE_BYTES, description="The size of the answer.")]


class HistoryTools:
    """Every call reads config.toml and checks the stores again. Not thread-safe."""

    def __init__(self, homes: Sequence[Path], roots: Sequence[Path], workers: int | None) -> None:
        self._history = History(homes, roots, workers=workers)
        self._redactor = Redactor()

    def search_sessions(
        self,
        query: Annotated[Text, Field(description='Words that must all occur; put a "phrase" in double quotes.')],
        project: Project = None,
        agent: Agent = None,
        since: Date = None,
        until: Date = None,
        include_tool_output: bool = False,
        include_subagents: bool = False,
        offset: Offset = 0,
        max_bytes: PageBytes = DEFAULT_PAGE_BYTES,
    ) -> str:
        """Search past AI coding sessions, best match first. The current conversation can be among the results.

        Pass a result's `id` and a match's `turn` to read_session. A result with `pagePath` exists only as that file.
        With no match, `suggestions` has sessions with most of the words or a near spelling.
        """
        history, limit = self._prepare_history(), offset + max_bytes // MIN_RESULT_BYTES
        session_query = SessionQuery(
            agent or (), project, since=since, until=until, include_children=include_subagents, limit=limit + 1
        )
        hits = history.search_sessions(query, session_query, include_tool_output=include_tool_output)
        rows = [_describe_hit(hit, MAX_LIST_LENGTH) for hit in hits[offset:limit]]
        suggestions = [
            _describe_hit(hit, 1)
            | {"missingTerms": list(hit.missing_terms), "corrections": list(map(list, hit.corrections))}
            for hit in hits.suggestions[:MAX_LIST_LENGTH]
        ]
        header = {"suggestions": suggestions} if suggestions else {}
        return self._format_page(history, header, rows, offset, max_bytes, has_more=len(hits) > limit)

    def list_sessions(
        self,
        project: Project = None,
        agent: Agent = None,
        since: Date = None,
        until: Date = None,
        file: Annotated[Text | None, Field(description="Only sessions that changed this file.")] = None,
        include_subagents: bool = False,
        offset: Offset = 0,
        max_bytes: PageBytes = DEFAULT_PAGE_BYTES,
    ) -> str:
        """List past AI coding sessions, newest first."""
        history, limit = self._prepare_history(), offset + max_bytes // MIN_RESULT_BYTES
        query = SessionQuery(
            agent or (), project, since=since, until=until, include_children=include_subagents, limit=limit, file=file
        )
        sessions = history.list_sessions(query, estimate_costs=False)
        rows, total = list(map(_describe_session, sessions[offset:])), sessions.total_count
        return self._format_page(history, {"total": total}, rows, offset, max_bytes, has_more=total > limit)

    def read_session(
        self,
        id: Annotated[Text, Field(description="A session's id, or a unique prefix of it.")],
        turn: Annotated[Number | None, Field(description="Only the exchange that contains this turn.")] = None,
        context: Annotated[int, Field(ge=0, description="With `turn`: the exchanges to add on each side.")] = 0,
        tail: Annotated[Number | None, Field(description="Only this many exchanges from the end.")] = None,
        find: Annotated[Text | None, Field(description="Start at this text, such as a word of a snippet.")] = None,
        user_only: bool = False,
        include_tools: Annotated[bool, Field(description="Add tool calls and their output.")] = False,
        agent: Agent = None,
        offset: Annotated[Offset | None, Field(description="The previous answer's nextOffset, or 0.")] = None,
        max_bytes: PageBytes = DEFAULT_PAGE_BYTES,
    ) -> str:
        """Read a past session's prompts and replies, page by page.

        The turn that `turn` names is complete, with its reasoning and tool output, and is on the first page returned.
        """
        history = self._prepare_history()
        options = TranscriptOptions(
            format="json",
            turn=turn,
            context=context or None,
            tail=tail,
            user_only=user_only,
            include_tools=include_tools,
            include_timestamps=False,
        )
        summary, content = history.render_session(id, options, SessionQuery(agent or ()))
        passages = build_passages(content)  # redacted before they are split
        session = _describe_session(summary) | {"resumeCommand": summary.resume_command}
        header = self._build_header(history, {"session": session, "total": len(passages)})
        if offset is None:
            offset = next((index for index, row in enumerate(passages) if row["turn"] == turn), 0)
            offset = find_passage(passages, find, offset) if find else offset
            first_page_length = len(build_page(header, passages, 0, max_bytes)["results"])
            offset = 0 if not find and offset < first_page_length else offset
        return serialize_answer(build_page(header, passages[offset:], offset, max_bytes))

    def blame(
        self,
        file: Annotated[Text | None, Field(description="The absolute path of a file in a git repository.")] = None,
        first_line: Annotated[Number | None, Field(description="Default: the whole file.")] = None,
        last_line: Annotated[Number | None, Field(description="Default: `first_line`.")] = None,
        commit: Annotated[Text | None, Field(description="A git revision, instead of `file`.")] = None,
        repository: Annotated[Text, Field(description="With `commit`: the repository's absolute path.")] = ".",
        offset: Offset = 0,
        max_bytes: PageBytes = DEFAULT_PAGE_BYTES,
    ) -> str:
        """Find the sessions and prompts that wrote some lines of a file, or a commit.

        No results means that no session has evidence of it. Pass a result's `id` and `turn` to read_session.
        """
        history = self._prepare_history()
        if file and not commit:
            report = history.blame_file(file, first_line, last_line)
        elif commit and not (file or first_line or last_line):
            report = history.blame_commit(commit, repository)
        else:
            raise UsageError("blame takes either `file`, with optional line numbers, or `commit`")
        header = report.to_json()
        rows = [row for result in header.pop("results") for row in _split_blame_result(result)]
        return self._format_page(history, header | {"total": len(rows)}, rows[offset:], offset, max_bytes)

    def format_error(self, message: str) -> str:
        try:
            self._update_redactor(load_config().secret_patterns)
        except ConfigError as error:
            message = str(error)
        error_text = truncate_strings(redact_json(message, self._redactor), MAX_ERROR_BYTES)
        return serialize_answer({"notice": DATA_NOTICE, "error": error_text})

    def _prepare_history(self) -> History:
        """Return the history, after applying the current `secret_patterns` to the answers."""
        self._update_redactor(load_config().secret_patterns)
        return self._history

    def _update_redactor(self, patterns: Sequence[str]) -> None:
        if tuple(patterns) != self._redactor.rules.extra_patterns:
            self._redactor = Redactor(patterns)

    def _build_header(self, history: History, fields: Row) -> Row:
        if diagnostics := sorted(dict.fromkeys(history.diagnostics), key=lambda item: not item.is_data_loss):
            fields = fields | {"warningCount": len(diagnostics), "firstWarning": str(diagnostics[0])}
        return self._sanitize_row(fields)

    def _format_page(
        self, history: History, fields: Row, rows: list[Row], offset: int, max_bytes: int, *, has_more: bool = False
    ) -> str:
        header, rows = self._build_header(history, fields), list(map(self._sanitize_row, rows))
        return serialize_answer(build_page(header, rows, offset, max_bytes, has_more=has_more))

    def _sanitize_row(self, row: Row) -> Row:
        sanitized_row: Row = truncate_strings(redact_json(row, self._redactor), MAX_STRING_BYTES)
        return sanitized_row


def _describe_session(summary: SessionSummary) -> Row:
    fields = summary.to_json()
    keys = ("id", "agent", "project", "title", "updatedAt", "turns", "parentSessionId")
    return {key: fields[key] for key in keys if fields[key] is not None}


def _describe_hit(hit: SearchHit, max_match_count: int) -> Row:
    matches = [
        {"turn": match.turn_number or None, "field": match.field, "snippet": str(match.snippet)}
        for match in hit.matches[:max_match_count]
    ]
    return (
        _describe_session(hit.session) | ({"pagePath": hit.session.path} if hit.is_page else {}) | {"matches": matches}
    )


def _split_blame_result(result: Row) -> list[Row]:
    """Repeat `result` for each few of its line ranges, so that no row exceeds a page."""
    lines, evidence = result["lines"], result["evidence"][:MAX_LIST_LENGTH]
    starts = range(0, len(lines) or 1, MAX_RANGE_COUNT)
    return [result | {"evidence": evidence, "lines": lines[start : start + MAX_RANGE_COUNT]} for start in starts]
