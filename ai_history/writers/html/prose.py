"""Chat text as inert HTML: markup in it is shown as text, and it loads nothing."""

import re
from collections.abc import Callable
from functools import cache
from html import escape, unescape

from ai_history.writers.html.code import render_code

# Both parsers escape <, > and " in text and attributes, so these match only tags that the parser generated.
_GENERATED_ELEMENT = re.compile(
    r"""
      <pre><code(?:\ class="language-(?P<language>[^"]*)")?>(?P<code>[^<]*)</code></pre>
    | <a\ href="(?P<href>[^"]*)"[^>]*>(?P<content>.*?)</a>
    | <img\ src="(?P<src>[^"]*)"[^>]*>
    | \ style="text-align:(?P<alignment>\w+)"
    """,
    re.VERBOSE | re.DOTALL,
)
_IMAGE = re.compile(r'<img src="[^"]*" alt="(?P<alt>[^"]*)"[^>]*>')
_ALLOWED_URL = re.compile(r"https?://|mailto:", re.IGNORECASE)
_PROMPT_CODE = re.compile(r"(?ms)^```(?P<language>[\w+#-]*) *\n(?P<code>.*?)\n``` *$\n?|`(?P<span>[^`\n]+)`")


def render_reply(text: str) -> str:
    """Render a model's Markdown. Images become links, and only web and mail links are live."""
    return _GENERATED_ELEMENT.sub(_rewrite_element, get_markdown_parser()(text))


def render_prompt(text: str) -> str:
    """Render a prompt as it was typed. Only code spans and fences count as Markdown."""
    return _PROMPT_CODE.sub(_render_prompt_code, escape(text, quote=False))


@cache
def get_markdown_parser() -> Callable[[str], str]:
    """Return comrak, or the 20 times slower markdown-it-py on platforms for which comrak has no wheel."""
    try:
        import comrak
    except ImportError:
        from markdown_it import MarkdownIt

        return MarkdownIt("js-default", {"breaks": True}).render
    extensions, options = comrak.ExtensionOptions(), comrak.RenderOptions()
    extensions.table = extensions.strikethrough = extensions.autolink = extensions.tasklist = True
    options.escape = options.hardbreaks = True
    return lambda text: comrak.render_markdown(text, extensions, None, options)


def _format_image_label(image: re.Match[str]) -> str:
    return f"[image: {image['alt']}]" if image["alt"] else "[image]"


def _rewrite_element(element: re.Match[str]) -> str:
    if element["code"] is not None:
        return render_code(unescape(element["language"] or ""), unescape(element["code"]).removesuffix("\n"))
    if element["alignment"]:  # The Content-Security-Policy forbids style attributes.
        return f' align="{element["alignment"]}"'
    href, content = (element["href"], element["content"]) if element["src"] is None else (element["src"], element[0])
    content = _IMAGE.sub(_format_image_label, content)
    if _ALLOWED_URL.match(href):
        return f'<a href="{href}" rel="noreferrer">{content}</a>'
    return f'<u title="{href}">{content}</u>'


def _render_prompt_code(match: re.Match[str]) -> str:
    return f"<code>{match['span']}</code>" if match["span"] else render_code(match["language"], unescape(match["code"]))
