"""`blame` and `sessions --file`, on real repositories."""

import os
from datetime import timedelta
from unittest.mock import patch

import pytest

from ai_history import History, SessionQuery, UsageError
from tests.sessions import START, ClaudeSessionBuilder, build_github_token, run_git
from tests.support import read_all_files

HUMAN_LINE = "RATE = load_exchange_rate('EUR')\n"
BLOCK = "def refund(cents):\n    if cents < 0:\n        return 0\n\n    return round(cents * REFUND_SHARE)\n"


class Repository:
    def __init__(self, cli, name="app"):
        self.cli, self.root = cli, cli.root / name
        self.root.mkdir()
        self.run_git("init", "-q", "-b", "main")
        self.first_commit = self.commit_files({"pay.py": HUMAN_LINE}, hours=-5)

    def run_git(self, *arguments, hours=1):
        date = (START + timedelta(hours=hours)).isoformat()
        with patch.dict(os.environ, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date):
            return run_git(self.root, *arguments).strip()

    def write_files(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content, "utf-8")

    def commit_files(self, files, subject="Change the payments", hours=1):
        self.write_files(files)
        self.run_git("add", "-A")
        self.run_git("commit", "-qm", subject, hours=hours)
        return self.run_git("rev-parse", "HEAD")

    def start_session(self, id="s1", prompt="Add refunds", cwd=None, **options):
        return ClaudeSessionBuilder(self.cli, id, cwd or self.root, **options).add_user_message(prompt)

    def add_edit(self, session, old=HUMAN_LINE, new=HUMAN_LINE + BLOCK, name="pay.py", **options):
        arguments = {"file_path": os.path.join(session.cwd, name), "old_string": old, "new_string": new}
        return session.add_tool_call("Edit", arguments, "ok", **options).save()

    def add_write(self, session, name, content, **options):
        arguments = {"file_path": str(self.root / name), "content": content}
        return session.add_tool_call("Write", arguments, "ok", **options).save()

    def blame(self, *arguments):
        return self.cli.run("blame", "--json", *arguments, cwd=self.root).json["results"]

    def get_authors(self, name="pay.py"):
        """Return the session id of each attributed line number."""
        return {
            number: result["id"]
            for result in self.blame("--", name)
            for lines in result["lines"]
            for number in range(lines["firstLine"], lines["lastLine"] + 1)
        }


def add_command(session, command, output="", **options):
    return session.add_tool_call("Bash", {"command": command}, output, **options).save()


def expect_lines(first, last, id="s1"):
    return dict.fromkeys(range(first, last + 1), id)


@pytest.fixture
def repository(cli):
    return Repository(cli)


@pytest.fixture
def edited(repository):
    """A repository in which session s1 has added lines 2 to 6, which are not committed."""
    repository.session = repository.add_edit(repository.start_session(prompt="Hello").add_exchange("Add refunds"))
    repository.write_files({"pay.py": HUMAN_LINE + BLOCK})
    return repository


def test_result_has_the_turn_that_search_reports_and_its_prompt(edited, cli):
    commit = edited.commit_files({})
    [result] = edited.blame("pay.py:4")
    [hit] = cli.run("search", "REFUND_SHARE", "--json").json["results"]
    assert (result["id"], result["turn"], result["prompt"]) == ("s1", hit["matches"][0]["turn"], "Add refunds")
    assert result["evidence"] == [{"kind": "edit_text", "turn": result["turn"], "text": "return 0"}]
    assert result["lines"] == [{"path": "pay.py", "firstLine": 4, "lastLine": 4, "commit": commit}]


def test_uncommitted_block_is_attributed_without_its_context_or_any_write(edited):
    os.utime(edited.root / "pay.py")
    before = read_all_files(edited.root)
    assert edited.get_authors() == expect_lines(2, 6)
    assert edited.blame("pay.py:1") == []
    assert read_all_files(edited.root) == before


def test_line_that_an_agent_read_logged_and_committed_is_not_attributed(repository):
    commit = repository.commit_files({"pay.py": HUMAN_LINE + BLOCK}, "Add the refund")
    reader = repository.start_session("reader")
    reader.add_tool_call("Read", {"file_path": str(repository.root / "pay.py")}, HUMAN_LINE + BLOCK)
    add_command(reader, "git log --oneline", f"{commit[:7]} Add the refund")
    add_command(repository.start_session(), "git commit -am 'Add the refund'", f"[main {commit[:7]}] Add the refund")
    assert repository.blame("pay.py") == []
    [result] = repository.blame("--commit", commit)
    assert (result["id"], result["lines"], result["evidence"][0]["kind"]) == ("s1", [], "commit_hash")


@pytest.mark.parametrize("source", ["read", "result", "commit"])
def test_rewriting_a_file_does_not_claim_its_existing_lines(repository, source):
    session, options = repository.start_session(), {}
    if source == "read":
        session.add_tool_call("Read", {"file_path": str(repository.root / "new.py")}, f"     1→{HUMAN_LINE}")
    elif source == "result":
        options = {"toolUseResult": {"type": "update", "originalFile": HUMAN_LINE}}
    else:
        repository.commit_files({"new.py": HUMAN_LINE}, hours=-1)
    repository.add_write(session, "new.py", HUMAN_LINE + BLOCK, **options)
    repository.write_files({"new.py": HUMAN_LINE + BLOCK})
    assert repository.get_authors("new.py") == expect_lines(2, 6)


def test_moved_and_indented_lines_are_not_claimed(repository):
    session = repository.add_edit(repository.start_session(), HUMAN_LINE, "")
    repository.add_edit(session, "pass\n", f"if needs_exchange_rate:\n    {HUMAN_LINE}")
    repository.write_files({"pay.py": f"if needs_exchange_rate:\n    {HUMAN_LINE}"})
    assert repository.get_authors() == {1: "s1"}


def test_human_changes_and_copies_inside_a_block_are_not_attributed(edited):
    edited.commit_files({})
    changed_block = BLOCK.replace("cents < 0", "cents <= 0")
    copy = "def credit(cents):\n    return round(cents * REFUND_SHARE)\n        return 0\n"
    commit = edited.commit_files({"pay.py": HUMAN_LINE + changed_block + copy}, hours=2)
    assert edited.get_authors() == {2: "s1"} | expect_lines(4, 6)
    assert edited.blame("--commit", commit) == []


def test_common_code_of_a_discarded_edit_is_no_evidence(repository):
    common = "    connection = open_database(DEFAULT_URL)\n    connection.begin_transaction()\n"
    discarded = "".join(f"    insert_row(connection, 'row number {number}')\n" for number in range(9))
    repository.add_edit(repository.start_session(), new=f"{HUMAN_LINE}def seed():\n{common}{discarded}")
    repository.commit_files({"pay.py": f"{HUMAN_LINE}def purge():\n{common}    connection.purge()\n"})
    assert repository.get_authors() == {}


@pytest.mark.parametrize(("hours", "last_line"), [(2, 6), (900, 4)])
def test_rest_of_a_committed_edit_counts_only_if_committed_soon(edited, hours, last_line):
    edited.commit_files({"pay.py": HUMAN_LINE + BLOCK.partition("\n\n")[0] + "\n"})
    edited.commit_files({"pay.py": HUMAN_LINE + BLOCK}, hours=hours)
    assert edited.get_authors() == expect_lines(2, last_line)


def test_commit_that_rewrites_a_line_around_an_edit_is_not_attributed(repository):
    repository.add_edit(repository.start_session(), "load_exchange_rate", "fetch_current_rate")
    line = HUMAN_LINE.replace("load_exchange_rate", "fetch_current_rate")
    own_commit = repository.commit_files({"pay.py": line})
    later_commit = repository.commit_files({"pay.py": line.replace("EUR", "USD")}, hours=2)
    assert [result["id"] for result in repository.blame("--commit", own_commit)] == ["s1"]
    assert repository.blame("--commit", later_commit) == []


def test_latest_edit_of_a_line_wins(edited):
    session = edited.start_session("s2", start=START + timedelta(minutes=5))
    edited.add_edit(session, "round(cents", "math.floor(cents")
    edited.write_files({"pay.py": HUMAN_LINE + BLOCK.replace("round", "math.floor")})
    assert edited.get_authors() == expect_lines(2, 5) | {6: "s2"}


def test_short_fragment_is_completed_from_an_earlier_read(repository):
    session = add_command(repository.start_session(), "cat pay.py", HUMAN_LINE)
    repository.add_edit(session, "EUR", "USD")
    repository.write_files({"pay.py": HUMAN_LINE.replace("EUR", "USD") + "CURRENCY = 'USD'\n"})
    assert repository.get_authors() == {1: "s1"}


@pytest.mark.parametrize("rename", ["committed", "staged", "untracked"])
def test_rename_is_followed(edited, rename):
    edited.commit_files({})
    (edited.root / "pay.py").rename(edited.root / "paiement é.py")
    if rename == "committed":
        edited.commit_files({}, hours=2)
    elif rename == "staged":
        edited.run_git("add", "-A")
    assert edited.get_authors("paiement é.py") == expect_lines(2, 6)


def test_squash_and_rebase_keep_the_attribution(edited):
    edited.run_git("switch", "-qc", "feature")
    original = edited.commit_files({}, "Add the refund")
    add_command(edited.session, "git commit -a", f"[feature {original[:7]}] Add the refund")
    edited.run_git("switch", "-q", "main")
    edited.commit_files({"other.py": "pass\n"}, hours=2)
    edited.run_git("rebase", "-q", "main", "feature", hours=3)
    [result] = edited.blame("--commit", "feature")
    assert [evidence["kind"] for evidence in result["evidence"]] == ["edit_text", "commit_command"]
    edited.run_git("switch", "-q", "main")
    edited.run_git("merge", "-q", "--squash", "feature")
    edited.commit_files({}, "Refunds (#1)", hours=900)
    assert edited.get_authors() == expect_lines(2, 6)
    assert [result["id"] for result in edited.blame("--commit", "HEAD")] == ["s1"]


def test_equal_subject_at_another_time_is_no_evidence(repository):
    add_command(repository.start_session(), "git commit -qam 'Update the rates'")
    own_commit = repository.commit_files({"a.txt": "1\n"}, "Update the rates", hours=0.01)
    later_commit = repository.commit_files({"a.txt": "2\n"}, "Update the rates", hours=3)
    assert [result["evidence"][0]["kind"] for result in repository.blame("--commit", own_commit)] == ["commit_command"]
    assert repository.blame("--commit", later_commit) == []


def test_merge_commit_has_only_its_own_lines(edited):
    edited.run_git("switch", "-qc", "feature")
    edited.commit_files({})
    edited.run_git("switch", "-q", "main")
    edited.run_git("merge", "-q", "--no-ff", "feature", "-m", "Merge")
    assert edited.blame("--commit", "HEAD") == []


def test_boundary_commit_is_accepted_as_git_blame_prints_it(repository):
    repository.add_write(repository.start_session(start=START - timedelta(hours=6)), "pay.py", HUMAN_LINE)
    revision = repository.run_git("blame", "pay.py").split()[0]
    assert revision.startswith("^")
    assert [result["id"] for result in repository.blame("--commit", revision)] == ["s1"]


@pytest.mark.parametrize("directory", ["../linked", ".worktrees/linked"])
@pytest.mark.parametrize("is_removed", [False, True])
def test_session_in_another_worktree_is_found(repository, cli, directory, is_removed):
    worktree = (repository.root / directory).resolve()
    repository.run_git("worktree", "add", "-q", worktree)
    session = repository.add_edit(repository.start_session(cwd=worktree))
    (worktree / "pay.py").write_text(HUMAN_LINE + BLOCK)
    output = repository.run_git("-C", worktree, "commit", "-am", "Add the refund")
    add_command(session, "git commit -am 'Add the refund'", output)
    repository.run_git("merge", "-q", "linked")
    if is_removed:
        repository.run_git("worktree", "remove", worktree)
    assert repository.get_authors() == expect_lines(2, 6)
    assert [row["id"] for row in cli.run("sessions", "--json", "--file", "app/pay.py").json["results"]] == ["s1"]


def test_session_of_another_project_counts_only_for_files_of_this_one(repository, cli):
    repository.add_edit(repository.start_session("other", cwd=Repository(cli, "other").root))
    repository.add_edit(repository.start_session("deleted", cwd="/missing/app"))
    repository.write_files({"pay.py": HUMAN_LINE + BLOCK})
    assert repository.get_authors() == {}
    repository.add_edit(repository.start_session("outer", cwd=cli.root), name="app/pay.py")
    assert repository.get_authors() == expect_lines(2, 6, "outer")


def test_same_text_in_another_file_is_no_evidence(edited):
    edited.write_files({"lib/pay.py": BLOCK})
    assert edited.get_authors("lib/pay.py") == {}


def test_deleted_session_is_found_in_the_archive(edited, cli):
    cli.run("export", cwd=edited.root)
    edited.session.path.unlink()
    assert edited.get_authors() == expect_lines(2, 6)


@pytest.mark.parametrize("outcome", ["failed", "refused", "interrupted", "undone"])
def test_edit_without_effect_is_no_evidence(repository, outcome):
    session, line = repository.start_session(), "LIMIT = compute_refund_limit()\n"
    if outcome == "failed":
        repository.add_edit(session, new=line, error=True)
    elif outcome == "refused":
        add_command(session, f"cat >> pay.py <<'EOF'\n{line}EOF", "Permission was denied", error=True)
    elif outcome == "interrupted":
        repository.add_edit(session, name="other.py")
        repository.add_edit(session, new=line).records.pop()
        session.save()
    else:
        repository.add_edit(repository.add_edit(session, new=line), line, HUMAN_LINE)
    repository.commit_files({"pay.py": HUMAN_LINE + line})
    assert repository.get_authors() == {}


def test_abandoned_edit_counts_if_its_text_is_in_the_file(repository):
    session = repository.start_session(prompt="Hello").add_response("Hello")
    branch_point = session.records[-1]["uuid"]
    repository.add_edit(session.add_user_message("Add refunds"))
    session.add_user_message("Add credits", parentUuid=branch_point).add_response("No").save()
    assert repository.blame("pay.py") == []
    repository.write_files({"pay.py": HUMAN_LINE + BLOCK})
    [result] = repository.blame("pay.py")
    assert (result["prompt"], result["active"]) == ("Add refunds", False)


def test_heredoc_counts_although_a_later_command_failed(repository):
    script = f"cd lib && cat > new.py <<'EOF'\n{BLOCK}EOF\npytest"
    add_command(repository.start_session(), script, "Exit code 1\n1 failed", error=True)
    repository.write_files({"lib/new.py": BLOCK})
    assert repository.get_authors("lib/new.py") == expect_lines(1, 5)


def test_child_session_leads_to_the_users_prompt(repository, cli):
    parent = repository.start_session("parent", "Ship refunds").add_response("Delegating")
    repository.add_edit(repository.start_session("child", "Write refund()", parent="parent", start=parent.now))
    parent.add_response("Waiting").add_exchange("Thanks").save()
    repository.write_files({"pay.py": HUMAN_LINE + BLOCK})
    [result] = repository.blame("pay.py:2")
    assert result["prompt"] == "Write refund()"
    assert result["userPrompt"] == {"id": "parent", "turn": 1, "text": "Ship refunds"}
    assert [session.id for session in History().list_sessions(SessionQuery(file=repository.root / "pay.py"))] == [
        "parent"
    ]


def test_sessions_file_lists_the_writers_under_every_name(edited, cli):
    edited.add_edit(edited.start_session("failed"), error=True)
    add_command(edited.start_session("reader"), "cat pay.py", BLOCK)
    add_command(edited.start_session("shell"), "echo '# end' >> pay.py")
    add_command(edited.start_session("generator"), "./generate > pay.py")
    edited.commit_files({})
    edited.run_git("mv", "pay.py", "billing.py")
    edited.commit_files({})
    rows = cli.run("sessions", "--json", "--file", "billing.py", cwd=edited.root).json["results"]
    assert sorted(row["id"] for row in rows) == ["generator", "s1", "shell"]


@pytest.mark.parametrize("name", ["a:1", "--output=x.py", ":(glob)*.py", 'a"b\tc.py'])
@pytest.mark.skipif(os.name == "nt", reason="invalid file names on Windows")
def test_special_file_name_is_a_literal_path(repository, name):
    repository.add_write(repository.start_session(), name, BLOCK)
    commit = repository.commit_files({name: BLOCK})
    assert repository.get_authors(name) == expect_lines(1, 5)
    assert repository.blame("--", f"{name}:2-3")[0]["lines"][0]["commit"] == commit
    assert repository.blame("--commit", commit)[0]["lines"][0]["path"] == name


@pytest.mark.parametrize(
    "arguments",
    [
        *([f"pay.py:{lines}"] for lines in ("", "0", "x", "3-1", "1-", "-1", "1,2", "99", "1-2-3")),
        *(
            [f"--commit={revision}"]
            for revision in ("--output=x", "HEAD..HEAD", "^HEAD", "0000000", "HEAD:pay.py", "x")
        ),
        *([], ["missing.py"], ["."], ["pay.py", "--commit", "HEAD"]),
    ],
)
def test_invalid_argument_is_a_usage_error(repository, cli, arguments):
    result = cli.run("blame", *arguments, cwd=repository.root, status=2)
    assert result.err and not result.out
    assert sorted(os.listdir(repository.root)) == [".git", "pay.py"]


def test_output_is_redacted_and_has_no_control_sequences(repository, cli):
    token, key_line = build_github_token(), "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    begin, end = (f"-----{word} PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
    content = f"TOKEN = '{token}' # \x1b[2J\n{begin}\n{key_line}\n{end}\n"
    repository.add_write(repository.start_session(prompt=f"Use {token} \x1b]0;title\x07"), "keys.py", content)
    repository.write_files({"keys.py": content})
    for number in (1, 3):
        output = cli.run("blame", f"keys.py:{number}", cwd=repository.root).out
        for text in (output, str(History().blame_file(repository.root / "keys.py", number).to_json())):
            assert "REDACTED" in text
            assert not any(secret in text for secret in (token, key_line, "\x1b", "\\x1b"))


def test_api_works_outside_the_repository_and_rebuilds_a_corrupt_cache(edited, cli):
    edited.commit_files({})
    report = History().blame_commit("HEAD", edited.root)
    assert (report.line_count, report.attributed_line_count) == (5, 5)
    for path in cli.cache.rglob("*.blame-*"):
        path.write_bytes(b"")
    assert History().blame_file(edited.root / "pay.py", 1, 99).results == report.results
    with pytest.raises(UsageError):
        History().blame_commit("HEAD\0", edited.root)


def test_file_outside_a_repository_is_attributed(cli):
    add_command(ClaudeSessionBuilder(cli, cwd=cli.root).add_user_message("Go"), f"cat > a.py <<EOF\n{BLOCK}EOF")
    (cli.root / "a.py").write_text(BLOCK)
    assert History().blame_file(cli.root / "a.py").attributed_line_count == 5
