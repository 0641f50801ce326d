"""Convert a source to and from built-in types, which `marshal` accepts."""

from pathlib import Path
from typing import Any

from ai_history.decoders.base.source import ProjectHint, Source

_PATH, _RELATED_FILES, _PROJECT_HINT = map(Source._fields.index, ("path", "related_files", "project_hint"))


def pack_source(source: Source) -> Any:
    fields: list[Any] = list(source)
    fields[_PATH] = str(source.path)
    fields[_RELATED_FILES] = tuple(map(str, source.related_files))
    fields[_PROJECT_HINT] = tuple(source.project_hint)
    return fields


def unpack_source(packed: list[Any]) -> Source:
    fields = packed.copy()
    fields[_PATH] = Path(fields[_PATH])
    fields[_RELATED_FILES] = tuple(map(Path, fields[_RELATED_FILES]))
    fields[_PROJECT_HINT] = ProjectHint._make(fields[_PROJECT_HINT])
    return Source._make(fields)
