"""The stored fields of the Cursor CLI that are consumed or dropped. All others become metadata."""

from ai_history.decoders.base import FieldTable

PART_FIELDS = FieldTable(
    consumed="[str] text toolCallId toolName args result filename mimeType mediaType [type=file].data[str] image[str]",
    encoded="type isError providerOptions.cursor.modelName",
    duplicate="experimental_content image.hex image.__type data.hex data.__type",  # the bytes become base64
    opaque="signature [type=redacted-reasoning].data",
)
MESSAGE_FIELDS = FieldTable(
    encoded="role providerOptions.cursor.isSummary providerOptions.cursor.modelName", nested={"content": PART_FIELDS}
)
META_FIELDS = FieldTable(consumed="agentId cwd", bookkeeping="latestRootBlobId updatedAtMs", opaque="blobEncryptionKey")
# Protobuf nodes and the hex-encoded `meta` row are decoded separately. Blobs without a role are file contents.
UNREAD_FIELDS = FieldTable(bookkeeping="blobs.id meta.key", opaque="meta.value blobs.data[str] blobs.data[role=null]")
