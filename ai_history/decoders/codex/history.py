"""Classification of a thread's records as its own, inherited or inactive."""

from collections.abc import Iterator
from itertools import chain, islice

from ai_history.decoders.base import (
    Log,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_dict,
    report_missing_data,
)
from ai_history.decoders.codex.forks import CopiedPrefix
from ai_history.decoders.codex.headers import find_origin_id
from ai_history.decoders.codex.lines import read_rollout, take_before_ordinal
from ai_history.decoders.codex.reader import RolloutReader


def read_thread(source: Source, log: Log) -> TranscriptBuilder:
    reader: RolloutReader | None = log.restore_state()
    records, is_resumable = read_rollout(source.path, log), True
    if reader:
        reader.read_records(records)
    else:
        reader = _read_base_rollouts(source)
        is_resumable = _read_segment(reader, records, is_inherited=False, end_ordinal=None)
    if is_resumable:
        log.save_state(reader, reader.builder)
    reader.builder.title = source.metadata["title"] or reader.builder.title
    return reader.builder


def _read_base_rollouts(source: Source) -> RolloutReader:
    """Return a reader that has read the rollouts which precede `source.path`."""
    metadata = source.metadata
    builder = TranscriptBuilder(source)
    builder.origin_id = None if metadata["delegated"] else metadata["origin"] or metadata["importedFrom"]
    reader = RolloutReader(builder, is_delegated=metadata["delegated"])
    if metadata["missing"]:
        report_missing_data(source.path, f"earlier turns are missing: base rollout {metadata['missing']} was not found")
    for path, (is_inherited, end_ordinal) in zip(source.related_files, metadata["parts"], strict=True):
        with catch_errors(path, is_data_loss=False):
            _read_segment(reader, read_rollout(path), is_inherited=is_inherited, end_ordinal=end_ordinal)
    return reader


def _read_segment(
    reader: RolloutReader, records: Iterator[Record], *, is_inherited: bool, end_ordinal: int | None
) -> bool:
    """Read the `records` of a rollout. Those from `end_ordinal` on are skipped if `is_inherited`, else inactive.

    Return whether the opening records and any copy of the origin have ended, so that later records are ordinary.
    """
    builder = reader.builder
    if (first_record := next(records, None)) is None:
        return False
    session_meta = get_dict(first_record, "payload")
    reader.start_section(is_active=end_ordinal != 0, is_inherited=is_inherited)
    reader.read_opening_record(first_record)
    following_records = list(islice(records, 1))
    records, has_own_records = chain(following_records, records), bool(following_records)
    if find_origin_id(session_meta, following_records) and not session_meta.get("history_base") and not is_inherited:
        prefix = CopiedPrefix(session_meta, builder.source.metadata["originFile"])
        reader.start_section(is_active=end_ordinal != 0, is_inherited=True)
        copied_records = prefix.iter_copied_records(records)
        if reader.is_delegated or builder.source.tag:
            reader.read_state_only(copied_records)
        else:
            reader.read_records(copied_records)
        reader.start_section(is_active=end_ordinal != 0, is_inherited=False)
        records, has_own_records = chain(prefix.boundary_records, records), bool(prefix.boundary_records)
    if not end_ordinal:
        reader.read_records(records)
        return has_own_records
    boundary_records: list[Record] = []
    reader.read_records(take_before_ordinal(records, end_ordinal, boundary_records))
    if not is_inherited:
        total = reader.responses.running_total
        reader.start_section(is_active=False, is_inherited=False)
        reader.read_records(chain(boundary_records, records))
        reader.responses.running_total = total  # the next segment continues from the total at `end_ordinal`
    return False
