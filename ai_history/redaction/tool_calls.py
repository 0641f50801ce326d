"""Uses a tool call as context: finds the credentials that it reads or writes, whatever their names."""

import re
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from operator import or_
from typing import Any

from ai_history.redaction import names
from ai_history.redaction.credential_formats import Credential, Format, extract_credentials, is_public_name
from ai_history.redaction.credential_sources import (
    SECRET_STORE_CLIENTS,
    get_command_format,
    get_file_format,
    is_secret_writing_command,
)
from ai_history.redaction.dialogue import find_answer, find_form_input
from ai_history.redaction.rule import compile_regex
from ai_history.redaction.values import parse_word_set

_MAX_NESTING = 4
_NO_FORMAT = Format.NONE  # an enum's attributes and operators are slow before Python 3.12
_WORD = r"""(?:\$\((?:[^()]|\([^()]{0,1000}\)){0,1000}\)|[^\s"'|;&<>()`]|"(?:[^"\\]|\\.)*"|'[^']*')+"""
_SEPARATORS = b"\"'`|;&<>()=:,"
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_NAMED_VARIABLE = r"""\$[{"'\\\n]{0,8}[A-Za-z]"""  # not `$1`, `$?` or `$(`
_ENVIRONMENT_HINT = r"env(?<![a-z]env)|printenv|getenv|Env:"  # not `.venv` or `pyenv`
_TOKEN = rf"(?s){_WORD}|\|\||&&|\d?>&\d|[|;&\n()`<]|>>?"
_HEREDOC = r"""(?x)
    <<-?[ ]?["']?(\w{1,64})\b["']?([^\n]{0,1000})\n    # the delimiter, and the rest of the command line
    ((?:(?![ \t]*\1\b)[^\n]*(?:\n|\Z))*)              # the document, matched line by line for speed
    (?:[ \t]*\1\b|\Z)
"""
_PATCH_HEADER = r"(?m)^(?:\*\*\* (?:Add|Update) File: |diff --git \S+ )(.*)\n"
_SEARCH_MATCH = r"(?m)^([^\s:]{0,300}?)(?::\d+:|-\d+-|:\n?)(.*)"
_CONTEXT_TAG = r"(?m)^<[a-z_-]+(?: [^<>\n]*)?>|</[a-z_-]+>$"
_CREDENTIAL_HINTS = (".env", "pgpass", "netrc", ".key", ".pem", "credentials", "secret", "npmrc", "pypirc", "tfvars")
_FILE_LITERAL = r"""(?:open|readFileSync|read_text|dotenv_values|File\.read|Path)\(\\?["']([^"'\\]+)"""
_ENVIRONMENT_IN_SCRIPT = r"(?:print|log|dumps|stringify)\((?:dict\()?(?:os\.environ|process\.env|os\.getenv)"

_WRAPPERS = parse_word_set(
    "sudo doas ssh docker docker-compose podman kubectl oc bash sh zsh dash pwsh powershell cmd wsl env time timeout "
    "nohup xargs su command exec npx uv poetry bundle heroku fly doppler op dotenv direnv find then do else if { !"
)
_READERS = parse_word_set(
    "cat bat batcat head tail less more nl tac strings type get-content gc sort uniq cut tr column diff tee"
)
_ENCODERS = parse_word_set("base64 base32 openssl")
_FILTERS = parse_word_set(
    "grep egrep fgrep rg ag sed awk gawk jq yq select-string findstr"
)  # the first operand is a pattern
_EXTRACTORS = parse_word_set("cut awk gawk sed jq yq tr") | _ENCODERS  # may print a value without its name
_CONTAINER_CLIENTS = parse_word_set("docker docker-compose podman nerdctl")
_SERVICE_MANAGERS = parse_word_set("systemctl")
_ENVIRONMENT_READERS = parse_word_set("set export declare typeset") | _CONTAINER_CLIENTS | _SERVICE_MANAGERS
_SILENT = parse_word_set("cd source . export sleep true set")
_PRINTERS = parse_word_set("echo printf write-output write-host")


def find_credentials(kind: str, summary: str, arguments: Any, outputs: list[str]) -> list[Credential]:
    """Return the credentials in a call's `arguments` and `outputs`. `summary` is its command, path or query."""
    credentials: list[Credential] = []
    formats = _NO_FORMAT
    is_command = kind == "shell" or (kind == "other" and isinstance(arguments, dict) and "command" in arguments)
    if is_command and _may_access_credentials(summary):
        command = _ShellCommand(summary, outputs)
        formats, credentials = command.output_formats, command.credentials
    if kind in ("read", "edit", "search", "other"):
        if file_formats := _combine_file_formats([summary, *_list_paths(arguments)]):
            formats |= file_formats
        if formats and kind == "search" and Format.RAW in formats:  # the output may be a list of file names
            formats = formats & ~Format.RAW | Format.TOKENS
    if kind == "edit" or (kind == "other" and formats) or "*** Begin Patch" in summary:
        for text in _list_strings(arguments):
            if "*" in text and "*** Begin Patch" in text:
                credentials += _find_in_patch(text)
            elif formats and not get_file_format(text) and (kind == "edit" or "\n" in text):
                credentials += extract_credentials(text, formats)
    if kind == "other":
        credentials += find_form_input(arguments)
    is_search = kind == "search" or "grep" in summary or "rg " in summary
    for output in outputs:
        if is_command:
            credentials += find_answer(summary, output)
        if formats:
            credentials += extract_credentials(output, formats)
        if formats and "base64" in summary:
            with suppress(ValueError):
                decoded = a2b_base64("".join(output.split()), strict_mode=True).decode()
                credentials += extract_credentials(decoded, formats)
        if "diff --git " in output:
            credentials += _find_in_patch(output)
        if is_search and any(map(output.__contains__, _CREDENTIAL_HINTS)):
            for path, line in compile_regex(_SEARCH_MATCH).findall(output):
                if (file_format := get_file_format(path)) and (file_format := file_format & ~Format.RAW):
                    credentials += extract_credentials(line, file_format)
    return credentials


def find_in_file_content(content: Any, paths: Iterable[str] = ()) -> Iterator[Credential]:
    """Yield the credentials in the JSON value `content`, if `paths` or its own path fields name a credentials file."""
    if not (formats := _combine_file_formats([*paths, *_list_paths(content)])):
        return
    if Format.RAW in formats:  # `content` has other strings too
        formats = formats & ~Format.RAW | Format.TOKENS
    for text in _list_strings(content):
        if not get_file_format(text):
            yield from extract_credentials(compile_regex(_CONTEXT_TAG).sub("\n", text), formats)


def _may_access_credentials(script: str) -> bool:
    """Reject most commands without parsing them."""
    if "nv" in script and compile_regex(_ENVIRONMENT_HINT).search(script):
        return True
    if "$" in script and compile_regex(_NAMED_VARIABLE).search(script):
        return True
    return any(map(_is_relevant_word, _split_bare_words(script)))


def _split_bare_words(script: str) -> list[bytes]:
    """Split `script` at whitespace and shell punctuation. On bytes, this is several times faster than a regex."""
    return script.encode(errors="replace").translate(_SEPARATORS_TO_SPACES).split()


@lru_cache(maxsize=4096)
def _is_relevant_word(encoded_word: bytes) -> bool:
    program = _get_program(word := encoded_word.decode())
    if program == "git":  # too frequent; the word `credential` decides instead
        return False
    if program in SECRET_STORE_CLIENTS or program in _ENVIRONMENT_READERS or word.startswith("credential"):
        return True
    return bool(get_file_format(word.rstrip("\\")))


def _list_paths(arguments: Any) -> list[str]:
    paths = []
    for key in filter(_is_path_key, arguments if isinstance(arguments, dict) else ()):
        paths += [text for text in _list_strings(arguments[key]) if "\n" not in text]
    return paths


@lru_cache(maxsize=1024)
def _is_path_key(key: object) -> bool:
    return bool(compile_regex(r"(?i)path|file|glob|include|uri").search(str(key)))


def _list_strings(value: Any) -> list[str]:
    strings, pending = [], [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            strings.append(value)
        elif isinstance(value, (dict, list)):
            pending += value.values() if isinstance(value, dict) else value
    return strings


def _find_in_patch(patch: str) -> Iterator[Credential]:
    _, *sections = compile_regex(_PATCH_HEADER).split(patch)
    for path, body in zip(sections[::2], sections[1::2], strict=True):
        if formats := get_file_format(path.strip()):
            yield from extract_credentials(compile_regex(r"(?m)^(?:\+|index .*|[-+]{3} .*)").sub("", body), formats)


class _ShellCommand:
    """Classifies a command line: the format of the credentials that it prints, and those that it writes."""

    def __init__(self, script: str, outputs: list[str]) -> None:
        self.output_formats = Format.NONE
        self.credentials: list[Credential] = []
        self._script = script
        self._outputs = outputs
        self._has_other_output = False
        self._read_script(script, 0)
        if self._has_other_output and Format.RAW in self.output_formats:
            self.output_formats = self.output_formats & ~(Format.RAW | Format.TABLE) | Format.TOKENS

    @cached_property
    def _mentioned_formats(self) -> Format:
        """The formats of all files that the script names, for a reader whose operand is a variable or from `find`."""
        return _combine_file_formats([word.decode() for word in _split_bare_words(self._script)])

    def _read_script(self, script: str, depth: int) -> None:
        documents = []
        if "<<" in script:
            documents = [match[3] for match in compile_regex(_HEREDOC).finditer(script)]
            script = compile_regex(_HEREDOC).sub("\0\\2", script)
        pipeline: list[list[str]] = [[]]
        for token in (*compile_regex(_TOKEN).findall(script.replace("\\\n", " ").replace("\0", " \0 ")), ";"):
            if token == "|":
                pipeline.append([])
            elif token in ("||", "&&", ";", "&", "\n", "(", ")", "`"):
                if pipeline[0]:
                    self._read_pipeline(pipeline, depth)
                pipeline = [[]]
            else:
                pipeline[-1].append((documents.pop(0) if documents else "") if token == "\0" else _unquote(token))

    def _read_pipeline(self, pipeline: list[list[str]], depth: int) -> None:
        formats = Format.NONE
        for words in filter(None, pipeline):
            for command in _list_commands(words):
                if command_formats := self._read_command(command, pipeline, depth):
                    formats |= command_formats
            if formats and (
                _get_program(words[0]) in _EXTRACTORS or any(map(compile_regex(r"-\w*o\w*\Z").match, words))
            ):
                formats |= Format.RAW
            if formats and _get_program(words[0]) == "cut" and compile_regex(r"-f ?1\b(?!-)").search(" ".join(words)):
                formats = Format.NONE  # prints only the names
        if formats:
            self.output_formats |= formats
        elif pipeline[0][0] not in _SILENT:
            self._has_other_output = True

    def _read_command(self, words: list[str], pipeline: list[list[str]], depth: int) -> Format:
        program = _get_program(words[0])
        options = [word for word in words[1:] if word.startswith("-")]
        operands = [word for word in words[1:] if not word.startswith("-")]
        redirections = [index for index, word in enumerate(operands) if word in (">", ">>")]
        targets = [operand for index in redirections for operand in operands[index + 1 : index + 2]]
        if program in ("tee", "set-content", "add-content", "out-file") or (program == "sed" and options):
            targets += operands
        for target in targets:
            if formats := get_file_format(target):
                self._read_written_text(program, pipeline, formats)
        if depth < _MAX_NESTING:
            for word in operands:
                # The output of a command substitution is printed only if it is an argument of `echo`.
                if "$(" in word and program in _PRINTERS:
                    self._read_script(word.replace("$(", " ("), depth + 1)
                elif " " in word and program in _WRAPPERS and not compile_regex(r"(?:\w+=)?\$\(").match(word):
                    self._read_script(word, depth + 1)
        if redirections:
            operands = [operand for operand in operands[: redirections[0]] if not operand.isdigit()]
        if is_secret_writing_command(program, operands):
            self._read_secret_arguments(words)
        return get_command_format(program, operands, options) or self._get_output_format(words[0], options, operands)

    def _get_output_format(self, executable: str, options: list[str], operands: list[str]) -> Format:
        program, formats = _get_program(executable), Format.NONE
        if program in _READERS or program in _FILTERS or program in _ENCODERS or program == "git":
            has_pattern = program in _FILTERS and len(operands) > 1
            paths = operands[has_pattern:] if program != "git" or operands[:1] == ["show"] else []
            formats = _combine_file_formats(
                [path.rpartition(":")[2] for path in paths] + [option.partition("--include=")[2] for option in options]
            )
            if "xargs" in self._script or any(path == "{}" or path.startswith("$") for path in operands[has_pattern:]):
                formats |= self._mentioned_formats
            return formats
        if program == "printenv" and operands:
            return Format.NONE if all(map(is_public_name, operands)) else Format.RAW | Format.ENVIRONMENT
        if program in ("env", "printenv", "set", "export", "declare", "typeset"):
            is_dump = not operands and (program != "set" or not options)
            return Format.ENVIRONMENT if is_dump else Format.NONE
        if program in ("get-childitem", "gci", "dir", "ls") and operands and operands[0].lower().startswith("env:"):
            return Format.TABLE
        if program in _CONTAINER_CLIENTS and ("inspect" in operands or operands[-1:] == ["config"]):
            return Format.ENVIRONMENT
        if program in _SERVICE_MANAGERS and not {"show", "cat", "show-environment"}.isdisjoint(operands):
            is_bare_list = "show-environment" in operands or ("--value" in options and "Environment" in self._script)
            return Format.ENVIRONMENT if is_bare_list else Format.UNIT
        if program in _PRINTERS or program.startswith("$env:"):
            return self._read_template(" ".join(operands) or executable)
        if compile_regex(r"python|node|ruby").match(program):
            script = " ".join(operands)
            for path in compile_regex(_FILE_LITERAL).findall(script):
                formats |= get_file_format(path)
            if compile_regex(_ENVIRONMENT_IN_SCRIPT).search(script):
                formats |= Format.ENVIRONMENT | Format.FIELDS | Format.TOKENS
        return formats

    def _read_template(self, template: str) -> Format:
        """Match the argument of `echo` against the output, to find the values of its environment variables."""
        literals_and_names = compile_regex(r"\$(?:\{|[eE]nv:)?([A-Za-z]\w+)(?::?-[^}]*)?\}?").split(template)
        literals, variables = literals_and_names[::2], literals_and_names[1::2]
        if not any(map(self._may_be_secret_variable, variables)):
            return Format.NONE
        if len(variables) > 4 or not "".join(literals).replace("%s", "").replace("\\n", "").strip():
            return Format.RAW
        pattern = re.compile(r"(\S*)".join(map(re.escape, literals)))
        max_length = 4000 if len(variables) == 1 else 120  # bounds the backtracking
        for line in (line for output in self._outputs for line in output.split("\n")):
            if len(line) <= max_length and all(literals[1:-1]) and (match := pattern.fullmatch(line.rstrip())):
                for number, name in enumerate(variables, 1):
                    credentials = extract_credentials(f"{name}={match[number]}", Format.ENVIRONMENT)
                    prefix = line[: match.start(number)]
                    self.credentials += (credential._replace(prefix=prefix) for credential in credentials)
        return Format.TOKENS

    def _may_be_secret_variable(self, name: str) -> bool:
        if not name.isupper():
            return names.classify_name(name) is not None
        return not is_public_name(name) and not re.search(
            rf"\bfor {name} |\b{name}=(?!\"?(?:`|\$(?![?!$#]|\(\()))", self._script
        )

    def _read_written_text(self, program: str, pipeline: list[list[str]], formats: Format) -> None:
        for words in pipeline:
            for word in words[1:]:
                if program == "sed":
                    substitution = compile_regex(r"s([/|#,])(.*?)\1(.*)\1\w*").fullmatch(word)
                    word = substitution[3] if substitution else ""
                elif "\n" not in word and (get_file_format(word) or not _PRINTERS.intersection(words)):
                    word = word if "=" in word else ""
                if not word.startswith(("-", "$")) or "\n" in word:
                    self.credentials += extract_credentials(word.replace("\\n", "\n"), formats)

    def _read_secret_arguments(self, words: list[str]) -> None:
        for previous, word in pairwise(words):
            if previous in ("--body", "-b", "--value", "--secret-string"):
                self.credentials += extract_credentials(word, Format.FIELDS | Format.RAW)
            else:
                self.credentials += extract_credentials(word.removeprefix("--from-literal="), Format.ENVIRONMENT)


def _combine_file_formats(paths: list[str]) -> Format:
    return reduce(or_, filter(None, map(get_file_format, paths)), _NO_FORMAT)


def _list_commands(words: list[str]) -> Iterator[list[str]]:
    """Yield the command in `words`. A wrapper's options are not parsed, so any word after one may start a command."""
    while len(words) > 1 and compile_regex(r"\w+=").match(words[0]):
        words = words[1:]
    yield words
    if _get_program(words[0]) in _WRAPPERS:
        yield from (words[index:] for index in range(1, min(len(words), 24)) if not words[index].startswith("-"))


def _get_program(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe")


def _unquote(word: str) -> str:
    if '"' not in word and "'" not in word:
        return word
    quoted = compile_regex(r"""(?s)"((?:[^"\\]|\\.)*)"|'([^']*)'""")
    return quoted.sub(lambda match: match[2] or (match[1] or "").replace('\\"', '"'), word)
