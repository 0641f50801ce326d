"""Long tool output, which the editor and the CLI write to `projects/<slug>/agent-tools`."""

import re
from pathlib import Path

from ai_history.decoders.base import Source, read_sidecar_text

REFERENCE_PATTERN = r"projects[/\\]+((?:[\w-]+[/\\]+)?)agent-tools[/\\]+([\w-]+\.txt)"
MAX_REFERENCE_LENGTH = 2000  # a longer result is real output that only mentions such a file


def append_external_output(source: Source, output: str) -> tuple[str, bool]:
    """Return (`output` followed by the file that it names, whether that file is missing)."""
    if len(output) >= MAX_REFERENCE_LENGTH or not (match := re.search(REFERENCE_PATTERN, output)):
        return output, False
    segments = [*filter(None, [match[1].rstrip("/\\")]), "agent-tools", match[2]]
    for directory in source.metadata.get("data_directories", ()):
        if text := read_sidecar_text(Path(directory, "projects"), *segments):
            return f"{output}\n\n{text}", False
    return output, True
