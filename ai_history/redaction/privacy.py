"""The kinds of personal data, and the options that select them."""

from typing import NamedTuple

HOME_DIRECTORY = "home-directory"
USER_NAME = "user-name"
EMAIL = "email"
REPLACEMENTS = {HOME_DIRECTORY: "~", USER_NAME: "user"}


class PrivacyOptions(NamedTuple):
    home_directories: bool = False
    emails: bool = False
    known_homes: tuple[str, ...] = ()  # absolute paths, which need no particular syntax
