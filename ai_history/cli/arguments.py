"""Convert parsed arguments to the API's objects."""

import os
from argparse import Namespace

from ai_history.api import History
from ai_history.cli.console import set_secret_patterns
from ai_history.config import load_config
from ai_history.query.filters import SessionQuery

MAX_DEFAULT_WORKERS = 8


def get_default_worker_count() -> int:
    """Return the number of usable cores, up to MAX_DEFAULT_WORKERS."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(MAX_DEFAULT_WORKERS, core_count)


def create_history(args: Namespace) -> History:
    config, options = load_config(), vars(args)
    set_secret_patterns(config.secret_patterns)
    homes, roots = options.get("home") or (), options.get("root") or ()
    workers = options.get("workers") or get_default_worker_count()
    return History(homes, roots, config, workers=workers, progress=not options.get("quiet"))


def build_query(args: Namespace) -> SessionQuery:
    return SessionQuery(
        agents=args.agent or (),
        project=os.curdir if args.here else args.project,
        cwds=args.cwd or (),
        model=args.model,
        since=args.since,
        until=args.to,
        include_children=getattr(args, "include_subagents", False),
        limit=getattr(args, "limit", None),
        file=getattr(args, "file", None),
    )
