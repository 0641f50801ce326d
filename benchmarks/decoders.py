"""Measure each decoder's throughput on 50 MB: its fixtures, padded to realistic sizes and repeated.

A layout with one file for each message is skipped, since repeating records does not extend it.
"""

import argparse
import gc
import os
import re
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from ai_history.archive.jsonl import serialize_session
from ai_history.config import load_config
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.session_scan import InventoryScope
from benchmarks.content import ContentGenerator
from benchmarks.record_repeater import RecordRepeater
from benchmarks.timing import print_row
from tests.support import FIXTURES, CliEnvironment, list_fixture_cases, read_archive

TOTAL_BYTES = 50e6
PADDING_LENGTH = 2500
TRIAL_REPEAT_COUNT = 20
# Their records refer to a whole file or to all earlier turns, so repeating them gives a store of quadratic size.
SKIPPED_CASES = ("auggie/import", "claude_ai/download", "grok/updates", "vibe/unified")


def pad_content(case: str, content: bytes) -> bytes:
    """Append padding to the texts in `content`. It needs no escaping at any nesting depth."""
    turns = [turn for session in read_archive(FIXTURES / case / "expected").values() for turn in session]
    texts = {turn["text"] for turn in turns if turn["role"] == "assistant"}
    texts |= {result["output"] for turn in turns for result in turn["toolResults"]}
    suffixes = {match[0].encode() for text in texts if (match := re.search(r"[\w .,:]{8,}$", text.strip()))}
    padding = re.sub(r"[^\w .,:]", " ", ContentGenerator(case).generate_prose(PADDING_LENGTH)).encode()
    return (
        re.sub(b"|".join(map(re.escape, suffixes)), lambda suffix: suffix[0] + b" " + padding, content)
        if suffixes
        else content
    )


def measure_decoding(case: str, repeat_count: int) -> tuple[float, int, int]:
    """Return the CPU seconds, JSONL bytes and turns of decoding `case` with its records repeated."""
    with tempfile.TemporaryDirectory() as scratch_directory:
        cli = CliEnvironment(Path(scratch_directory))
        os.environ.update(cli.get_variables())
        cli.install_fixture(case, lambda content: pad_content(case, content))
        scope, config = InventoryScope(), load_config()
        ids = [
            session_id
            for group in SessionInventory(scope, config).groups
            for session_id in (group.id, group.sources[0].native_id)
            if session_id
        ]
        repeater = RecordRepeater((*ids, *read_archive(FIXTURES / case / "expected")), repeat_count)
        for path in list(filter(Path.is_file, cli.home.rglob("*"))):
            repeater.extend_file(path)
        gc.collect()
        start = time.process_time()
        sessions = [session for group in SessionInventory(scope, config).groups for session in load_sessions(group)]
        seconds = time.process_time() - start
        return (
            seconds,
            sum(len(lines) for session in sessions for lines in serialize_session(session)),
            sum(map(len, sessions)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="default: all")
    agents = parser.parse_args().agents
    gc.disable()
    cases, trial_sizes = defaultdict(list), Counter()
    for case in list_fixture_cases():
        if (agent := case.partition("/")[0]) in (agents or [agent]) and case not in SKIPPED_CASES:
            _, size, turn_count = measure_decoding(case, TRIAL_REPEAT_COUNT)
            if turn_count >= TRIAL_REPEAT_COUNT:
                cases[agent].append(case)
                trial_sizes[agent] += size
    print_row("Agent", "MB of JSONL", "MB per second", "Turns per second")
    print_row(*["---"] * 4)
    for agent, layouts in cases.items():
        repeat_count = int(TRIAL_REPEAT_COUNT * TOTAL_BYTES / trial_sizes[agent])
        seconds, size, turns = map(sum, zip(*(measure_decoding(case, repeat_count) for case in layouts), strict=True))
        print_row(agent, f"{size / 1e6:.0f}", f"{size / 1e6 / seconds:.0f}", f"{round(turns / seconds, -2):,.0f}")


if __name__ == "__main__":
    main()
