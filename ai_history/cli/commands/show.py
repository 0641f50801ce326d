"""`ai-history show`"""

from argparse import Namespace

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics
from ai_history.cli.transcript import build_transcript_options, output_transcript
from ai_history.common.errors import SessionNotFoundError, UsageError


def run_command(args: Namespace) -> int:
    if bool(args.id) == args.last:
        raise UsageError("show takes either a session's id or --last")
    if args.excerpt_chars and not args.grep:
        raise UsageError("--excerpt-chars needs --grep")
    if args.last and args.leaf is not None:
        raise UsageError("--leaf needs a session's id")
    options = build_transcript_options(args)
    options = options._replace(
        grep_terms=args.grep or (),
        excerpt_length=args.excerpt_chars or options.excerpt_length,
        leaf_id=args.leaf,
        turn=args.turn,
        context=args.context,
    )
    history = create_history(args)
    try:
        output_transcript(history, args.id, options, build_query(args), output_path=args.output, copy=args.copy)
    except SessionNotFoundError:
        print_diagnostics(history.diagnostics)
        raise
    return print_diagnostics(history.diagnostics, silent=options.format == "json")
