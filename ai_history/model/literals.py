"""The enumerated values of the JSONL schema."""

from typing import Literal

Role = Literal["user", "assistant", "system"]
Event = Literal["context", "compaction", "task", "command", "notice", "error", "change", "unknown"]
ToolKind = Literal["shell", "read", "edit", "search", "web", "agent", "other"]
