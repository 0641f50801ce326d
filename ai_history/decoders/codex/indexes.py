"""Thread names and locations from the index file and state database next to the rollouts."""

from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    catch_errors,
    get_base_name,
    get_records,
    get_str,
    open_database,
    read_json,
    read_jsonl,
    read_text,
)


def find_databases(context: DiscoveryContext, name: str) -> list[Path]:
    pattern = f"{name}_*.sqlite"
    paths = context.find_files(pattern)
    for config in context.find_files("config.toml") if context.home.is_current_user else ():
        with catch_errors(config, is_data_loss=False):
            if directory := context.read_cached(config, _read_sqlite_home):
                paths += context.find_external_files(config.parent / Path(directory).expanduser(), pattern)
    return select_latest_databases(paths)


def select_latest_databases(paths: list[Path]) -> list[Path]:
    """Return the highest-numbered of `paths` in each directory. An upgrade does not delete the earlier databases."""
    return list({path.parent: path for path in sorted(paths, key=lambda path: (len(path.name), path))}.values())


def _read_sqlite_home(config: Path) -> str:
    if "sqlite_home" not in (settings := read_text(config)):
        return ""
    import tomllib

    return get_str(tomllib.loads(settings), "sqlite_home")


def read_thread_names(path: Path) -> dict[str, str]:
    return {get_str(record, "id"): get_str(record, "thread_name") for record in read_jsonl(path)}


def read_imported_session_ids(path: Path) -> dict[str, str]:
    """Return thread id -> id of the other agent's session, from the import ledger at `path`."""
    return {
        get_str(record, "imported_thread_id"): get_base_name(get_str(record, "source_path")).removesuffix(".jsonl")
        for record in get_records(read_json(path), "records")
    }


def read_state(path: Path) -> dict[str, dict[str, str]]:
    """Return each thread's name, working directory and, after a revert, current segment id."""
    with open_database(path) as database:
        columns = database.get_column_names("threads")
        if not columns >= {"id", "rollout_path"}:
            return {"titles": {}, "directories": {}, "segments": {}}
        name = "name" if "name" in columns else "''"
        # `title` repeats the first prompt until the thread is named.
        title = "iif(first_user_message NOT IN ('', title), title, '')" if "first_user_message" in columns else "''"
        cwd = "cwd" if "cwd" in columns else "'' AS cwd"
        rows = database.fetch_rows(
            f"SELECT id, rollout_path, {cwd}, coalesce(nullif({name}, ''), {title}) AS name FROM threads"
        )
    file_names = {get_str(row, "id"): get_base_name(get_str(row, "rollout_path")) for row in rows}
    return {
        "titles": {get_str(row, "id"): row["name"] for row in rows if get_str(row, "name")},
        "directories": {get_str(row, "id"): get_str(row, "cwd") for row in rows},
        "segments": {
            thread_id: file_name.partition(".")[0].partition("_")[2]
            for thread_id, file_name in file_names.items()
            if "_" in file_name
        },
    }


def read_thread_ids(path: Path) -> set[str]:
    with open_database(path) as database:
        return {row["id"] for row in database.fetch_rows("SELECT id FROM threads")}
