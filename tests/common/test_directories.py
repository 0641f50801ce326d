"""The user directories are those of platformdirs."""

from pathlib import Path

import platformdirs
import pytest

from ai_history.common.directories import APPLICATION_NAME, get_user_directory


@pytest.mark.parametrize("kind", ["cache", "config", "data"])
@pytest.mark.parametrize("xdg_value", [None, "", " ", "relative", "/absolute/directory/"])
@pytest.mark.parametrize("home", ["/home/person", "/", "relative", None])
def test_user_directory_equals_that_of_platformdirs(monkeypatch, kind, xdg_value, home):
    for variable, value in ((f"XDG_{kind.upper()}_HOME", xdg_value), ("HOME", home)):
        monkeypatch.delenv(variable, raising=False) if value is None else monkeypatch.setenv(variable, value)
    expected = getattr(platformdirs, f"user_{kind}_dir")(APPLICATION_NAME, appauthor=False)
    assert get_user_directory(kind) == Path(expected)
