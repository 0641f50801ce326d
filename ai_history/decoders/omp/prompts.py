"""Recovery of typed commands from the templates that oh-my-pi expands them to."""

from ai_history.decoders.base import match_command_template
from ai_history.decoders.pi.prompts import ParsedPrompt, extract_file_elements

TEMPLATES = {
    r"Use parallel `task` research agents: .*MUST write AGENTS\.md to project root\.\n</output>(.*)": r"/init \1",
    r"## Code Review Request\n\n(?:### Mode|Mode:)"
    r".*?(?:\n#+ (?:Additional|Custom) Instructions\n|\nFocus: |\Z)(.*)": r"/review \1",
    r"<critical>\nMUST continue until current branch CI green;": "/green",
}
RETRY_PROMPT = r"Re-run background job \S+ in the background, unchanged \(it failed\):\n"


def parse_prompt(text: str) -> ParsedPrompt:
    return (
        ParsedPrompt(command, (text,))
        if (command := match_command_template(text, TEMPLATES))
        else extract_file_elements(text)
    )
