"""Find fenced code blocks in chat text, and write them so that every Markdown parser ends them at the same line."""

import re
from collections.abc import Callable
from functools import lru_cache

# Example: "\n> - ```python title=a.py"
_OPENING_FENCE = re.compile(
    r"""
    \n([ \t>]*+)                         # indentation and block quote markers
    ((?:[-*+]|\d{1,9}[.)])[ ]++)?        # list marker
    (`{3,}+(?![^`\n]*+`)|~{3,}+)         # fence
    [ \t]*+([\w+\#.-]*+)                 # language
    (.*)                                 # rest of the info string
    """,
    re.VERBOSE,
)
_BACKTICK_RUN = re.compile("```+")
_MAX_QUOTE_DEPTH = 8
_MAX_INDENT = 3  # a deeper fence is parsed differently depending on the enclosing lists


def format_code_block(language: str, code: str) -> str:
    fence = "```"
    if "`" in code and fence in code:
        fence = max(_BACKTICK_RUN.findall(code), key=len) + "`"
        if len(fence) > 200:  # cmark counts a fence's length only up to 255
            code, fence = code.replace("```", "``\u200b`\u200b"), "```"
    return f"{fence}{language}\n{code}\n{fence}"


def convert_around_code(text: str, convert: Callable[[str], str]) -> str:
    """Close and rewrite each fenced block of `text`, and apply `convert`, which must not open a fence, to the rest."""
    if not (("`" in text and "```" in text) or ("~" in text and "~~~" in text)):
        return convert(text)
    text = "\n" + text
    chunks, position = [], 0
    while opening_match := _OPENING_FENCE.search(text, position):
        prefix, list_marker, fence, language, caption = opening_match.groups("")
        preceding_text = text[position + 1 : opening_match.start()]
        if list_marker:
            preceding_text += f"\n{prefix}{list_marker}\xa0"
        if list_marker or opening_match.start() > position:
            chunks.append(convert(preceding_text))
        quote_depth, indent = prefix.count(">"), len(prefix.rpartition(">")[2]) + len(list_marker)
        closing_match = _compile_closing_fence(
            fence[0], min(len(fence), 99), min(indent, 99), bool(quote_depth)
        ).search(text, opening_match.end())
        end, position = closing_match.span() if closing_match else (len(text), len(text))
        code = text[opening_match.end() : end]
        if prefix or list_marker:
            chunks.append(_format_nested_block(code, language, quote_depth, indent))
        else:
            chunks.append(format_code_block(language, code[1:]))
        if caption:
            chunks[-1] = _add_caption(chunks[-1], caption)
    if position < len(text):
        chunks.append(convert(text[position + 1 :]))
    return "\n".join(chunks)


def find_open_fence(text: str) -> str:
    """Return the opening fence and language of the code block that `text` ends in, or ""."""
    text, position = "\n" + text, 0
    while opening_match := _OPENING_FENCE.search(text, position):
        _, _, fence, language, _ = opening_match.groups("")
        closing_fence = _compile_closing_fence(fence[0], min(len(fence), 99), 99, False)
        if not (closing_match := closing_fence.search(text, opening_match.end())):
            return fence + language
        position = closing_match.end()
    return ""


@lru_cache(maxsize=64)
def _compile_closing_fence(fence_character: str, length: int, indent: int, is_quoted: bool) -> re.Pattern[str]:
    fence_pattern = rf"{fence_character}{{{length},}}+[ \t]*+(?![^\n])"
    return re.compile(
        rf"\n[ \t>]*+{fence_pattern}|(?=\n(?![ \t]*+>))" if is_quoted else rf"\n[ \t]{{0,{indent + 3}}}+{fence_pattern}"
    )


def _format_nested_block(code: str, language: str, quote_depth: int, indent: int) -> str:
    old_prefix = rf"\n(?:[ \t]*+>){{0,{quote_depth}}}[ \t]{{0,{indent}}}"
    prefix = "> " * min(quote_depth, _MAX_QUOTE_DEPTH) or " " * min(indent, _MAX_INDENT)
    return prefix + format_code_block(language, re.sub(old_prefix, "\n", code)[1:]).replace("\n", "\n" + prefix)


def _add_caption(block: str, caption: str) -> str:
    """Append `caption`, the rest of the info string, to the opening fence of `block`."""
    return block.replace("\n", caption.replace("`", "'") + "\n", 1)
