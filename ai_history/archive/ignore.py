"""Keeping git from staging what it must not: any JSONL, and all of a tree that holds another project."""

import re
from collections.abc import Iterable

from ai_history.archive.disk import Disk
from ai_history.archive.names import DEFAULT_TREE
from ai_history.git import checkout_of
from ai_history.problems import Failure

SIGNATURE = b"# Written by ai-history."
OWN = SIGNATURE + b" The JSONL is whole, secrets included, so only the masked Markdown is for git.\n"
FOREIGN = SIGNATURE + b" This tree is not the history of a repository around it, so none of it is for git.\n"
END = b"# Add your own rules below.\n"
LINES = b"[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]_*.jsonl*\n"
FOREIGN_RULE = rb"(?:/[^/]+/|/README\.md|/\.gitignore|\*)\n"


def is_ours(disk: Disk, name: str) -> bool:
    """Or free to be."""
    return not disk.exists(name) or (disk.read(name) or b"").startswith(SIGNATURE)


def was_in_own_project(disk: Disk, folders: Iterable[str]) -> bool | None:
    """Where the last export found the tree, if its rules are still there. This outlives a move and a clone."""
    contents = (disk.read(name) or b"" for name in (".gitignore", *(f"{folder}/.gitignore" for folder in folders)))
    return next((content.startswith(OWN.rstrip()) for content in contents if content.startswith(SIGNATURE)), None)


def project_around(disk: Disk) -> str | None:
    """The folder that a tree is the history of, wherever the two have moved together."""
    if not was_in_own_project(disk, ()):
        return None
    return checkout_of(str(disk.root)) or (str(disk.root.parent) if disk.root.name == DEFAULT_TREE else None)


def ignore_files(disk: Disk, folders: Iterable[str], *, own_project: bool) -> dict[str, bytes]:
    """Rules name only our own files, since the tree may share its folder with others."""
    if is_ours(disk, ".gitignore"):
        index = [] if "_index" in folders else ["/README.md"]
        names = ["/.gitignore", *index, *(f"/{_escaped(folder)}/" for folder in sorted(folders))]
        rules = OWN + b"/*/" + LINES if own_project else FOREIGN + "".join(f"{name}\n" for name in names).encode()
        return {".gitignore": rules + _added_rules(disk, ".gitignore")}
    files, needed = {}, b"*.jsonl*" if own_project else b"*"
    for name in (f"{folder}/.gitignore" for folder in folders):
        if is_ours(disk, name):
            files[name] = (OWN + LINES if own_project else FOREIGN + b"*\n") + _added_rules(disk, name)
        elif {needed, b"*"}.isdisjoint((disk.read(name) or b"").splitlines()):
            raise Failure(
                f"{disk.root / name} is not ours, and lets git stage private history;"
                f" add the line {needed.decode()} to it, or choose another --out"
            )
    return files


def _added_rules(disk: Disk, name: str) -> bytes:
    """What the person has added to our file, wherever they put it."""
    content = (disk.read(name) or b"").replace(b"\r\n", b"\n")
    ours, _, below = content.partition(END)
    is_foreign = content.startswith(FOREIGN)
    lines = (line + b"\n" for line in ours.splitlines()[1:])
    among = (line for line in lines if not (re.fullmatch(FOREIGN_RULE, line) if is_foreign else line.endswith(LINES)))
    return b"".join((END, *among, below))


def _escaped(name: str) -> str:
    return name.replace("[", "\\[")
