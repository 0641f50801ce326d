"""The table of output formats. A format's module is imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ai_history.common.errors import UsageError

if TYPE_CHECKING:
    from ai_history.writers.transcript import Transcript


class OutputFormat(NamedTuple):
    name: str
    module: str  # in this package; it defines `render_transcript(transcript) -> str`
    file_suffixes: tuple[str, ...]
    is_page: bool  # people read it; programs read the other formats
    is_always_shared: bool = False  # it is redacted as a file is, even on standard output
    includes_children: bool = False  # without --with-subagents

    def render_transcript(self, transcript: "Transcript") -> str:
        content: str = import_module(f"{__package__}.{self.module}").render_transcript(transcript)
        return content


FORMATS = {
    output_format.name: output_format
    for output_format in (
        OutputFormat("text", "text", (), is_page=True),
        OutputFormat("markdown", "markdown", (".md", ".markdown"), is_page=True),
        OutputFormat("html", "html.session_page", (".html", ".htm"), is_page=True, is_always_shared=True),
        OutputFormat("json", "json_document", (".json",), is_page=False),
        OutputFormat("jsonl", "jsonl", (".jsonl",), is_page=False),
        OutputFormat("atif", "atif", (), is_page=False, includes_children=True),
    )
}


def get_format(name: str) -> OutputFormat:
    if name not in FORMATS:
        raise UsageError(f"invalid format {name!r}; expected one of {', '.join(FORMATS)}")
    return FORMATS[name]


def infer_format_name(file_name: str) -> str:
    """Return the format that the suffix of `file_name` implies, by default `text`."""
    names = (name for name, entry in FORMATS.items() if file_name.lower().endswith(entry.file_suffixes))
    return next(names, "text")
