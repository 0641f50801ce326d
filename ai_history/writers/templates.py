"""Load the Jinja templates. Bytecode is cached, since compiling takes longer than rendering most sessions."""

from functools import cache
from typing import Any

from jinja2 import BytecodeCache, Environment, FileSystemLoader, StrictUndefined, Template, __version__
from jinja2.bccache import Bucket

from ai_history.common.cache import read_checksummed, write_checksummed
from ai_history.common.directories import get_cache_directory, get_resource_directory


class _TemplateCache(BytecodeCache):
    def load_bytecode(self, bucket: Bucket) -> None:
        if code := read_checksummed(get_cache_directory() / "templates" / bucket.key, __version__):
            bucket.bytecode_from_string(code)

    def dump_bytecode(self, bucket: Bucket) -> None:
        write_checksummed(get_cache_directory() / "templates" / bucket.key, [bucket.bytecode_to_string()], __version__)


@cache
def load_template(name: str) -> Template:
    """Load `NAME.md.jinja`, or for a name that ends in `.html`, `NAME.jinja` with HTML escaping."""
    is_html = name.endswith(".html")
    environment = Environment(
        loader=FileSystemLoader(get_resource_directory("templates")),
        bytecode_cache=_TemplateCache(),
        autoescape=is_html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{name}.jinja" if is_html else f"{name}.md.jinja")


@cache
def load_macros(name: str) -> Any:
    """Return an object whose attributes are the macros of the Markdown template `name`."""
    return load_template(name).module
