import json

from tests.decoders.support import get_event_details, get_prompts, get_responses

SCHEMA = """CREATE TABLE sessions (id, main_chain_id);
    CREATE TABLE message_nodes (session_id, node_id, parent_node_id, chat_message);
    CREATE TABLE subagent_heads (session_id, agent_id, chain_node_id)"""


def make_node(node_id, parent_id, text, is_user_input=True):
    message = {"message_id": text, "role": "user", "content": text, "metadata": {"is_user_input": is_user_input}}
    return {"session_id": "d1", "node_id": node_id, "parent_node_id": parent_id, "chat_message": json.dumps(message)}


def decode_nodes(home, head_id, *nodes, **tables):
    path = ".local/share/devin/cli/sessions.db"
    home.write_database(path, SCHEMA, sessions=[{"id": "d1", "main_chain_id": head_id}], message_nodes=nodes, **tables)
    return home.decode("devin")


def test_copies_are_merged_and_compacted_messages_stay_active(home, cli):
    cli.install_fixture("devin/sqlite")
    turns = home.decode("devin").sessions["quiet-pear"]
    assert get_prompts(turns) == ["Raise the crate limit", "Thanks"]
    assert get_responses(turns) == ["Editing it.", "The limit is 8."]


def test_harness_message_is_not_a_prompt(home):
    turns = decode_nodes(home, 1, make_node(0, None, "Go"), make_node(1, 0, "Continue", None)).turns
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Go"], ["Continue"])


def test_background_subagent_is_a_child(home):
    nodes = make_node(0, None, "Go"), make_node(1, None, "Scan")
    sessions = decode_nodes(
        home, 0, *nodes, subagent_heads=[{"session_id": "d1", "agent_id": "a1", "chain_node_id": 1}]
    ).sessions
    assert (len(sessions["d1"]), get_event_details(sessions["d1-a1"], "task")) == (1, ["Scan"])


def test_parent_cycle_terminates(home):
    assert get_prompts(decode_nodes(home, 1, make_node(0, 1, "One"), make_node(1, 0, "Two")).turns) == ["One", "Two"]


def test_session_logs_are_reported(home):
    home.write_file(".local/share/devin/cli/sessions/d1/log.jsonl", [{}])
    assert [diagnostic.code for diagnostic in home.decode("devin").diagnostics] == ["unsupported-store"]
