"""Links from a session's page to those of its parent, its origin and its children.

A child's name is known only after it is decoded, possibly by another worker. Links are therefore separate lines at
the end of the header, which can be replaced without rendering the page again.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import unquote

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.manifest import (
    ArchiveManifest,
    ManifestEntry,
    SessionHeader,
    get_names_by_key,
    get_page_fingerprint,
    get_session_key,
)
from ai_history.archive.page_metadata import copy_line_endings, decode_page, has_valid_checksum, update_checksum
from ai_history.common.text import format_count
from ai_history.model.lineage import SessionKey
from ai_history.writers.links import format_link, limit_list_size

LABELS = (b"- **Parent:** ", b"- **Forked from:** ", b"- **Child:** ")
LINK_LINE = rb"(?m)^[-*+] +[*_]{2}(?:Parent|Forked from|Child):[*_]{2}\s+\[(?:.|\n  )*\]\(([^()\s]+\.md)\).*\n"
END_OF_HEADER = b"\n\n---\n"


class SessionLinks:
    def __init__(self, entries: Mapping[str, ManifestEntry], *, linked_only: bool = False) -> None:
        """The pages of `entries` must not change while the instance is in use.

        With `linked_only`, `names` has only the sessions that a link may lead to.
        """
        self._entries = entries
        children = []
        linked_keys: set[SessionKey] = set()
        for name, entry in entries.items():
            header, page = entry["header"], entry["page"]
            if header and (header["parent"] or header["origin"]):
                agent = get_session_key(name, entry)[0]
                linked_keys.update((agent, target) for target in (header["parent"], header["origin"]) if target)
            if page and page["parent"]:  # the page may have only a hash of the parent's id
                linked_keys.add(key := get_session_key(name, entry))
                children.append((page["created"], key, name, (header and header["parent"]) or page["parent"]))
        self.names = (
            {} if linked_only and not linked_keys else get_names_by_key(entries, linked_keys if linked_only else None)
        )
        self._children: defaultdict[SessionKey, list[SessionKey]] = defaultdict(list)
        for _, key, name, parent_id in sorted(children):
            if self.names.get(key) == name:
                self._children[key[0], parent_id].append(key)

    def format_links(self, name: str, header: SessionHeader) -> str:
        agent = name.split("/")[-2]
        if not (header["parent"] or header["origin"] or (agent, header["id"]) in self._children):
            return ""
        children = self._children.get((agent, header["id"]), [])
        groups = ([(agent, header["parent"] or "")], [(agent, header["origin"] or "")], children)
        directory = posixpath.dirname(name)
        lines = [
            label.decode()
            + format_link(page["title"], posixpath.relpath(self.names[key], directory) + ".md")
            + (_format_file_count(page.get("files")) if keys is children else "")
            for label, keys in zip(LABELS, groups, strict=True)
            for key in keys
            if key in self.names and (page := self._entries[self.names[key]]["page"])
        ]
        return "".join(f"\n{line}" for line in limit_list_size(lines, LABELS[-1].decode()))


def _format_file_count(file_count: object) -> str:
    """A child's changes are not among its parent's files, so its link counts them."""
    return f" · {format_count(file_count, 'file')} changed" if file_count and isinstance(file_count, int) else ""


def insert_links(page: bytes, links: str) -> bytes:
    header, rule, body = page.partition(END_OF_HEADER)
    lines = [line for line in header.split(b"\n") if not line.startswith(LABELS)]
    return b"".join((b"\n".join(lines), links.encode(), rule, body))


def replace_links(page: bytes, links: str) -> bytes:
    """Replace the links of an unedited `page`, keeping its checksum valid."""
    return copy_line_endings(update_checksum(insert_links(page.replace(b"\r\n", b"\n"), links)), page)


def remove_links(page: bytes, should_remove: Callable[[str], bool]) -> bytes:
    """Remove each link line whose target, relative to `page`, `should_remove` accepts. That is not an edit."""
    content = re.sub(LINK_LINE, lambda line: b"" if should_remove(unquote(decode_page(line[1]))) else line[0], page)
    return update_checksum(content) if content != page and has_valid_checksum(page) else content


def update_links(archive: ArchiveDirectory, manifest: ArchiveManifest, excluded_names: set[str]) -> None:
    """Update the links of unedited pages. Other pages only lose their links to `excluded_names`."""

    def is_excluded(name: str, target: str) -> bool:
        return posixpath.normpath(posixpath.join(posixpath.dirname(name), target)).removesuffix(".md") in excluded_names

    session_links = SessionLinks(manifest.entries, linked_only=True)
    for name, entry in manifest.entries.items():
        header = entry["header"] if entry["is_up_to_date"] else None
        links = session_links.format_links(name, header) if header else ""
        is_edited = not header or (entry["page"] or {}).get("edited")
        if not entry["page"] or (links == entry["links"] and not (is_edited and excluded_names)):
            continue
        old = archive.read_file(f"{name}.md") or b""
        if header and has_valid_checksum(old):
            content = replace_links(old, links)
        else:
            content = remove_links(old, partial(is_excluded, name))
        if content != old:
            archive.write_file(f"{name}.md", [content])
        fingerprint = get_page_fingerprint(archive.root, name, entry["part_numbers"])
        manifest.set_entry(name, {**entry, "page_fingerprint": fingerprint, "links": links})
