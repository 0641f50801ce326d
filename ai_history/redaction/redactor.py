"""Replaces detected secrets with markers, and counts them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import accumulate, repeat
from operator import contains
from typing import TYPE_CHECKING, Any

from ai_history.redaction import lines, named_values, names
from ai_history.redaction.known_secrets import KnownSecrets, Secrets
from ai_history.redaction.privacy import EMAIL, HOME_DIRECTORY, REPLACEMENTS, USER_NAME, PrivacyOptions
from ai_history.redaction.rule import MARK_OPENING, Finder, Span, compile_regex
from ai_history.redaction.trigger_substrings import TRIGGER_SUBSTRINGS
from ai_history.redaction.triggers import CALL_OVERHEAD_CHARACTERS, lower_ascii

if TYPE_CHECKING:
    from ai_history.redaction.personal_data import PersonalData

_MARKER_PATTERN = re.escape(MARK_OPENING) + r"[a-z0-9-]{1,40}\]"
_CONTEXT_LENGTH = 1024  # exceeds the multi-line context of every rule except the one for private keys
_MAX_PASSES = 3
_PREFILTER_CHARACTERS = 20_000
_CACHED_FAMILY_COUNT = 8
_PERSONAL_KINDS = (USER_NAME, EMAIL, HOME_DIRECTORY)  # in order of priority
_NO_PRIVACY = PrivacyOptions()


class RuleSet:
    """The built-in rules and the user's patterns, compiled on first use."""

    def __init__(self, extra_patterns: Sequence[str]) -> None:
        self.extra_patterns = tuple(extra_patterns)
        # Every session of a family has the same secrets.
        self.compile_secrets = lru_cache(_CACHED_FAMILY_COUNT)(lambda items: KnownSecrets(dict(items)))
        self.find_reusable_spans: Finder = self._find_first_spans
        """`find_builtin_spans` for a text that may be scanned again. The caller must not modify the result."""
        self._prefilter_budget = _PREFILTER_CHARACTERS

    @cached_property
    def find_builtin_spans(self) -> Finder:
        from ai_history.redaction.scanner import build_finder

        return build_finder()

    def _find_first_spans(self, text: str) -> list[Span] | None:
        """Import the rules only once a text has a trigger, since a short command usually prints none."""
        self._prefilter_budget -= len(text) + CALL_OVERHEAD_CHARACTERS
        if self._prefilter_budget > 0 and not any(map(contains, repeat(lower_ascii(text)), TRIGGER_SUBSTRINGS)):
            return None
        self.find_reusable_spans = self.find_builtin_spans
        return self.find_builtin_spans(text)

    def with_scan_cache(self) -> "RuleSet":
        """Return a copy whose `find_reusable_spans` caches every result, and therefore retains every text."""
        rules = RuleSet(self.extra_patterns)
        rules.compile_secrets = self.compile_secrets
        rules.find_builtin_spans, rules.find_reusable_spans = self.find_builtin_spans, cache(self.find_builtin_spans)
        return rules

    def find_custom_spans(self, text: str) -> Iterator[Span]:
        start = 0
        for end, next_start in (*_find_markers(text), (len(text), 0)):
            for pattern in map(re.compile, self.extra_patterns):
                yield from ((*match.span(), "custom") for match in pattern.finditer(text, start, end) if match[0])
            start = next_start


class Redactor:
    """Redacts secrets, and counts them by kind in `counts`. Not thread-safe."""

    def __init__(self, extra_patterns: Sequence[str] = (), privacy: PrivacyOptions = _NO_PRIVACY) -> None:
        self.counts: Counter[str] = Counter()
        self.rules = RuleSet(extra_patterns)
        self._privacy = privacy
        self._known_secrets: KnownSecrets | None = None
        self._public_keys: set[object] = set()  # keys that contain no secret
        self._plain_keys: set[object] = set()  # those of them that do not name a secret either

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the settings: a worker process compiles its own rules and derives its own session redactors."""
        return Redactor, (self.rules.extra_patterns, self._privacy), {"counts": self.counts}

    @cached_property
    def _personal_data(self) -> "PersonalData | None":
        return self._create_personal_data(())

    def _create_personal_data(self, working_directories: Iterable[str]) -> "PersonalData | None":
        if not (self._privacy.home_directories or self._privacy.emails):
            return None
        from ai_history.redaction.personal_data import PersonalData

        return PersonalData(self._privacy, working_directories)

    def _copy(self) -> "Redactor":
        duplicate = object.__new__(Redactor)
        duplicate.__dict__ |= self.__dict__ | {"_public_keys": set(), "_plain_keys": set()}
        return duplicate

    def with_secrets(self, secrets: Secrets, working_directories: Iterable[str] = ()) -> "Redactor":
        """Return a redactor for one session, which also redacts `secrets`. It shares `rules` and `counts`."""
        redactor = self._copy()
        redactor._known_secrets = self.rules.compile_secrets(tuple(secrets.items())) if secrets else None
        redactor._personal_data = self._create_personal_data(working_directories)
        return redactor

    def with_scan_cache(self) -> "Redactor":
        """Return a redactor for one session, which applies the built-in rules only once to each text."""
        redactor = self._copy()
        redactor.rules = self.rules.with_scan_cache()
        return redactor

    def without_privacy(self) -> "Redactor":
        """Return a redactor that keeps home directories and e-mail addresses."""
        redactor = self._copy()
        redactor._privacy, redactor._personal_data = _NO_PRIVACY, None
        return redactor

    def without_builtin_rules(self) -> "Redactor":
        """Return a redactor for text to which the built-in rules were already applied."""
        redactor = self._copy()
        redactor.rules = RuleSet(self.rules.extra_patterns)
        redactor.rules.find_builtin_spans = lambda _: None
        return redactor

    def redact_text(self, text: str) -> str:
        """Return `text` with each secret replaced by `[REDACTED:kind]`."""
        spans = self._find_spans(text)
        return self._replace_spans(text, spans) if spans else text

    def redact_value(self, value: Any) -> Any:
        """Return a redacted copy of a JSON value, keys included."""
        return self._redact_object(value, "") if type(value) is dict else self._redact_field(value, "")

    def redact_preview(self, text: str) -> str:
        """Redact text that was truncated with an ellipsis before the session's secrets were known."""
        return self._replace_spans(text, self._find_preview_spans(text))

    def redact_fragments(self, fragments: Sequence[str]) -> list[str]:
        """Redact the concatenation of `fragments` as a preview. Each marker goes where its match begins."""
        text = "".join(fragments)
        if not (spans := normalize_spans(text, self._find_preview_spans(text))):
            return list(fragments)
        redacted, start, index = [], 0, 0
        for end in accumulate(map(len, fragments)):
            chunks: list[str] = []
            while index < len(spans) and spans[index][0] < end:
                left, right, kind = spans[index]
                chunks += text[start:left], self._record_match(text[left:right], kind)
                start, index = right, index + 1
            redacted.append("".join([*chunks, text[start:end]]))
            start = max(start, end)
        return redacted

    def redact_ends(self, text: str, head_length: int, tail_length: int) -> tuple[str, str]:
        """Return the redacted head and tail of `text`. A secret that crosses a cut is replaced by its marker."""
        tail_start = max(head_length, len(text) - tail_length)
        skip_start, skip_end = self._find_skippable_range(text, head_length, tail_start)
        if skip_start < skip_end:
            text = text[:skip_start] + text[skip_end:]
            tail_start -= skip_end - skip_start
        spans = self._find_spans(text)
        if not spans:
            return text[:head_length], text[tail_start:]
        spans = normalize_spans(text, spans)
        return self._redact_slice(text, spans, 0, head_length), self._redact_slice(text, spans, tail_start, len(text))

    def _find_spans(self, text: str) -> list[Span] | None:
        """Return unordered spans, or None if `text` has neither a match nor a rule's trigger. They may be cached."""
        spans = self.rules.find_reusable_spans(text)
        if self.rules.extra_patterns:
            spans = [*(spans or ()), *self.rules.find_custom_spans(text)]
        if self._known_secrets and (known_spans := self._known_secrets.find_spans(text)):
            matched = {span[:2] for span in spans or ()}
            spans = [*(spans or ()), *(span for span in known_spans if span[:2] not in matched)]
        if self._personal_data and (personal_spans := self._personal_data.find_spans(text)):
            spans = [*(spans or ()), *personal_spans]
        return spans

    def _find_preview_spans(self, text: str) -> list[Span]:
        spans = list(self._known_secrets.find_truncated_spans(text)) if self._known_secrets else []
        return spans + (self._find_spans(text) or [])

    def _find_skippable_range(self, text: str, head_end: int, tail_start: int) -> tuple[int, int]:
        """Return a range of whole lines that cannot affect the matches in the head or the tail."""
        if self.rules.extra_patterns or tail_start - head_end < 3 * _CONTEXT_LENGTH:  # user patterns are unbounded
            return 0, 0
        start = text.find("\n", head_end + _CONTEXT_LENGTH)
        end = text.rfind("\n", 0, tail_start - _CONTEXT_LENGTH)
        from ai_history.redaction.private_keys import may_span

        if not 0 <= start < end or may_span(text, start) or may_span(text, end):
            return 0, 0
        return start, end

    def _redact_slice(self, text: str, spans: list[Span], start: int, end: int) -> str:
        clipped = [(max(left, start), min(right, end), kind) for left, right, kind in spans]
        relative = [(left - start, right - start, kind) for left, right, kind in clipped if left < right]
        return self._replace_spans(text[start:end], relative)

    def _replace_spans(self, text: str, spans: list[Span]) -> str:
        # A marker changes the context of adjacent text, so scan again: redaction must be idempotent.
        for _ in range(_MAX_PASSES):
            chunks: list[str] = []
            offset, has_marker = 0, False
            for start, end, kind in normalize_spans(text, spans):
                chunks += text[offset:start], self._record_match(text[start:end], kind)
                offset, has_marker = end, has_marker or kind not in REPLACEMENTS
            text = "".join([*chunks, text[offset:]])
            if not has_marker or not (spans := self._find_spans(text) or []):
                break
        return text

    def _record_match(self, value: str, kind: str) -> str:
        """Count a match, and return its replacement."""
        if kind not in _PERSONAL_KINDS:
            self.counts[kind] += 1
        return REPLACEMENTS.get(kind) or f"{MARK_OPENING}{kind}]"

    def _redact_field(self, value: Any, name: str) -> Any:
        match value:
            case str():
                spans = self._find_spans(value) or []
                if name:
                    spans = spans + named_values.find_in_field(name, value)
                return self._replace_spans(value, spans) if spans else value
            case dict():
                return self._redact_object(value, name)
            case list() | tuple():
                return self._redact_list(value, name)
            case int() if name and (spans := named_values.find_in_field(name, str(value))):
                return self._replace_spans(str(value), spans)
        return value

    def _redact_list(self, items: Sequence[Any], name: str) -> list[Any]:
        # In an argument list, an option names the item after it.
        item_names = [_get_option_name(previous) or name for previous in (None, *items)]
        if lines.are_strings(items):
            spans = self._find_spans(text := lines.join_items(items))
            if spans is None and not any(names.classify_name(item_name[-80:]) for item_name in set(item_names)):
                return list(items)
            if spans:
                # Only its name shows that a whole item is secret, and a partial redaction would prevent that match.
                spans = list(spans)
                for item, item_name, offset in zip(items, item_names, lines.list_offsets(items), strict=False):
                    item_spans = named_values.find_in_field(item_name, item)
                    spans += ((offset + start, offset + end, kind) for start, end, kind in item_spans)
                spans = normalize_spans(text, spans)
                replacements = [(start, end, self._record_match(text[start:end], kind)) for start, end, kind in spans]
                items = lines.replace_spans(items, replacements)
        return list(map(self._redact_field, items, item_names))

    def _redact_object(self, fields: dict[Any, Any], object_name: str) -> dict[Any, Any]:
        redacted: dict[Any, Any] = {}
        for key, value in fields.items():
            if key in self._plain_keys:  # fast path for nearly every field
                if value and type(value) is str:
                    value = self._replace_spans(value, spans) if (spans := self._find_spans(value)) else value
                elif value and not isinstance(value, int):
                    value = self._redact_field(value, key)
                redacted[key] = value
                continue
            name = key if isinstance(key, str) else ""
            if name in names.VALUE_KEYS:
                name = names.get_label(fields, object_name)
            redacted_key = key if key in self._public_keys else self._redact_key(key)
            if redacted_key in redacted:  # two secret keys of one kind must remain two entries
                redacted_key = f"{redacted_key} ({len(redacted) + 1})"
            redacted[redacted_key] = self._redact_field(value, name)
        return redacted

    def _redact_key(self, key: Any) -> Any:
        if (redacted_key := self._redact_field(key, "")) == key:
            self._public_keys.add(key)
            if isinstance(key, str) and key not in names.VALUE_KEYS and not names.classify_name(key[-80:]):
                self._plain_keys.add(key)
        return redacted_key


def _get_option_name(item: object) -> str:
    return item if isinstance(item, str) and item.startswith("--") and "=" not in item else ""


def _find_markers(text: str) -> list[tuple[int, int]]:
    return [marker.span() for marker in compile_regex(_MARKER_PATTERN).finditer(text)] if MARK_OPENING in text else []


def normalize_spans(text: str, spans: list[Span]) -> list[Span]:
    """Sort `spans`, merge those that overlap, and drop those that start inside an existing marker."""
    markers = _find_markers(text)
    merged: list[Span] = []
    for start, end, kind in sorted(spans):
        if markers and (index := bisect_right(markers, (start, len(text)))) and start < markers[index - 1][1]:
            continue
        if merged and start < merged[-1][1]:
            start, previous_end, previous_kind = merged.pop()
            end = max(end, previous_end)
            candidates = (kind, previous_kind) if previous_kind in names.KINDS else (previous_kind, kind)
            kind = max(candidates, key=_get_priority)
        merged.append((start, end, kind))
    return merged


def _get_priority(kind: str) -> int:
    """Rank a provider's kind above one inferred from a name, and any secret above personal data."""
    return _PERSONAL_KINDS.index(kind) - len(_PERSONAL_KINDS) if kind in _PERSONAL_KINDS else kind not in names.KINDS
