"""`ai-history schema`"""

from argparse import Namespace

from ai_history.api import History
from ai_history.cli.console import write_stdout_bytes
from ai_history.redaction.controls import serialize_for_terminal


def run_command(args: Namespace) -> int:
    write_stdout_bytes(serialize_for_terminal(History.get_json_schema(), indent=True))
    return 0
