"""Find the last timestamp in a JSON or JSONL file without parsing the file."""

import os
import re

from ai_history.common.timestamps import normalize_timestamp

TAIL_SIZES = (4 << 10, 32 << 10, 256 << 10, 4 << 20)  # in bytes
_TIMESTAMP_FIELD = re.compile(rb'"t(?:imestamp\w*|ime|s)": ?"?(\d[\w:.+ -]*)')


def read_last_timestamp(path: str) -> str:
    """Return the latest `timestamp`, `time` or `ts` in the last lines of `path` that have one, or ""."""
    with open(path, "rb", buffering=0) as file:
        file_size = file.seek(0, os.SEEK_END)
        for tail_size in TAIL_SIZES:
            offset = file.seek(max(file_size - tail_size, 0))
            tail = file.read(tail_size)
            if offset:  # a partial line may have nested timestamps without that of its record
                tail = tail.partition(b"\n")[2]
            timestamp = max((normalize_timestamp(text.decode()) for text in _TIMESTAMP_FIELD.findall(tail)), default="")
            if timestamp or not offset:
                return timestamp
    return ""
