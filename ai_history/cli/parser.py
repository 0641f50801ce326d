"""The commands and their own options."""

from argparse import SUPPRESS, ArgumentParser, HelpFormatter, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ai_history import __version__
from ai_history.cli.options import (
    add_json_option,
    add_listing_options,
    add_location_options,
    add_search_locations,
    add_selection_options,
    add_subagents_option,
    add_transcript_options,
    parse_nonempty_text,
    parse_nonnegative_integer,
    parse_positive_integer,
)
from ai_history.common.detail import DETAIL_LEVELS

PROGRAM = "ai-history"
INTRODUCTION = """\
  ai-history list                   which projects have history
  ai-history                        export the current project to ./.history
  ai-history --all --out DIR        archive every project on this machine
  ai-history search WORD...         find a session, then `ai-history show ID`

Exports the chat history of AI coding agents to Markdown and JSONL. It only reads their stores.
Without a command, it exports; `ai-history COMMAND --help` gives each command's options."""


class Command(NamedTuple):
    name: str
    help: str
    add_options: Callable[[ArgumentParser], None]
    aliases: tuple[str, ...] = ()
    module: str | None = None


def _add_export_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--out", metavar="DIR", type=parse_nonempty_text, help="where to write (default: ./.history)")
    add("--redact", action="store_true", help="write an export for sharing, with the JSONL redacted too; needs --out")
    add("--detail", choices=DETAIL_LEVELS, help="what the Markdown shows (default: tools, or as configured)")
    add("--dry-run", action="store_true", help="list what would be written, and write nothing")
    add("-q", "--quiet", action="store_true", help="print only problems that the previous run did not have")
    add_json_option(parser)
    add_selection_options(parser, with_all=True)


def _add_html_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--out", metavar="DIR", type=parse_nonempty_text, required=True, help="the directory of the site"
    )
    _add_report_options(parser)


def _add_report_options(parser: ArgumentParser) -> None:
    add_json_option(parser)
    add_selection_options(parser)


def _add_sessions_options(parser: ArgumentParser) -> None:
    add_listing_options(parser)
    add_selection_options(parser)


def _add_file_sessions_options(parser: ArgumentParser) -> None:
    parser.add_argument("--file", metavar="PATH", type=parse_nonempty_text, help="only sessions that changed this file")
    _add_sessions_options(parser)


def _add_blame_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="FILE[:LINE[-LINE]]", nargs="?", type=parse_nonempty_text, help="a file, or lines of it")
    add("--commit", metavar="REV", type=parse_nonempty_text, help="the lines that this commit added, and who made it")
    _add_report_options(parser)


def _add_show_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", nargs="?", type=parse_nonempty_text, help="a session's id, or a unique prefix of it")
    add("--last", action="store_true", help="the newest session that passes the filters")
    add(
        "--grep",
        metavar="TEXT",
        action="append",
        type=parse_nonempty_text,
        help="only excerpts that match (repeatable)",
    )
    add("--excerpt-chars", metavar="N", type=parse_positive_integer, help="the length of each excerpt (default: 240)")
    add("--turn", metavar="N", type=parse_positive_integer, help="only the exchange that contains this turn")
    add("--context", metavar="K", type=parse_nonnegative_integer, help="with --turn: add K exchanges on each side")
    add("--leaf", metavar="ENTRY", help="for pi and omp: the entry that ends the branch to show")
    add_transcript_options(parser)
    add_selection_options(parser)


def _add_search_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "words", metavar="WORD", nargs="*", type=parse_nonempty_text, help="all must occur in a session; quote a phrase"
    )
    add("--query", metavar="TEXT", action="append", type=parse_nonempty_text, help="or this phrase (repeatable)")
    add("--tools", action="store_true", help="search tool output too")
    add("--sort", choices=("relevance", "recent"), default="relevance", help="the result order (default: relevance)")
    add(
        "--excerpt-chars",
        metavar="N",
        type=parse_positive_integer,
        help="the length of each snippet (default: 160, or one line)",
    )
    _add_sessions_options(parser)


def _add_pick_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--query", metavar="TEXT", help="start with this search")
    add("--exact", action="store_true", help="treat the typed text as one phrase, not as words")
    add("--no-preview", action="store_true", help="hide the preview")
    add("--picker", choices=("auto", "fzf", "plain"), default="auto", help="default: fzf where it is installed")
    add("--step", action="append", help=SUPPRESS)
    add_subagents_option(parser)
    add_transcript_options(parser)
    add_selection_options(parser)


def _add_stats_options(parser: ArgumentParser) -> None:
    from ai_history.model.usage import USAGE_GROUPINGS

    parser.add_argument(
        "--by", choices=USAGE_GROUPINGS, action="append", help="what each row is (repeatable; default: agent)"
    )
    format_group = parser.add_mutually_exclusive_group()
    add_json_option(format_group)
    format_group.add_argument("--csv", action="store_true", help="print the rows as CSV")
    add_selection_options(parser)


def _add_forget_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "ids",
        metavar="ID",
        nargs="+",
        type=parse_nonempty_text,
        help="a session's id, or a unique prefix of 8 or more characters",
    )
    add("--dry-run", action="store_true", help="list what would be deleted, and delete nothing")
    add("-y", "--yes", action="store_true", help="do not ask for confirmation")
    add_search_locations(parser)


def _add_schedule_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("install", "remove"), help="create or update the schedule, or delete it")
    add(
        "-o",
        "--out",
        metavar="DIR",
        type=parse_nonempty_text,
        help="the archive (default: the scheduled one, or ~/all-chats)",
    )


def _add_skill_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("install", "print"), help="install the skill, or print it")
    add("directory", metavar="DIR", nargs="?", default="~/.agents/skills", help="where (default: ~/.agents/skills)")


def _add_completion_options(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print a script for")


COMMANDS = (
    Command("export", "write a project's sessions, or all, to an archive (the default)", _add_export_options),
    Command("html", "write a static site with an index, charts, search and a page for each session", _add_html_options),
    Command("list", "list the projects that have history", _add_report_options, module="projects"),
    Command("sessions", "list sessions, newest first", _add_file_sessions_options),
    Command("show", "print one session", _add_show_options, ("read", "get")),
    Command("search", "find the sessions that contain some words", _add_search_options, ("find",)),
    Command("pick", "search interactively, and copy the session that you choose", _add_pick_options),
    Command("blame", "find the session and the prompt that wrote a line or a commit", _add_blame_options),
    Command("stats", "sum sessions, prompts, tool calls, tokens and estimated cost", _add_stats_options),
    Command(
        "status", "list the archives, unarchived sessions, the schedule and JSONL that git could stage", add_json_option
    ),
    Command("forget", "delete sessions from every archive and cache, permanently", _add_forget_options),
    Command("schedule", "export every project hourly with the system's scheduler", _add_schedule_options),
    Command(
        "doctor", "report the searched locations, the stores found and the unrecognized records", _add_report_options
    ),
    Command("schema", "print the JSON Schema of a JSONL line", lambda parser: None),
    Command("skill", "install the skill that teaches a coding agent to recall past work", _add_skill_options),
    Command("mcp", "serve the history to a coding agent over MCP, read-only", add_location_options),
    Command("completion", "print a completion script for a shell", _add_completion_options),
)


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    """Build only the parser that `arguments` need: building all of them takes as long as a cached listing."""
    first_argument = arguments[0] if arguments else ""
    named_commands = [command for command in COMMANDS if first_argument in (command.name, *command.aliases)]
    if (
        not named_commands
        and first_argument
        and (first_argument in ("-h", "--help", "--version", "-V") or not first_argument.startswith("-"))
    ):
        return build_parser().parse_args(arguments)
    command = named_commands[0] if named_commands else COMMANDS[0]
    parser = _create_parser(
        f"{PROGRAM} {command.name}",
        description=_format_sentence(command.help),
        formatter_class=partial(HelpFormatter, width=80),  # without a width, `add_argument` imports shutil
    )
    _add_command_options(parser, command)
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.set_defaults(arguments=list(arguments))
    command_arguments = arguments[1:] if named_commands else arguments
    args, unparsed_arguments = parser.parse_known_args(command_arguments)
    if (
        not named_commands
        and unparsed_arguments
        and unparsed_arguments[0] in {name for other in COMMANDS for name in (other.name, *other.aliases)}
    ):
        index = list(arguments).index(unparsed_arguments[0])  # options may come before the command too
        return parse_arguments([unparsed_arguments[0], *arguments[:index], *arguments[index + 1 :]])
    return (
        parser.parse_intermixed_args(command_arguments) if unparsed_arguments else args
    )  # words on both sides of an option; slower


def build_parser() -> ArgumentParser:
    parser = _create_parser(PROGRAM, usage="%(prog)s [COMMAND] [OPTIONS]", description=INTRODUCTION)
    parser.add_argument("-V", "--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog=PROGRAM)
    for command in COMMANDS:
        description = _format_sentence(command.help)
        _add_command_options(
            commands.add_parser(command.name, aliases=command.aliases, help=command.help, description=description),
            command,
        )
    _add_command_options(parser, COMMANDS[0])
    return parser


_create_parser = partial(ArgumentParser, allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter)


def _add_command_options(parser: ArgumentParser, command: Command) -> None:
    command.add_options(parser)
    parser.set_defaults(module=command.module or command.name)


def _format_sentence(phrase: str) -> str:
    return f"{phrase[0].upper()}{phrase[1:]}."
