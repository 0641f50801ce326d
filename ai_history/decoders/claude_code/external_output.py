"""Resolution of the markers that stand for output in a session's `tool-results` directory."""

import re
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    AttachmentDraft,
    create_attachment,
    get_base_name,
    parse_embedded_json,
    read_referenced_bytes,
    split_content,
)

MARKER_TEXT = "saved to"
PREVIEW_KEY = "preview"  # holds the stored text that a file's content replaced
# Each marker occupies whole lines, and stands for the file's text.
TEXT_MARKER_PATTERNS = (
    r"(?s)\A(?:Exit code \d+\n)?(?P<marker><persisted-output>.*?saved to: (?P<path>[^\n]+)"
    r"(?:.*</persisted-output>|.*))",
    r"(?s)\A(?P<marker>Error: result \([^\n]*?\) exceeds maximum allowed tokens\. [^\n]*?saved to (?P<path>[^\n]+).*)",
    r"(?m)^(?P<marker>Output truncated \([^\n]*?\)\. Full output saved to: (?P<path>[^\n]+))",
)
BINARY_MARKER_PATTERN = r"Binary content \(([^,()\n]+)[^\n]*?\) (?:also )?saved to ([^\n]+)"
OTHER_MARKER_PATTERN = r"saved to:? [^\n]*?([\w-]+[\\/]tool-results[\\/][\w.-]*\w)"
SHELL_STREAM_PATTERN = r"(?s)(<(bash-std(?:out|err))>)(.*?)(</\2>)"


class OutputResolver:
    """Resolves the markers of one tool result or event, and collects the binary files that they refer to."""

    def __init__(self, transcript_path: Path) -> None:
        subagents_directory = next((path for path in transcript_path.parents if path.name == "subagents"), None)
        self._project_directory = subagents_directory.parent.parent if subagents_directory else transcript_path.parent
        self.attachments: list[AttachmentDraft] = []
        self.is_pruned = False  # a referenced file is missing or outside the store

    def resolve_value(self, value: Any) -> Any:
        """Return a copy of the JSON `value` in which the markers of every string are resolved."""
        if isinstance(value, dict):
            return {key: self.resolve_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.resolve_value, value))
        return self.resolve_text(value) if isinstance(value, str) else value

    def resolve_text(self, text: str) -> str:
        """Return `text` with the content of the text files that it refers to."""
        if MARKER_TEXT not in text:
            return text
        if text.startswith("<bash-std"):
            return re.sub(SHELL_STREAM_PATTERN, lambda match: match[1] + self.resolve_text(match[3]) + match[4], text)
        if match := next(filter(None, (re.search(pattern, text) for pattern in TEXT_MARKER_PATTERNS)), None):
            return self._replace_marker(text, match)
        files = {path: mime_type for mime_type, path in re.findall(BINARY_MARKER_PATTERN, text)}
        if not files:  # unknown wording may be a mere mention, so a missing file does not count as pruned
            files = dict.fromkeys(re.findall(OTHER_MARKER_PATTERN, text), "")
        return "\n".join((text, *filter(None, (self._add_file(path, mime_type) for path, mime_type in files.items()))))

    def _replace_marker(self, text: str, match: re.Match[str]) -> str:
        if not (content := self._read_file(match["path"])):
            self.is_pruned = True
            return text
        output = content.decode("utf-8-sig", "replace")
        blocks = parse_embedded_json(output) if "\nFormat: JSON array" in match["marker"] else None
        if isinstance(blocks, list) and not CONTENT_FIELDS.extract_metadata(blocks):  # else only the JSON is lossless
            output, attachments = split_content(blocks)
            self.attachments += attachments
        leading_lines = text[: match.start("marker")].splitlines(keepends=True)  # an exit code, or the file's tail
        prefix = "".join(line for line in leading_lines if line.strip() not in output)
        return prefix + output + text[match.end("marker") :].rstrip()

    def _add_file(self, stored_path: str, mime_type: str) -> str:
        """Return the content of a text file. Add any other file to `attachments`."""
        if (content := self._read_file(stored_path)) is None:
            self.is_pruned = self.is_pruned or bool(mime_type)
            return ""
        name = get_base_name(_normalize_path(stored_path))
        if mime_type.startswith("text/") or not (mime_type or _is_binary(content)):
            return content.decode("utf-8-sig", "replace")
        self.attachments.append(create_attachment(name, mime_type, content))
        return ""

    def _read_file(self, stored_path: str) -> bytes | None:
        """Read `<session>/tool-results/<name>`. The start of `stored_path` is that of the machine that wrote it."""
        segments = _normalize_path(stored_path).split("/")[-3:]
        if segments[1:2] != ["tool-results"]:
            return None
        return read_referenced_bytes("/".join(segments), self._project_directory)


def _normalize_path(stored_path: str) -> str:
    return stored_path.strip().rstrip(".]").replace("\\", "/")


def _is_binary(content: bytes) -> bool:
    return b"\0" in content or content.decode(errors="ignore").encode() != content
