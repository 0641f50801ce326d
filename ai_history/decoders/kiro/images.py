"""Images in the CLI's stores."""

from typing import Any

from ai_history.decoders.base import AttachmentDraft, create_attachment, get_nested, get_str


def decode_image(image: Any) -> AttachmentDraft:
    """Convert `image`, whose bytes are stored as a list of integers, to an attachment."""
    data, image_format = (
        get_nested(image, "source", "data") or get_nested(image, "source", "Bytes"),
        get_str(image, "format").lower(),
    )
    return create_attachment(
        None, image_format and f"image/{image_format}", bytes(data) if isinstance(data, list) else data
    )
