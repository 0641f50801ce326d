"""The units that a search ranks: a document per session, with a section per tier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from ai_history.model.summary import SessionSummary
from ai_history.query.extracts import Extract
from ai_history.query.search.fields import SearchField
from ai_history.query.search.index import (
    TEXT_PART,
    TIERS_BY_EXTRACT,
    VOCABULARY_PART,
    VOCABULARY_SEPARATOR,
    VOCABULARY_TERMINATOR,
    decode_fields,
)
from ai_history.query.search.phrase import Phrase
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.redaction import Secrets

# The vocabulary parts of the previous search, by extract key, source fingerprint and part name.
VocabularyCache = dict[tuple[str, str, str], bytes]


class Section(NamedTuple):
    weight: float
    vocabulary: bytes
    load_fields: Callable[[], list[SearchField]]


class Document(ABC):
    """Only `vocabulary_parts` is read for a document that cannot match."""

    def __init__(self, extracts: Sequence[Extract], vocabulary_parts: Sequence[bytes]) -> None:
        self._extracts = extracts
        self.vocabulary_parts = vocabulary_parts

    @abstractmethod
    def get_summary(self) -> SessionSummary:
        """Return the summary without the fields that depend on where the session is stored."""

    @abstractmethod
    def _load_fields(self, extract: Extract, tier_index: int) -> list[SearchField]: ...

    def get_full_summary(self) -> SessionSummary:
        return self.get_summary()

    def get_secrets(self) -> Secrets:
        return {}

    @cached_property
    def _vocabularies(self) -> list[list[bytes]]:
        return [part.split(VOCABULARY_SEPARATOR) for part in self.vocabulary_parts]

    def list_sections(self) -> list[Section]:
        """Return the sections that have text, by descending weight."""
        return [
            Section(tier.weight, vocabulary, partial(self._load_fields, extract, index))
            for extract, vocabularies in zip(self._extracts, self._vocabularies, strict=True)
            for index, (tier, vocabulary) in enumerate(zip(TIERS_BY_EXTRACT[extract], vocabularies, strict=False))
            if vocabulary
        ]

    def may_contain(self, phrase: Phrase) -> bool:
        """Return whether the vocabulary of one section has every token of `phrase`."""
        return any(map(phrase.may_match, self.vocabulary_parts)) and (
            len(phrase.tokens) == 1 or any(phrase.may_match(section.vocabulary) for section in self.list_sections())
        )


class SessionDocument(Document):
    def __init__(
        self, selection: SessionSelection, session: ListedSession, extracts: Sequence[Extract], parts: Sequence[bytes]
    ) -> None:
        super().__init__(extracts, parts)
        self._selection = selection
        self._session = session

    def get_summary(self) -> SessionSummary:
        return self._session.summary

    def get_full_summary(self) -> SessionSummary:
        return self._selection.get_summary(self._session)

    def get_secrets(self) -> Secrets:
        return self._session.secrets

    def _load_fields(self, extract: Extract, tier_index: int) -> list[SearchField]:
        cache = self._selection.summary_cache
        try:
            return decode_fields(cache.read_extract(self._session, extract, TEXT_PART), tier_index)
        except ValueError:
            text_part = cache.rebuild_extract(self._session, extract, TEXT_PART)
            return decode_fields(text_part, tier_index) if text_part else []


def list_session_documents(
    selection: SessionSelection, extracts: Sequence[Extract], vocabulary_cache: VocabularyCache
) -> list[Document]:
    """Return a document for each result of `selection`. Afterwards `vocabulary_cache` has only their entries."""
    summary_cache, previous_parts = selection.summary_cache, vocabulary_cache.copy()
    vocabulary_cache.clear()

    def read_vocabulary_part(session: ListedSession, extract: Extract) -> bytes:
        key = session.extract_key, session.group.fingerprint, extract.part_names[VOCABULARY_PART]
        part = previous_parts.get(key) or summary_cache.read_extract(session, extract, VOCABULARY_PART)
        if not part.endswith(VOCABULARY_TERMINATOR):
            part = summary_cache.rebuild_extract(session, extract, VOCABULARY_PART)
        vocabulary_cache[key] = part
        return part

    documents: list[Document] = [
        SessionDocument(selection, session, extracts, [read_vocabulary_part(session, extract) for extract in extracts])
        for session in selection.list_results()
    ]
    # A source that could not be read may be complete next time, with the same fingerprint.
    if any(diagnostic.is_data_loss for diagnostic in summary_cache.diagnostics):
        vocabulary_cache.clear()
    return documents
