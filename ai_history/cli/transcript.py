"""The transcript options and destinations that `show` and `pick` share."""

import sys
from argparse import Namespace

from ai_history.api import History
from ai_history.cli.console import apply_style, print_note, write_stdout_bytes
from ai_history.common.errors import UsageError
from ai_history.model.summary import SessionSummary
from ai_history.query.filters import SessionQuery
from ai_history.writers.formats import infer_format_name
from ai_history.writers.transcript import TranscriptOptions


def build_transcript_options(args: Namespace) -> TranscriptOptions:
    if args.user_only and args.tools:
        raise UsageError("--user-only and --tools contradict each other")
    if args.detail and args.tools:
        raise UsageError("--detail and --tools contradict each other")
    if args.with_images and not (args.verbose or args.detail):
        raise UsageError("--with-images needs --verbose")
    if args.json and args.format not in (None, "json"):
        raise UsageError(f"--json and --format {args.format} contradict each other")
    return TranscriptOptions(
        format="json" if args.json else args.format or infer_format_name(args.output or ""),
        annotated=args.annotated,
        verbose=args.verbose,
        user_only=args.user_only,
        include_tools=args.tools,
        include_reasoning=not args.no_reasoning,
        include_timestamps=not args.hide_timestamps,
        include_children=args.with_subagents,
        include_images=args.with_images,
        detail=args.detail,
        tail=args.tail,
        max_tokens=args.max_tokens,
        redact=not args.no_redact,
    )


def output_transcript(
    history: History,
    session_id: str | SessionSummary | None,
    options: TranscriptOptions,
    query: SessionQuery,
    *,
    output_path: str | None,
    copy: bool,
) -> None:
    """Write the session to `output_path`, to the clipboard, or else to standard output."""
    if output_path and output_path != "-":
        summary, _ = history.render_session(session_id, options, query, output_path=output_path)
        print_note(f"Wrote session {summary.id} to {output_path}")
    elif copy:
        from ai_history.cli.clipboard import copy_to_clipboard

        summary, content = history.render_session(session_id, options._replace(is_shared=True), query)
        copy_to_clipboard(content)
        print_note(f"Copied session {summary.id} ({len(content):,} characters)")
    elif options.format == "text":
        options = options._replace(apply_style=None if output_path else apply_style)
        sys.stdout.write(history.render_session(session_id, options, query).content)
    else:
        write_stdout_bytes(history.render_session(session_id, options, query).content.encode())
