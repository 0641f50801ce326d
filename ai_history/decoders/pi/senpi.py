"""Reader for Senpi's additions to pi's entries. pi writes none of them, so both agents use this reader."""

import re
from typing import Any

from ai_history.decoders.base import Record, TurnDraft, get_nested, get_str, split_content
from ai_history.decoders.pi.entries import EntryReader
from ai_history.decoders.pi.prompts import ParsedPrompt, format_skill_command

SKILL = (
    r'(?s)The user explicitly invoked the "([^"]+)" skill\.[^\n]*\n\n<skill-instruction .*?\n</skill-instruction>\n*'
)
REQUEST = r"(?s)<user-request>\n(.*)\n</user-request>"
RESOURCE = r'(?s)<mcp-resource server="([\w.-]+)" uri="(\S+)">\n.*?\n</mcp-resource>'
LOOP_INSTRUCTIONS = (
    "\n\nThe fixed recurring schedule fires the next tick automatically - ",
    "\n\nAs the last action of this turn, call `schedule_wakeup` with ",
)


class SenpiReader(EntryReader):
    _stop_hook_state: tuple[object, object] = (None, 0)  # a turn key, and how often a Stop hook continued that turn
    _expects_follow_up = False

    def add_entry(self, entry: Record) -> None:
        match entry:
            case {"customType": "senpi.hooks.stop-state", "data": {"turnKey": key, "count": count}}:
                self._expects_follow_up = count != 0 and (key, count) != self._stop_hook_state
                self._stop_hook_state = key, count
            case {"customType": "senpi.hooks.stop-diagnostics"}:  # follows the state if the hook returned no text
                self._expects_follow_up = False
        super().add_entry(entry)

    def add_user_message(self, message: Record) -> TurnDraft | None:
        is_follow_up, self._expects_follow_up = self._expects_follow_up, False
        text = split_content(self.get_content(message))[0]
        if is_follow_up or any(instruction in text for instruction in LOOP_INSTRUCTIONS):
            self.add_injected_message("context" if is_follow_up else "task", message)
            return None
        return super().add_user_message(message)

    def parse_prompt(self, text: str) -> ParsedPrompt:
        text, injected, files = super().parse_prompt(text)
        commands = []
        while skill := re.match(SKILL, text):
            commands.append(format_skill_command(skill[1], None))
            text, injected = text[skill.end() :], (*injected, skill[0].rstrip())
        if commands:
            request = re.fullmatch(REQUEST, text)
            text = " ".join(filter(None, (*commands, request[1] if request else text)))
        resources = (match[0] for match in re.finditer(RESOURCE, text))
        return ParsedPrompt(re.sub(RESOURCE, r"@mcp:\1/\2", text), (*injected, *resources), files)

    def add_other_block(self, turn: TurnDraft, block: Any) -> None:
        if get_nested(block, "type") == "providerNative":  # server-side search results or citations
            self.builder.add_event("context", {"text": get_str(block, "subtype"), **block}, self.timestamp)
        else:
            super().add_other_block(turn, block)
