"""Parse the POSIX paths, Windows paths and URIs in stores, without file system access."""

import ntpath
import os
import posixpath
from functools import lru_cache

WSL_HOSTS = ("wsl$", "wsl.localhost")


def is_windows_path(path: str) -> bool:
    return path.startswith("\\\\") or (path[1:2] == ":" and path[0].isalpha() and path[2:3] in "\\/")


def is_absolute_path(path: str) -> bool:
    return path.startswith("/") or is_windows_path(path)


def split_location(location: str) -> tuple[str, str]:
    """Return (remote host or "", path) for a path or a URI such as `file://` or `vscode-remote://`."""
    host = ""
    scheme, separator, remainder = location.partition("://")
    if separator and len(scheme) > 1 and scheme.replace("-", "").isalnum():
        from urllib.parse import unquote

        authority, _, path = remainder.partition("/")
        host, location = unquote(authority), "/" + unquote(path)
        if scheme == "file" and host not in ("", "localhost"):
            location = host + location if is_windows_path(host) else f"//{host}{location}".replace("/", "\\")
        if scheme == "file" or host.startswith("wsl+"):
            host = ""
    if location.startswith("/") and is_windows_path(location[1:]):
        location = location[1:]
    if location.startswith("\\\\?\\"):
        location = "\\" + location[7:] if location.startswith("UNC\\", 4) else location[4:]
    return host, location


@lru_cache(maxsize=4096)
def normalize_path(location: str) -> str:
    path = split_location(location)[1]
    return ntpath.normpath(path) if is_windows_path(path) else posixpath.normpath(path)


def convert_wsl_path(path: str) -> str:
    """Convert `\\\\wsl$\\Ubuntu\\home\\a` to `/home/a`. Return any other path unchanged."""
    parts = path.replace("\\", "/").split("/")
    if len(parts) > 3 and parts[:2] == ["", ""] and parts[2].lower() in WSL_HOSTS:
        return "/" + "/".join(parts[4:])
    return path


def join_native_path(directory: os.PathLike[str], name: str) -> str:
    """Join `directory` and the "/"-separated `name` with this system's separator, faster than `Path` does."""
    return os.path.join(directory, name.replace("/", os.sep))


def get_base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def get_relative_path(path: str, base_directory: str) -> str | None:
    """Return `path` relative to `base_directory` with "/" separators, or None if it is not a descendant."""
    if is_windows_path(base_directory):
        prefix = base_directory.rstrip("\\").lower() + "\\"
        return path[len(prefix) :].replace("\\", "/") if path.lower().startswith(prefix) else None
    return path[len(base_directory) + 1 :] if path.startswith(base_directory + "/") else None


@lru_cache(maxsize=4096)
def make_project_relative(path: str, cwd: str | None, roots: tuple[str, ...]) -> str:
    """Resolve `path` against `cwd`, and return it relative to the first of `roots` that contains it, if any."""
    normalized = normalize_path(path)
    if not is_absolute_path(normalized):
        if not cwd or normalized.startswith("~"):
            return normalized
        normalized = normalize_path(f"{cwd.rstrip('/')}/{normalized}")
    return next((relative_path for root in roots if (relative_path := get_relative_path(normalized, root))), normalized)
