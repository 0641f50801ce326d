"""Edits of every tool's input shape, patches and shell commands become the same hunks."""

import pytest

from ai_history.model.edits import iter_search_replace_edits, parse_edit_input, parse_edit_result
from ai_history.model.shell_edits import iter_shell_edits
from ai_history.writers.edits import format_edit_input

ENVELOPE = "*** Begin Patch\n*** Update File: a.py\n@@ def f\n-old\n+new\n*** End Patch\n"
UNIFIED_DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n"
BLOCK = "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE"
REPLACED = [("a.py", ["-old", "+new"])]


def list_changes(edits):
    return [(hunk.path, hunk.lines) for edit in edits for hunk in edit.list_hunks()]


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "a.py", "old_string": "old", "new_string": "new"},
        {"TargetFile": "a.py", "ReplacementChunks": [{"TargetContent": "old", "ReplacementContent": "new"}]},
        {"path": "a.py", "before": "old", "after": "new"},
        {"path": "a.py", "old_str_1": "old", "new_str_1": "new", "old_str_start_line_number_1": 1},
        {"file": "a.py", "originalContent": "old", "modifiedContent": "new"},
        {"file_path": "a.py", "content": [{"old_str": "old", "new_str": "new"}]},
        {"diffs": [{"file_path": "a.py", "search": "old", "replace": "new"}]},
        {"path": "a.py", "diff": BLOCK.replace("SEARCH\n", "SEARCH\n:start_line:3\n-------\n")},
        {"path": "a.py", "diff": BLOCK.replace("<", "-").replace(">", "+")},
        {"changes": [{"path": "a.py", "diff": "@@ -1 +1 @@\n-old\n+new\n"}]},
        {"command": ["apply_patch", ENVELOPE]},
        'await tools.apply_patch("' + ENVELOPE.replace("\n", "\\n") + '")',
        UNIFIED_DIFF,
    ],
)
def test_input_shape_is_normalized(arguments):
    assert list_changes(parse_edit_input(arguments)) == REPLACED
    assert "-old\n+new" in format_edit_input(arguments)[0]


def test_line_numbers_are_removed_from_a_recorded_diff():
    assert list_changes(parse_edit_result({"diff": "-9|old\n+9|new"}, "a.py")) == REPLACED


def test_block_in_a_response_takes_its_path_from_the_line_above():
    assert list_changes(iter_search_replace_edits(f"Fixed.\n\na.py\n```python\n{BLOCK}\n```")) == REPLACED


def test_changed_lines_that_resemble_file_headers_stay_in_the_hunk():
    patch = "--- a/a.sql\n+++ b/a.sql\n@@ -1 +1 @@\n--- x\n+++ y\n--- a/b\n+++ b/b\n@@ -0,0 +1 @@\n+z\n"
    assert list_changes(parse_edit_input(patch)) == [("a.sql", ["--- x", "+++ y"]), ("b", ["+z"])]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat > a.py <<'EOF'\nit's $HOME > b\nEOF\npytest > log", [("a.py", ["+it's $HOME > b"])]),
        ('F="a b"; cat <<EOF | tee -a "$F" >/dev/null\n\\$x\nEOF', [("a b", ["+$x"])]),
        ("printf '%s\\n' x y >> a.py && echo z > b", [("a.py", ["+x", "+y"]), ("b", ["+z"])]),
        ("sed -i '' 's/old/new/' a.py", REPLACED),
        (f"apply_patch <<'P'\n{ENVELOPE}P", REPLACED),
        (f"git apply <<'P'\n{UNIFIED_DIFF}P", REPLACED),
        ("python3 - <<'P'\np='a.py'\ns=open(p).read().replace('old','new')\nopen(p,'w').write(s)\nP", REPLACED),
        (
            "python - <<'P'\ndef f(p,a,b): p.write_text(p.read_text().replace(a,b))\nf(Path('a.py'),'old','new')\nP",
            REPLACED,
        ),
        ("python3 - <<'P'\nprint(open('a.py').read().replace('old','new'))\nP", []),
        ('git commit -m "$(cat <<\'EOF\'\nSay "echo x > a.py"\nEOF\n)"', []),
        (f"git apply --check <<'P'\n{UNIFIED_DIFF}P", []),
        ("cat b.py > a.py; echo 'x > a.py'; echo y >&2; sed 's/old/new/' a.py # echo x > a.py", []),
    ],
)
def test_shell_command_is_normalized(script, expected):
    assert list_changes(edit for _, edit in iter_shell_edits(script)) == expected
