"""Every stored value of every fixture reaches the JSONL, or belongs to a field that is dropped by name."""

import pytest

from ai_history.decoders.registry import AGENTS
from tests.decoders.fidelity import find_lost_unknown_fields, find_lost_values
from tests.support import list_fixture_cases

CASES = [case for case in list_fixture_cases() if case.split("/")[0] in AGENTS]


@pytest.mark.parametrize("case", CASES)
def test_stored_values_are_exported_or_dropped_by_name(case, cli, home):
    cli.install_fixture(case)
    assert find_lost_values(home, case.split("/")[0]) == {}


@pytest.mark.parametrize("case", CASES)
def test_unknown_fields_are_exported(case, cli, home):
    cli.install_fixture(case)
    assert find_lost_unknown_fields(home, case.split("/")[0]) == []
