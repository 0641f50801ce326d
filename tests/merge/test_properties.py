"""Over random sequences of append, rewrite, prune, delete and export, nothing exported disappears or doubles."""

import copy
import os
import random
from pathlib import Path

import pytest

from ai_history.decoders.base import Source, TranscriptBuilder
from ai_history.decoders.base.finalize import finalize_transcript
from ai_history.decoders.base.session_usage import add_session_usage
from ai_history.merge.sessions import merge_sessions
from tests.sessions import ClaudeSessionBuilder

ROUNDS = int(os.environ.get("PYTEST_ROUNDS", "1"))


def decoded(store, *, ids, times):
    transcript = TranscriptBuilder(Source("s", Path(__file__)))
    for item in store:
        at, id = 1_780_000_000 + item["n"] if times else None, f"id{item['n']}" if ids else None
        if item["role"] == "user":
            transcript.add_prompt(item["text"], at, turn_id=id)
        else:
            transcript.append_text(turn := transcript.add_response(at, turn_id=id), item["text"])
            if "output" in item:
                call = transcript.add_tool_call(turn, None, "shell", {"command": "make"})
                transcript.add_tool_result(call, item["output"], is_pruned=item["output"] == "[pruned by the agent]")
    return finalize_transcript(transcript, "any", 1, None, ())


def change(store, counter, rng):
    match rng.choice(["append"] * 4 + ["stream", "stream", "rewrite", "behead", "truncate", "prune", "delete"]):
        case "append" | "rewrite" as how:
            if how == "rewrite":
                store.clear()
            prompt, reply = next(counter), next(counter)
            store.append({"n": prompt, "role": "user", "text": rng.choice(["yes", "yes", f"<prompt {prompt}>"])})
            store.append({"n": reply, "role": "assistant", "text": f"<reply {reply}>"})
            if rng.random() < 0.5:
                store[-1]["output"] = f"<output {reply}>"
        case "stream" if store:
            store[-1]["text"] += " more"
        case "behead":
            del store[: 2 * rng.randrange(3)]
        case "truncate":
            del store[2 * rng.randrange(4) :]
        case "prune":
            for item in store:
                if "output" in item and rng.random() < 0.5:
                    item["output"] = rng.choice(["", "[pruned by the agent]"])
        case "delete":
            store.clear()


@pytest.mark.parametrize(("ids", "times"), [(True, True), (True, False), (False, True), (False, False)])
def test_merging_keeps_everything_once_and_in_order(ids, times):
    for seed in range(150 * ROUNDS):
        rng, counter = random.Random(seed), iter(range(1, 10_000))
        store, archive, exported = [], [], {}
        for _ in range(25):
            change(store, counter, rng)
            if rng.random() < 0.5:
                continue
            fresh = decoded(store, ids=ids, times=times)
            archive = merge_sessions(archive, copy.deepcopy(fresh)).turns
            assert merge_sessions(archive, fresh).turns == archive, seed
            for item in store:
                known = exported.get(item["n"], {})
                exported[item["n"]] = item | ({"output": known["output"]} if "<" in known.get("output", "") else {})
            expected = [exported[n] for n in sorted(exported)]
            assert [turn.text for turn in archive] == [item["text"] for item in expected], seed
            outputs = [result.output for turn in archive for result in turn.tool_results if "<" in result.output]
            assert outputs == [item["output"] for item in expected if "<" in item.get("output", "")], seed
            assert len({turn.id for turn in archive}) == len(archive), seed


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_the_same_through_the_command_line(cli, seed):
    rng, chat, text = random.Random(seed), ClaudeSessionBuilder(cli), []
    for step in range(12):
        match rng.choice(["append", "append", "rewrite", "prune", "delete"]):
            case "append" | "rewrite" as how:
                if how == "rewrite":
                    chat.records.clear()
                chat.add_user_message("yes").add_tool_call("Bash", {"command": "make"}, f"output {step}").add_response(
                    f"reply {step}"
                ).save()
                text += ["yes", f"output {step}", f"reply {step}"]
            case "prune":
                for record in chat.records[2::4]:
                    record["message"]["content"][0]["content"] = ""
                chat.save()
            case "delete":
                chat.records.clear()
                chat.path.unlink(missing_ok=True)
        turns = cli.export().get("s1", [])
        assert [turn["text"] or turn["toolResults"][0]["output"] for turn in turns] == text


def test_usage_stored_for_the_session_is_not_counted_again_when_a_turn_is_deleted():
    def session(responses, total):
        transcript = TranscriptBuilder(Source("s", Path(__file__)))
        for number in responses:
            transcript.set_usage(transcript.add_response(1_780_000_000 + number, turn_id=f"r{number}"), output=10)
        add_session_usage(transcript, "s", output=total - 10 * len(responses))
        return finalize_transcript(transcript, "any", 1, None, ())

    archive = merge_sessions(session([1, 2], 25), session([1, 3], 35)).turns
    assert [turn.usage.output for turn in archive] == [10, 10, 10, 5]
    assert merge_sessions(archive, session([1, 3], 35)).turns == archive


def test_a_short_prompt_with_the_same_reply_is_one_whatever_lies_between():
    def session(*notices):
        transcript = TranscriptBuilder(Source("s", Path(__file__)))
        transcript.add_prompt("Go")
        for notice in notices:
            transcript.add_event("notice", notice)
        transcript.append_text(transcript.add_response(), "Gone.")
        return finalize_transcript(transcript, "any", 1, None, ())

    assert merge_sessions(session("Slow"), session()).turns == session("Slow")
