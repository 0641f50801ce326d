"""Reading of a conversation's tasks."""

from pathlib import Path

from ai_history.decoders.base import Database, Record, catch_errors, get_list, get_str
from ai_history.decoders.warp.schema import parse_message


def read_tasks(database: Database, path: Path, conversation_id: str) -> dict[str, Record]:
    """Return the tasks of `conversation_id` by id. A corrupt task is reported for `path` and skipped."""
    tasks = {}
    for row in database.iter_rows(
        "SELECT task_id, task FROM agent_tasks WHERE conversation_id = ? ORDER BY rowid", conversation_id
    ):
        with catch_errors(path):
            tasks[row["task_id"]] = parse_message(row["task"], "Task")
    return tasks


def get_user_query(message: Record) -> object:
    return message.get("user_query") or message.get("invoke_skill", {}).get("user_query")


def find_working_directory(tasks: dict[str, Record]) -> str:
    """Return the directory of the first prompt that has one, preferring the root task."""
    ordered_tasks = sorted(tasks.values(), key=lambda task: bool(get_str(task, "dependencies", "parent_task_id")))
    queries = (get_user_query(message) for task in ordered_tasks for message in get_list(task, "messages"))
    return next(filter(None, (get_str(query, "context", "directory", "pwd") for query in queries)), "")
