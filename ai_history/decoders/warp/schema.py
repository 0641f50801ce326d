"""Conversion of Warp's protobuf messages to JSON objects. A field that the schema lacks is kept under its number."""

import re
import struct
from binascii import b2a_base64
from functools import cache
from typing import Any

from ai_history.decoders.base import ProtobufMessage, Record

MAX_GUESSED_DEPTH = 12
# Each field is `number:name`, then `*` if it is repeated and `=type` unless it is a string or an integer.
# `=?` is a message without a declared schema.
SCHEMA = {
    "Task": "1:id 2:description 3:dependencies=Dependencies 5:messages*=Message 6:summary 8:server_data",
    "Dependencies": "1:parent_task_id",
    "Message": """1:id 11:task_id 13:request_id 14:timestamp=Time 7:server_message_data 8:citations*=?
        29:fetched_memories*=? 2:user_query=UserQuery 3:agent_output=Text 4:tool_call=ToolCall
        5:tool_call_result=ToolResult 6:server_event=Payload 9:system_query=SystemQuery 10:update_todos=?
        15:agent_reasoning=Reasoning 16:summarization=Summarization 17:code_review=? 18:update_review_comments=?
        19:web_search=? 20:web_fetch=? 21:debug_output=Text 22:artifact_event=? 23:invoke_skill=InvokeSkill
        24:messages_received_from_agents=? 25:model_used=Model 26:events_from_agents=?
        27:passive_suggestion_result=? 28:orchestration_config_snapshot=? 30:request_metadata=RequestMetadata""",
    "Time": "1:seconds 2:nanos",
    "Text": "1:text",
    "Payload": "1:payload",
    "Error": "1:message",
    "Reasoning": "1:reasoning 2:finished_duration=Time",
    "Summarization": "1:conversation_summary=Summary 2:finished_duration=Time 3:tool_call_result_summary=?",
    "Summary": "1:summary 2:token_count",
    "Model": "1:model_id 2:model_display_name 3:is_fallback 4:prompt_cache_expires_at=Time",
    # Prompts
    "UserQuery": "1:query 2:context=Context 3:referenced_attachments*=? 4:mode=? 5:intended_agent 6:origin=Origin",
    "Origin": """1:warp_client=? 2:external_platform=? 3:parent_agent=? 4:agent_message_wake=? 5:schedule=?
        6:automation=? 7:public_api=? 8:server_synthesized=?""",
    "SystemQuery": """1:auto_code_diff=? 2:context=Context 3:resume_conversation=? 4:generate_passive_suggestions=?
        5:create_new_project=? 6:clone_repository=? 7:summarize_conversation=? 8:fetch_review_comments=?""",
    "InvokeSkill": "1:skill=Skill 2:user_query=UserQuery",
    "Skill": "1:descriptor=SkillDescriptor 2:content=File",
    "SkillDescriptor": "1:path 2:name 3:description 4:bundled_skill_id",
    "Context": """1:directory=Directory 2:operating_system=? 3:shell=? 4:current_time=Time
        5:executed_shell_commands*=ExecutedCommand 6:selected_text*=Text 7:images*=Image 8:codebases*=?
        9:files*=AttachedFile 10:project_rules*=? 11:git=Git 12:skills=? 13:lsp_servers=?""",
    "Directory": "1:pwd 2:home 3:pwd_file_symbols_indexed",
    "ExecutedCommand": "1:command 2:output 3:exit_code 4:command_id",
    "Image": "1:data=bytes 2:mime_type",
    "AttachedFile": "1:content=File",
    "File": "1:file_path 2:content 3:line_range=Range",
    "Range": "1:start 2:end",
    "Git": "1:head 2:branch 3:repository=? 4:pull_request=?",
    # Tool calls
    "ToolCall": """1:tool_call_id 2:run_shell_command=Command 3:search_codebase=Search 4:server=Payload
        5:read_files=ReadFiles 6:apply_file_diffs=Diffs 7:suggest_plan=? 8:suggest_create_plan=? 9:grep=Grep
        10:file_glob=Glob 11:read_mcp_resource=? 12:call_mcp_tool=McpCall 13:write_to_long_running_shell_command=?
        14:suggest_new_conversation=? 15:file_glob_v2=Glob 16:suggest_prompt=? 17:open_code_review=?
        18:init_project=? 19:subagent=Subagent 20:read_documents=? 21:edit_documents=? 22:create_documents=?
        23:read_shell_command_output=? 24:use_computer=? 25:insert_review_comments=? 26:read_skill=?
        27:request_computer_use=? 28:fetch_conversation=? 30:send_message_to_agent=?
        31:transfer_shell_command_control_to_user=? 32:ask_user_question=? 34:upload_file_artifact=? 35:run_agents=?
        36:wait_for_events=? 37:start_recording=? 38:stop_recording=? 39:narrate=Text""",
    "Command": "1:command 2:is_read_only 3:uses_pager 5:is_risky 6:wait_until_complete 7:risk_category",
    "Search": "1:query 2:path_filters* 3:codebase_path",
    "ReadFiles": "1:files*=FileRequest",
    "FileRequest": "1:name 2:line_ranges*=Range",
    "Diffs": "1:summary 2:diffs*=Diff 3:new_files*=NewFile 4:deleted_files*=File 5:v4a_updates*=Update",
    "Diff": "1:file_path 2:search 3:replace",
    "NewFile": "1:file_path 2:content 3:allow_overwrite",
    "Update": "1:file_path 2:move_to 3:hunks*=Hunk",
    "Hunk": "1:change_context* 2:pre_context 3:old 4:new 5:post_context",
    "Grep": "1:queries* 2:path",
    "Glob": "1:patterns* 2:path 3:max_matches 4:max_depth 5:min_depth",
    "McpCall": "1:name 2:args=Struct 3:server_id",
    "Subagent": "1:task_id 2:payload 3:cli=? 4:research=? 5:advice=? 6:computer_use=? 7:summarization=?",
    # Tool results
    "ToolResult": """1:tool_call_id 11:context=Context 2:run_shell_command=CommandResult 3:search_codebase=FilesResult
        4:server=Payload 5:read_files=FilesResult 6:apply_file_diffs=Outcome 9:grep=GrepResult 10:file_glob=Outcome
        14:cancel=? 15:read_mcp_resource=Outcome 16:call_mcp_tool=McpResult 17:shell_input=ShellInputResult
        19:file_glob_v2=GlobResult 23:subagent=Payload 24:read_documents=Outcome 25:edit_documents=Outcome
        26:create_documents=Outcome 27:shell_output=ShellOutputResult 28:use_computer=Outcome 30:read_skill=Outcome
        35:shell_control=ShellInputResult 36:ask_user_question=Outcome 43:denied_by_hook=Error""",
    "Outcome": "1:success=? 2:error=Error",
    "CommandResult": """1:output 2:exit_code 3:command 4:snapshot=Snapshot 5:finished=Finished 6:permission_denied=?
        7:terminal_busy=?""",
    "ShellInputResult": "1:snapshot=Snapshot 2:finished=Finished 3:error=?",
    "ShellOutputResult": "1:command 2:snapshot=Snapshot 3:finished=Finished 4:error=?",
    "Snapshot": "1:output 2:cursor 3:command_id",
    "Finished": "1:output 2:exit_code 3:command_id 4:start_ts=Time 5:finish_ts=Time",
    "FilesResult": "1:success=TextFiles 2:error=Error 3:any_files=AnyFiles",
    "TextFiles": "1:files*=File 2:failed_reads*=?",
    "AnyFiles": "1:files*=AnyFile 2:failed_reads*=?",
    "AnyFile": "1:binary_content=BinaryFile 2:text_content=File",
    "BinaryFile": "1:file_path 2:data=bytes",
    "GrepResult": "1:success=MatchedFiles 2:error=Error",
    "GlobResult": "1:success=MatchedFiles 2:error=Error",
    "MatchedFiles": "1:matched_files*=MatchedFile 2:warnings",
    "MatchedFile": "1:file_path 2:matched_lines*=MatchedLine",
    "MatchedLine": "1:line_number",
    "McpResult": "1:success=McpItems 2:error=Error",
    "McpItems": "1:results*=McpItem",
    "McpItem": "1:text=Text 2:image=Image 3:resource=?",
    # Usage. A protobuf map is a repeated key-value message.
    "RequestMetadata": """1:timing=? 2:charges=Charges 3:incomplete 4:outcome 5:tool_call_summary=?
        6:context_window=Window""",
    "Window": "1:usage=float",
    "Charges": "1:categories*=Category",
    "Category": "1:name 2:usage=ChargedUsage",
    "ChargedUsage": """1:direct_api*=ModelCharge 2:byok*=ModelCharge 3:custom_endpoint*=ModelCharge
        4:platform_cents=float 5:platform_duration=Time 6:platform_credits=float 7:linked_billing*=ModelCharge""",
    "ModelCharge": "1:model 2:usage=InferenceUsage",
    "InferenceUsage": """1:token_count=TokenCount 2:token_cost=TokenCost 3:web_search_count 4:web_search_cents=float
        5:web_search_credits=float 6:web_fetch_page_count 7:web_fetch_cents=float 8:web_fetch_credits=float
        9:estimated_token_cost=TokenCost""",
    "TokenCount": "1:input 2:output 3:cache_read 4:cache_write",
    "TokenCost": """1:input_cents=float 2:output_cents=float 3:cache_read_cents=float 4:cache_write_cents=float
        5:input_credits=float 6:output_credits=float 7:cache_read_credits=float 8:cache_write_credits=float""",
}


def parse_message(content: bytes, type_name: str, depth: int = 0) -> Record:
    """Parse `content` as the `SCHEMA` message `type_name`. Raises ValueError if it is not valid protobuf."""
    message, schema = ProtobufMessage(content), _compile_fields(type_name)
    record: Record = {}
    for number in message.field_numbers:
        name, is_repeated, field_type = schema.get(number, (str(number), False, None))
        if chunks := message.get_repeated_bytes(number):
            values = [_parse_chunk(chunk, field_type, depth) for chunk in chunks]
            record[name] = values if is_repeated or (field_type is None and len(values) > 1) else values[-1]
        elif field_type == "float":
            record[name] = float(f"{struct.unpack('<f', struct.pack('<I', message.get_int(number)))[0]:.7g}")
        else:
            record[name] = message.get_int(number)
    return record


@cache
def _compile_fields(type_name: str) -> dict[int, tuple[str, bool, str | None]]:
    fields = re.findall(r"(\d+):(\w+)(\*?)=?(\S*)", SCHEMA.get(type_name, ""))
    return {int(number): (name, bool(star), field_type) for number, name, star, field_type in fields}


def _parse_chunk(chunk: bytes, field_type: str | None, depth: int) -> Any:
    match field_type:
        case None:
            return _guess_value(chunk, depth)
        case "":
            return chunk.decode(errors="replace")
        case "bytes":
            return b2a_base64(chunk, newline=False).decode()
        case "Struct":
            return _parse_struct(ProtobufMessage(chunk))
    return parse_message(chunk, field_type, depth)


def _guess_value(chunk: bytes, depth: int) -> Any:
    """Return an undeclared field as text if it has no control characters, else as a message, else as base64."""
    is_text = not re.search(rb"\A\n|[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]", chunk)  # "\n" is also the key of field 1
    for candidate_type in ("text", "message") if is_text else ("message", "text"):
        try:
            if candidate_type == "text":
                return chunk.decode()
            if depth < MAX_GUESSED_DEPTH:
                return parse_message(chunk, "?", depth + 1)
        except ValueError:
            continue
    return _parse_chunk(chunk, "bytes", depth)


def _parse_struct(message: ProtobufMessage) -> Record:
    """Convert a `google.protobuf.Struct` to a JSON object."""
    return {entry.get_str(1): _parse_value(entry.get_message(2)) for entry in message.get_messages(1)}


def _parse_value(value: ProtobufMessage) -> Any:
    match value.field_numbers:
        case [2]:
            [number] = struct.unpack("<d", struct.pack("<q", value.get_int(2)))
            return int(number) if number.is_integer() else number
        case [3]:
            return value.get_str(3)
        case [4]:
            return bool(value.get_int(4))
        case [5]:
            return _parse_struct(value.get_message(5))
        case [6]:
            return [_parse_value(item) for item in value.get_message(6).get_messages(1)]
    return None
