"""Exporting through the command line, for decoder tests that involve an archive."""

from ai_history.model.turn import Turn


def export_turns(cli):
    """Run an export and return session id -> list of `Turn`."""
    return {session_id: [*map(Turn.model_validate, records)] for session_id, records in cli.export().items()}
