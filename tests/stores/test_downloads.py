import io
import json
import random
import zipfile

import pytest

from ai_history.stores import array_scanner
from ai_history.stores.downloads import DownloadFile


def test_ranges_of_a_deflated_member_are_read_in_any_order(tmp_path):
    generator = random.Random(1)
    content = b"".join(generator.randbytes(generator.randrange(200)) * generator.randrange(90) for _ in range(400))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", content)
    file = DownloadFile(tmp_path / "a.zip", ("a.json",))
    for _ in range(200):
        offset, length = generator.randrange(len(content)), generator.randrange(300_000)
        assert file.read_range(offset, length) == content[offset : offset + length]


@pytest.mark.parametrize("block_size", [3, 7, 64, 1 << 20])
def test_scanned_offsets_are_in_bytes_for_any_block_size(monkeypatch, block_size):
    monkeypatch.setattr(array_scanner, "BLOCK_SIZE", block_size)
    items = [{"id": index, "text": 'é潮 "},{" \\' * index, "flags": [True, None, -1.5e-7]} for index in range(12)]
    content = b"\xef\xbb\xbf" + json.dumps(items, ensure_ascii=False, indent=1).encode()
    scanned_items = array_scanner.scan_array(io.BytesIO(content))
    assert [json.loads(content[item.offset : item.offset + len(item.text)]) for item in scanned_items] == items
