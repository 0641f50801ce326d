"""Convert chat text to Markdown that cannot affect the page outside its turn.

Parsers differ in edge cases, so code is emitted only in forms that all of them parse as code, and unsafe characters
are escaped everywhere else.

"""

import re

from ai_history.writers.fences import convert_around_code, format_code_block

# Example: ``a ` b``
_CODE_SPAN = r"""
    `(?P<span>
        (?P<more>`{0,3}+)(?!`)                               # the rest of the opening delimiter
        (?>(?: [^`\n]++ | (?!`(?P=more)(?!`))`++ ){1,40})    # text, or backtick runs of another length
        `(?P=more)
    )
"""
_URL_CHARACTER = r"[^\s<>`\\\[\]()]"
# Example: the part of [a](docs/a.md "Title") after "("
_SAFE_TARGET = rf"""
    (?: https?:// | mailto: | (?=[^\s:&\]]*+(?::\d|\s|\]|$)|[./\#]) )    # a safe scheme, or none
    (?>(?: {_URL_CHARACTER} | \({_URL_CHARACTER}*+\) )*)
    (?:[ ]"[^"\n<`\\\[\]]*+")?                                           # title
    \)
"""
# What follows "http:" in a URL that needs no escaping. An escape would be visible in an autolink.
_PLAIN_URL = r"(?:(?<=http:)|(?<=https:))//[\w./?=&%#:+@,-]{1,500}+(?=[.,;!)]{0,3}(?!\S))"
# Every alternative starts with a literal character, which lets `re` skip quickly to the next candidate.
# Example: "<" in List<String>
_RESPONSE_TOKEN = re.compile(
    rf"""
    {_CODE_SPAN}
    | \\(?P<escape>[\\`!\[~])
    | <(?P<url>https?://{_URL_CHARACTER}++>)    # autolink
    | ``*                                     # unpaired backticks
    | \\< | <(?![ \n])                        # HTML
    | !(?=\[) | \[(?=\^) | \]:                # image, footnote, link definition
    | \]\((?!{_SAFE_TARGET})                  # unsafe link
    | ~~~+                                    # code fence
    """,
    re.VERBOSE,
)
# Example: both "*" in *.py or *.md
_PROMPT_TOKEN = re.compile(
    rf"""
    {_CODE_SPAN}
    | :(?P<url>{_PLAIN_URL})
    | :(?=//) | \.(?<=www\.)                  # any other autolink
    | ``* | \\ | <(?![ \n])                   # unpaired backticks, backslash, HTML
    | \[(?=[!^]) | \][:(]                     # alert, footnote, link
    | ~ | \* | \$ | \| | &(?=\#?\w+;)         # emphasis, math, table, entity
    | _(?:(?<![^\W_]_)|(?![^\W_]))            # underscore at a word boundary
    """,
    re.VERBOSE,
)
_PROMPT_LINE_START = re.compile(r"\n(?:([ \t]+)|(\d{1,9}(?=[.)](?!\S))|(?=[>=:+#-])))")
_HEADING = re.compile(r"(\n[-+*>\d.) \t]*+)(#{1,5}+)(?![^ \t\n])")
_UNDERLINE = re.compile(r"\n([ \t>]*+)(=++|-++)[ \t]*+(?![^\n])")
_UNDERLINED_TITLE = re.compile(r"\n\n(\w.*+)\n(?:={3,}+|-{3,}+) *+(?![^\n])")
_TABLE_RULE = re.compile(r"\n[ \t>|:]*+-[-|: \t]*+(?![^\n])")
_BARE_PIPE = re.compile(r"(?<!\\)\||\\\\\|")
_OPENING_BRACKET = re.compile(r"[^\[\]\\]*+\[")
# Example: "\nRun this:\n\n    make\n"
_INDENTED_CODE = re.compile(
    r"""
    (\n(?![-+*>\s]|\d+[.)]).*+\n\n)           # a line outside any list or quote, then a blank line
    ((?>(?: (?:[ ]{4}|\t).*+(?:\n++|$) )+))   # indented lines
    """,
    re.VERBOSE,
)
_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "\\`*_[]<>&|~$:."}


def format_response(text: str) -> str:
    """Return a model's Markdown with unsafe markup escaped and its headings demoted below the page's."""
    return convert_around_code(text, _convert_response_text)


def format_prompt(text: str) -> str:
    """Return Markdown that renders `text` literally, except for code spans and fences."""
    return convert_around_code(text, _convert_prompt_text)


def _convert_response_text(text: str) -> str:
    if "<" not in text or ("\n\n    " not in text and "\n\n\t" not in text):
        return _convert_paragraphs(text)
    # An escape would be visible in indented code, so convert it to a fenced block.
    chunks = _INDENTED_CODE.split("\n" + text)
    converted = [
        _convert_paragraphs(before + lead)
        + format_code_block("", re.sub(r"(?m)^(?:    |\t)", "", code.rstrip()))
        + "\n\n"
        for before, lead, code in zip(chunks[::3], chunks[1::3], chunks[2::3], strict=False)
    ]
    return "".join([*converted, _convert_paragraphs(chunks[-1])])[1:]


def _convert_paragraphs(text: str) -> str:
    if _has_unsafe_markup(text):
        text = "\n\n".join(
            [
                _escape_tokens(paragraph, _RESPONSE_TOKEN) if _has_unsafe_markup(paragraph) else paragraph
                for paragraph in text.split("\n\n")
            ]
        )
    if "#" in text:
        text = _HEADING.sub(_demote_heading, "\n" + text)[1:]
    if "\n" in text and ("-" in text or "=" in text) and _UNDERLINE.search(text):
        text = _UNDERLINE.sub(_escape_underline, _UNDERLINED_TITLE.sub(r"\n\n#### \1", "\n\n" + text))[2:]
    return text


def _has_unsafe_markup(text: str) -> bool:
    if "]" in text and ("](" in text or "]:" in text or "![" in text or "[^" in text):
        return True
    return "<" in text or ("`" in text and "```" in text) or ("~" in text and "~~~" in text)


def _demote_heading(heading: re.Match[str]) -> str:
    return heading[1] + "#" * min(6, max(4, len(heading[2]) + 2))


def _escape_underline(line: re.Match[str]) -> str:
    prefix, underline = line.groups()
    return f"\n{prefix}***" if underline.startswith("---") else f"\n{prefix}\\{underline}"


def _convert_prompt_text(text: str) -> str:
    text = _PROMPT_LINE_START.sub(_escape_line_start, "\n" + _escape_tokens(text, _PROMPT_TOKEN))[1:]
    return "\n\n".join([paragraph.replace("\n", "  \n") for paragraph in text.split("\n\n")]) if "\n" in text else text


def _escape_line_start(start: re.Match[str]) -> str:
    indent, number = start.groups()
    return "\n" + "\xa0" * len(indent.expandtabs(4)) if indent else f"\n{number}\\"


def _escape_tokens(text: str, token_pattern: re.Pattern[str]) -> str:
    """Escape the matches of `token_pattern`. Every backtick is escaped or delimits a one-line code span."""
    in_table = token_pattern is _RESPONSE_TOKEN and "|" in text and _TABLE_RULE.search(text)
    has_url = "://" in text or "www." in text
    span_end = 0

    def escape_token(token: re.Match[str]) -> str:
        nonlocal span_end
        token_text = token[0]
        if token.lastgroup in ("escape", "url"):
            return token_text
        if token.lastgroup != "span":
            if token_text[-1] == "<":
                return "&lt;"
            return "]\\" + token_text[1] if token_text[0] == "]" else ("\\" + token_text[0]) * len(token_text)
        previous_span_end, span_end = span_end, token.end()
        # Table cells and link definitions are parsed before code spans, and an autolink includes an adjacent backtick.
        if (in_table and _BARE_PIPE.search(token_text)) or (
            "]:" in token_text and not _OPENING_BRACKET.match(token_text)
        ):
            return f"<code>{token_text.strip('`').translate(_ENTITIES)}</code>"
        if has_url:
            word = text[previous_span_end : token.start()].rpartition(" ")[2].rpartition("\n")[2]
            if "://" in word or "www." in word:
                return " " + token_text
        return token_text

    return token_pattern.sub(escape_token, text)
