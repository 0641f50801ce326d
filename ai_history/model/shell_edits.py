"""Find the edits whose text is in a shell command: redirections, `tee`, `sed -i`, patches and Python scripts."""

import posixpath
import re
from collections.abc import Iterator

from ai_history.model.edits import Edit
from ai_history.model.python_edits import list_python_edits
from ai_history.model.shell import ShellCommand, parse_shell_script

_MAY_EDIT = re.compile(r"<<|>(?!&| ?/dev/null)|\b(?:tee|apply_patch)\b|\bsed .*-i|\bpython[\d.]* -c")
_SUBSTITUTION = re.compile(r"[\d,]*s([/|#@,])((?:(?!\1)[^\\]|\\.)+)\1((?:(?!\1)[^\\&]|\\\D)*)\1(g?)")
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t"}


def iter_shell_edits(script: str) -> Iterator[tuple[str, Edit]]:
    """Yield each edit of `script`, after the directory that `cd` has selected ("" for the initial one).

    A change whose text is not in `script` is an empty insertion.
    """
    directory, output = "", None
    for command in parse_shell_script(script) if _MAY_EDIT.search(script) else ():
        if command.words[0] == "cd":
            directory = posixpath.join(directory, command.words[-1])
        standard_input = command.redirections.get("<<", output if command.is_piped else None)
        output = _compute_output(command.words, standard_input)
        yield from ((directory, edit) for edit in _iter_command_edits(command, standard_input, output))


def _compute_output(words: list[str], standard_input: str | None) -> str | None:
    """Return what the command `words` prints, or None if its text does not determine that."""
    match words:
        case ["cat"] | ["cat", "-"] | ["tee", *_]:
            return standard_input
        case ["echo", "-e", *arguments]:
            return _decode_escapes(" ".join(arguments))
        case ["echo", "-n", *arguments] | ["echo", *arguments]:
            return " ".join(arguments)
        case ["printf", template]:
            return _decode_escapes(template).replace("%%", "%")
        case ["printf", template, *arguments] if template.count("%") == template.count("%s") == 1:
            return "".join(_decode_escapes(template).replace("%s", argument) for argument in arguments)
    return None


def _iter_command_edits(command: ShellCommand, standard_input: str | None, output: str | None) -> Iterator[Edit]:
    program, arguments = posixpath.basename(command.words[0]), command.words[1:]
    operands = [argument for argument in arguments if argument and not argument.startswith("-")]
    targets = [(path, operator == ">>") for operator, path in command.redirections.items() if operator in (">", ">>")]
    targets += [(path, "-a" in arguments or "--append" in arguments) for path in operands if program == "tee"]
    for path, is_append in targets:
        if not path.startswith("/dev/"):
            yield Edit("insertion" if is_append or output is None else "content", path, output or "")
    if program in ("apply_patch", "patch") or (program == "git" and operands[:1] == ["apply"]):
        if {"--check", "--dry-run", "-R", "--reverse", "--cached"}.isdisjoint(arguments):
            yield Edit("patch", "", standard_input or "".join(operands[-1:]))
    elif program.startswith("python"):
        yield from list_python_edits(arguments[1] if arguments[:1] == ["-c"] and operands else standard_input or "")
    elif program == "sed" and any(argument.startswith(("-i", "--in-place")) for argument in arguments):
        scripts = operands[: max(1, arguments.count("-e"))]
        for path in operands[len(scripts) :]:
            yield Edit("insertion", path, "")
            for match in filter(None, map(_SUBSTITUTION.fullmatch, scripts)):
                old_text, text = _decode_escapes(match[2].strip("^$")), _decode_escapes(match[3])
                yield Edit("replacement", path, text, old_text, replaces_all=bool(match[4]))


def _decode_escapes(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPED_CHARACTERS.get(escape[1], escape[1]), text)
