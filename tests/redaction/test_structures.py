"""Secrets that only their context identifies, tested through every output of the command line."""

import base64
import random
import textwrap

import pytest

from tests.fake_secrets import MARGINS, add_margin, build_case, expand_shape, generate_multiline_cases
from tests.password_contexts import CONTEXTS, generate_password_cases
from tests.sessions import ClaudeSessionBuilder
from tests.support import get_tool_calls, get_tool_results, read_all_files, read_archive

CASES = list(generate_multiline_cases(0))
OLD_CASES = list(generate_multiline_cases(1))
SENTINEL = "sentinel"
SHOW_OPTIONS = (
    "-v",
    "-v --format markdown",
    "-v --json",
    "-v --format jsonl",
    f"--grep {SENTINEL} --excerpt-chars 9000",
)


def export_redacted(cli):
    cli.run("--all", "--redact", "--out", cli.root / "shared")
    return b"".join(read_all_files(cli.root / "shared").values()).decode()


def read_redacted_turns(cli):
    return read_archive(cli.root / "shared")["s1"]


def find_leaks(cli, cases):
    cli.export()
    outputs = {options: cli.run("show", "s1", *options.split()).out for options in SHOW_OPTIONS}
    outputs["search"] = cli.run("search", SENTINEL, "--tools", "--excerpt-chars", 9000).out
    outputs["Markdown"] = "".join(path.read_text("utf-8") for path in cli.out.rglob("*.md"))
    outputs["--redact"] = export_redacted(cli)
    assert all(SENTINEL in text for text in outputs.values())
    return [(output_name, case.label) for output_name, text in outputs.items() for case in cases if case.leaks_in(text)]


@pytest.fixture
def chat(cli):
    return ClaudeSessionBuilder(cli).add_user_message(SENTINEL)


@pytest.mark.parametrize("diff_marker", "+- ")
def test_patch_lines_are_scanned_together_and_remain_a_list(cli, chat, diff_marker):
    patches = [add_margin(case.text, diff_marker) for case in CASES]
    for lines in patches:
        chat.add_tool_call("Edit", {"file_path": "a"}, "ok", toolUseResult={"structuredPatch": [{"lines": lines}]})
    chat.save()
    assert find_leaks(cli, CASES) == []
    exported = [
        result["details"]["structuredPatch"][0]["lines"] for result in get_tool_results(read_redacted_turns(cli))
    ]
    assert [[line[0] for line in lines] for lines in exported] == [[diff_marker] * len(lines) for lines in patches]


def test_notebook_lines_are_scanned_together_and_keep_line_endings(cli, chat):
    cells = [[line + "\n" for line in case.text.split("\n")] for case in CASES]
    for source in cells:
        chat.add_tool_call("mcp__notebook__add", {"cell": {"source": [f"# {SENTINEL}\n", *source]}}, "ok")
    chat.save()
    assert find_leaks(cli, CASES) == []
    exported = [call["input"]["cell"]["source"][1:] for call in get_tool_calls(read_redacted_turns(cli))]
    assert [[line[-1] for line in source] for source in exported] == [["\n"] * len(source) for source in cells]


@pytest.mark.parametrize("margin", ["cat -n", "arrow", "bar", "grep -rn", "grep -A", "added"])
@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case.label)
def test_output_with_line_prefix_is_redacted(cli, chat, margin, case):
    output = "\n".join(add_margin(f"{SENTINEL}\n{case.text}", MARGINS[margin]))
    chat.add_tool_call("Bash", {"command": "look"}, output).save()
    assert find_leaks(cli, [case]) == []


def test_old_and_new_values_of_an_edit_are_redacted(cli, chat):
    for old, new in zip(OLD_CASES, CASES, strict=True):
        chat.add_tool_call("Edit", {"file_path": "a", "old_string": old.text, "new_string": new.text}, "ok")
    chat.save()
    assert find_leaks(cli, CASES + OLD_CASES) == []


def test_truncation_between_name_and_value_does_not_leak(cli, chat):
    filler = "plain line\n"
    for case in CASES:
        for distance in range(4, 18):
            text = f"{filler * distance}{case.text}\n{filler * 900}{case.text}\n{filler * (distance - 4)}end"
            chat.add_tool_call("Bash", {"command": "look"}, "\n".join(add_margin(text, MARGINS["arrow"])))
    chat.save()
    cli.export()
    page = "".join(path.read_text("utf-8") for path in cli.out.rglob("*.md"))
    assert page.count("characters cut") == 14 * len(CASES)
    assert [case.label for case in CASES if case.leaks_in(page)] == []


@pytest.mark.parametrize(("label", "value"), [("name", "value"), ("key", "value"), ("Name", "Value")])
def test_value_named_by_sibling_field_is_redacted(cli, chat, label, value):
    case = build_case("", label, "§", expand_shape("hunter{d6}", random.Random(0)))
    chat.add_tool_call("mcp__browser__fill", {label: "password", value: case.secret, "form": SENTINEL}, "ok")
    chat.add_tool_call("mcp__browser__fill", {value: case.secret, label: "password"}, "ok").save()
    assert find_leaks(cli, [case]) == []


@pytest.mark.parametrize("width", [64, 76])
@pytest.mark.parametrize("margin", ["none", "cat -n", "arrow", "grep -rn", "added", "removed", "unchanged"])
def test_wrapped_base64_is_removed_from_redacted_export(cli, chat, width, margin):
    payload = build_case("", "base64", "§", base64.b64encode(random.Random(0).randbytes(1000)).decode())
    lines = add_margin("\n".join(["before:", *textwrap.wrap(payload.secret, width), "and after"]), MARGINS[margin])
    for line_break in ("\n", "\r\n", "\\n"):
        chat.add_tool_call("Bash", {"command": "base64 a"}, line_break.join(lines), toolUseResult={"lines": lines})
    chat.save()
    assert not payload.leaks_in(export_redacted(cli))
    for result in get_tool_results(read_redacted_turns(cli)):
        assert result["output"].startswith(lines[0])
        assert result["output"].endswith(lines[-1])
        assert len(result["details"]["lines"]) == len(lines)


def test_hashes_and_paths_remain_in_redacted_export(cli, chat):
    rng = random.Random(0)
    hashes = "\n".join(expand_shape("{h64}", rng) for _ in range(9))
    paths = "\n".join(["application/components/navigation/sidebar/elements/buttons/primary/index"] * 9)
    chat.add_tool_call("Bash", {"command": "a"}, hashes).add_tool_call("Bash", {"command": "b"}, paths).save()
    export_redacted(cli)
    assert [result["output"] for result in get_tool_results(read_redacted_turns(cli))] == [hashes, paths]


@pytest.mark.parametrize("diff_marker", ["", "+"])
def test_tool_input_lines_are_scanned_together(cli, chat, diff_marker):
    for case in CASES:
        chat.add_tool_call("mcp__files__put", {"note": SENTINEL, "lines": add_margin(case.text, diff_marker)}, "ok")
    field = build_case("", "value first", "§", expand_shape("hunter{d6}", random.Random(0)))
    chat.add_tool_call("mcp__cloud__set", {"note": SENTINEL, "Value": field.secret, "Name": "password"}, "ok").save()
    assert find_leaks(cli, [*CASES, field]) == []


@pytest.mark.parametrize("group", CONTEXTS)
def test_human_chosen_passwords_reach_no_output(cli, chat, group):
    cases = [case for case in generate_password_cases(0) if case.group == group and case.label.startswith("{a13}")]
    for case in cases:
        chat.add_user_message(case.text).add_tool_call("Bash", {"command": "look"}, case.text)
    chat.save()
    assert cases
    assert find_leaks(cli, cases) == []
