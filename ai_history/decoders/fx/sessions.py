"""Reading of fx's two session layouts: their envelopes, settings, repeated turns and usage."""

from ai_history.decoders.base import (
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    add_session_usage,
    get_dict,
    get_nested,
    get_number,
    get_records,
    get_str,
    parse_embedded_json,
    read_jsonl,
    read_sidecar_json,
    report_missing_data,
)
from ai_history.decoders.fx.items import FIELDS_BY_TYPE, ItemReader

EVENT_FIELDS = FieldTable(
    encoded="timestamp_ms seq",
    bookkeeping="schema_version",
    nested={f"event.{name}": fields for name, fields in FIELDS_BY_TYPE.items()},
)
HEADER_FIELDS = FieldTable(consumed="id title workspace_root", bookkeeping="schema_version updated_at_ms")
LOG_FIELDS = FieldTable(
    consumed="[key=title].value [key=workspace].value [kind=session_created].workspace",
    encoded="ts seq turn kind type key",
    duplicate="[kind=snapshot] [key=usage]",
    bookkeeping="v crc [key=moved_files]",
    nested={
        "[kind=compacted].data": FIELDS_BY_TYPE["context_checkpoint"],
        **{f"[type={name}].data": fields for name, fields in FIELDS_BY_TYPE.items()},
    },
)
USAGE_FIELDS = FieldTable(bookkeeping="schema_version", duplicate="session_id")
USAGE_KEYS = {
    "cost": "total_cost",
    **{name: f"{name}_tokens" for name in ("input", "output", "cache_read", "cache_write", "reasoning")},
}


def read_events(source: Source) -> TranscriptBuilder:
    builder, header = TranscriptBuilder(source), get_dict(read_sidecar_json(source.related_files[1]))
    builder.add_session_metadata(header, HEADER_FIELDS)
    builder.title = header.get("title")
    _apply_preferences(builder, header)
    reader = ItemReader(builder)
    for record in read_jsonl(source.path):
        with builder.guard_record(record, EVENT_FIELDS):
            items, timestamp = get_dict(record, "event").items(), record.get("timestamp_ms")
            if not any(reader.add_item(item_type, data, timestamp) for item_type, data in items):
                builder.add_unknown_record(record, timestamp)
    _add_usage_file(builder)
    return builder


def read_log(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    reader = ItemReader(builder)
    records = [_load_blob_data(reader, record, source) for record in read_jsonl(source.path)]
    builder.origin_id = get_str(records, 0, "forked_from", "id")
    fork_sequence = get_number(get_nested(records, 0, "forked_from", "seq"))
    settings = {get_str(record, "key"): record for record in records if record.get("kind") == "set"}
    builder.title = get_nested(settings, "title", "value")
    reader.moved_files = get_dict(
        parse_embedded_json(reader.read_blob(get_str(settings, "moved_files", "value", "map")))
    )
    for turn_records, builder.is_active in _split_turns(records):
        for record, next_record in zip(turn_records, [*turn_records[1:], {}], strict=False):
            builder.is_inherited = 0 < get_number(record.get("seq")) <= fork_sequence
            with builder.guard_record(record, LOG_FIELDS):
                _add_log_record(builder, reader, record, next_record)
    usage = get_dict(settings, "usage", "value")
    if "models" not in usage:  # otherwise the conversion has copied the file's totals
        _add_usage_file(builder)
    if get_number(get_nested(settings, "usage", "seq")) > fork_sequence:
        builder.add_session_metadata({"usage": usage}, USAGE_FIELDS)
        inherited_usages = (
            get_dict(record, "value")
            for record in reversed(records)
            if record.get("key") == "usage" and get_number(record.get("seq")) <= fork_sequence
        )
        _add_usage(builder, usage, next(inherited_usages, {}))
    return builder


def _apply_preferences(builder: TranscriptBuilder, preferences: object) -> None:
    builder.model, builder.provider = get_str(preferences, "model"), get_str(preferences, "provider")


def _load_blob_data(reader: ItemReader, record: Record, source: Source) -> Record:
    """Return `record` with the content of the blob that replaces a large `data`."""
    if not (blob_hash := get_str(record, "data", "$blob")):
        return record
    if data := get_dict(parse_embedded_json(reader.read_blob(blob_hash))):
        return {**record, "data": data}
    report_missing_data(source.path, f"blob {blob_hash} is missing or corrupt", is_data_loss=True)
    return {"unresolved": record}


def _split_turns(records: list[Record]) -> list[tuple[list[Record], bool]]:
    """Return the records of each turn, and False for a turn that another one repeats."""
    turns: list[list[Record]] = [[]]
    for record in records:
        if record.get("kind") == "turn_started":
            turns.append([])
        turns[-1].append(record)
    active_indexes: list[int] = []
    for index, turn in enumerate(turns):
        items = {get_str(record, "type"): record for record in reversed(turn)}  # the first of each type
        if "superseded" in items:
            continue
        if get_nested(items, "turn_continued", "data", "extends"):
            turns[index] = [record for record in turn if record is not items.get("user")]
        elif "turn_continued" in items and active_indexes[1:]:
            active_indexes.pop()
        active_indexes.append(index)
    active_set = set(active_indexes)
    return [(_remove_finished_placeholders(turn), index in active_set) for index, turn in enumerate(turns)]


def _remove_finished_placeholders(records: list[Record]) -> list[Record]:
    """Remove the `*_running` items whose final item follows. The others are all that an interrupted step left."""
    call_ids = {get_str(record, "data", "call_id") for record in records if record.get("type") == "tool_call"}
    texts = {get_str(record, "data", "text") for record in records if record.get("type") == "assistant"}
    return [
        record
        for record in records
        if not (record.get("type") == "tool_running" and get_str(record, "data", "call_id") in call_ids)
        and not (record.get("type") == "assistant_running" and get_str(record, "data", "text") in texts)
    ]


def _add_log_record(builder: TranscriptBuilder, reader: ItemReader, record: Record, next_record: Record) -> None:
    timestamp = record.get("ts")
    match record:
        case {"kind": "item", "type": str(item_type)}:
            author = get_str(next_record, "data", "by") if next_record.get("type") == "author" else "user"
            is_typed = next_record.get("type") != "child_report" and author in ("user", "parent")
            if not reader.add_item(item_type, get_dict(record, "data"), timestamp, is_typed=is_typed):
                builder.add_unknown_record(record, timestamp)
        case {"kind": "compacted"}:
            reader.add_item("context_checkpoint", record["data"], timestamp)
        case {"kind": "set", "key": "prefs", "value": preferences}:
            _apply_preferences(builder, preferences)
        case {"kind": "set", "key": "workspace", "value": str(cwd)}:
            builder.cwd = cwd
        case _ if not record.get("kind"):
            builder.add_unknown_record(record, timestamp)


def _add_usage_file(builder: TranscriptBuilder) -> None:
    document = get_dict(read_sidecar_json(builder.source.related_files[0]))
    builder.add_session_metadata(document, USAGE_FIELDS)
    _add_usage(builder, get_dict(document, "snapshot"), {})


def _add_usage(builder: TranscriptBuilder, usage: Record, inherited_usage: Record) -> None:
    """Add the totals of each model, or of the session, minus those that a fork copied from its origin."""
    baselines = {
        get_str(totals, "model"): totals for totals in get_records(inherited_usage, "models") or [inherited_usage]
    }
    for totals in get_records(usage, "models") or [usage]:
        if model := get_str(totals, "model"):
            builder.model = model
        counts: Record = {
            name: get_number(totals[key]) - get_number(get_nested(baselines, model, key))
            for name, key in USAGE_KEYS.items()
            if totals.get(key) and (name != "cost" or usage.get("billing") == "complete")
        }
        add_session_usage(builder, builder.session_id + model, **counts, input_includes_cache=True)
