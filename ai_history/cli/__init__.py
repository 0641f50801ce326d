"""The command line: one parser, and one thin module per command."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ai_history.cli.console import configure_streams, print_note
from ai_history.cli.parser import parse_arguments
from ai_history.common.errors import HistoryError, describe_error


def main(arguments: Sequence[str] | None = None) -> int:
    configure_streams()
    try:
        args = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        exit_status: int = import_module(f"ai_history.cli.commands.{args.module}").run_command(args)
        sys.stdout.flush()
    except HistoryError as history_error:
        print_note(f"ai-history: {history_error}")
        return history_error.exit_status
    except Exception as error:
        if os.environ.get("AI_HISTORY_TRACEBACK"):
            raise
        location = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        print_note(f"ai-history: {location}{describe_error(error)}")
        return 1
    return exit_status
