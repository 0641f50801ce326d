"""`ai-history search`"""

import sys
from argparse import Namespace
from typing import Any

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.columns import get_terminal_width
from ai_history.cli.console import is_terminal, print_diagnostics, print_json, print_note
from ai_history.cli.rows import MATCH_LABEL_WIDTH, format_hit_lines, format_session_lines
from ai_history.query.search.results import SearchHit


def run_command(args: Namespace) -> int:
    history, alternatives = create_history(args), args.query or []
    width = None if args.json else get_terminal_width()
    hits = history.search_sessions(
        args.words,
        build_query(args)._replace(limit=args.limit + 1),
        alternatives=alternatives,
        include_tool_output=args.tools,
        snippet_length=args.excerpt_chars or (max(20, width - MATCH_LABEL_WIDTH) if width else 160),
        sort=args.sort,
    )
    order = "newest" if args.sort == "recent" else "best"
    warnings = [f"Showing the {order} {args.limit} sessions that match; --limit N shows more."] * (
        len(hits) > args.limit
    )
    suggestions = hits.suggestions[: args.limit]
    del hits[args.limit :]
    if args.json:
        queries = [args.words] * bool(args.words) + [[phrase] for phrase in alternatives]
        rows = list(map(_format_json, hits))
        report = {"count": len(rows), "truncated": bool(warnings), "queries": queries, "results": rows}
        print_json(
            report | {"suggestions": list(map(_format_suggestion_json, suggestions))}, history.diagnostics, warnings
        )
    elif hits:
        print(*_format_listing(hits, width, with_headings=is_terminal(sys.stdout)), sep="\n")
        for warning in warnings:
            print_note(warning)
    else:
        print_note("No matches." + ("" if args.tools else " --tools searches tool output too."))
        if suggestions:  # on standard error, so that a script does not read them as matches
            lines = _format_listing(suggestions, width, with_headings=is_terminal(sys.stderr))
            print("Similar sessions:", "", *lines, sep="\n", file=sys.stderr)
    return print_diagnostics(history.diagnostics, silent=args.json)


def _format_listing(hits: list[SearchHit], width: int | None, *, with_headings: bool) -> list[str]:
    rows = format_session_lines([hit.session for hit in hits], width, with_headings=with_headings)
    lines = [rows.pop(0)] if with_headings else []
    for row, hit in zip(rows, hits, strict=True):
        lines += [row, *format_hit_lines(hit, width), ""]
    return lines


def _format_suggestion_json(hit: SearchHit) -> dict[str, Any]:
    corrections = [{"query": term, "spelling": spelling} for term, spelling in hit.corrections]
    return _format_json(hit) | {"missingTerms": list(hit.missing_terms), "corrections": corrections}


def _format_json(hit: SearchHit) -> dict[str, Any]:
    matches = [
        {"query": match.term, "turn": match.turn_number or None, "field": match.field, "snippet": str(match.snippet)}
        for match in hit.matches
    ]
    return hit.session.to_json() | {"pageOnly": hit.is_page, "matches": matches}
