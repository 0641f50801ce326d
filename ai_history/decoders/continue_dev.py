"""Decoder for Continue: one JSON document per session, written by the CLI or an editor extension."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    get_dict,
    get_nested,
    get_records,
    get_str,
    match_command_template,
    parse_embedded_json,
    read_json,
    read_sidecar_json,
    split_content,
)

VERSION = 2
INDEX_FILE = "sessions.json"
PLACEHOLDER_TITLES = ("New Session", "Untitled Session")
AUTO_CONTINUE_TEXT = "continue"  # the CLI sends it when the model stops in a compacted turn
# The expansions that the CLI stores for its built-in commands.
COMMAND_TEMPLATES = {
    r"Please analyze this repository and create a comprehensive AGENTS\.md file, along with a custom slash": "/init",
    r"\s*# Overview\n\nThe user wants to import skills\.\n\n"
    r"User-provided skill identifier:\n([^\n]*)": r"/import-skill \1",
    r'Load the skill using the \*\*Skills\*\* tool and then set the \S+ parameter to "([^\n]*)"': r"/skill-\1",
}
REVIEW_PATTERN = (
    r"(?s)(?:## Agent Instructions\n.*\n)?You are a code review agent\. Your job is to review ONLY the changed"
)
CODE_BLOCK_TYPES = ("code-block", "codeBlock")
IS_ERROR_BY_STATUS = {"done": False, "errored": True, "canceled": True}  # any other status is unfinished
SESSION_FIELDS = FieldTable(consumed="sessionId workspaceDirectory history")
STATE_FIELDS = FieldTable(
    consumed="toolCallId output.content toolCall.id toolCall.function.name toolCall.function.arguments",
    encoded="toolCall.type",
    duplicate="parsedArgs processedArgs",
    bookkeeping="tool",
)
ITEM_FIELDS = FieldTable(
    consumed="""conversationSummary reasoning.text contextItems.content message.toolCallId
        message.toolCalls.id message.toolCalls.function.name message.toolCalls.function.arguments""",
    encoded="message.id message.role message.toolCalls.type",
    duplicate="editorState promptLogs.prompt promptLogs.completion promptLogs.completionOptions.tools",
    opaque="message.signature message.redactedThinking message.metadata.encrypted_content",
    nested={"message.content": CONTENT_FIELDS, "toolCallStates": STATE_FIELDS, "toolCallState": STATE_FIELDS},
)


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    indexes: dict[Path, dict[str, str]] = {}
    for path in context.find_files("sessions/*.json"):
        if path.name != INDEX_FILE:
            with catch_errors(path):
                if path.parent not in indexes:
                    indexes[path.parent] = context.read_cached(path.with_name(INDEX_FILE), _read_start_times)
                yield Source(
                    path.stem,
                    path,
                    context.read_cached(path, _read_workspace),
                    metadata={"started": indexes[path.parent].get(path.stem)},
                )


def _read_start_times(path: Path) -> dict[str, str]:
    return {
        get_str(entry, "sessionId"): str(entry.get("dateCreated")) for entry in get_records(read_sidecar_json(path))
    }


def _read_workspace(path: Path) -> str:
    return get_str(read_json(path), "workspaceDirectory")


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    session = read_json(source.path)
    if not isinstance(history := get_nested(session, "history"), list):
        raise ValueError("expected a `history` list")
    builder = TranscriptBuilder(source)
    builder.started_at, builder.model = source.metadata["started"], session.get("chatModelTitle")
    builder.title = None if session.get("title") in PLACEHOLDER_TITLES else session.get("title")
    builder.add_session_metadata(session, SESSION_FIELDS)
    follows_compaction = False
    for item in history:
        with builder.guard_record(item, ITEM_FIELDS):
            message, summary = item["message"], item.get("conversationSummary")
            if summary and summary == message.get("content"):  # a CLI summary, which replaced the earlier turns
                follows_compaction = True
            elif follows_compaction and _is_auto_continue(builder, message):
                follows_compaction = False
                builder.add_event("context", AUTO_CONTINUE_TEXT)
            else:
                follows_compaction = follows_compaction and message["role"] != "user"
                _add_item(builder, item, message)
            if summary:
                builder.add_event("compaction", summary)
    yield builder


def _is_auto_continue(builder: TranscriptBuilder, message: Record) -> bool:
    """Return True for the CLI's unmarked `continue`, which only follows a response without tool calls."""
    last_turn = builder.turns[-1]
    has_stopped = last_turn.role == "assistant" and not last_turn.tool_calls
    return has_stopped and (message["role"], message.get("content")) == ("user", AUTO_CONTINUE_TEXT)


def _add_item(builder: TranscriptBuilder, item: Record, message: Record) -> None:
    match message["role"]:
        case "user":
            _add_prompt(builder, item, message)
        case "assistant":
            _add_response(builder, item, message)
        case "thinking":
            if not message.get("redactedThinking"):
                builder.append_reasoning(
                    builder.get_or_add_response(turn_id=message.get("id")), split_content(message["content"])[0]
                )
        case "tool":
            call_id = message.get("toolCallId")
            if not builder.find_tool_results(call_id):
                builder.add_tool_result(
                    call_id, message.get("content") or _join_contents(get_records(item, "contextItems"))
                )
        case "system":
            builder.add_event("notice", split_content(message["content"])[0], turn_id=message.get("id"))
        case _:
            builder.add_unknown_record(item)


def _join_contents(items: list[Record]) -> str:
    return "\n\n".join(filter(None, (get_str(item, "content") for item in items)))


def _add_prompt(builder: TranscriptBuilder, item: Record, message: Record) -> None:
    """Add a prompt, rebuilt from `editorState` because an extension expands code and templates in `content`."""
    sent_text, images = split_content(message["content"])
    context_items, nodes = get_records(item, "contextItems"), get_records(item, "editorState", "content")
    if not nodes and re.match(REVIEW_PATTERN, sent_text):  # generated by `cn review`
        builder.add_event("context", sent_text, turn_id=message.get("id"))
        return
    typed_text = (
        _render_editor_nodes(nodes) if nodes else match_command_template(sent_text, COMMAND_TEMPLATES) or sent_text
    )
    expanded_text = "" if sent_text.strip() == typed_text.strip() else sent_text
    referenced_items = (
        *(get_nested(node, "attrs", "item") for node in nodes if node.get("type") in CODE_BLOCK_TYPES),
        *context_items,
    )
    files = [
        get_str(referenced_item, "uri", "value")
        for referenced_item in referenced_items
        if get_nested(referenced_item, "uri", "type") == "file"
    ]
    if isinstance(item.get("editorState"), str):  # the CLI does not percent-encode
        files = [file.removeprefix("file://") for file in files]
    injected_context = "\n\n".join(filter(None, (expanded_text, _join_contents(context_items))))
    builder.add_prompt(
        typed_text,
        turn_id=message.get("id"),
        context_files=files,
        attachments=images,
        injected_context=injected_context,
    )


def _render_editor_nodes(nodes: list[Record]) -> str:
    commands = (get_str(node, "attrs", "item", "name") for node in nodes if node.get("type") == "prompt-block")
    paragraphs = (get_records(node, "content") for node in nodes if node.get("type") == "paragraph")
    text = "\n".join(filter(None, ("".join(map(_render_inline_node, children)) for children in paragraphs)))
    return " ".join(filter(None, (*(f"/{name.removeprefix('/')}" for name in commands if name), text)))


def _render_inline_node(node: Record) -> str:
    match node:
        case {"type": "mention" | "slashcommand", "attrs": {"renderInlineAs": str(text)} | {"label": str(text)}}:
            return text
        case {"type": "hardBreak"}:
            return "\n"
    return get_str(node, "text")


def _add_response(builder: TranscriptBuilder, item: Record, message: Record) -> None:
    """Add `item` to the open response. An extension stores a response as up to three items."""
    turn, usage = builder.get_or_add_response(turn_id=message.get("id")), get_dict(message, "usage")
    log = get_dict(item, "promptLogs", -1)
    logged_model = get_str(log, "modelTitle") or get_str(log, "completionOptions", "model")
    builder.set_model(turn, get_str(usage, "model") or logged_model or turn.model)
    builder.set_provider(turn, get_str(log, "modelProvider") or turn.provider)
    builder.append_reasoning(turn, get_nested(item, "reasoning", "text"))
    builder.append_text(turn, split_content(message.get("content"))[0])
    _set_usage(builder, turn, usage)
    states = get_records(item, "toolCallStates") or get_records([item.get("toolCallState")])
    calls = get_records(message, "toolCalls")
    call_ids = [call.get("id") for call in calls]
    for call in (*calls, *(get_dict(state, "toolCall") for state in states if state.get("toolCallId") not in call_ids)):
        name, arguments = (
            get_nested(call, "function", "name"),
            parse_embedded_json(get_nested(call, "function", "arguments")),
        )
        builder.add_tool_call(turn, call.get("id"), name, arguments, kind="read" if name == "view_diff" else None)
    for state in states:
        _add_result(builder, state)
    if turn.text or turn.tool_calls:
        builder.close_response()


def _set_usage(builder: TranscriptBuilder, turn: TurnDraft, usage: Record) -> None:
    def get_count(*key_paths: str) -> Any:
        return next(filter(None, (get_nested(usage, *key_path.split(".")) for key_path in key_paths)), None)

    cents = usage.get("cost_cents")
    builder.set_usage(
        turn,
        input=get_count("prompt_tokens", "promptTokens"),
        output=get_count("completion_tokens", "completionTokens"),
        cache_read=get_count("prompt_tokens_details.cached_tokens", "promptTokensDetails.cachedTokens"),
        cache_write=get_count("prompt_tokens_details.cache_write_tokens", "promptTokensDetails.cacheWriteTokens"),
        reasoning=get_count("completion_tokens_details.reasoning_tokens", "completionTokensDetails.reasoningTokens"),
        cost=cents / 100 if isinstance(cents, int | float) else None,
        # Only Anthropic's adapter adds this key, and it passes on a count without cached tokens.
        input_includes_cache="cache_read_tokens" not in get_dict(usage, "prompt_tokens_details"),
    )


def _add_result(builder: TranscriptBuilder, state: Record) -> None:
    output, is_error = _join_contents(get_records(state, "output")), IS_ERROR_BY_STATUS.get(get_str(state, "status"))
    if not output and not is_error:
        return  # unfinished, or a `tool` message has it
    details: Record = {}
    if is_error and (match := re.search(r"exit code (\d{1,10})", output[:200])):
        details["exitCode"] = int(match[1])
    if output.startswith("Successfully ") and (diff := output.partition("\nDiff:\n")[2]):
        details["diff"] = diff
    is_pruned = bool(re.match(r"\(previous \d+ \w+ truncated\)", output))
    builder.add_tool_result(state.get("toolCallId"), output, is_error=is_error, details=details, is_pruned=is_pruned)
