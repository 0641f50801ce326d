"""`ai-history mcp`"""

from argparse import Namespace

from ai_history.cli.arguments import get_default_worker_count
from ai_history.common.errors import HistoryError
from ai_history.config import load_config


def run_command(args: Namespace) -> int:
    load_config()  # report a mistake at the start, not in every answer
    try:
        from ai_history.mcp.server import run_server
    except ImportError as error:
        raise HistoryError(
            f"the mcp command needs the `mcp` extra ({error}); in a clone of ai-history, run "
            "`uv tool install --force '.[mcp]'` or `pipx install --force '.[mcp]'`"
        ) from None
    from ai_history.mcp.tools import HistoryTools

    run_server(HistoryTools(args.home or (), args.root or (), args.workers or get_default_worker_count()))
    return 0
