"""The content blocks of a model response in the Anthropic Messages format, which many agents store."""

from typing import Any

from ai_history.decoders.base.builder import TranscriptBuilder
from ai_history.decoders.base.drafts import TurnDraft
from ai_history.decoders.base.fields import FieldTable

# What `split_content` reads from a string or a list of blocks.
CONTENT_FIELDS = FieldTable(
    consumed="""[str] text [type=image].data [type=image].name [type=image].mimeType [type=image].mediaType
        [type=image].title [type=image].source.data [type=image].source.url [type=image].source.media_type
        [type=document].title [type=document].source.data [type=document].source.url [type=document].source.media_type
        image_url[str] image_url.url imageUrl.url inlineData.displayName inlineData.mimeType inlineData.data""",
    encoded="type source.type",
)
# The same, with what `add_content_block` reads, and `tool_result` blocks.
CONTENT_BLOCK_FIELDS = FieldTable(
    consumed="""[type=thinking].thinking [type=tool_use].id [type=tool_use].name [type=tool_use].input
        [type=server_tool_use].id [type=server_tool_use].name [type=server_tool_use].input
        [type=mcp_tool_use].id [type=mcp_tool_use].name [type=mcp_tool_use].input [type=tool_result].tool_use_id""",
    encoded="[type=tool_result].is_error",
    opaque="[type=thinking].signature [type=redacted_thinking].data",
    nested={"": CONTENT_FIELDS, "[type=tool_result].content": CONTENT_FIELDS},
)


def add_content_block(builder: TranscriptBuilder, turn: TurnDraft, block: Any, timestamp: object = None) -> None:
    """Add a text, thinking or tool-use `block` to `turn`, and preserve any other as an unknown record.

    A decoder matches its agent's own block types first, and calls this in the default case.
    """
    match block.get("type") if isinstance(block, dict) else None:
        case "text" if isinstance(block.get("text"), str):
            builder.append_text(turn, block["text"])
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            builder.add_tool_call(turn, block.get("id"), block.get("name"), block.get("input"))
        case "thinking" | "redacted_thinking":
            builder.append_reasoning(turn, block.get("thinking"))
        case _:
            builder.add_unknown_record(block, timestamp)
