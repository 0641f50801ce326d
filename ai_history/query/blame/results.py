"""The result of `blame`. All chat text in it is redacted."""

from typing import Any, Literal, NamedTuple

EvidenceKind = Literal["edit_text", "commit_hash", "commit_command"]


class Evidence(NamedTuple):
    kind: EvidenceKind
    turn: int
    text: str


class LineRange(NamedTuple):
    path: str  # relative to the work tree
    first_line: int
    last_line: int
    commit: str | None  # None if uncommitted


class UserPrompt(NamedTuple):
    """The prompt in the root session that led to a child session's task."""

    id: str
    turn: int
    text: str


class BlameResult(NamedTuple):
    """What one prompt of one session contributed. Turns are lines in the session's JSONL, from 1."""

    id: str
    agent: str
    title: str
    turn: int  # the edit with the most lines, or else the commit command
    timestamp: str
    prompt: str
    prompt_turn: int | None
    evidence: tuple[Evidence, ...]
    lines: tuple[LineRange, ...]  # empty if the session only made the commit
    user_prompt: UserPrompt | None
    is_active: bool = True  # False if `turn` is on a rewound or abandoned branch

    @property
    def line_count(self) -> int:
        return sum(lines.last_line - lines.first_line + 1 for lines in self.lines)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "agent": self.agent,
            "title": self.title,
            "turn": self.turn,
            "timestamp": self.timestamp,
            "active": self.is_active,
            "prompt": self.prompt,
            "promptTurn": self.prompt_turn,
            "userPrompt": self.user_prompt and self.user_prompt._asdict(),
            "evidence": [evidence._asdict() for evidence in self.evidence],
            "lines": [
                {"path": path, "firstLine": first_line, "lastLine": last_line, "commit": commit}
                for path, first_line, last_line, commit in self.lines
            ],
        }


class BlameReport(NamedTuple):
    results: list[BlameResult]  # most lines first
    line_count: int  # the requested lines, or those that the commit added
    attributed_line_count: int

    def to_json(self) -> dict[str, Any]:
        """Return the object that `blame --json` prints."""
        return {
            "count": len(self.results),
            "lineCount": self.line_count,
            "attributedLineCount": self.attributed_line_count,
            "results": [result.to_json() for result in self.results],
        }
