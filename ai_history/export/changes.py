"""Compare the sources and the archive with the manifest, to find the work that an export has to do."""

from ai_history.archive.file_names import BACKUP_INFIX, FALLBACK_INDEX_DIRECTORY, is_jsonl_file
from ai_history.archive.manifest import ExportRecord, get_names_by_key
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_state_key
from ai_history.export.layout import ArchiveLayout
from ai_history.export.plan import ExportPlan
from ai_history.export.state import ExportState
from ai_history.query.source_group import SourceGroup, list_relatives

INDEX_KEY = "index"


def find_changed_groups(plan: ExportPlan, state: ExportState) -> list[SourceGroup]:
    return [group for group in state.groups if not plan.manifest.has_export(group.key, group.fingerprint)]


def find_outdated_names(plan: ExportPlan, state: ExportState, changed_groups: list[SourceGroup]) -> list[str]:
    """Return the archived sessions that must be written again, except those that `changed_groups` will write."""
    names = set(plan.manifest.overview.outdated_names)
    names.update(state.diverged_files)
    names.update(name for name, files in state.conflict_copies.items() if any(map(is_jsonl_file, files)))
    if not names:
        return []
    entries = plan.manifest.core_entries
    names = {name for name in names - state.excluded_names if name in entries and not entries[name]["is_up_to_date"]}
    if names:
        keys = {(group.agent, group.id) for group in changed_groups}
        names.difference_update(get_names_by_key(entries, keys).values())
    return sorted(name for name in names if BACKUP_INFIX not in name)


def is_index_current(plan: ExportPlan, state: ExportState, layout: ArchiveLayout) -> bool:
    return plan.manifest.has_export(INDEX_KEY, _compute_index_fingerprint(plan, state, layout))


def mark_index_current(plan: ExportPlan, state: ExportState, layout: ArchiveLayout) -> None:
    plan.manifest.set_export(INDEX_KEY, ExportRecord(_compute_index_fingerprint(plan, state, layout)))


def _compute_index_fingerprint(plan: ExportPlan, state: ExportState, layout: ArchiveLayout) -> str:
    """Return a digest of every input of the index pages and the ignore files."""
    inventory, overview, root = plan.inventory, plan.manifest.overview, str(plan.archive.root)
    prefixes = ["", *(f"{name}/" for name in sorted({*layout.top_directories, FALLBACK_INDEX_DIRECTORY}))]
    paths = [f"{root}/{prefix}{name}" for prefix in prefixes for name in ("README.md", ".gitignore")]
    # A new conflict copy changes the fingerprint of its directory.
    paths += [f"{root}/{name}" for name in sorted({*prefixes, *overview.directories})]
    return compute_state_key(
        (
            overview.digest,
            [*map(get_file_fingerprint, paths)],
            layout.is_in_own_project,
            (inventory.config.exclude_sessions, inventory.config.exclude_projects),
            sorted(inventory.forgotten_keys),
            [group.fingerprint for group in list_relatives(inventory.groups, state.groups)],
        )
    )
