"""Copy text to the system's clipboard."""

import subprocess

import pyperclip

from ai_history.common.errors import HistoryError

# pyperclip ignores the exit status of these commands, so it only selects one: its function's name -> command, encoding
_COMMANDS = {
    "copy_osx_pbcopy": (("pbcopy",), "utf-8"),
    "copy_wl": (("wl-copy",), "utf-8"),
    "copy_wsl": (("clip.exe",), "utf-16le"),
    "copy_xclip": (("xclip", "-selection", "clipboard"), "utf-8"),
    "copy_xsel": (("xsel", "--clipboard", "--input"), "utf-8"),
}
_ALTERNATIVES = "use --stdout or -o FILE"


def copy_to_clipboard(content: str) -> None:
    try:
        if (backend_name := getattr(pyperclip.determine_clipboard()[0], "__name__", "")) in _COMMANDS:
            command, encoding = _COMMANDS[backend_name]
            # No pipes for the output: the command's background process would keep them open.
            subprocess.run(command, input=content.encode(encoding), stdout=subprocess.DEVNULL, check=True)
        else:
            pyperclip.copy(content)
    except subprocess.CalledProcessError as error:
        message = f"the clipboard command {error.cmd[0]} failed with exit status {error.returncode}"
        raise HistoryError(f"{message}; {_ALTERNATIVES}") from None
    except (pyperclip.PyperclipException, OSError):
        message = "no clipboard is available (on Linux, install wl-clipboard or xclip)"
        raise HistoryError(f"{message}; {_ALTERNATIVES}") from None
