"""Removal of the markup in a response that Codex does not display."""

import re

CITATION_TAG = "<oai-mem-citation>"
CITATION_PATTERN = rf"(?s){CITATION_TAG}.*?(?:</oai-mem-citation>|\Z)"
DIRECTIVE_PREFIX = "::git-"
# A quoted value can contain "}". With unbalanced quotes, the directive ends at the first "}".
DIRECTIVE_PATTERN = rf"""{DIRECTIVE_PREFIX}[\w-]+\{{(?:(?>(?:=\s*"[^"]*"|=\s*'[^']*'|[^}}])*)|[^}}]*+)\}}"""


def split_hidden_markup(text: str) -> tuple[str, list[str]]:
    """Split the response `text` into (displayed text, memory citations and git directives)."""
    if CITATION_TAG not in text and DIRECTIVE_PREFIX not in text:
        return text, []
    hidden_markup = re.findall(CITATION_PATTERN, text)
    lines = re.sub(CITATION_PATTERN, "", text).split("\n")
    for index, line in enumerate(lines):
        if directives := re.findall(DIRECTIVE_PATTERN, line):
            hidden_markup += directives
            lines[index] = re.sub(DIRECTIVE_PATTERN, "", line).rstrip()
    return "\n".join(lines).lstrip("\n").rstrip() if hidden_markup else text, hidden_markup
