"""Files in a session's own directory that its events refer to."""

import re
from collections.abc import Iterator

from ai_history.decoders.base import (
    AttachmentDraft,
    Source,
    create_attachment,
    get_str,
    read_referenced_bytes,
    resolve_external_output,
)

EXTERNAL_OUTPUT_PREFIX = "Output too large to read at once"
EXTERNAL_OUTPUT_PATTERN = r"Saved to: (.+)"
PASTED_FILE_PATTERN = r"[/\\]files[/\\]([\w.-]*\w)"


def read_external_output(source: Source, output: str) -> tuple[str, bool]:
    """Return (the complete output, whether it is pruned). A file in the system's temporary directory is not read."""
    if not output.startswith(EXTERNAL_OUTPUT_PREFIX):
        return output, False
    match = re.search(EXTERNAL_OUTPUT_PATTERN, output)
    return resolve_external_output(output, match and match[1], source.path.parent)


def read_pasted_files(source: Source, references: list[object]) -> Iterator[AttachmentDraft]:
    """Yield the files of the session's `files` directory that the strings in `references` name."""
    directory = source.path.parent
    text = "\n".join(map(get_str, references))
    for name in dict.fromkeys(re.findall(re.escape(directory.name) + PASTED_FILE_PATTERN, text)):
        yield create_attachment(name, None, read_referenced_bytes(name, directory / "files"))
