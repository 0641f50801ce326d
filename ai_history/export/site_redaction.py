"""Apply the current redaction settings to a site's pages whose sessions can no longer be read."""

from collections.abc import Callable, Mapping, MutableMapping

from ai_history.export.site_directory import SiteDirectory, format_search_line, get_page_name, parse_search_line
from ai_history.model.lineage import SessionKey, find_root
from ai_history.query.session_secrets import merge_family_secrets
from ai_history.redaction import Redactor, Secrets
from ai_history.redaction.collector import SecretCollector
from ai_history.writers.html.rendered_text import list_texts, rewrite_texts
from ai_history.writers.html.site_index import IndexEntry


def redact_pages(
    site: SiteDirectory,
    redactor: Redactor,
    entries: Mapping[SessionKey, IndexEntry],
    search_lines: MutableMapping[str, bytes],
    is_stale: Callable[[SessionKey], bool],
) -> dict[SessionKey, IndexEntry]:
    """Redact the stale pages of `entries` and their `search_lines` in place, and return their new entries."""
    redactor = redactor.without_builtin_rules()  # rendered text lacks the context that prevents their false positives
    keys = list(filter(is_stale, entries))
    parents = {key: entry.parent_session_id for key, entry in entries.items()}
    secrets = {key: _collect_secrets(site, redactor, get_page_name(key), search_lines) for key in keys}
    family_secrets = merge_family_secrets(secrets, parents)
    new_entries = {}
    for key in keys:
        entry = entries[key]
        directories = filter(None, (entry.cwd, entry.project))
        page_redactor = redactor.with_secrets(family_secrets.get(find_root(key, parents), {}), directories)
        new_entries[key] = _redact_page(site, page_redactor, entry, search_lines)
    return new_entries


def _collect_secrets(site: SiteDirectory, redactor: Redactor, name: str, search_lines: Mapping[str, bytes]) -> Secrets:
    """Return the matches of the user's patterns, by which their encoded and truncated forms are recognized."""
    if not redactor.rules.extra_patterns:
        return {}
    collector = SecretCollector(redactor.rules, str)
    collector.add_texts(list_texts(site.read_page(name)))
    collector.add_texts(text for _, _, text in parse_search_line(search_lines.get(name, b"")))
    return collector.collect_secrets(set())


def _redact_page(
    site: SiteDirectory, redactor: Redactor, entry: IndexEntry, search_lines: MutableMapping[str, bytes]
) -> IndexEntry:
    name, redact, secret_redactor = get_page_name(entry.key), redactor.redact_preview, redactor.without_privacy()

    def redact_fragments(fragments: list[str]) -> list[str]:
        fragments = redactor.redact_fragments(fragments)
        # Markup is a word boundary that the concatenation lacks.
        return list(map(secret_redactor.redact_preview, fragments)) if len(fragments) > 1 else fragments

    if name in search_lines:
        search_entries = [
            (anchor, label, redact(text)) for anchor, label, text in parse_search_line(search_lines[name])
        ]
        search_lines[name] = format_search_line(name, search_entries)
    entry = entry._replace(
        title=redact(entry.title),
        project=entry.project and redact(entry.project),
        cwd=entry.cwd and redact(entry.cwd),
        git_branch=entry.git_branch and redact(entry.git_branch),
        models=list(map(redact, entry.models)),
        unpriced_models=list(map(redact, entry.unpriced_models)),
    )
    stored_entry = site.read_entry(name) or entry  # its ids keep their aliases
    stored_entry = entry._replace(id=stored_entry.id, parent_session_id=stored_entry.parent_session_id)
    site.write_page(stored_entry, rewrite_texts(site.read_page(name), redact_fragments), redactor.redact_text)
    return entry
