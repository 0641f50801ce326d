"""Split a POSIX shell script into simple commands. Nothing is executed, and only literal variables are expanded."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    \#.* | \\\n
    | (?P<redirection> \d?(?:<<<|<<-?|>>|>&|>\|?|<) | &>>? )
    | (?P<separator> &&|\|\||[\n;|&()] )
    | (?P<word> (?:
        "\$\(cat[ ]*<<-?[ ]*['"]?(?P<delimiter>\w+)['"]?\n(?:.*\n)*?\s*(?P=delimiter)\s*\)"
        | '[^']*' | "(?:[^"\\]|\\[\s\S])*" | \\. | [^\s;|&()<>'"\\]
    )+ )
    """,
    re.VERBOSE,
)
_WORD_PART = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"|\\(.)|([^'"\\]+)""")
_EXPANSION = re.compile(r"""\\([$`"\\])|\$\{(\w+)\}|\$(\w+)""")
_SUBSTITUTED_HEREDOC = re.compile(r'"\$\(cat *<<.*\n((?:.*\n)*)\s*\w+\s*\)"')
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_KEYWORDS = ("then", "else", "do", "{", "sudo", "export")


class ShellCommand(NamedTuple):
    words: list[str]
    redirections: dict[str, str]  # operator -> target; for "<<", the text of the heredoc
    is_piped: bool  # its standard input is the output of the previous command


def parse_shell_script(script: str) -> Iterator[ShellCommand]:
    """Yield the simple commands of `script` in order, with quotes removed."""
    variables: dict[str, str] = {}
    commands = [ShellCommand([], {}, False)]
    heredocs: list[tuple[ShellCommand, str]] = []
    offset, operator = 0, ""
    while token := _TOKEN.search(script, offset):
        offset, command = token.end(), commands[-1]
        if token["redirection"]:
            operator = token[0].removeprefix("1").rstrip("-|")
        elif token["separator"]:
            commands.append(ShellCommand([], {}, token[0] == "|"))
            while heredocs and token[0] == "\n":
                owner, delimiter = heredocs.pop(0)
                owner.redirections["<<"], offset = _read_heredoc(script, offset, delimiter, variables)
        elif token["word"]:
            word = _unquote_word(token[0], variables)
            if operator == "<<":
                heredocs.append((command, token[0]))
            elif operator:
                command.redirections[operator] = word
            elif not command.words and (assignment := _ASSIGNMENT.match(word)):
                variables[assignment[1]] = assignment[2]
            elif command.words or word not in _KEYWORDS:
                command.words.append(word)
            operator = ""
    return (command for command in commands if command.words)


def _read_heredoc(script: str, start: int, delimiter_word: str, variables: dict[str, str]) -> tuple[str, int]:
    """Return the text of the heredoc at offset `start`, and the offset after its delimiter."""
    delimiter = _unquote_word(delimiter_word, {})
    end = re.compile(rf"^\t*{re.escape(delimiter)}\r?$", re.MULTILINE).search(script, start)
    text = script[start : end.start() if end else None]
    return _expand_variables(text, variables) if delimiter == delimiter_word else text, end.end() if end else len(
        script
    )


def _unquote_word(word: str, variables: dict[str, str]) -> str:
    if heredoc := _SUBSTITUTED_HEREDOC.fullmatch(word):
        return heredoc[1]
    return _WORD_PART.sub(
        lambda part: part[1] or part[3] or _expand_variables(part[2] or part[4] or "", variables), word
    )


def _expand_variables(text: str, variables: dict[str, str]) -> str:
    return _EXPANSION.sub(lambda match: match[1] or variables.get(match[2] or match[3], match[0]), text)
