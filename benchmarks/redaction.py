"""Recall, false positives and speed of redaction: `python -m benchmarks.redaction [CODE_DIR...]`."""

import argparse
import random
import statistics
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ai_history.redaction import Redactor
from ai_history.redaction.scanner import RULES
from benchmarks.held_out_secrets import generate_hard_cases, generate_provider_cases
from tests import fake_secrets, password_contexts

SEEDS = range(10)
CODE_SUFFIXES = {".py", ".pyi", ".h", ".hpp", ".c", ".js", ".ts", ".go", ".rs", ".sh", ".md", ".json", ".toml", ".yml"}
CALL_COUNT = 300_000
FIRST_CALL_PROGRAM = """
import collections, functools, re, time, typing  # the command has loaded these by then
start = time.process_time()
from ai_history.redaction import Masker
Masker().redact_text("Fix the login form: token = get_token(), see https://host.test/docs")
print(time.process_time() - start)
"""


def report_recall(title: str, generate: Callable[[int], Iterable[Any]], verbose: bool) -> None:
    redactor = Redactor()
    cases = [case for seed in SEEDS for case in generate(seed)]
    missed = [case for case in cases if case.leaks_in(redactor.redact_text(case.text))]
    print(f"{title}: {len(cases) - len(missed)} of {len(cases)} redacted ({1 - len(missed) / len(cases):.2%})")
    for group, total in Counter(case.group for case in cases).items():
        print(f"  {group}: {total - sum(case.group == group for case in missed)} of {total}")
    if verbose:
        for label, count in Counter(case.label for case in missed).items():
            print(f"    missed {count}: {label}")


def read_source_files(directory: Path) -> Iterator[str]:
    for path in sorted(directory.rglob("*")):
        if path.suffix in CODE_SUFFIXES and path.is_file():
            yield path.read_text("utf-8", "replace")


def count_megabytes(texts: Iterable[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def report_false_positives(directory: Path, files: list[str], verbose: bool) -> None:
    redactor = Redactor()
    redacted = [redactor.redact_text(text) for text in files]
    size, redaction_count = count_megabytes(files), redactor.counts.total()
    print(f"{directory}: {redaction_count} redactions in {size:.1f} MB ({redaction_count / size:.2f} per MB)")
    print(f"  {dict(redactor.counts.most_common(5))}")
    if verbose:
        for original, result in zip(files, redacted, strict=True):
            if original != result:
                for line in sorted(set(original.splitlines()) - set(result.splitlines()))[:20]:
                    print(f"    {line.strip()[:160]}")


def report_speed(files: list[str]) -> None:
    """Time code excerpts with a median length of 300 characters and a mean of 500; 20% are not ASCII."""
    rng, code = random.Random(0), "".join(files)
    starts = (rng.randrange(len(code)) for _ in range(CALL_COUNT))
    texts = [
        code[offset : offset + int(rng.lognormvariate(5.7, 1.01))] + "→" * (rng.random() < 0.2) for offset in starts
    ]
    redact = Redactor().redact_text
    start = time.process_time()
    for text in texts:
        redact(text)
    print(f"{CALL_COUNT} calls on {count_megabytes(texts):.0f} MB: {time.process_time() - start:.2f} s of CPU")
    first_calls = [float(subprocess.check_output([sys.executable, "-c", FIRST_CALL_PROGRAM])) for _ in range(11)]
    print(f"import, engine and first call: {statistics.median(first_calls) * 1000:.1f} ms of CPU")


def report_dense_speed() -> None:
    """Time 1 MB of each repeated trigger."""
    redact = Redactor().redact_text
    seconds = {}
    for unit in sorted({trigger for rule in RULES for trigger in rule.triggers}):
        text = unit * (1_000_000 // len(unit))
        start = time.process_time()
        redact(text)
        seconds[unit] = time.process_time() - start
    slowest = max(seconds, key=seconds.__getitem__)
    print(
        f"1 MB of one trigger: 'key=' {seconds['key=']:.2f} s, median {statistics.median(seconds.values()):.2f} s, "
        f"maximum {seconds[slowest]:.2f} s ({slowest!r})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, metavar="CODE_DIR", help="default: Python's own library")
    parser.add_argument("-v", "--verbose", action="store_true", help="list false negatives and redacted lines")
    options = parser.parse_args()
    report_recall("Development set", fake_secrets.generate_development_cases, options.verbose)
    report_recall("Uncommon set", fake_secrets.generate_uncommon_cases, options.verbose)
    report_recall("Password contexts", password_contexts.generate_password_cases, options.verbose)
    report_recall("Held-out provider set", generate_provider_cases, options.verbose)
    report_recall("Held-out hard set", generate_hard_cases, options.verbose)
    all_files: list[str] = []
    for directory in options.directories or [Path(sysconfig.get_path("stdlib"))]:
        if not (files := list(read_source_files(directory))):
            parser.error(f"no source files in {directory}")
        report_false_positives(directory, files, options.verbose)
        all_files += files
    report_speed(all_files)
    report_dense_speed()


if __name__ == "__main__":
    main()
