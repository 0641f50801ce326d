"""What Vibe's two layouts have in common: `meta.json` and image attachments."""

from pathlib import Path

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    create_attachment,
    get_dict,
    get_records,
    get_str,
    read_referenced_bytes,
    read_sidecar_json,
)
from ai_history.decoders.vibe.discovery import META_FILE_NAME

META_FIELDS = FieldTable(
    consumed="session_id title git_commit git_branch environment.working_directory",
    duplicate="total_messages",
    # The configuration may contain credentials of MCP servers.
    bookkeeping="config tools_available system_prompt seen_at unseen_at bumped_at",
)
IMAGE_FIELDS = FieldTable(consumed="alias mime_type data source.data", encoded="source.kind")


def create_builder(source: Source) -> tuple[TranscriptBuilder, Record]:
    """Return a builder with the session fields of `source`, and the content of its `meta.json`."""
    meta = get_dict(read_sidecar_json(source.path.with_name(META_FILE_NAME)))
    builder = TranscriptBuilder(source)
    builder.title, builder.started_at = meta.get("title"), meta.get("start_time")
    builder.git_branch, builder.git_commit = meta.get("git_branch"), meta.get("git_commit")
    builder.origin_id = source.metadata["origin"]
    config = get_dict(meta, "config")
    alias = get_str(config, "active_model")
    models = (model for model in get_records(config, "models") if model.get("alias") == alias)
    model = next(models, get_dict(config, "models", alias))
    builder.model, builder.provider = config.get("model_name") or model.get("name") or alias, model.get("provider")
    builder.add_session_metadata(meta, META_FIELDS)
    return builder, meta


def read_image(image: Record, session_directory: Path) -> AttachmentDraft:
    source = get_dict(image, "source") or image
    data = source.get("data") or read_referenced_bytes(source.get("path"), session_directory / "attachments")
    return create_attachment(image.get("alias"), image.get("mime_type"), data)
