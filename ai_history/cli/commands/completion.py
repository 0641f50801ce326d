"""`ai-history completion`"""

from argparse import ArgumentParser, Namespace, _SubParsersAction

import shtab

from ai_history.cli.parser import build_parser
from ai_history.decoders.registry import AGENTS

COMPLETIONS_BY_METAVAR = {"DIR": shtab.DIRECTORY, "PATH": shtab.FILE, "FILE": shtab.FILE}


def run_command(args: Namespace) -> int:
    parser = build_parser()
    _add_value_completions(parser)
    print(shtab.complete(parser, args.shell))
    return 0


def _add_value_completions(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for command in action.choices.values():
                _add_value_completions(command)
        elif action.dest == "agent":
            action.choices = sorted(
                [*AGENTS, *(f"{name}-{tag}" for name, agent in AGENTS.items() for tag in agent.tags)]
            )
        elif isinstance(action.metavar, str) and action.metavar in COMPLETIONS_BY_METAVAR:
            action.complete = COMPLETIONS_BY_METAVAR[action.metavar]  # type: ignore[attr-defined]
