"""Reading a closed database with a WAL changes no file in the store."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from ai_history.stores import sqlite


@pytest.mark.parametrize("max_copy_bytes", [0, sqlite.MAX_COPY_BYTES])
@pytest.mark.parametrize("is_wal_valid", [True, False])
def test_wal_without_shm_file_is_read_without_changing_the_store(tmp_path, monkeypatch, max_copy_bytes, is_wal_valid):
    monkeypatch.setattr(sqlite, "MAX_COPY_BYTES", max_copy_bytes)
    (store := tmp_path / "store").mkdir()
    with closing(sqlite3.connect(tmp_path / "a.db")) as writer:
        writer.executescript("CREATE TABLE items (id); PRAGMA journal_mode = WAL; INSERT INTO items VALUES (1)")
        for name in ("a.db", "a.db-wal"):
            shutil.copy(tmp_path / name, store)
    if not is_wal_valid:
        (store / "a.db-wal").write_bytes(bytes(100))
    expected_files = {path: path.read_bytes() for path in store.iterdir()}
    with sqlite.open_database(store / "a.db") as database:
        assert database.fetch_value("SELECT count(*) FROM items") == int(is_wal_valid)
    assert {path: path.read_bytes() for path in store.iterdir()} == expected_files


def test_wal_without_shm_file_is_copied_once_until_it_changes(tmp_path):
    (store := tmp_path / "store").mkdir()
    snapshot_count = sqlite._create_snapshot.cache_info().misses
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as writer:
        writer.executescript("CREATE TABLE items (id); PRAGMA journal_mode = WAL")
        for row_count in (1, 2):
            writer.execute("INSERT INTO items VALUES (1)")
            for name in ("a.db", "a.db-wal"):
                shutil.copy(tmp_path / name, store)
            for _ in range(3):
                with sqlite.open_database(store / "a.db") as database:
                    assert database.fetch_value("SELECT count(*) FROM items") == row_count
    assert sqlite._create_snapshot.cache_info().misses == snapshot_count + 2
