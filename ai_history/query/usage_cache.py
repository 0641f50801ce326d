"""Cache the latest usage report until a session, the query, a price or the time zone changes."""

import marshal
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ai_history.common.cache import read_checksummed, write_checksummed
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostics
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_state_key
from ai_history.model.usage import CostEstimate
from ai_history.query.filters import SessionQuery, as_sequence
from ai_history.query.pricing.fingerprint import get_library_fingerprint
from ai_history.query.session_scan import SessionScan
from ai_history.query.usage_report import UsageReport, UsageRow

if TYPE_CHECKING:
    from ai_history.query.inventory import SessionInventory


def get_usage_report(
    scan: SessionScan,
    query: SessionQuery,
    group_by: Sequence[str] | str,
    get_inventory: Callable[[], "SessionInventory"],
    compute_report: Callable[[], UsageReport],
) -> UsageReport:
    """Return the cached report for these arguments and report its diagnostics, or call `compute_report`.

    `get_inventory` resolves the sessions of `scan` to projects, and is called only if the report depends on them.
    """
    if query.agents or query.file is not None:  # the report also depends on other agents' stores, or on a repository
        return compute_report()
    path, state_key = scan.cache_directory / "usage-report", _compute_input_key(scan, query, group_by)
    if "project" in as_sequence(group_by) or query.project is not None or query.cwds or scan.config.exclude_projects:
        groups = get_inventory().groups  # a group's fingerprint includes its project
        state_key = compute_state_key((state_key, [(group.agent, group.id, group.fingerprint) for group in groups]))
    if content := read_checksummed(path, state_key):
        (total, *rows), groupings, cached_diagnostics = marshal.loads(content)
        report_diagnostics(map(Diagnostic._make, cached_diagnostics))
        return UsageReport(list(map(_unpack_row, rows)), _unpack_row(total), groupings)
    with collect_diagnostics() as diagnostics:
        report = compute_report()
    report_diagnostics(diagnostics)
    if not any(diagnostic.is_data_loss for diagnostic in diagnostics):  # a lock or permission may change
        packed_rows = [(*row[:-1], tuple(row.cost_estimate)) for row in (report.total, *report.rows)]
        fields: Any = packed_rows, report.groupings, list(map(tuple, diagnostics))
        write_checksummed(path, [marshal.dumps(fields)], state_key)
    return report


def _compute_input_key(scan: SessionScan, query: SessionQuery, group_by: Sequence[str] | str) -> str:
    """Return a digest of everything that `compute_usage` reads, except the sessions' projects."""
    time_zone = os.environ.get("TZ"), get_file_fingerprint("/etc/localtime"), time.tzname, time.timezone
    settings = query.build_filter(), as_sequence(group_by), scan.config, scan.diagnostics, sorted(scan.forgotten_keys)
    return compute_state_key((scan.compute_digest(), repr((settings, time_zone, get_library_fingerprint()))))


def _unpack_row(fields: Sequence[Any]) -> UsageRow:
    return UsageRow._make((*fields[:-1], CostEstimate._make(fields[-1])))
