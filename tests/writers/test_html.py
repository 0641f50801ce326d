"""`show --format html`, and chat text as HTML."""

import re
import sys
from html.parser import HTMLParser

import pytest

from ai_history.writers.html import prose
from ai_history.writers.html.code import render_code
from tests.sessions import ClaudeSessionBuilder, build_github_token, build_thinking_block
from tests.support import list_fixture_cases

MARKUP_TEXT = (
    "List<String> <script>document.title = 'changed'</script> <img src=x onerror=alert(1)> </pre></details> -->\n\n"
    "[link](javascript:alert(1)) [file](file:///tmp/a) [host](//example.invalid) ![pixel](https://example.invalid/a.png)"
)


class ParsedHtml(HTMLParser):
    """The elements and the visible text of a document. Every element must be closed in order."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self._open_tags = [], "", []
        self.feed(html)
        assert self._open_tags == []

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("meta", "link", "img", "br", "hr", "input"):
            self._open_tags.append(tag)

    def handle_startendtag(self, tag, attributes):
        self.handle_starttag(tag, attributes)

    def handle_endtag(self, tag):
        assert self._open_tags.pop() == tag

    def handle_data(self, data):
        if self._open_tags[-1:] not in (["script"], ["style"]):
            self.text += data

    def get_values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


def show_html(cli, *arguments):
    return cli.run("show", "s1", "--format", "html", *arguments).out


@pytest.fixture(params=["comrak", "markdown-it-py"])
def render_reply(request, monkeypatch):
    if request.param == "comrak":
        pytest.importorskip("comrak")
    else:
        monkeypatch.setitem(sys.modules, "comrak", None)
    prose.get_markdown_parser.cache_clear()
    yield prose.render_reply
    prose.get_markdown_parser.cache_clear()


def test_markup_in_a_reply_stays_text(render_reply):
    page = ParsedHtml(render_reply(MARKUP_TEXT))
    assert MARKUP_TEXT.partition("\n")[0] in page.text
    assert {tag for tag, _ in page.elements} == {"p", "a", "u"}
    assert page.get_values("href") == ["https://example.invalid/a.png"]


def test_reply_markdown_is_rendered(render_reply):
    html = render_reply("**bold**\n\n| a |\n| -: |\n| 1 |\n\n```python\nif a < b: pass\n```")
    assert "<strong>bold</strong>" in html
    assert '<td align="right">1</td>' in html
    assert '<span class="k">if</span> a &lt; b' in html


def test_linked_image_becomes_one_link(render_reply):
    page = ParsedHtml(render_reply("[![build](https://example.invalid/a.svg)](https://example.invalid/ci)"))
    assert (page.get_values("href"), page.text.strip()) == (["https://example.invalid/ci"], "[image: build]")


def test_prompt_is_shown_as_typed():
    html = prose.render_prompt("# not a heading, *a* <b> `x<y`\n```sh\necho 'a' > b\n```")
    assert ParsedHtml(html).text.strip() == "# not a heading, *a* <b> x<y\necho 'a' > b"
    assert "<code>x&lt;y</code>" in html


def test_diff_lines_are_marked():
    html = render_code("diff", "@@ -1 +1 @@\n same\n-a<b\n--- comment\n+c\n+d")
    assert "<del>-a&lt;b\n--- comment\n</del><ins>+c\n+d\n</ins>" in html
    assert '<span class="hunk">--- a\n+++ b\n</span>' in render_code("diff", "--- a\n+++ b\n-x")


@pytest.mark.parametrize(
    "language", ["", "no-such-language", '"><script>', "raw", "pycon", "console", "robotframework"]
)
def test_code_is_unchanged_in_any_language(language):
    assert ParsedHtml(render_code(language, "a <b>\n\t& c")).text.strip() == "a <b>\n\t& c"


def test_markup_in_any_field_stays_text(cli):
    session = ClaudeSessionBuilder(cli, cwd="/work/<i>app").set_title(MARKUP_TEXT).add_user_message(MARKUP_TEXT)
    session.add_response(build_thinking_block(MARKUP_TEXT), MARKUP_TEXT, model="<i>model")
    session.add_tool_call("<i>Tool", {"<i>": MARKUP_TEXT}, MARKUP_TEXT, error=True)
    session.add_tool_call("Edit", {"file_path": "<i>.py", "old_string": "a", "new_string": MARKUP_TEXT}, "ok").save()
    page = ParsedHtml(show_html(cli))
    tags = [tag for tag, _ in page.elements]
    assert (tags.count("script"), tags.count("i"), tags.count("img")) == (1, 0, 0)
    assert all(re.match("#|data:,$|https://", url) for url in page.get_values("href"))
    assert "default-src 'none'" in page.get_values("content")[0]


def test_page_is_redacted_even_on_standard_output(cli):
    text = f"{build_github_token()} in /home/ann/app, from ann@corp.io"
    ClaudeSessionBuilder(cli, cwd="/home/ann/app").add_exchange(text).add_tool_call(
        "Bash", {"command": text}, text
    ).save()
    html = show_html(cli)
    assert [value for value in (build_github_token(), "/home/ann", "ann@corp.io") if value in html] == []
    assert "[REDACTED:email]" in html


def test_file_suffix_selects_html_and_options_remove_content(cli):
    session = ClaudeSessionBuilder(cli).add_exchange("first").add_user_message("second")
    session.add_response(build_thinking_block("pondering"), "answer").add_tool_call(
        "Bash", {"command": "make"}, "built"
    )
    session.save()
    cli.run("show", "s1", "-o", "chat.html")
    text = ParsedHtml((cli.root / "chat.html").read_text("utf-8")).text
    assert all(word in text for word in ("Done: first", "pondering", "built"))
    assert "pondering" not in show_html(cli, "--no-reasoning")
    assert "built" not in show_html(cli, "--user-only")
    assert "2026-07-10" not in show_html(cli, "--hide-timestamps")
    assert "2026-07-10" in ParsedHtml(show_html(cli, "--grep", "answer")).text
    tail = ParsedHtml(show_html(cli, "--tail", 1))
    assert "Done: first" not in tail.text
    assert {"t1", "t3"} & set(tail.get_values("id")) == {"t3"}


def test_children_are_linked_inside_one_file(cli):
    ClaudeSessionBuilder(cli).add_exchange("parent work").save()
    ClaudeSessionBuilder(cli, "c1", parent="s1").add_exchange("child work").save()
    page = ParsedHtml(show_html(cli, "--with-subagents"))
    ids = page.get_values("id")
    assert len(ids) == len(set(ids))
    assert {url[1:] for url in page.get_values("href") if url.startswith("#")} <= set(ids)
    assert {"parent", "child"} <= set(page.get_values("class"))


@pytest.mark.parametrize("case", list_fixture_cases())
def test_every_fixture_gives_well_formed_pages(cli, case):
    cli.install_fixture(case)
    expected_count = cli.run("sessions", "--include-subagents", "--json", status=None).json["total"]
    cli.run("html", "--out", cli.out, status=None)
    pages = [ParsedHtml(path.read_text("utf-8")) for path in cli.out.glob("sessions/*.html")]
    assert len(pages) == expected_count
    for page in pages:
        ids = page.get_values("id")
        assert len(ids) == len(set(ids))
