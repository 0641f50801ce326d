"""Validation of the turn models, and the helpers on them."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from ai_history.model import get_message_text, is_active_prompt, is_prompt_or_task
from ai_history.model.turn import Usage
from ai_history.model.usage import USAGE_ATTRIBUTES, UsageTotals, sum_usage
from tests.turns import make_event, make_prompt, make_turn, make_usage


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("timestamp", ""),
        ("timestamp", "2026-07-10T10:00:00Z"),
        ("timestamp", "2026-07-10T12:00:00.000+02:00"),
        ("timestamp", "2026-02-30T10:00:00.000Z"),
        ("role", "tool"),
        ("text", None),
        ("active", 1),
        ("decoder_version", "1"),
        ("tool_calls", [{"id": "c1"}]),
    ],
)
def test_invalid_value_is_rejected(field, value):
    with pytest.raises(ValidationError) as error:
        make_turn(**{field: value})
    assert {detail["loc"][0] for detail in error.value.errors()} == {field}


def test_predicates_distinguish_prompts_tasks_and_responses():
    turns = [
        make_prompt("a", 0, " typed "),
        make_prompt("b", 1, "rewound", active=False),
        make_event("c", 2, "task", {"text": "delegated"}),
        make_event("d", 3, "notice", {"code": 1}),
    ]
    assert list(map(is_active_prompt, turns)) == [True, False, False, False]
    assert list(map(is_prompt_or_task, turns)) == [True, True, True, False]
    assert list(map(get_message_text, turns)) == ["typed", "rewound", "delegated", ""]


def test_usage_totals_cover_every_usage_field():
    assert {field.alias: name for name, field in Usage.model_fields.items()} == USAGE_ATTRIBUTES
    assert list(UsageTotals.__annotations__) == list(USAGE_ATTRIBUTES)


def test_sum_usage_keeps_unknown_counts_null():
    turns = [make_turn(usage=make_usage(input=0, cache_read=2, cost=0.1)), make_turn(usage=make_usage(cost=0.2))]
    assert sum_usage(turns) == dict.fromkeys(USAGE_ATTRIBUTES) | {"input": 0, "cacheRead": 2, "cost": 0.3}
    assert sum_usage([make_turn()]) is None


@pytest.mark.parametrize("module", ["model.serialization", "model.usage", "merge.sessions"])
def test_module_does_not_import_pydantic(module):
    script = f"import sys, ai_history.{module}; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
