"""The frame of every HTML page: inline assets, and a Content-Security-Policy that allows only those."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from ai_history.common.directories import get_resource_directory
from ai_history.writers.templates import load_template

PageKind = Literal["session", "index"]


class Link(NamedTuple):
    url: str
    title: str


class _Assets(NamedTuple):
    style: Markup
    script: Markup
    policy: str


def render_page(kind: PageKind, **variables: Any) -> str:
    """Render the template of `kind`. Values that are not `Markup` are escaped."""
    return load_template(f"html/{kind}.html").render(assets=_load_assets(kind), **variables)


@cache
def _load_assets(kind: PageKind) -> _Assets:
    directory = get_resource_directory("templates") / "html"
    style, script = (
        "".join((directory / f"{name}.{suffix}").read_text("utf-8") for name in ("base", kind))
        for suffix in ("css", "js")
    )
    # 'strict-dynamic' lets the index's script load the search shards.
    script_sources = _format_hash_source(script) + (" 'strict-dynamic'" if kind == "index" else "")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_format_hash_source(style)}; script-src {script_sources};"
        " base-uri 'none'; form-action 'none'"
    )
    return _Assets(Markup(style), Markup(script), Markup(policy))


def _format_hash_source(content: str) -> str:
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"
