"""Decoder for Zed's built-in agent: one SQLite row per thread, with the thread as compressed JSON."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_str,
    open_database,
    read_sidecar_json,
    report_unsupported_store,
)
from ai_history.decoders.zed.rows import list_threads, read_thread

VERSION = 2
DATABASE_LAYOUT = "database"
TEXT_THREAD_SUFFIX = ".zed.json"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    databases = context.find_files("threads/threads.db")
    for path in databases:
        with catch_errors(path):
            for thread_id, cwd, parent_id, fingerprint, header in context.read_incremental(path, list_threads):
                yield Source(
                    thread_id,
                    path,
                    cwd,
                    parent_id,
                    fingerprint=fingerprint,
                    shares_path=True,
                    metadata={"header": header},
                    layout=DATABASE_LAYOUT,
                )
    for path in context.find_files(f"conversations/*{TEXT_THREAD_SUFFIX}"):
        yield Source(context.read_cached(path, _read_thread_id), path)
    for path in context.find_files("threads/threads-db.1.mdb"):
        if path.with_name("threads.db") not in databases:
            report_unsupported_store(
                path, "threads in LMDB were not exported; start a current Zed to migrate them to SQLite"
            )


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.zed import text_threads, threads

    if source.layout != DATABASE_LAYOUT:
        yield text_threads.decode_text_thread(source)
        return
    with open_database(source.path) as database:
        row, thread = read_thread(database, source.session_id)
    yield threads.decode_thread(source, row, thread)


def _read_thread_id(path: Path) -> str:
    """Return the id stored in the text thread at `path`, whose file name changes with its title."""
    return get_str(read_sidecar_json(path), "id") or path.name.removesuffix(TEXT_THREAD_SUFFIX)
