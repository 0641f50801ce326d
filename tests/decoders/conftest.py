from pathlib import Path

import pytest

from tests.decoders.support import StoreHome


@pytest.fixture
def home(tmp_path):
    """The empty home directory that the top-level autouse fixture puts in the environment."""
    assert Path.home().is_relative_to(tmp_path.resolve())
    return StoreHome(Path.home())
