"""Conversion of each run in a history file to a session."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from itertools import pairwise

from ai_history.decoders.aider.input_history import PromptTimestamps, read_input_history, select_run_entries
from ai_history.decoders.aider.markup import Block, RunParser, split_runs
from ai_history.decoders.base import Event, FieldTable, Source, TranscriptBuilder, TurnDraft, read_text

BLANK_PROMPT = "<blank>"  # logged for an empty prompt
ECHOING_COMMANDS = ("/ask", "/code", "/architect", "/context")
# Generated requests that are logged as prompts: after `/lint`, in browser mode and for a watched file.
GENERATED_PREFIXES = ("# Fix any errors below", "I added these files to the chat: ", 'Find the "AI" comments below')
FAILED_EDIT = r"# \d+ SEARCH/REPLACE blocks? failed to match!"
HELP_QUESTION = "# Question: "
REMEMBERED_ANSWER = r".* \(Y\)es/\(N\)o\S*(?: all| ask again|\S)* \[\w+\]: \w+"
REASONING = r"(?s)<(thinking-content-\w+|think|thinking|reasoning)>(.*?)(?:</\1>|\Z)"
MODEL_NOTICE = r"(Main model|Models?|Editor model): (\S+) (?:with|using) (\S+) edit format"
FILE_ADDED_NOTICE = r"Added (?!\d+ lines? of output)(.+?) to (?:the chat(?: \(read-only\))?|read-only files)\.?"
USAGE_PREFIX = "Tokens: "
TOKEN_COUNT = r"(\d[\d,]*(?:\.\d+)?)([kM]?) (sent|received|cache write|cache hit)"
VERSION_NOTICE = r"Aider v(\d\S*)"
USAGE_FIELDS = FieldTable()
SCALES = {"": 1, "k": 1000, "M": 1_000_000}


def read_runs(source: Source) -> Iterator[TranscriptBuilder]:
    input_entries = read_input_history(source.related_files)
    runs = split_runs(read_text(source.path).replace("\r\n", "\n"))
    id_counts: Counter[str] = Counter()
    for (started_at, text), (next_started_at, _) in pairwise([*runs, ("", "")]):
        entries = select_run_entries(input_entries, started_at, next_started_at)
        input_lines = {line.strip() for _, entry in entries for line in entry.split("\n")}
        blocks = list(RunParser(text, input_lines).parse_blocks())
        if (first_message := _find_first_message(blocks)) is not None:
            id_counts[run_id := _build_run_id(started_at, first_message)] += 1
            builder = TranscriptBuilder(source, run_id if id_counts[run_id] == 1 else f"{run_id}-{id_counts[run_id]}")
            builder.started_at = started_at
            prompts = (block.text for block in blocks if block.kind == "prompt")
            yield _RunReader(builder, PromptTimestamps(entries, prompts)).read(blocks)


def _find_first_message(blocks: list[Block]) -> str | None:
    """Return the first prompt, or an earlier complete reply to a comment in a watched file, which is not logged."""
    for (kind, text), next_block in pairwise([*blocks, Block("notice", "")]):
        if (kind == "prompt" and text != BLANK_PROMPT) or (
            kind == "reply" and next_block.text.startswith(USAGE_PREFIX)
        ):
            return text
    return None


def _build_run_id(started_at: str, first_message: str) -> str:
    """Derive a session id that is independent of the file path, which changes when a project is moved."""
    time_prefix = re.sub("[-:]", "", started_at).replace(" ", "-") or "undated"
    return f"{time_prefix}-{blake2b(_normalize_whitespace(first_message).encode(), digest_size=4).hexdigest()}"


def _normalize_whitespace(text: str) -> str:
    return " ".join(text.split())


def _is_generated(text: str, command: str) -> bool:
    is_help = command == "/help" and text.startswith(HELP_QUESTION)
    return is_help or text.startswith(GENERATED_PREFIXES) or bool(re.match(FAILED_EDIT, text))


class _RunReader:
    def __init__(self, builder: TranscriptBuilder, timestamps: PromptTimestamps) -> None:
        self._builder = builder
        self._timestamps = timestamps
        self._prompt: TurnDraft | None = None
        self._reply: TurnDraft | None = None  # the latest reply to `_prompt`
        self._is_echo_consumed = False
        self._added_files: list[str] = []  # added since the last reply
        self._main_model = self._editor_model = self._edit_format = ""

    def read(self, blocks: list[Block]) -> TranscriptBuilder:
        readers = {"prompt": self._read_prompt, "notice": self._read_notice, "reply": self._read_reply}
        for kind, text in blocks:
            with self._builder.guard_record(text):
                if text and text != BLANK_PROMPT:
                    readers[kind](text)
        return self._builder

    def _read_prompt(self, text: str) -> None:
        builder = self._builder
        command, _, argument = _normalize_whitespace(self._prompt.text if self._prompt else "").partition(" ")
        if "(Y)es/(N)o" in text and re.fullmatch(REMEMBERED_ANSWER, text):
            return  # a notice repeats it
        if (
            command in ECHOING_COMMANDS
            and not self._is_echo_consumed
            and not self._reply
            and _normalize_whitespace(text) == argument
        ):
            self._is_echo_consumed = True
        elif _is_generated(text, command):
            builder.add_event("context", text)
        elif self._is_architect_plan(text, command):
            builder.model = self._editor_model or self._main_model
        else:
            self._prompt, self._reply, self._is_echo_consumed = (
                builder.add_prompt(text, self._timestamps.consume_timestamp(text)),
                None,
                False,
            )
            builder.model = self._main_model

    def _is_architect_plan(self, text: str, command: str) -> bool:
        """Return whether `text` is the architect's reply, which is logged again as the editor model's input."""
        is_architect = self._edit_format == "architect" or command == "/architect"
        return (
            is_architect
            and self._reply is not None
            and _normalize_whitespace(text) == _normalize_whitespace(self._reply.text)
        )

    def _read_reply(self, text: str) -> None:
        builder = self._builder
        turn = self._reply = builder.add_response()
        if reasoning := re.match(REASONING, text):
            builder.append_reasoning(turn, reasoning[2].strip())
            text = text[reasoning.end() :].strip()
        builder.append_text(turn, text)
        builder.add_context_files(self._prompt or turn, self._added_files)
        self._added_files = []

    def _read_notice(self, text: str) -> None:
        builder = self._builder
        event: Event = "notice" if self._prompt else "context"
        if text.startswith(USAGE_PREFIX) and self._read_usage(text):
            return
        if text.startswith("Applied edit to ") and self._reply:
            builder.add_modified_files(self._reply, [text.removeprefix("Applied edit to ")])
        elif version := re.fullmatch(VERSION_NOTICE, text):
            builder.agent_version = version[1]
        elif text.startswith("Running "):
            event = "command"
        elif text.startswith("litellm."):
            event = "error"
        elif text.startswith("Added ") and (added := re.fullmatch(FILE_ADDED_NOTICE, text)):
            self._added_files.append(added[1].removeprefix("image file "))
        elif " edit format" in text and (model := re.match(MODEL_NOTICE, text)):
            if model[1] == "Editor model":
                self._editor_model = model[2]
            else:
                builder.model = self._main_model = model[2]
                self._edit_format, self._editor_model = model[3], ""
            event = "change" if self._prompt else event
        builder.add_event(event, text, None if builder.turns else builder.started_at)

    def _read_usage(self, text: str) -> bool:
        counts = {
            name: round(float(number.replace(",", "")) * SCALES[scale])
            for number, scale, name in re.findall(TOKEN_COUNT, text)
        }
        if counts:
            cost = re.search(r"Cost: \$(\d+(?:\.\d+)?) (?:message|request)", text)
            turn = self._reply if self._reply and not self._reply.usage else self._builder.add_response()
            self._builder.add_metadata(turn, {"usage": text}, USAGE_FIELDS)
            self._builder.set_usage(
                turn,
                input=counts.get("sent"),
                output=counts.get("received"),
                cache_read=counts.get("cache hit"),
                cache_write=counts.get("cache write"),
                cost=cost and float(cost[1]),
                input_includes_cache=True,
            )
        return bool(counts)
