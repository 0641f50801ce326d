"""Run git for read-only queries."""

import os

GIT_TIMEOUT_SECONDS = 20
# An empty protocol list overrides the repository's config, so a partial clone cannot start a transport program.
GIT_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


def run_git(arguments: list[str], standard_input: str = "") -> str | None:
    """Return the output of `git arguments`, or None if git is missing, fails or times out."""
    import subprocess

    from ai_history.common.shell import find_executable

    if not (executable := find_executable("git")):
        return None
    # In a hook, GIT_DIR and related variables would select another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        process = subprocess.run(
            [executable, "--no-pager", "-c", "core.fsmonitor=false", *arguments],
            input=standard_input.encode(),
            capture_output=True,
            env=environment | GIT_ENVIRONMENT,
            timeout=GIT_TIMEOUT_SECONDS,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # a scheduled export has no console to share
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(process.stdout)
