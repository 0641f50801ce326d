"""A page as a set of files: `NAME.md` is part 1, and a long page continues in `NAME~part-2.md` and so on."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import BACKUP_INFIX, PART_INFIX, get_part_name
from ai_history.archive.page_metadata import (
    decode_page,
    get_part_number,
    has_valid_checksum,
    parse_metadata_comment,
    split_comment,
    update_checksum,
)
from ai_history.writers.links import format_url

Page = dict[int, bytes]  # the content of each file, by part number


def get_part_url(name: str, number: int) -> str:
    return format_url(f"{get_part_name(posixpath.basename(name), number)}.md")


def read_page(archive: ArchiveDirectory, name: str, part_numbers: Iterable[int]) -> Page:
    page = {}
    for number in sorted({1, *part_numbers}):
        if (content := archive.read_file(file := f"{get_part_name(name, number)}.md")) is not None:
            page[number] = content
        elif archive.exists(file):
            raise ValueError("not a regular file, so it was not written")
    return page


def write_page(archive: ArchiveDirectory, name: str, page: Page, old_page: Page, *, durable: bool) -> None:
    """Replace `old_page` with `page`. Part 1 is written last, since its metadata describes the other parts."""
    for number in sorted(page, reverse=True):
        if page[number] != old_page.get(number):
            archive.write_file(f"{get_part_name(name, number)}.md", [page[number]], durable=durable)
    for number in old_page.keys() - page.keys():
        archive.remove_file(f"{get_part_name(name, number)}.md")


def group_conflict_copies(copies: Iterable[bytes]) -> list[Page]:
    """Return `copies` as pages, which lack the parts that had no conflict."""
    copies_by_number: defaultdict[int, list[bytes]] = defaultdict(list)
    for copy in filter(None, copies):
        copies_by_number[get_part_number(parse_metadata_comment(copy))].append(copy)
    return [
        {number: copy for number, copy in zip(copies_by_number, version, strict=True) if copy}
        for version in zip_longest(*copies_by_number.values())
    ]


def join_parts(page: Page) -> str:
    """Return the text of `page` without its metadata comments."""
    return "".join(decode_page(b"".join(split_comment(content)[::2])) for _, content in sorted(page.items()))


def back_up_earlier_copy(archive: ArchiveDirectory, name: str, page: Page) -> str:
    """Save `page` under a new name with its links between parts intact, and return the file name of part 1."""
    file = archive.get_backup_name(f"{name}{BACKUP_INFIX}\0.md", b"".join(page.values()))
    old_stem, new_stem = (format_url(posixpath.basename(stem)) for stem in (name, file.removesuffix(".md")))
    for number, content in page.items():
        renamed = content
        for suffix in (".md", PART_INFIX):
            renamed = renamed.replace(f"]({old_stem}{suffix}".encode(), f"]({new_stem}{suffix}".encode())
        if not archive.exists(part_file := f"{get_part_name(file.removesuffix('.md'), number)}.md"):
            renamed = update_checksum(renamed) if has_valid_checksum(content) else renamed
            archive.write_file(part_file, [renamed], durable=True)
    return file
