"""The root's protobuf turns. They duplicate the messages, but add timestamps and flag generated prompts."""

from collections import defaultdict, deque
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import ProtobufMessage, Record, describe_error, report_corrupt_data
from ai_history.decoders.cursor.blobs import read_protobuf_blob
from ai_history.decoders.cursor_cli.store import ROOT_TURNS, BlobStore

TURN_AGENT, TURN_SHELL = 1, 2
AGENT_USER_MESSAGE, AGENT_STEPS = 1, 2
SHELL_COMMAND, SHELL_OUTPUT = 1, 2
USER_TEXT, USER_CONTEXT, USER_SIMULATED, USER_TEXT_BLOB, USER_STARTED = 1, 3, 5, 18, 25
CONTEXT_FILES, CONTEXT_SELECTIONS, FILE_PATH = 4, 5, 2
STEP_RESPONSE, STEP_CALL, STEP_REASONING, REASONING_TEXT = 1, 2, 3, 1
RESPONSE_TEXT, RESPONSE_STARTED, CALL_ID, CALL_STARTED = 1, 2, 57, 59


class PromptMetadata(NamedTuple):
    timestamp: int
    is_simulated: bool
    files: list[str]
    preceding_commands: list[Record]
    step_timestamps: dict[str, int]  # keyed by response text or call id
    step_reasoning: dict[str, str]  # the reasoning that precedes each step


class TypedTurnIndex:
    def __init__(self, store: BlobStore, path: Path) -> None:
        self._store = store
        self._prompts_by_text: defaultdict[str, deque[PromptMetadata]] = defaultdict(deque)
        self._commands: list[Record] = []
        for reference in store.root.get_repeated_bytes(ROOT_TURNS):
            try:
                self._add_turn(read_protobuf_blob(store.fetch_blob, reference))
            except ValueError as error:
                report_corrupt_data(path, f"cannot read the timestamps of a turn: {describe_error(error)}")

    def pop_prompt(self, text: str) -> PromptMetadata | None:
        prompts = self._prompts_by_text.get(text.strip())
        return prompts.popleft() if prompts else None

    def get_remaining_commands(self) -> list[Record]:
        unmatched_prompts = (prompt for prompts in self._prompts_by_text.values() for prompt in prompts)
        return [*(command for prompt in unmatched_prompts for command in prompt.preceding_commands), *self._commands]

    def _add_turn(self, turn: ProtobufMessage) -> None:
        fetch_blob = self._store.fetch_blob
        if turn.get_bytes(TURN_SHELL):
            command, output = (
                read_protobuf_blob(fetch_blob, turn.get_message(TURN_SHELL).get_bytes(part))
                for part in (SHELL_COMMAND, SHELL_OUTPUT)
            )
            result = {"stdout": output.get_str(1), "stderr": output.get_str(2), "exitCode": output.get_int(3)}
            self._commands.append({"text": command.get_str(1), **result})
            return
        agent = turn.get_message(TURN_AGENT)
        user = read_protobuf_blob(fetch_blob, agent.get_bytes(AGENT_USER_MESSAGE))
        text = user.get_str(USER_TEXT) or (fetch_blob(user.get_bytes(USER_TEXT_BLOB).hex()) or b"").decode(
            errors="replace"
        )
        context = user.get_message(USER_CONTEXT)
        files = [
            file.get_str(FILE_PATH)
            for kind in (CONTEXT_FILES, CONTEXT_SELECTIONS)
            for file in context.get_messages(kind)
        ]
        prompt = PromptMetadata(
            user.get_int(USER_STARTED), bool(user.get_int(USER_SIMULATED)), files, self._commands, {}, {}
        )
        self._prompts_by_text[text.strip()].append(prompt)
        self._commands = []
        reasoning: list[str] = []
        for reference in agent.get_repeated_bytes(AGENT_STEPS):
            step = read_protobuf_blob(fetch_blob, reference)
            response, call = step.get_message(STEP_RESPONSE), step.get_message(STEP_CALL)
            reasoning += filter(None, [step.get_message(STEP_REASONING).get_str(REASONING_TEXT)])
            if key := response.get_str(RESPONSE_TEXT).strip() or call.get_str(CALL_ID):
                prompt.step_timestamps.setdefault(key, response.get_int(RESPONSE_STARTED) or call.get_int(CALL_STARTED))
                prompt.step_reasoning.setdefault(key, "\n\n".join(reasoning))
                reasoning = []
