"""How long Claude Code keeps a transcript before its cleanup deletes it."""

import os
from pathlib import Path

from ai_history.decoders.base import DiscoveryContext, Record, get_nested, read_sidecar_json

AGENTS_WITH_CLEANUP = ("claude_code", "openclaude")
DEFAULT_RETENTION_DAYS = 30
DESKTOP_ENTRYPOINT = "claude-desktop"
TAIL_SIZES = (1 << 13, 1 << 20)  # bytes searched for the last entrypoint, in turn


class RetentionSettings:
    """The cleanup settings of each root of `context`."""

    def __init__(self, context: DiscoveryContext) -> None:
        roots = context.roots if context.agent in AGENTS_WITH_CLEANUP else ()
        self._days_by_root = {str(root): context.read_cached(root / "settings.json", _read_days) for root in roots}

    def get_days(self, path: Path, *, is_desktop_session: bool) -> float | None:
        """Return the retention period of the transcript at `path`, or None if it is exempt."""
        days = self._days_by_root.get(str(path).rpartition(f"{os.sep}projects{os.sep}")[0])
        if days is None or path.name.endswith((".zst", ".gz")):
            return None
        return days["desktop" if is_desktop_session else "default"]


def is_desktop_transcript(path: Path, first_record: Record) -> bool:
    """Return whether the session at `path` was started or last continued in Claude Desktop."""
    if first_record.get("entrypoint") == DESKTOP_ENTRYPOINT:
        return True
    with path.open("rb", buffering=0) as file:
        file_size = file.seek(0, os.SEEK_END)
        for tail_size in TAIL_SIZES:
            file.seek(max(0, file_size - tail_size))
            _, key, following_text = (tail := file.read(tail_size)).rpartition(b'"entrypoint":')
            if key or b'"userType":' in tail:  # it precedes the entrypoint, which early releases do not store
                return bool(key) and following_text.lstrip().startswith(f'"{DESKTOP_ENTRYPOINT}"'.encode())
    return False


def _read_days(settings_path: Path) -> dict[str, float | None]:
    settings = read_sidecar_json(settings_path)
    days, desktop_days = (get_nested(settings, key) for key in ("cleanupPeriodDays", "desktopSessionCleanupPeriodDays"))
    return {
        "default": days if isinstance(days, int | float) else DEFAULT_RETENTION_DAYS,
        "desktop": desktop_days if isinstance(desktop_days, int | float) and desktop_days > 0 else None,
    }
