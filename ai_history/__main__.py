"""The process around the command line: it sets the interpreter-wide state that suits a short command."""

import gc
import os
import sys

EXIT_INTERRUPTED = 130


def run_process() -> None:
    """Run the command line, and exit without Python's teardown, which would free every object one by one."""
    if sys.getfilesystemencoding() != "utf-8":
        _restart_in_utf8_mode()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    gc.disable()  # a command allocates millions of containers and almost no cycles
    try:
        from ai_history.cli import main

        exit_status = main()
        if "multiprocessing" in sys.modules:  # its exit handlers must run
            import signal

            signal.signal(signal.SIGINT, signal.SIG_IGN)
            sys.exit(exit_status)
    except KeyboardInterrupt:
        exit_status = EXIT_INTERRUPTED
    os._exit(exit_status)


def _restart_in_utf8_mode() -> None:
    """Make stored Unicode paths name the same files in every locale. The console keeps its encoding."""
    os.environ.setdefault("PYTHONIOENCODING", sys.getfilesystemencoding())
    arguments = [argument.encode("utf-8", "surrogateescape") for argument in sys.argv[1:]]
    os.execv(sys.executable, (sys.executable, "-P", "-X", "utf8", "-m", "ai_history", *arguments))


if __name__ == "__main__":
    run_process()
