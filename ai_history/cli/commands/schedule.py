"""`ai-history schedule`"""

from argparse import Namespace

from ai_history.api import History
from ai_history.cli.console import sanitize_text
from ai_history.common.errors import UsageError


def run_command(args: Namespace) -> int:
    if args.action == "install":
        schedule = History().install_schedule(args.out)
        lines = [
            f"Scheduled an hourly export to {schedule.output_directory} ({schedule.scheduler}: {schedule.location})."
        ]
    elif args.out:
        raise UsageError("--out applies only to `schedule install`")
    else:
        lines = [
            f"Removed the hourly export ({schedule.scheduler}: {schedule.location})."
            for schedule in History().remove_schedules()
        ]
    print(sanitize_text("\n".join(lines or ["No export is scheduled."])))
    return 0
