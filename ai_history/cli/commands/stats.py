"""`ai-history stats`"""

from argparse import Namespace
from typing import Any

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics, print_json
from ai_history.query.usage_report import UsageReport, UsageRow


def run_command(args: Namespace) -> int:
    history = create_history(args)
    report = history.compute_usage(build_query(args), args.by or "agent")
    if args.json:
        print_json(_build_json_report(report), history.diagnostics)
    elif args.csv:
        from ai_history.cli.csv_output import print_csv

        fields = list(_flatten_row(report.total))
        print_csv(
            [[*report.groupings, *fields], *([*row.keys.values(), *_flatten_row(row).values()] for row in report.rows)]
        )
    elif report.rows:
        from ai_history.cli.usage_table import format_usage_table

        print("\n".join(format_usage_table(report)))
    else:
        print("No tool calls found." if "tool" in report.groupings else "No sessions found.")
    return print_diagnostics(history.diagnostics, silent=args.json)


def _build_json_report(report: UsageReport) -> dict[str, Any]:
    def convert_tuple(value: object) -> object:
        return list(value) if isinstance(value, tuple) else value

    return {
        "by": list(report.groupings) if len(report.groupings) > 1 else report.groupings[0],
        "results": [{"key": convert_tuple(row.key), "keys": row.keys, **row.to_json()} for row in report.rows],
        "total": report.total.to_json(),
        "unpricedModels": list(report.total.cost_estimate.unpriced_models),
    }


def _flatten_row(row: UsageRow) -> dict[str, Any]:
    fields = row.to_json()
    usage = dict(fields.pop("usage"))
    usage["storedCost"] = usage.pop("cost")
    return fields | {"unpricedModels": "; ".join(fields["unpricedModels"])} | usage
