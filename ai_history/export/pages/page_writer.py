"""Write a session's Markdown page. An unedited page is rendered again; an edited one is only appended to."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import get_part_name
from ai_history.archive.page_metadata import (
    copy_line_endings,
    decode_page,
    has_valid_checksum,
    is_comment_truncated,
    parse_metadata_comment,
    parse_page_metadata,
    parse_title,
    parse_visible_fields,
    split_comment,
)
from ai_history.common.detail import Detail
from ai_history.common.diagnostics import report_diagnostic
from ai_history.export.pages import edits
from ai_history.export.pages.links import insert_links
from ai_history.export.pages.page_extender import EditedPage, extend_page
from ai_history.export.pages.page_renderer import PageRenderer
from ai_history.export.pages.parts import Page, back_up_earlier_copy, group_conflict_copies, read_page, write_page
from ai_history.model import Session
from ai_history.model.titles import is_descriptive_title
from ai_history.redaction import Redactor
from ai_history.writers.markdown_checkpoint import BodyRenderer


class WrittenPage(NamedTuple):
    fields: dict[str, Any] | None = None  # as `parse_metadata_comment` returns them; None if the write failed
    part_numbers: tuple[int, ...] = ()  # of the files after the first
    is_changed: bool = False
    redaction_count: int = 0
    is_edited: bool = False


class PageWriter:
    def __init__(
        self,
        archive: ArchiveDirectory,
        renderer: PageRenderer,
        detail: Detail,
        load_versions: Callable[[], list[Session]],
        body_renderer: BodyRenderer,
    ) -> None:
        """`load_versions` returns the archived versions of the session, from before this export's merge."""
        self._archive = archive
        self._renderer = renderer
        self._name = renderer.name
        self._session = renderer.session
        self._detail = detail
        self._body_renderer = body_renderer
        self._load_versions = load_versions

    @cached_property
    def _versions(self) -> list[Session]:
        return self._load_versions()

    def write_page(
        self, links: str, part_numbers: Iterable[int], conflict_copies: list[bytes], *, is_covered: bool
    ) -> WrittenPage:
        """Update the page. `is_covered` means that the session is known to contain all of the existing page's turns."""
        renderer = self._renderer
        old_page = read_page(self._archive, self._name, part_numbers)
        initial_count = renderer.redactor.counts.total()
        page = renderer.render_files(renderer.build_options(self._detail), links, self._body_renderer)
        redaction_count = renderer.redactor.counts.total() - initial_count
        fields = parse_metadata_comment(page[1]) or {}
        edited_pages = self._preserve_versions(old_page, conflict_copies, page, is_covered=is_covered)
        if edited_pages:
            first_page, *other_pages = map(self._load_edited_page, edited_pages)
            page, redaction_count = extend_page(first_page, other_pages, renderer), 0
            fields |= parse_visible_fields(page[1])
        elif old_page:
            page = {number: copy_line_endings(content, old_page[min(old_page)]) for number, content in page.items()}
        if is_changed := page != old_page:
            write_page(self._archive, self._name, page, old_page, durable=bool(edited_pages))
        later_numbers = tuple(sorted(page.keys() - {1}))
        return WrittenPage(fields, later_numbers, is_changed, redaction_count * is_changed, bool(edited_pages))

    def _preserve_versions(
        self, old_page: Page, conflict_copies: list[bytes], new_page: Page, *, is_covered: bool
    ) -> list[Page]:
        """Return the edited versions of the page, and back up what the first of them or `new_page` would lose."""
        versions = [old_page] if old_page and old_page != new_page else []
        versions += [copy for copy in group_conflict_copies(conflict_copies) if not copy.items() <= old_page.items()]
        edited_versions = [version for version in versions if self._is_edited(version, new_page)]
        for version in versions:
            if version in edited_versions[:1]:
                continue
            if version not in edited_versions and (is_covered or 1 not in version or self._is_replaceable(version[1])):
                continue
            if edited_versions:  # this version may contain text that the user removed, so git must not stage it
                backup, *_ = [
                    self._archive.back_up_page(get_part_name(self._name, number), content)
                    for number, content in sorted(version.items())
                ]
            else:
                backup = back_up_earlier_copy(self._archive, self._name, old_page | version)
            report_diagnostic(
                "backup-created",
                self._archive.root / f"{self._name}.md",
                f"had content that cannot be regenerated, so it was backed up as {backup}",
            )
        return [old_page | version for version in edited_versions]

    def _load_edited_page(self, page: Page) -> EditedPage:
        """Render the first part again if it was deleted. It gets no contents, which could repeat removed text."""
        renderer = self._renderer
        if not page.get(1):
            turns = self._versions[0] if self._versions else self._session
            options = renderer.build_options(self._detail)._replace(show_overview=False)
            page = page | {1: renderer.select_turns(turns).render_files(options)[1]}
        options = renderer.read_options(parse_metadata_comment(page[1]), self._detail)
        return EditedPage(page, self._find_rendered_turns(page[1]), options, renderer)

    def _find_rendered_turns(self, first_part: bytes) -> Session:
        fields = parse_metadata_comment(first_part)
        return edits.find_rendered_turns(decode_page(first_part), fields, self._session, self._versions)

    def _is_edited(self, page: Page, new_page: Page) -> bool:
        return any(
            self._is_first_part_edited(content)
            if number == 1
            else not edits.is_truncated(
                _strip_generated_lines(content), _strip_generated_lines(new_page.get(number, b""))
            )
            for number, content in page.items()
            if content != new_page.get(number)
            and not (has_valid_checksum(content) or b"\0" in content or is_comment_truncated(content))
        )

    def _is_first_part_edited(self, content: bytes) -> bool:
        if self._is_truncated(content):
            return False
        fields = parse_metadata_comment(content)
        if fields is None or "checksum" in fields:
            return True
        # Version 0.1.0 knew neither session secrets nor personal data, whose replacement moves the cut of a long title.
        redactor = self._renderer.redactor
        legacy_redactor = redactor.with_secrets({}).without_privacy()
        return not (self._matches_legacy_page(content, legacy_redactor) or self._matches_legacy_page(content, redactor))

    def _matches_legacy_page(self, content: bytes, redactor: Redactor) -> bool:
        text, original = _strip_generated_lines(content), self._render_original(content, redactor)
        if not is_descriptive_title(parse_title(content)):  # the title has been replaced since
            text, original = text.partition("\n")[2], original.partition("\n")[2]
        return edits.differs_only_by_redaction(text, original)

    def _render_original(self, first_part: bytes, redactor: Redactor) -> str:
        renderer = self._renderer._replace(redactor=redactor)
        options = renderer.read_options(parse_metadata_comment(first_part), self._detail)
        return renderer.render_text(self._find_rendered_turns(first_part), options)

    def _is_truncated(self, first_part: bytes) -> bool:
        if is_comment_truncated(first_part):
            return True
        if first_part.strip() and first_part.endswith(b"\n"):
            return False
        original = self._render_original(first_part, self._renderer.redactor)
        return edits.is_truncated(_strip_generated_lines(first_part), original)

    def _is_replaceable(self, first_part: bytes) -> bool:
        """The merge may have corrected or reordered the page's turns, so the archived versions count too."""
        if not (metadata := parse_page_metadata(parse_metadata_comment(first_part))):
            return self._is_truncated(first_part)
        return metadata.is_covered_by(self._session) or any(map(metadata.is_covered_by, self._versions))


def _strip_generated_lines(content: bytes) -> str:
    """Return `content` with LF line endings, without the metadata comment and the links to related sessions."""
    before, _, after = split_comment(content.replace(b"\r\n", b"\n"))
    return decode_page(insert_links(before + after.removeprefix(b"\n"), ""))
