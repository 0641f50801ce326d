"""Decoding of test stores to `Turn`s and diagnostics, without the command line or an export."""

from typing import NamedTuple

from ai_history.common.diagnostics import collect_diagnostics
from ai_history.common.directories import get_cache_directory
from ai_history.config import Root, load_config
from ai_history.decoders.base import DecodeOptions
from ai_history.discovery.projects import ProjectResolver
from ai_history.discovery.sources import SourceDiscovery
from ai_history.merge.sessions import merge_sessions
from ai_history.query.loader import decode_sessions
from ai_history.stores.home import HomeDirectory
from tests.store_files import write_store_database, write_store_file


class DecodeResult(NamedTuple):
    sources: list
    sessions: dict
    """Session id -> list of `Turn`."""
    diagnostics: list

    @property
    def turns(self):
        """The turns of the only session."""
        [turns] = self.sessions.values()
        return turns


class StoreHome:
    """A scratch home directory. Environment variables that a test sets apply to discovery."""

    def __init__(self, path):
        self.path = path

    def write_file(self, name, content):
        return write_store_file(self.path / name, content)

    def write_database(self, name, script, /, **rows_by_table):
        return write_store_database(self.path / name, script, **rows_by_table)

    def decode(self, agent, *, roots=(), known_directories=(), leaf_id=None):
        """Discover and decode the sessions of `agent`, and merge the copies of each.

        `roots` are searched like `--root`; `known_directories` act like the current directory.
        """
        roots = [*(Root(root, (agent,)) for root in roots), *load_config().roots]
        discovery = SourceDiscovery(
            [HomeDirectory()],
            roots,
            get_cache_directory() / "discovery",
            [*map(str, known_directories)],
            search_homes=True,
        )
        sessions = discovery.get_sessions(agent).values()
        sources = [source for session in sessions for source in session.sources if not source.superseded_by]
        projects = ProjectResolver([source.cwd for source in sources if source.cwd], [str(self.path)], {})
        sessions = {}
        with collect_diagnostics() as diagnostics:
            for source in sources:
                location = projects.resolve_location(source.cwd, *source.project_hint)
                for turns in decode_sessions(source, DecodeOptions(agent, leaf_id), location):
                    earlier_turns = sessions.get(session_id := turns[0].session_id)
                    sessions[session_id] = merge_sessions(earlier_turns, turns).turns if earlier_turns else turns
        return DecodeResult(sources, sessions, [*discovery.diagnostics[agent], *diagnostics])


def get_prompts(turns):
    return _get_active_texts(turns, "user")


def get_responses(turns):
    return _get_active_texts(turns, "assistant")


def get_tool_calls(turns):
    return [call for turn in turns for call in turn.tool_calls]


def get_tool_results(turns):
    return [result for turn in turns for result in turn.tool_results]


def get_event_details(turns, event):
    return [turn.detail for turn in turns if turn.event == event]


def _get_active_texts(turns, role):
    return [turn.text for turn in turns if turn.role == role and turn.active and turn.text]
