"""The markup in ChatGPT's response text, which its interface replaces with citations, names and widgets."""

import re

from ai_history.decoders.base import Record, get_str, parse_embedded_json

MARKER = "\ue200[^\ue200\ue201]*(?:\ue201|\\Z)|【[^【】†\n]*†[^【】\n]*】"
FIELD_SEPARATOR = "\ue202"
SPAN_DELIMITERS = "[\ue201\ue203-\ue206]"
WRITING_BLOCK = r"(?ms)^:::writing\b[^\n]*\n(.*?)(?:\n:::[ \t]*$|\Z)"
LABELLED_KINDS = ("link_title", "video", "emph_strong")  # the first field is the displayed text
REFERENCES_WITHOUT_MARKER = ("sources_footnote", "followup_a", "attribution")


def render_markup(text: str, references: list[Record]) -> str:
    """Return `text` as Markdown. `references` are its `content_references`."""
    replacements = iter(_find_replacements(re.findall(MARKER, text), references))
    text = re.sub(SPAN_DELIMITERS, "", re.sub(MARKER, lambda _: next(replacements), text))
    return re.sub(WRITING_BLOCK, r"\1", text) if ":::writing" in text else text


def _find_replacements(markers: list[str], references: list[Record]) -> list[str]:
    """Pair `markers` with `references` by `matched_text`. Exports of 2026 lack it, so equal counts pair by index."""
    references_by_marker = {get_str(reference, "matched_text"): reference for reference in references}
    paired_references = [references_by_marker.get(marker) for marker in markers]
    if not any(references_by_marker):
        inline_references = [item for item in references if item.get("type") not in REFERENCES_WITHOUT_MARKER]
        visible_references = [item for item in inline_references if item.get("type") != "hidden"]
        for candidates in (visible_references, inline_references):
            if len(candidates) == len(markers):
                paired_references = list(candidates)
    alternatives = (get_str(reference, "alt") for reference in paired_references)
    return [
        re.sub(MARKER, "", alternative) or _render_marker(marker)
        for marker, alternative in zip(markers, alternatives, strict=True)
    ]


def _render_marker(marker: str) -> str:
    """Return the displayed text that `marker` itself contains, or "" for a citation or widget."""
    match marker.strip("\ue200\ue201").split(FIELD_SEPARATOR):
        case ["entity" | "product_entity", payload, *_]:
            return get_str(parse_embedded_json(payload), 1)
        case ["url", label, url, *_]:
            return f"[{label}]({url})" if "://" in url else label
        case [kind, label, *_] if kind in LABELLED_KINDS:
            return label
    return ""
