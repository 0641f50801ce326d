import json

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_tool_results

SESSION_DIRECTORY = ".factory/sessions/-work-orchard"


def build_header(id="s1", **fields):
    return {"type": "session_start", "id": id, "cwd": "/work/orchard", **fields}


def build_message(role, *blocks, id=None, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"type": "message", "id": id, "message": {"role": role, "content": content, **fields}}


CHAT = [build_message("user", "a", id="m1"), build_message("assistant", "A", id="m2")]


def write_session(home, start, *records, output=None):
    home.write_file(f"{SESSION_DIRECTORY}/{start['id']}.jsonl", [start, *records])
    home.write_file(f"{SESSION_DIRECTORY}/{start['id']}.settings.json", {"tokenUsage": {"outputTokens": output}})


def sum_output_tokens(turns):
    return sum(turn.usage.output for turn in turns if turn.usage)


def test_home_override_and_required_header(home, monkeypatch):
    monkeypatch.setenv("FACTORY_HOME_OVERRIDE", str(home.path / "moved"))
    home.write_file(f"moved/{SESSION_DIRECTORY}/s1.jsonl", [build_header(), *CHAT])
    home.write_file("moved/.factory/sessions/cli/log.jsonl", CHAT)
    assert list(home.decode("droid").sessions) == ["s1"]


@pytest.mark.parametrize("root", ["copy", "copy/sessions", "copy/sessions/-o", "copy/sessions/-o/s1.jsonl"])
def test_root_accepts_any_level_of_a_store(home, root):
    home.write_file("copy/sessions/-o/s1.jsonl", [build_header(), *CHAT])
    assert list(home.decode("droid", roots=[home.path / root]).sessions) == ["s1"]


def test_user_message_classification(home):
    shell = json.dumps({"type": "bash_result", "command": "ls", "stdout": "rows.py", "exitCode": 0})
    write_session(
        home,
        build_header(),
        build_message("user", "<system-reminder>Paths</system-reminder>", "Is <system-reminder> a tag?"),
        build_message("user", "Request cancelled by user", visibility="llm_only"),
        build_message("user", "BYOK Error: 400", visibility="user_only"),
        build_message("user", visibility="user_only", hookEventName="Stop", hookResults=[{"stdout": "Linted"}]),
        build_message("user", shell),
    )
    turns = home.decode("droid").sessions["s1"]
    assert get_prompts(turns) == ["Is <system-reminder> a tag?"]
    assert [turn.event for turn in turns] == [None, "notice", "error", "context", "command"]
    assert get_event_details(turns, "context")[0]["hookResults"] == [{"stdout": "Linted"}]


def format_notification(body):
    return f"<system-notification>\n{body}\n</system-notification>"


def format_skill(name, trigger=""):
    opening = f"Skills provide specialized capabilities. Selected{trigger}."
    return format_notification(f'{opening}\n<skill filePath="/s/SKILL.md">\n<name>{name}</name>\nSteps\n</skill>')


STATUS_LINE = "<system-reminder>\nYou are a status line setup agent.\n</system-reminder>\n\n"
PLAN = "Implement the following plan:\n\n{}# Rows\n\nIf you need specific details from the planning session, read it."


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (format_skill("prune") + "\n\nthe pears\n\ntoday", "/prune the pears\n\ntoday"),
        (f"First\n\n{format_skill('prune')}\n\n{format_skill('water')}\n\nthen rest", "First /prune /water then rest"),
        (f"Now /prune it\n\n{format_skill('prune', ' by typing /prune')}", "Now /prune it"),
        ("/loop daily, water\n\n" + format_notification("Call Loop once"), "/loop daily, water"),
        (
            format_notification("# Skill Creation Task\n\n## User Request\nGraft\n\n**Before starting"),
            "/create-skill Graft",
        ),
        (STATUS_LINE + "User instructions: green\n\nPlease configure the status line.", "/statusline green"),
        (STATUS_LINE + "The user wants to configure one.", "/statusline"),
        (PLAN.format("User note: Go slowly\n\n"), "Go slowly"),
        ("<system-reminder>A file: </system-reminder> and on</system-reminder>\nPrune", "Prune"),
        (PLAN.format(""), None),
        (format_notification("An unnamed command's text"), None),
        (
            "<system-reminder>\nYou are running a job. This is a non-interactive execution.\n</system-reminder>\nGo",
            None,
        ),
    ],
)
def test_injected_text_is_moved_to_detail(home, stored, expected):
    write_session(home, build_header(), build_message("user", stored), build_message("assistant", "A"))
    turn, _ = home.decode("droid").sessions["s1"]
    assert (turn.role, turn.text) == (("user", expected) if expected else ("system", ""))
    assert turn.detail[:20] in stored


def test_typed_tags_are_kept(home):
    quoted = "Is " + format_notification("this") + " a tag?"
    write_session(
        home,
        build_header(),
        build_message("user", "&lt;system-reminder&gt; or &lt;b&gt;?"),
        build_message("user", quoted),
    )
    assert get_prompts(home.decode("droid").sessions["s1"]) == ["<system-reminder> or &lt;b&gt;?", quoted]


def test_custom_command_name_comes_from_its_notice(home):
    running = build_message("user", "/ship is running", visibility="user_only")
    context = build_message("user", "<system-reminder>Date</system-reminder>", visibility="llm_only")
    write_session(home, build_header(), running, context, build_message("user", format_notification("Ship it")))
    turn = home.decode("droid").sessions["s1"][-1]
    assert (turn.text, turn.detail) == ("/ship", format_notification("Ship it"))


@pytest.mark.parametrize(
    "result", [{"exitCode": 2, "stderr": "Test it"}, {"stdout": '{"decision": "block", "reason": "Test it"}'}]
)
def test_stop_hook_reason_is_not_a_prompt(home, result):
    hook = build_message("user", visibility="user_only", hookEventName="Stop", hookResults=[result])
    reason = build_message("user", "Test it")
    write_session(home, build_header(), *CHAT, hook, reason, build_message("assistant", "B"), reason)
    assert [turn.role for turn in home.decode("droid").sessions["s1"][2:]] == ["system", "system", "assistant", "user"]


def test_automated_and_hidden_messages_and_provider(home):
    write_session(
        home,
        build_header(),
        build_message("user", "Write the wiki", userMessageSource="wiki-generation"),
        build_message("user", "Go on", isUserVisible=False),
        build_message("user", "a", userMessageSource="slack"),
        build_message("assistant", "A", apiProvider="bedrock"),
    )
    turns = home.decode("droid").sessions["s1"]
    assert [turn.event or turn.text for turn in turns] == ["task", "context", "a", "A"]
    assert turns[-1].provider == "bedrock"


def test_forks_side_questions_and_children(home):
    write_session(
        home,
        build_header("fork", parent="s1", forkedAtMessageId="m2"),
        *CHAT,
        build_message("assistant", "B"),
        output=5,
    )
    write_session(home, build_header("child", callingSessionId="s1", callingToolUseId="t"), *CHAT)
    home.write_file(
        ".factory/sessions/btw/side.jsonl", [build_header("side", parent="s1", callingSessionId="s1"), *CHAT]
    )
    sessions = home.decode("droid").sessions
    links = {id: (turns[0].parent_session_id, turns[0].origin_session_id) for id, turns in sessions.items()}
    assert links == {"fork": (None, "s1"), "child": ("s1", None), "side": (None, "s1")}
    assert ([turn.inherited for turn in sessions["fork"]], sum_output_tokens(sessions["fork"])) == (
        [True, True, False, False],
        5,
    )


def test_totals_are_counted_once_after_growth_and_compaction(home, cli):
    write_session(home, build_header(), *CHAT, output=10)
    cli.export()
    write_session(home, build_header(), *CHAT, build_message("user", "b"), build_message("assistant", "B"), output=25)
    write_session(
        home, build_header("s2", parent="s1"), {"type": "compaction_state", "summaryText": "So far"}, *CHAT, output=32
    )
    assert {id: sum_output_tokens(turns) for id, turns in export_turns(cli).items()} == {"s1": 25, "s2": 7}


def test_external_output_is_read_only_from_the_store(home):
    home.write_file(".factory/artifacts/tool-outputs/t1.log", "whole")
    notes = ["cut, saved to: /old/.factory/artifacts/tool-outputs/t1.log", "Full command output saved to: /tmp/x.log"]
    write_session(
        home, build_header(), build_message("user", *({"type": "tool_result", "content": note} for note in notes))
    )
    assert [(result.output, result.details) for result in get_tool_results(home.decode("droid").sessions["s1"])] == [
        ("whole", {"preview": notes[0]}),
        (notes[1], {"pruned": True}),
    ]


def test_corrupt_header_does_not_drop_messages(home):
    content = {"type": "message", "message": {"role": "user", "content": "Hi"}}
    home.write_file(".factory/sessions/app/s9.jsonl", [{"type": None}, content])
    assert get_prompts(home.decode("droid").sessions["s9"]) == ["Hi"]


@pytest.mark.parametrize("resumed_to", [None, 28, 90])
def test_carried_over_totals_stay_subtracted_when_previous_session_changes(home, cli, resumed_to):
    continued = build_header("s2", parent="s1"), {"type": "compaction_state", "summaryText": "So far"}, *CHAT
    write_session(home, build_header(), *CHAT, output=25)
    write_session(home, *continued, output=32)
    cli.export()
    if resumed_to:
        write_session(home, build_header(), *CHAT, output=resumed_to)
    else:
        for path in (cli.home / SESSION_DIRECTORY).glob("s1.*"):
            path.unlink()
    assert sum_output_tokens(export_turns(cli)["s2"]) == 7
    write_session(home, *continued, build_message("user", "b"), build_message("assistant", "B"), output=40)
    assert sum_output_tokens(export_turns(cli)["s2"]) == 15
    assert cli.run("stats", "--json").json["total"]["usage"]["output"] == (resumed_to or 25) + 15


@pytest.mark.parametrize("blocks", [[], [{"type": "thinking", "thinking": "Hmm"}]])
def test_reasoning_is_exported_once_from_either_place(home, blocks):
    write_session(home, build_header(), build_message("assistant", *blocks, "A", chatCompletionReasoningContent="Hmm"))
    assert home.decode("droid").turns[0].reasoning == "Hmm"
