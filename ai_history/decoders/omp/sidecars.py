"""oh-my-pi's sidecar files: media blobs, long output, and the text that `/shake` removes."""

import re
from functools import cached_property
from pathlib import Path

from ai_history.decoders.base import Source, get_list, read_sidecar_bytes, read_sidecar_text

BLOB_PREFIX = "blob:sha256:"
SHAKEN_PREFIX = "[shaken ~"
SHAKEN_REGION = r"\[shaken ~\d+ tokens — recover: artifact://(\d+) \(region (\d+)\)\]"
REGION_HEADING = r"(?:\A|\n\n)### region (\d+) \([^\n]*, ~\d+ tok\)\n\n"


class SidecarFiles:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._log_by_id = {path.name.partition(".")[0]: path for path in source.related_files}
        self._regions_by_artifact: dict[str, dict[str, str]] = {}

    def read_blob(self, reference: str) -> bytes | None:
        digest = reference.removeprefix(BLOB_PREFIX)
        if not re.fullmatch("[0-9a-f]{64}", digest):
            return None
        return next(filter(None, (read_sidecar_bytes(directory, digest) for directory in self._blob_directories)), None)

    @cached_property
    def _blob_directories(self) -> list[Path]:
        """The directories to search. Blobs are content-addressed, so any store's copy is valid."""
        store_directories = (
            directory.parent for directory in self._source.path.parents if directory.name in ("sessions", "archive")
        )
        return [*(store / "blobs" for store in store_directories), *map(Path, get_list(self._source.metadata, "blobs"))]

    def read_artifact(self, artifact_id: object) -> str | None:
        path = self._log_by_id.get(str(artifact_id))
        return read_sidecar_text(path.parent, path.name) if path else None

    def restore_shaken_text(self, text: str) -> str:
        return re.sub(SHAKEN_REGION, self._read_region, text)

    def _read_region(self, placeholder: re.Match[str]) -> str:
        if (artifact_id := placeholder[1]) not in self._regions_by_artifact:
            _, *sections = re.split(REGION_HEADING, (self.read_artifact(artifact_id) or "").removesuffix("\n"))
            self._regions_by_artifact[artifact_id] = dict(zip(sections[::2], sections[1::2], strict=True))
        return self._regions_by_artifact[artifact_id].get(placeholder[2], placeholder[0])
