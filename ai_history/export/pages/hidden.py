"""Hide the pages of excluded sessions under a name that the JSONL ignore rules cover, so that edits are preserved."""

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import HIDDEN_PAGE_SUFFIX, split_part_name
from ai_history.archive.manifest import ArchiveManifest, get_session_key
from ai_history.archive.page_metadata import has_valid_checksum, parse_page_metadata, read_metadata_comment
from ai_history.model.lineage import SessionKey

Lineage = tuple[str | None, tuple[str | None, ...]]  # parent id; project and working directory


def read_lineages(
    archive: ArchiveDirectory, manifest: ArchiveManifest, files: list[str]
) -> dict[str, tuple[SessionKey, Lineage]]:
    """Return what exclusion rules are matched against, by name, for the entries and the hidden pages in `files`."""
    lineages: dict[str, tuple[SessionKey, Lineage]] = {}
    for file in files:
        if file.endswith(HIDDEN_PAGE_SUFFIX) and (
            metadata := parse_page_metadata(read_metadata_comment(archive.root / file))
        ):
            lineages[file.removesuffix(HIDDEN_PAGE_SUFFIX)] = (metadata.agent, metadata.id), (metadata.parent, ())
    for name, entry in manifest.iter_generated_entries():
        if header := entry["header"]:
            lineages[name] = get_session_key(name, entry), (header["parent"], (header["project"], header["cwd"]))
        elif page := entry["page"]:
            lineages[name] = get_session_key(name, entry), (page["parent"], ())
    return lineages


def list_part_names(files: list[str], names: set[str]) -> set[str]:
    """Return `names`, and the names of the later parts of those pages in `files`, whether hidden or not."""
    stems = (file.removesuffix(HIDDEN_PAGE_SUFFIX).removesuffix(".md") for file in files)
    return names | {stem for stem in stems if split_part_name(stem)[0] in names}


def update_hidden_pages(archive: ArchiveDirectory, files: list[str], excluded_names: set[str]) -> None:
    """Hide the pages of `excluded_names`, and restore the other hidden pages in `files`."""
    hidden_names = {file.removesuffix(HIDDEN_PAGE_SUFFIX) for file in files if file.endswith(HIDDEN_PAGE_SUFFIX)}
    excluded_names = list_part_names(files, excluded_names)
    for name in sorted(excluded_names | hidden_names):
        page_file, hidden_file = f"{name}.md", name + HIDDEN_PAGE_SUFFIX
        source, target = (page_file, hidden_file) if name in excluded_names else (hidden_file, page_file)
        if (content := archive.read_file(source)) is None:
            continue
        # Both exist after a checkout of the committed page; an edited one takes precedence.
        existing = archive.read_file(target)
        if existing is None or has_valid_checksum(existing):
            archive.write_file(target, [content], private=target == hidden_file, durable=True)
        elif existing != content and not has_valid_checksum(content):
            archive.back_up_page(name, content)
        archive.remove_file(source)
