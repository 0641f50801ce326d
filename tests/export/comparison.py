"""Compare an export that uses checkpoints with one that has none."""

import shutil

from tests.support import read_all_files


def export_and_compare(cli, *options):
    """Export, and compare with an export into a copy of the archive, which has no cache entries."""
    copy = cli.root / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    if cli.out.exists():
        shutil.copytree(cli.out, copy)
    result, expected = (
        cli.run("--all", "--json", "--workers", 1, "--out", root, *options, status=None).json
        for root in (cli.out, copy)
    )
    assert read_all_files(cli.out) == read_all_files(copy)
    assert result["secretsMasked"] == expected["secretsMasked"]
