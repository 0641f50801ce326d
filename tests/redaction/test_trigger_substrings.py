"""The substrings that decide whether a text needs the rules. `pytest --update-golden` generates their module."""

import json
from pathlib import Path

from ai_history.redaction import Redactor, trigger_substrings
from ai_history.redaction.scanner import RULES
from tests.sessions import build_github_token

HEADER = '''"""Each rule's lowercase trigger contains one of these. `pytest --update-golden` generates this file."""

# fmt: off
TRIGGER_SUBSTRINGS = (
'''
LINE_LENGTH = 120


def format_module(substrings):
    lines = ["   "]
    for item in map(json.dumps, substrings):
        if len(f"{lines[-1]} {item},") > LINE_LENGTH:
            lines.append("   ")
        lines[-1] += f" {item},"
    return HEADER + "\n".join([*lines, ")\n"])


def test_substrings_cover_every_trigger(request):
    triggers = {trigger.lower() for rule in RULES for trigger in rule.triggers}
    expected = sorted(trigger for trigger in triggers if not any(other in trigger for other in triggers - {trigger}))
    if request.config.getoption("--update-golden"):
        Path(trigger_substrings.__file__).write_text(format_module(expected), "utf-8")
    else:
        assert list(trigger_substrings.TRIGGER_SUBSTRINGS) == expected


def test_secret_is_found_after_texts_without_a_trigger():
    redactor = Redactor()
    assert redactor.redact_text("plain text") == "plain text"
    assert redactor.redact_text(f"é {build_github_token()}") == "é [REDACTED:github-token]"
