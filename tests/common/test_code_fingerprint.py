"""The cache is keyed by the content of the installed code."""

import shutil

from ai_history.common import cache


def test_fingerprint_depends_only_on_content(cli, tmp_path, monkeypatch):
    def compute_fingerprint(directory):
        monkeypatch.setattr(cache, "PACKAGE_DIRECTORY", directory)
        return cache.get_code_fingerprint.__wrapped__()

    cli.cache.mkdir(parents=True)
    (first := tmp_path / "first").mkdir()
    (first / "module.py").write_text("value = 1")
    expected = compute_fingerprint(first)
    assert compute_fingerprint(first) == expected
    second = shutil.copytree(first, tmp_path / "second")
    assert compute_fingerprint(second) == expected
    (cli.cache / "code-fingerprint").write_bytes(b"\xff corrupt")
    assert compute_fingerprint(second) == expected
    (second / "module.py").write_text("value = 22")
    assert compute_fingerprint(second) != expected
