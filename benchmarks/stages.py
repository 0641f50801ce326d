"""Run only the first stages of an export on the current home. Their time is a lower bound of any command with them."""

import argparse
import gc
import os
import tempfile
from functools import partial

from ai_history.archive.jsonl import serialize_session
from ai_history.cli.arguments import get_default_worker_count
from ai_history.common.process_pool import run_jobs
from ai_history.config import Config
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.session_scan import InventoryScope
from ai_history.query.source_group import SourceGroup
from ai_history.stores.records import read_jsonl

STAGES = ("parse", "decode", "jsonl")


def run_stages(last_stage: str, group: SourceGroup) -> int:
    """Return the number of records, turns or bytes that `last_stage` produced for `group`."""
    if last_stage == "parse":
        return sum(1 for _ in read_jsonl(group.path))
    if last_stage == "decode":
        return sum(map(len, load_sessions(group, attributes_only=True)))
    with tempfile.TemporaryFile() as file:
        return sum(file.write(lines) for session in load_sessions(group) for lines in serialize_session(session))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("last_stage", choices=STAGES, help="`jsonl` validates, encodes and writes the turns")
    run_job = partial(run_stages, parser.parse_args().last_stage)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    gc.disable()
    groups = SessionInventory(InventoryScope(), Config()).groups
    sizes = [group.estimate_size() for group in groups]
    print(sum(count for _, count in run_jobs(run_job, groups, sizes, get_default_worker_count(), progress=False)))


if __name__ == "__main__":
    main()
