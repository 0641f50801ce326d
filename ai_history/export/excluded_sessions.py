"""Find the archived sessions that config.toml excludes, and remove them from HTML sites."""

from collections.abc import Callable, Collection

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.manifest import ArchiveManifest
from ai_history.archive.registration import list_sites
from ai_history.common.diagnostics import catch_errors
from ai_history.discovery.exclusions import Exclusions
from ai_history.model.lineage import add_descendants
from ai_history.query.inventory import SessionInventory


def find_excluded_names(
    inventory: SessionInventory, archive: ArchiveDirectory, manifest: ArchiveManifest, files: list[str]
) -> set[str]:
    """Return the names of the excluded sessions and their descendants, including hidden pages in `files`."""
    if not (inventory.config.exclude_sessions or inventory.config.exclude_projects):
        return set()
    from ai_history.export.pages.hidden import read_lineages

    lineages = read_lineages(archive, manifest, files)
    session_ids = {*(key[1] for key, _ in lineages.values()), *(group.id for group in inventory.all_groups)}
    # The inventory expands an id prefix only from the stores, which may no longer contain the session.
    rules = (inventory.exclusions, Exclusions(inventory.config, inventory.resolver, session_ids))
    matches = [
        key
        for key, (parent, directories) in lineages.values()
        if any(rule.is_excluded((key[1], parent), directories) for rule in rules)
    ]
    family = add_descendants(matches, {key: parent for key, (parent, _) in lineages.values()})
    return {name for name, (key, _) in lineages.items() if key in family}


def remove_from_sites(manifest: ArchiveManifest, names: Collection[str], on_wait: Callable[[], None]) -> None:
    """Remove the sessions `names` from every registered site, since git may stage one."""
    for root in list_sites() if names else ():
        from ai_history.export.site_directory import SiteDirectory, get_page_name

        keys = [key for key, name in manifest.get_names_by_key().items() if name in names]
        if any((root / get_page_name(key)).exists() for key in keys):
            with catch_errors(root, is_data_loss=False):
                SiteDirectory(root).purge_sessions(keys, on_wait)
