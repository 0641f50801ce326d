"""Code, diffs and tool output as HTML."""

import re
from functools import cache, lru_cache
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygments.lexer import Lexer
    from pygments.token import _TokenType

MAX_HIGHLIGHTED_LENGTH = 20_000
MAX_HIGHLIGHTED_LINE_LENGTH = 1_000  # Some lexers take quadratic time on minified code.

_TOKEN_CLASSES = {  # Pygments token type -> class in session.css
    "Token.Comment": "c",
    "Token.Keyword": "k",
    "Token.Operator.Word": "k",
    "Token.Literal.String": "s",
    "Token.Literal.Number": "n",
    "Token.Name.Builtin": "f",
    "Token.Name.Class": "f",
    "Token.Name.Function": "f",
    "Token.Name.Tag": "f",
}
_DIFF_RUN = re.compile(
    r"""
      (?P<header> ---\ .*\n\+\+\+\ .*\n | (?:@@|\*\*\*\ |diff\ --git\ ).*\n )
    | (?P<added> (?:\+.*\n)+ )
    | (?P<removed> (?:-.*\n)+ )
    | (?P<context> (?:\ .*\n)+ | .*\n )
    """,
    re.VERBOSE,
)
_DIFF_TEMPLATES = {
    "header": '<span class="hunk">{}</span>',
    "added": "<ins>{}</ins>",
    "removed": "<del>{}</del>",
    "context": "<span>{}</span>",
}


def render_code(language: str, code: str) -> str:
    """Return `code` as a `pre` element. `language` is a Pygments alias or a file extension."""
    if language == "text":
        return f'<pre class="text">{escape(code, quote=False)}</pre>'
    if language in ("diff", "patch"):
        return f'<pre class="diff">{_render_diff(code)}</pre>'
    return f"<pre><code>{_highlight_code(language, code)}</code></pre>"


def _render_diff(diff: str) -> str:
    """Return one element per run of added, removed, header or context lines."""
    return _DIFF_RUN.sub(
        lambda run: _DIFF_TEMPLATES[run.lastgroup or ""].format(run[0]), escape(diff, quote=False) + "\n"
    )


def _highlight_code(language: str, code: str) -> str:
    is_small = len(code) <= MAX_HIGHLIGHTED_LENGTH and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE_LENGTH
    lexer = _find_lexer(language) if is_small and language else None
    all_tokens = list(lexer.get_tokens(code)) if lexer else []
    if "".join([text for _, text in all_tokens]) != code + "\n":  # A few lexers drop or rewrite text.
        return escape(code, quote=False)
    chunks = []
    for css_class, tokens in groupby(all_tokens, lambda token: _get_token_class(token[0])):
        text = escape("".join([text for _, text in tokens]), quote=False)
        chunks.append(f'<span class="{css_class}">{text}</span>' if css_class else text)
    return "".join(chunks)


@lru_cache(maxsize=256)
def _find_lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_alias, get_lexer_for_filename
    from pygments.util import ClassNotFound

    for find, name in ((get_lexer_by_alias, language), (get_lexer_for_filename, f"file.{language}")):
        try:
            return find(name, stripnl=False)
        except ClassNotFound:
            continue
    return None


@cache
def _get_token_class(token_type: "_TokenType") -> str:
    return _TOKEN_CLASSES.get(str(token_type)) or (_get_token_class(token_type.parent) if token_type.parent else "")
