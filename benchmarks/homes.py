"""Generated homes of Claude Code and Codex sessions, with the expected totals of their export."""

import base64
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ai_history.common.timestamps import format_timestamp
from benchmarks.content import ContentGenerator

START = datetime(2026, 3, 1, tzinfo=UTC)
SEARCH_TERM = "zanzibarite"  # in one session of a hundred


class Step(NamedTuple):
    """One model response, after a prompt if there is one."""

    prompt: str
    reasoning: str
    prose: str
    tool: str  # "", "shell", "read" or "edit"
    argument: str
    output: str


def generate_steps(
    content: ContentGenerator, step_count: int, totals: Counter[str], search_term: str = ""
) -> Iterator[Step]:
    draw_sample, has_prompt = content.random.random, True
    for number in range(step_count):
        prompt = (
            content.generate_prose(content.generate_size(250))
            + (f" {search_term}" if search_term and not number else "")
            if has_prompt
            else ""
        )
        has_prompt = number == step_count - 1 or draw_sample() < 0.15
        tool = "" if has_prompt else content.random.choice(("shell", "shell", "read", "read", "edit"))
        prose = (
            content.generate_answer(content.generate_size(1500))
            if has_prompt
            else content.generate_prose(content.generate_size(200)) * (draw_sample() < 0.35)
        )
        argument = (
            content.generate_code(content.generate_size(1200))
            if tool == "edit"
            else f"pytest -q tests/test_{number}.py"
        )
        output = {"": "", "edit": "The file has been updated."}.get(tool)
        output = content.generate_code(content.generate_size(2900, 1.4)) if output is None else output
        totals.update(prompts=bool(prompt), calls=bool(tool), output=len(output))
        yield Step(
            prompt,
            content.generate_prose(content.generate_size(600)) * (draw_sample() < 0.35),
            prose,
            tool,
            argument,
            output,
        )


def generate_claude_records(
    content: ContentGenerator, session_id: str, cwd: str, now: datetime, session: Iterator[Step]
) -> Iterator[Any]:
    parent = None

    def build_record(type: str, message: dict[str, Any], **extra_fields: Any) -> dict[str, Any]:
        nonlocal parent, now
        now += timedelta(seconds=content.generate_size(6))
        session_fields = {
            "isSidechain": False,
            "userType": "external",
            "cwd": cwd,
            "sessionId": session_id,
            "version": "2.1.200",
        }
        fields = {"parentUuid": parent, **session_fields, "gitBranch": "main", "type": type, "message": message}
        parent = content.generate_id()
        return fields | {"uuid": parent, "timestamp": format_timestamp(now), **extra_fields}

    for step in session:
        if step.prompt:
            yield build_record("user", {"role": "user", "content": step.prompt})
        call_id, path = f"toolu_{content.generate_id()[:23]}", f"{cwd}/src/module_{content.generate_size(20)}.py"
        name, arguments, tool_use_result = {
            "shell": ("Bash", {"command": step.argument}, {"stdout": step.output, "stderr": "", "interrupted": False}),
            "read": ("Read", {"file_path": path}, {"type": "text", "file": {"filePath": path, "content": step.output}}),
        }.get(step.tool) or ("Edit", change := _build_edit_input(path, step.argument), {"filePath": path, **change})
        signature = base64.b64encode(content.random.randbytes(450)).decode()
        blocks = [{"type": "thinking", "thinking": step.reasoning, "signature": signature}] * bool(step.reasoning)
        blocks += [{"type": "text", "text": step.prose}] * bool(step.prose)
        blocks += [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}] * bool(step.tool)
        usage = {"input_tokens": 9, "cache_creation_input_tokens": 800, "cache_read_input_tokens": 40_000}
        message = {
            "id": f"msg_{content.generate_id()[:23]}",
            "type": "message",
            "role": "assistant",
            "model": "claude-opus-4-8",
        }
        for block in blocks:
            content_fields = {"content": [block], "usage": usage | {"output_tokens": 300}}
            yield build_record("assistant", message | content_fields, requestId=message["id"].replace("msg_", "req_"))
        if step.tool:
            result = {"tool_use_id": call_id, "type": "tool_result", "content": step.output}
            yield build_record("user", {"role": "user", "content": [result]}, toolUseResult=tool_use_result)


def _build_edit_input(path: str, code: str) -> dict[str, str]:
    return {"file_path": path, "old_string": code[: len(code) // 2], "new_string": code[len(code) // 4 :]}


def generate_codex_records(
    content: ContentGenerator, session_id: str, cwd: str, now: datetime, session: Iterator[Step]
) -> Iterator[Any]:
    def build_record(kind: str, **payload: Any) -> dict[str, Any]:
        nonlocal now
        now += timedelta(seconds=content.generate_size(3))
        return {"timestamp": format_timestamp(now), "type": kind, "payload": payload}

    session_fields = {
        "originator": "codex_cli_rs",
        "cli_version": "0.128.0",
        "source": "cli",
        "git": {"branch": "main"},
    }
    yield build_record(
        "session_meta",
        id=session_id,
        timestamp=format_timestamp(now),
        cwd=cwd,
        **session_fields,
        base_instructions={"text": content.generate_prose(12_000)},
    )
    for number, step in enumerate(session, 1):
        if step.prompt:
            yield build_record(
                "turn_context", turn_id=content.generate_id(), cwd=cwd, model="gpt-5.5", approval_policy="never"
            )
            yield build_record(
                "response_item", type="message", role="user", content=[{"type": "input_text", "text": step.prompt}]
            )
            yield build_record("event_msg", type="user_message", message=step.prompt, images=[])
        if step.reasoning:
            encrypted_content = base64.b64encode(content.random.randbytes(900)).decode()
            summary = [{"type": "summary_text", "text": step.reasoning}]
            yield build_record("response_item", type="reasoning", summary=summary, encrypted_content=encrypted_content)
        if step.prose:
            yield build_record("event_msg", type="agent_message", message=step.prose)
            yield build_record(
                "response_item", type="message", role="assistant", content=[{"type": "output_text", "text": step.prose}]
            )
        call_id = f"call_{content.generate_id()[:23]}"
        if step.tool == "edit":
            patch = "*** Begin Patch\n*** Update File: src/module.py\n@@\n+" + step.argument.replace("\n", "\n+")
            yield build_record(
                "response_item",
                type="custom_tool_call",
                call_id=call_id,
                name="apply_patch",
                input=f"{patch}\n*** End Patch",
            )
            yield build_record("response_item", type="custom_tool_call_output", call_id=call_id, output=step.output)
        elif step.tool:
            arguments = orjson.dumps({"cmd": step.argument, "workdir": cwd}).decode()
            yield build_record(
                "response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call_id
            )
            execution = {"command": ["bash", "-lc", step.argument], "cwd": cwd, "exit_code": 0, "status": "completed"}
            yield build_record(
                "event_msg", type="exec_command_end", call_id=call_id, aggregated_output=step.output, **execution
            )
            yield build_record("response_item", type="function_call_output", call_id=call_id, output=step.output)
        last_usage = {
            "input_tokens": 40_000,
            "cached_input_tokens": 39_000,
            "output_tokens": 300,
            "total_tokens": 40_300,
        }
        total_usage = {name: tokens * number for name, tokens in last_usage.items()}
        yield build_record(
            "event_msg", type="token_count", info={"total_token_usage": total_usage, "last_token_usage": last_usage}
        )


def write_session(
    home: Path, seed: object, cwd: str, step_count: int, totals: Counter[str], *, is_codex: bool, search_term: str = ""
) -> Path:
    content = ContentGenerator(seed)
    session_id, now = content.generate_id(), START + timedelta(minutes=content.random.randrange(250_000))
    if is_codex:
        path = home / f".codex/sessions/{now:%Y/%m/%d}/rollout-{now:%Y-%m-%dT%H-%M-%S}-{session_id}.jsonl"
    else:
        path = home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in cwd) / f"{session_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for record in (generate_codex_records if is_codex else generate_claude_records)(
            content, session_id, cwd, now, generate_steps(content, step_count, totals, search_term)
        ):
            totals.update(records=1, bytes=file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)))
    modified_at = datetime.fromisoformat(record["timestamp"]).timestamp()
    os.utime(path, (modified_at, modified_at))
    totals.update(sessions=1, search_hits=bool(search_term))
    return path


def append_prompt(path: Path) -> None:
    """Append one prompt to the Claude Code transcript or Codex rollout at `path`."""
    lines = path.read_bytes().splitlines()
    last_record, text = orjson.loads(lines[-1]), f"Continue after line {len(lines)}."
    if "payload" in last_record:
        record = last_record | {"type": "event_msg", "payload": {"type": "user_message", "message": text}}
    else:
        fields = {"type": "user", "uuid": f"prompt-{len(lines)}", "parentUuid": last_record["uuid"]}
        record = last_record | fields | {"message": {"role": "user", "content": text}}
    with path.open("ab") as file:
        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def write_home(
    home: Path, seed: int, session_count: int = 800, mean_step_count: int = 93, project_count: int = 30
) -> Counter[str]:
    """Write about 500 MB with the defaults, and return the totals. Higher-numbered projects have fewer sessions."""
    content = ContentGenerator(seed)
    totals: Counter[str] = Counter()
    for number in range(project_count):
        (home / f"code/project-{number:02}/.git").mkdir(parents=True, exist_ok=True)
    for number in range(session_count):
        project = number if number < project_count else int((project_count - 1) * content.random.random() ** 2)
        cwd, search_term = str(home / f"code/project-{project:02}"), SEARCH_TERM * (number % 100 == 50)
        write_session(
            home,
            (seed, number),
            cwd,
            content.generate_size(mean_step_count),
            totals,
            is_codex=number % 5 < 2,
            search_term=search_term,
        )
    return totals
