"""`ai-history skill`"""

import os
from argparse import Namespace
from hashlib import sha256
from pathlib import Path

from ai_history.cli.console import sanitize_text, write_stdout_bytes
from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_resource_directory
from ai_history.common.errors import HistoryError

CHECKSUM_PREFIX = b"\n<!-- Installed by ai-history, which updates this file only while it is unedited: "


def run_command(args: Namespace) -> int:
    skill = (get_resource_directory("skill") / "SKILL.md").read_bytes()
    if args.action == "print":
        write_stdout_bytes(skill)
        return 0
    path = Path(args.directory).expanduser() / "ai-history" / "SKILL.md"
    if os.path.lexists(path):
        installed = path.read_bytes().replace(b"\r\n", b"\n")
        if installed in (skill, _append_checksum(skill)):
            print(sanitize_text(f"{path} is up to date."))
            return 0
        if installed != _append_checksum(installed.rpartition(CHECKSUM_PREFIX)[0]):
            raise HistoryError(f"{path} was edited, so it was not replaced; remove it to install again")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file_atomically(path, [_append_checksum(skill)])
    print(sanitize_text(f"Installed {path}"))
    return 0


def _append_checksum(skill: bytes) -> bytes:
    return skill + CHECKSUM_PREFIX + sha256(skill).hexdigest()[:16].encode() + b" -->\n"
