"""The usage of the children that Claude Code starts for itself, which are billed but are not sessions."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    catch_errors,
    get_dict,
    get_nested,
    get_str,
    read_jsonl,
)
from ai_history.decoders.claude_code.discovery import WARMUP
from ai_history.decoders.claude_code.fields import ALL_FIELDS
from ai_history.decoders.claude_code.responses import set_response_usage

INTERRUPTION_PREFIX = "[Request interrupted"


class _Request(NamedTuple):
    timestamp: str
    id: str
    kind: str
    model: object
    usage: Record


class InternalRequests:
    """Adds a notice with the usage of each request: those of `Warmup` children at once, the others in time order."""

    def __init__(self, builder: TranscriptBuilder, message_ids: Container[object]) -> None:
        """`message_ids` are those of the session's own responses so far, whose copies are not counted again."""
        self._builder = builder
        self._message_ids = message_ids
        self._previous_type: object = None
        requests: dict[str, _Request] = {}
        is_session_file = builder.session_id == builder.source.session_id  # not a sidechain inside the file
        for kind, path in builder.source.metadata.get("internal_children", ()) if is_session_file else ():
            with catch_errors(path, is_data_loss=False):
                requests |= _read_requests(Path(path), kind)
        self.pending: list[_Request] = []  # newest first
        for request in sorted(requests.values()):
            if request.kind == WARMUP:
                self._add_notice(request)
            else:
                self.pending.append(request)
        self.pending.reverse()

    def add_notices_before(self, record: Record) -> None:
        """Add the notices that are older than `record`. Consecutive `user` records are classified together."""
        previous_type, self._previous_type = self._previous_type, record.get("type")
        if not previous_type == self._previous_type == "user":
            while self.pending and self.pending[-1].timestamp < get_str(record, "timestamp"):
                self._add_notice(self.pending.pop())

    def add_remaining_notices(self) -> None:
        while self.pending:
            self._add_notice(self.pending.pop())

    def _add_notice(self, request: _Request) -> None:
        if request.id in self._message_ids:
            return
        builder = self._builder
        builder.is_inherited, was_inherited = False, builder.is_inherited
        turn = builder.add_event("notice", f"{request.kind} request", request.timestamp, turn_id=request.id)
        builder.is_inherited = was_inherited
        builder.set_model(turn, request.model)
        set_response_usage(builder, turn, request.usage)
        builder.collect_metadata({"message": {"usage": request.usage}}, ALL_FIELDS)


def _read_requests(path: Path, kind: str) -> dict[str, _Request]:
    """Return the requests in `path` by id, except those that the child copied from its parent before its own prompt."""
    requests: dict[str, _Request] = {}
    for record in read_jsonl(path):
        if usage := get_dict(record, "message", "usage"):  # a response's last record has its final usage
            request_id = get_str(record, "message", "id") or get_str(record, "uuid")
            model = get_nested(record, "message", "model")
            requests[request_id] = _Request(get_str(record, "timestamp"), request_id, kind, model, usage)
        elif kind != WARMUP and _is_prompt(record):
            requests.clear()
    return requests


def _is_prompt(record: Record) -> bool:
    content = get_nested(record, "message", "content") if record.get("type") == "user" else None
    text = get_str(content) or get_str(content, 0, "text")
    return bool(text) and not text.startswith(INTERRUPTION_PREFIX)
