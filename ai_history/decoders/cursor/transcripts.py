"""Decoding of `agent-transcripts`, which store text and tool calls but no results, ids or models."""

import re
from collections.abc import Iterator

from ai_history.decoders.base import (
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    get_list,
    get_nested,
    parse_embedded_json,
    read_jsonl,
    read_text,
    split_content,
)
from ai_history.decoders.cursor.fields import TRANSCRIPT_FIELDS
from ai_history.decoders.cursor.tools import add_tool_call
from ai_history.decoders.cursor.wrappers import (
    QUERY_CLOSE_TAG,
    QUERY_OPEN_TAG,
    classify_template_text,
    is_injected,
    parse_user_query,
)

HIDDEN_REASONING = "[REDACTED]"
OVERSIZE_PREFIX = "[Oversize transcript blob omitted"


def read_transcripts(source: Source) -> Iterator[TranscriptBuilder]:
    """Yield each copy of the transcript. The pipeline merges them, so diverging copies lose nothing."""
    for path in (source.path, *source.related_files):
        yield _read_transcript(source._replace(path=path))


def _read_transcript(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    builder.title = source.metadata.get("title")
    is_jsonl = source.path.suffix == ".jsonl"
    records = list(read_jsonl(source.path) if is_jsonl else _parse_text_transcript(read_text(source.path)))
    has_query_tags = any(QUERY_OPEN_TAG in _get_text(record) for record in records if record.get("role") == "user")
    for record in records:
        with builder.guard_record(record, TRANSCRIPT_FIELDS):
            _add_record(builder, record, has_query_tags=has_query_tags)
    return builder


def _get_text(record: Record) -> str:
    return split_content(get_nested(record, "message", "content"))[0]


def _add_record(builder: TranscriptBuilder, record: Record, *, has_query_tags: bool) -> None:
    match record:
        case {"role": "user" | "assistant", "message": {"content": [{"text": str(text)}]}} if text.startswith(
            OVERSIZE_PREFIX
        ):
            builder.add_event("notice", text)
        case {"role": "user", "message": {"content": str() | list()}}:
            typed_text, injected_context, timestamp = parse_user_query([_get_text(record)])
            if typed_text and (event := classify_template_text(typed_text)):
                builder.add_event(event, {"text": typed_text, "context": injected_context}, timestamp)
            elif typed_text is not None:
                builder.add_prompt(typed_text, timestamp, injected_context=injected_context)
            elif has_query_tags or is_injected(injected_context):
                builder.add_event("context", injected_context, timestamp)
            else:
                builder.add_prompt(injected_context)
        case {"role": "assistant", "message": {"content": str(text)}}:
            builder.append_text(builder.add_response(), _strip_hidden_reasoning(text))
        case {"role": "assistant", "message": {"content": list()}}:
            _add_response(builder, record)
        case {"type": "turn_ended", "status": "success"} | {"type": "metadata"}:
            pass  # any other fields become metadata
        case {"type": "turn_ended", "status": status}:
            builder.add_event(
                "error" if status == "error" else "notice", record.get("error") or f"Turn ended: {status}"
            )
        case _:
            builder.add_unknown_record(record)


def _add_response(builder: TranscriptBuilder, record: Record) -> None:
    turn = builder.add_response()
    for block in get_list(record, "message", "content"):
        match block:
            case {"type": "text", "text": str(text)}:
                builder.append_text(turn, _strip_hidden_reasoning(text))
            case {"type": "tool_use"}:
                add_tool_call(
                    builder, turn, block.get("id"), block.get("name"), parse_embedded_json(block.get("input"))
                )
            case _:
                add_content_block(builder, turn, block)


def _strip_hidden_reasoning(text: str) -> str:
    lines = text.rstrip().split("\n")
    while lines and lines[-1].strip() in ("", HIDDEN_REASONING):
        lines.pop()
    return "\n".join(lines)


def _parse_text_transcript(text: str) -> Iterator[Record]:
    """Convert the older `.txt` format to records of the JSONL format."""
    body, marker, end_status = text.replace("\r\n", "\n").rstrip().rpartition("\nTurn ended: ")
    if not marker or "\nuser:\n" in end_status or "\nassistant:\n" in end_status:
        body, end_status = body + marker + end_status, ""
    for role, content in _split_messages(body):
        blocks = content if role == "user" else list(_parse_content_blocks(content))
        yield {"role": role, "message": {"content": blocks}}
    if end_status:
        status = re.split(r"\W", end_status)[0]
        yield {"type": "turn_ended", "status": status, "error": f"Turn ended: {end_status}"}


def _split_messages(body: str) -> Iterator[tuple[str, str]]:
    """Yield (role, content) pairs. A role line inside `<user_query>` is typed text, not a delimiter."""
    lines: list[str] = []
    role, in_query = "", False
    for line in body.split("\n"):
        if line in ("user:", "assistant:") and not in_query:
            if role:
                yield role, "\n".join(lines).strip("\n")
            role, lines = line[:-1], []
        else:
            lines.append(line)
            in_query = (
                role == "user" and (in_query or line.startswith(QUERY_OPEN_TAG)) and not line.endswith(QUERY_CLOSE_TAG)
            )
    if role:
        yield role, "\n".join(lines).strip("\n")


def _parse_content_blocks(content: str) -> Iterator[Record]:
    text, *sections = re.split(r"(?m)^\[(Thinking|Tool call|Tool result)\] ?", content)
    yield {"type": "text", "text": text}
    for kind, body in zip(sections[::2], sections[1::2], strict=True):
        name, _, remaining_text = body.partition("\n")
        if kind == "Thinking":
            yield {"type": "thinking", "thinking": body.strip()}
        elif kind == "Tool call":
            pairs = re.split(r"(?m)^  (\w+): ", remaining_text)[1:]
            arguments = {key: value.rstrip("\n") for key, value in zip(pairs[::2], pairs[1::2], strict=True)}
            yield {"type": "tool_use", "name": name.strip(), "input": arguments}
        else:
            yield {"type": "text", "text": remaining_text.lstrip("\n")}
