import pickle
import shutil
from pathlib import Path

import pytest

from ai_history.common import disk_collections
from ai_history.common.cache import CacheTable
from ai_history.common.disk_collections import DiskDict, SortedBuckets, Spool, reserve_items
from ai_history.common.hashing import RecordKeySet, compute_record_key
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(disk_collections, "MAX_RESIDENT_ITEMS", 2)
    monkeypatch.setattr(disk_collections, "PAGE_ROW_COUNT", 2)


def test_disk_dict_behaves_like_a_dict(small_limits):
    expected, actual = {}, DiskDict()
    for rows in (expected, actual):
        rows.update({"b": 1, "a\udcff": [None], "": {"x": (1, b"y")}, "c\0": 4, "d": 5})
        for key, value in rows.items():
            rows[key] = [value]
        del rows["b"]
        rows["b"] = 6
    assert list(actual.items()) == list(expected.items())
    assert (list(actual), list(actual.values()), len(actual)) == (list(expected), list(expected.values()), 5)
    assert ("d" in actual, "e" in actual, actual.get("e"), actual.pop("e", 7)) == (True, False, None, 7)


def test_copies_of_a_disk_dict_are_independent():
    rows = DiskDict()
    rows["a"] = 1
    copies = [rows.copy(), pickle.loads(pickle.dumps(rows))]
    rows["a"] = 2
    assert [dict(copy) for copy in copies] == [{"a": 1}] * 2


def test_dict_moves_to_disk_before_it_is_large(small_limits):
    rows = {"a": [1]}
    assert reserve_items(rows, 2) is rows
    assert (type(moved_rows := reserve_items(rows, 3)), dict(moved_rows)) == (DiskDict, rows)


def test_spool_returns_equal_items_from_memory_and_from_disk(small_limits):
    spool, expected = Spool(), [(Path(f"{number}"), number) for number in range(5)]
    stored = [spool.store(items) for items in expected]
    assert [type(items) is tuple for items in stored] == [True, True, False, False, False]
    assert stored == [tuple(items) for items in stored] == pickle.loads(pickle.dumps(stored)) == expected
    assert (len(stored[3]), stored[3][1], stored[2][1]) == (2, 3, 2)


@pytest.mark.parametrize("resident_count", [2, 100])
def test_buckets_are_sorted_in_memory_and_on_disk(monkeypatch, resident_count):
    monkeypatch.setattr(disk_collections, "MAX_RESIDENT_ITEMS", resident_count)
    buckets, keys = SortedBuckets(10), ["b", "a\udcff", "a\0z", "é", "a"]
    for key in keys:
        buckets.add_item("first", key, {"key": key})
        buckets.add_item("", key, None)
    items = buckets.get_items("first")
    assert list(items) == list(items) == [{"key": key} for key in sorted(keys)]
    assert (list(buckets.get_items("")), list(buckets.get_items("missing"))) == ([None] * 5, [])


def test_cache_key_set_contains_exactly_its_keys():
    keys = [compute_record_key(number) for number in range(40)]
    key_set = RecordKeySet([*keys[:20], keys[0], "malformed"])
    assert [key for key in (*keys, "", "malformed") if key in key_set] == keys[:20]
    assert (list(key_set), key_set == set(keys[:20]), keys[0] in RecordKeySet()) == (sorted(keys[:20]), True, False)


def test_large_table_is_saved_and_a_corrupt_one_is_empty(cli, small_limits):
    table, expected = CacheTable(path := cli.cache / "test.table"), {f"key-{number}": [number] for number in range(5)}
    for key, row in expected.items():
        table.set_row(key, row)
    table.save()
    rows = CacheTable(path).rows
    assert (type(rows), dict(rows)) == (DiskDict, expected)
    path.write_bytes(path.read_bytes().replace(b"key-4", b"key-5"))
    assert CacheTable(path).rows == {}


@pytest.mark.parametrize("worker_count", [1, 2])
def test_output_does_not_depend_on_where_the_collections_are(cli, monkeypatch, worker_count):
    monkeypatch.setattr("ai_history.common.process_pool.POOL_BYTES", 0)
    monkeypatch.setattr("ai_history.common.process_pool.BATCH_BYTES", 1)

    def run_commands(item_count):
        monkeypatch.setattr(disk_collections, "MAX_RESIDENT_ITEMS", item_count)
        for directory in (cli.root / "own", cli.out, cli.home):
            shutil.rmtree(directory, ignore_errors=True)
        sessions = [
            ClaudeSessionBuilder(cli, f"s{number}", f"/work/app-{number % 2}", parent="s0" if number > 3 else None)
            .add_exchange(f"Prompt number {number}")
            .save()
            for number in range(6)
        ]
        cli.export("--workers", worker_count)
        sessions[1].path.unlink()
        for index in (0, 5):
            sessions[index].add_exchange("Another prompt").save()
        outputs = []
        for _ in range(2):
            cli.export("--workers", worker_count)
            outputs += [cli.last_result.out, cli.run("list").out, cli.run("sessions", "--json").out]
        return outputs, read_all_files(cli.out)

    outputs, files = run_commands(0)
    assert "0 new, 2 updated, 3 unchanged" in outputs[0]
    assert (outputs, files) == run_commands(1000)
