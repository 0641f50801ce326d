"""The stored fields of oh-my-pi's records that are not exported as metadata."""

from ai_history.decoders.base import CONTENT_FIELDS, FieldTable
from ai_history.decoders.pi.fields import ENTRY_FIELDS

MEDIA_FIELDS = FieldTable(consumed="[type=audio].data [type=audio].mimeType", nested={"": CONTENT_FIELDS})
OMP_ENTRY_FIELDS = FieldTable(
    consumed="""message[role=fileMention].files message.content[type=fallback]
        message.content[type=anthropicServerTool].block[type=server_tool_use]
        message.content[type=anthropicServerTool].block.content
        message.content[type=anthropicServerTool].block.tool_use_id""",
    encoded="[type=image].data [type=audio].data",  # a reference to the blob that becomes the attachment
    duplicate="message[role=toolResult].details.displayContent",
    opaque="message.content[type=anthropicServerTool].block.content.encrypted_content",
    nested={"": ENTRY_FIELDS, "message.content": MEDIA_FIELDS, "message.images": MEDIA_FIELDS},
)
SIDE_QUESTION_FIELDS = FieldTable(consumed="question answer error createdAt followUps")
