"""Selection of a session's title."""

from collections.abc import Iterable

from ai_history.decoders.base import Record, TranscriptBuilder, get_dict, get_str, is_api_error_text
from ai_history.decoders.claude_code.fields import ALL_FIELDS

TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}


class TitleCandidates:
    """The title records of one session. Each type is rewritten repeatedly, and its last value applies."""

    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._titles_by_type: dict[str, str] = {}
        self._summaries_by_leaf = dict(get_dict(builder.source.metadata, "summaries"))
        self._stored_titles: dict[str, None] = {}  # an ordered set

    def add_record(self, record: Record) -> None:
        title = get_str(record, TITLE_KEYS[record_type := record["type"]])
        if record_type != "summary":
            self._stored_titles[title] = None
        if is_api_error_text(title) and record_type != "custom-title":
            return
        if record_type == "summary":
            self._summaries_by_leaf[record["leafUuid"]] = title
        else:
            self._titles_by_type[record_type] = title

    def apply_title(self, uuids: Iterable[str]) -> None:
        """Set the title of the session whose records have `uuids`, and keep its other titles as metadata."""
        builder, summaries_by_leaf = self._builder, self._summaries_by_leaf
        summaries = (
            [summaries_by_leaf[uuid] for uuid in uuids if uuid in summaries_by_leaf] if summaries_by_leaf else []
        )
        index_title = get_str(builder.source.metadata, "title")
        builder.title = (
            builder.title
            or self._titles_by_type.get("custom-title")
            or (None if is_api_error_text(index_title) else index_title)
            or self._titles_by_type.get("ai-title")
            or (summaries[-1] if summaries else None)
        )
        titles = list(filter(None, dict.fromkeys((index_title, *summaries, *self._stored_titles))))
        if titles != [builder.title]:
            builder.add_session_metadata({"titles": titles}, ALL_FIELDS)
