"""Files that a record refers to in the session's own output or attachment directory."""

from pathlib import Path

from ai_history.stores.files import read_sidecar_bytes


def read_referenced_bytes(reference: object, *directories: Path) -> bytes | None:
    """Return the content of the file that `reference` names in one of `directories`, or None if there is none.

    A stored absolute path may be that of another machine, so only the part after the directory's name is used.
    Nothing outside `directories` is read.
    """
    if not isinstance(reference, str) or "\0" in reference:
        return None
    segments = reference.strip().replace("\\", "/").split("/")
    is_relative = bool(segments[0]) and ":" not in segments[0]
    for directory in directories:
        starts = [index + 1 for index, segment in enumerate(segments[:-1]) if segment == directory.name]
        for start in starts or ([0] if is_relative else []):
            if ".." in segments[start:] or directory.is_symlink():
                continue
            if (content := read_sidecar_bytes(directory, *segments[start:])) is not None:
                return content
    return None


def resolve_external_output(preview: str, reference: object, *directories: Path) -> tuple[str, bool]:
    """Return (output, is_pruned): the text of the referenced file, or `preview` and True if the file is gone."""
    content = read_referenced_bytes(reference, *directories)
    return (content.decode("utf-8-sig", "replace"), False) if content else (preview, True)


def extract_preview_details(preview: str, output: str) -> dict[str, str]:
    """Return result details with the lines of `preview`, such as a summary, that the full `output` lacks."""
    output_lines = set(output.split("\n"))
    extra_lines = [line for line in preview.split("\n") if line not in output_lines and line not in output]
    return {"preview": "\n".join(extra_lines)} if extra_lines else {}
