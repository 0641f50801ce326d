"""Locate programs, and format commands for the user's shell."""

import os
import re
from collections.abc import Iterable

# cmd.exe accepts only double quotes, in which it, PowerShell or Git Bash would interpret these.
UNSAFE_IN_DOUBLE_QUOTES_PATTERN = r'["“”„$`%!\r\n]|\\\Z'


def quote_argument(argument: str) -> str:
    """Quote `argument` for a POSIX shell or, on Windows, for any common shell if double quotes keep it literal."""
    import shlex

    quoted = shlex.quote(argument)
    if os.name == "nt" and quoted != argument and not re.search(UNSAFE_IN_DOUBLE_QUOTES_PATTERN, argument):
        return f'"{argument}"'
    return quoted


def format_command(arguments: Iterable[str]) -> str:
    return " ".join(map(quote_argument, arguments))


def find_executable(name: str) -> str | None:
    """Return the path of the program `name`, unless it is in the working directory, which Windows searches first."""
    import shutil

    path = shutil.which(name)
    return path if path and os.path.isabs(path) else None
