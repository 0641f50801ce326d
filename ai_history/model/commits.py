"""Find the git commits that the commands of a turn made."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ai_history.model.turn import Turn

# Example: git -C repo commit -m "Fix"
_COMMIT_COMMAND = re.compile(r"\bgit(?: +-[Cc] +\S+| +--\S+){0,8} +(?:commit|cherry-pick|revert)(?![\w-])")
# Example: "[main (root-commit) 1a2b3c4] Add the parser"
_COMMIT_OUTPUT = re.compile(r"^\[[^\s\]]+(?: HEAD)?(?: \([^)\n]*\))? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE)
# Example: git commit -qm "$(cat <<'EOF'\nAdd the parser
_QUIET_COMMIT = re.compile(
    r"""
    (?:^|[;&|(])[ ]*git(?:[ ]+-[Cc][ ]+\S+){0,8}[ ]+commit(?=[^\n;&|]{0,300}?[ ](?:--quiet|-[a-z]*q))
    [^\n;&|]{0,300}?[ ](?:-[a-z]*m|--message|-F)[ =]*
    (?: (?:"\$\(cat|-)[ ]*<<.*\n(?P<heredoc>.+) | "(?P<double>(?:[^"\\\n]|\\.)+) | '(?P<single>[^'\n]+) )
    """,
    re.VERBOSE | re.MULTILINE,
)


def iter_commits(turn: "Turn") -> Iterator[tuple[str, str]]:
    """Yield the hash and the subject of each commit that a command of `turn` made."""
    for call in turn.tool_calls:
        if call.kind == "shell" and "git" in call.summary and _COMMIT_COMMAND.search(call.summary):
            for result in turn.tool_results:
                if result.call_id == call.id:
                    printed_commits = _COMMIT_OUTPUT.findall(result.output)
                    yield from printed_commits
                    if not (printed_commits or result.is_error or "nothing to commit" in result.output):
                        yield from (("", match[match.lastindex or 0]) for match in _QUIET_COMMIT.finditer(call.summary))
