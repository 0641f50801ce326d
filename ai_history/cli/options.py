"""Options that several commands share, with one meaning everywhere."""

from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ai_history.common.detail import DETAIL_LEVELS
from ai_history.decoders.registry import parse_agent_selector


def _wrap_parser(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Return an argparse `type` that prints the message of the ValueError that `parse` raises."""

    def parse_argument(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return parse_argument


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"invalid value {text!r}; expected a positive integer")
    return int(text)


def parse_nonnegative_integer(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"invalid value {text!r}; expected a non-negative integer")
    return int(text)


def parse_nonempty_text(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("must not be empty")
    return text


def _validate_date(text: str) -> str:
    from ai_history.common.periods import parse_period

    parse_period(text)
    return text


def _validate_agent(name: str) -> str:
    parse_agent_selector(name)
    return name


def _parse_existing_path(text: str) -> Path:
    if not (path := Path(parse_nonempty_text(text)).expanduser()).exists():
        raise ValueError(f"{text} does not exist")
    return path.resolve()


def _parse_directory(text: str) -> Path:
    if not (path := _parse_existing_path(text)).is_dir():
        raise ValueError(f"{text} is not a directory")
    return path


def add_selection_options(parser: ArgumentParser, *, with_all: bool = False) -> None:
    group = parser.add_argument_group("which sessions")
    add = group.add_argument
    project_group = group.add_mutually_exclusive_group()
    project_group.add_argument(
        "-p",
        "--project",
        metavar="PATH",
        type=parse_nonempty_text,
        help="only this project; its directory may have been deleted",
    )
    project_group.add_argument(
        "--here", action="store_true", help="only the project that contains the working directory"
    )
    if with_all:
        project_group.add_argument("--all", action="store_true", help="every project, each in its own directory")
    agent_flags = ("-a", "--agent", "--platform", "--provider", "--source")
    add(
        *agent_flags,
        metavar="NAME",
        action="append",
        type=_wrap_parser(_validate_agent),
        help="only this agent (repeatable)",
    )
    add(
        "--cwd",
        metavar="TEXT",
        action="append",
        help="only sessions whose working directory contains this (repeatable)",
    )
    add("--model", metavar="TEXT", help="only sessions with a model whose name contains this")
    date_formats = "2026-06-29, 2026-06, a timestamp, today, yesterday or 7d, in local time"
    add(
        "--from",
        "--since",
        dest="since",
        metavar="DATE",
        type=_wrap_parser(_validate_date),
        help=f"active since: {date_formats}",
    )
    add("--to", metavar="DATE", type=_wrap_parser(_validate_date), help="started by the end of this date")
    add_location_options(group)


def add_location_options(parser: _ActionsContainer) -> None:
    add = parser.add_argument
    home_help = "read this home directory, from any system, instead of yours (repeatable)"
    add("--home", metavar="DIR", action="append", type=_wrap_parser(_parse_directory), help=home_help)
    root_help = "also read this archive or, with --agent, this store directory or file (repeatable)"
    add("--root", metavar="PATH", action="append", type=_wrap_parser(_parse_existing_path), help=root_help)
    add(
        "--workers",
        metavar="N",
        type=parse_positive_integer,
        help="number of decoding processes (default: one per core, up to 8)",
    )


def add_search_locations(parser: ArgumentParser) -> None:
    """Add the options with which `forget` finds a session. They widen the search, and never narrow the deletion."""
    add = partial(parser.add_argument, action="append")
    add("-a", "--agent", metavar="NAME", type=_wrap_parser(_validate_agent), help="the agent, if several use the id")
    add(
        "--home", metavar="DIR", type=_wrap_parser(_parse_directory), help="also look for the id in this home directory"
    )
    add("--root", metavar="DIR", type=_wrap_parser(_parse_directory), help="also delete from this unregistered archive")


def add_json_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, with a `warnings` list")


def add_subagents_option(parser: ArgumentParser) -> None:
    parser.add_argument("--include-subagents", action="store_true", help="treat child sessions as results too")


def add_listing_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--limit", metavar="N", type=parse_positive_integer, default=40, help="maximum number of results (default: 40)"
    )
    add_subagents_option(parser)
    add_json_option(parser)


def add_transcript_options(parser: ArgumentParser) -> None:
    from ai_history.writers.formats import FORMATS

    group = parser.add_argument_group("what to show")
    add = group.add_argument
    detail_group = group.add_mutually_exclusive_group()
    detail_group.add_argument("--annotated", action="store_true", help="add the title, headings and reasoning")
    detail_group.add_argument(
        "-v", "--verbose", action="store_true", help="add metadata, tools, results, events and children"
    )
    detail_group.add_argument("--detail", choices=DETAIL_LEVELS, help="what an exported page shows at this level")
    detail_group.add_argument("--user-only", action="store_true", help="only what you typed")
    add("--tools", action="store_true", help="add tool calls and their output")
    add("--no-reasoning", action="store_true", help="omit reasoning")
    add("-n", "--tail", metavar="N", type=parse_positive_integer, help="only the last N prompts and what followed them")
    budget_help = "fit into N tokens: the first request, the changed files and the latest exchanges"
    add("--max-tokens", metavar="N", type=parse_positive_integer, help=budget_help)
    add("--hide-timestamps", action="store_true", help="omit times and durations")
    add("--with-subagents", "--subs", action="store_true", help="add the transcripts of child sessions")
    add("--with-images", action="store_true", help="embed images; needs --verbose")
    add("--no-redact", action="store_true", help="do not redact secrets")

    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=list(FORMATS), help="default: text, or as the suffix of the -o file implies")
    group.add_argument("--json", action="store_true", help="the same as --format json")
    target = group.add_mutually_exclusive_group()
    target.add_argument(
        "-o", "--output", metavar="FILE", type=parse_nonempty_text, help="write to this file, replacing it"
    )
    target.add_argument("--copy", action="store_true", help="copy to the clipboard")
    target.add_argument("--stdout", action="store_true", help="print it")
