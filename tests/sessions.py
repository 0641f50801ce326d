"""Builders of Claude Code sessions and git repositories, for tests of everything but decoders."""

import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from ai_history.common.timestamps import format_timestamp
from tests.store_files import write_store_file

START = datetime(2026, 7, 10, 10, tzinfo=UTC)


class ClaudeSessionBuilder:
    def __init__(self, cli, id="s1", cwd="/work/app", *, start=START, parent=None, home="", ids=None):
        self.cli, self.id, self.cwd, self.parent, self.now = cli, id, str(cwd), parent, start
        self.prefix = ids or id
        self.records = []
        self.count = 0
        name = f"{parent}/subagents/agent-{id}" if parent else id
        self.name = f"{home}.claude/projects/p/{name}.jsonl"
        self.path = cli.home / self.name

    def add(self, type, message=None, **fields):
        self.count += 1
        self.now += timedelta(seconds=8)
        record = {
            "type": type,
            "uuid": f"{self.prefix}-{self.count}",
            "parentUuid": next((known["uuid"] for known in reversed(self.records) if "uuid" in known), None),
            "sessionId": self.parent or self.id,
            "cwd": self.cwd,
            "gitBranch": "main",
            "isSidechain": bool(self.parent),
            "timestamp": format_timestamp(self.now),
        }
        self.records.append(record | ({"message": message} if message else {}) | fields)
        return self

    def add_user_message(self, content, **fields):
        return self.add("user", {"role": "user", "content": content}, **fields)

    def add_response(self, *blocks, model="model-one", tokens=(10, 5), message_id=None, **fields):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
        id = message_id or f"msg-{self.prefix}-{self.count}"
        return self.add("assistant", {"id": id, "model": model, "content": content, "usage": usage}, **fields)

    def add_tool_call(self, name, arguments, output, *, error=False, **fields):
        id = f"call-{self.prefix}-{self.count}"
        self.add_response({"type": "tool_use", "id": id, "name": name, "input": arguments})
        return self.add_user_message(
            [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": error}], **fields
        )

    def add_exchange(self, prompt, reply=None):
        return self.add_user_message(prompt).add_response(reply or f"Done: {prompt}")

    def set_title(self, title):
        self.records.append({"type": "custom-title", "customTitle": title})
        return self

    def save(self):
        self.cli.write_file(self.name, self.records)
        return self


def build_thinking_block(text):
    return {"type": "thinking", "thinking": text}


def run_git(directory, *arguments):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.quotePath=false")
    command = ["git", "-C", str(directory), *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def create_repository(directory):
    """Create a repository with one commit or, if git is not installed, an empty one."""
    directory.mkdir(parents=True, exist_ok=True)
    if not shutil.which("git"):
        for name in ("info", "objects", "refs/heads"):
            (directory / ".git" / name).mkdir(parents=True, exist_ok=True)
        for name, content in (("HEAD", "ref: refs/heads/main\n"), ("config", ""), ("description", "")):
            write_store_file(directory / ".git" / name, content)
        return directory
    run_git(directory, "init", "-q")
    run_git(directory, "commit", "-q", "--allow-empty", "-m", "start")
    return directory


def delete_repository(directory):
    """Delete `directory` recursively. Git's objects are read-only, which prevents their deletion on Windows."""
    for path in directory.rglob("*"):
        path.chmod(0o700)
    shutil.rmtree(directory)


def stage_all_files(directory):
    run_git(directory, "add", "-A")
    return run_git(directory, "diff", "--cached", "--name-only").splitlines()


def build_github_token(seed="a"):
    """Built here so that nothing shaped like a secret is committed."""
    return "gh" + "p_" + (seed + "K9xQ2mV7bN4cZ8wL1pR5tY3uH6jD0sF2gB7e")[:36]
