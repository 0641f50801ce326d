"""Everything that a decoder may import, besides the standard library and its family's decoder."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ai_history.common.diagnostics import catch_errors
    from ai_history.common.diffs import format_unified_hunk
    from ai_history.common.disk_collections import Spool
    from ai_history.common.errors import describe_error
    from ai_history.common.fingerprints import get_file_fingerprint
    from ai_history.common.hashing import compute_digest
    from ai_history.common.json_codec import format_compact_json, format_pretty_json, parse_json
    from ai_history.common.paths import (
        get_base_name,
        get_relative_path,
        is_absolute_path,
        is_windows_path,
        normalize_path,
    )
    from ai_history.common.timestamps import assume_utc, normalize_timestamp
    from ai_history.decoders.base.accessors import (
        get_dict,
        get_list,
        get_nested,
        get_number,
        get_records,
        get_str,
        get_unique_id,
        omit_keys,
        parse_embedded_json,
    )
    from ai_history.decoders.base.blocks import CONTENT_BLOCK_FIELDS, CONTENT_FIELDS, add_content_block
    from ai_history.decoders.base.builder import MALFORMED_RECORD_ERRORS, TranscriptBuilder
    from ai_history.decoders.base.content import (
        create_attachment,
        is_slash_command,
        match_command_template,
        split_content,
        split_leading_elements,
    )
    from ai_history.decoders.base.context import DiscoveryContext
    from ai_history.decoders.base.copies import INHERITED_COUNT_KEY, ORIGIN_KEY, link_copied_sessions
    from ai_history.decoders.base.diagnostics import (
        report_corrupt_data,
        report_missing_data,
        report_skipped_path,
        report_unsupported_store,
        suppress_diagnostics,
    )
    from ai_history.decoders.base.drafts import (
        AttachmentDraft,
        ToolCallDraft,
        ToolResultDraft,
        TurnDraft,
        TurnState,
        UsageDraft,
    )
    from ai_history.decoders.base.fields import FieldTable
    from ai_history.decoders.base.logs import Log
    from ai_history.decoders.base.options import DecodeOptions
    from ai_history.decoders.base.references import (
        extract_preview_details,
        read_referenced_bytes,
        resolve_external_output,
    )
    from ai_history.decoders.base.row_fingerprints import compute_row_fingerprints
    from ai_history.decoders.base.session_usage import add_session_usage
    from ai_history.decoders.base.source import ProjectHint, Source
    from ai_history.decoders.base.tools import PATCH_START, classify_tool, extract_edited_paths, summarize_tool_call
    from ai_history.decoders.base.trees import MessageTree
    from ai_history.model import PENDING_KEY, UNFINISHED_KEY, USAGE_REMAINDER_ID_SUFFIX, Event, ToolKind
    from ai_history.model.titles import is_api_error_text
    from ai_history.stores.array_scanner import ArrayItem, scan_array
    from ai_history.stores.arrays import iter_json_array, read_json_array
    from ai_history.stores.compressed import decompress_zstd, open_stored
    from ai_history.stores.downloads import DownloadFile, list_download_files
    from ai_history.stores.files import (
        find_paths,
        is_inside_directory,
        list_directory,
        read_bytes,
        read_sidecar_bytes,
        read_sidecar_text,
        read_text,
    )
    from ai_history.stores.protobuf import ProtobufMessage
    from ai_history.stores.records import (
        CorruptRecord,
        Record,
        parse_line,
        parse_lines,
        parse_record,
        read_json,
        read_jsonl,
        read_lines,
        read_sidecar_json,
    )
    from ai_history.stores.sqlite import DATABASE_SUFFIXES, Database, Row, open_database
    from ai_history.stores.vscode import (
        get_uri_location,
        get_user_directory,
        parse_jsonc,
        read_first_workspace_root,
        read_relocated_bytes,
        read_vscode_item,
        read_workspace_directory,
    )

# Imported on first use, since a cached command runs no decoder, and discovery needs few of them.
_LAZY_NAMES_BY_MODULE = {
    "common.diagnostics": "catch_errors",
    "common.diffs": "format_unified_hunk",
    "common.disk_collections": "Spool",
    "common.errors": "describe_error",
    "common.fingerprints": "get_file_fingerprint",
    "common.hashing": "compute_digest",
    "common.json_codec": "format_compact_json format_pretty_json parse_json",
    "common.paths": "get_base_name get_relative_path is_absolute_path is_windows_path normalize_path",
    "common.timestamps": "assume_utc normalize_timestamp",
    "decoders.base.accessors": (
        "get_dict get_list get_nested get_number get_records get_str get_unique_id omit_keys parse_embedded_json"
    ),
    "decoders.base.blocks": "CONTENT_BLOCK_FIELDS CONTENT_FIELDS add_content_block",
    "decoders.base.builder": "MALFORMED_RECORD_ERRORS TranscriptBuilder",
    "decoders.base.content": (
        "create_attachment is_slash_command match_command_template split_content split_leading_elements"
    ),
    "decoders.base.context": "DiscoveryContext",
    "decoders.base.copies": "INHERITED_COUNT_KEY ORIGIN_KEY link_copied_sessions",
    "decoders.base.diagnostics": (
        "report_corrupt_data report_missing_data report_skipped_path report_unsupported_store suppress_diagnostics"
    ),
    "decoders.base.drafts": "AttachmentDraft ToolCallDraft ToolResultDraft TurnDraft TurnState UsageDraft",
    "decoders.base.fields": "FieldTable",
    "decoders.base.logs": "Log",
    "decoders.base.options": "DecodeOptions",
    "decoders.base.references": "extract_preview_details read_referenced_bytes resolve_external_output",
    "decoders.base.row_fingerprints": "compute_row_fingerprints",
    "decoders.base.session_usage": "add_session_usage",
    "decoders.base.source": "ProjectHint Source",
    "decoders.base.tools": "PATCH_START classify_tool extract_edited_paths summarize_tool_call",
    "decoders.base.trees": "MessageTree",
    "model": "PENDING_KEY UNFINISHED_KEY USAGE_REMAINDER_ID_SUFFIX Event ToolKind",
    "model.titles": "is_api_error_text",
    "stores.array_scanner": "ArrayItem scan_array",
    "stores.arrays": "iter_json_array read_json_array",
    "stores.compressed": "decompress_zstd open_stored",
    "stores.downloads": "DownloadFile list_download_files",
    "stores.files": (
        "find_paths is_inside_directory list_directory read_bytes read_sidecar_bytes read_sidecar_text read_text"
    ),
    "stores.protobuf": "ProtobufMessage",
    "stores.records": (
        "CorruptRecord Record parse_line parse_lines parse_record read_json read_jsonl read_lines read_sidecar_json"
    ),
    "stores.sqlite": "DATABASE_SUFFIXES Database Row open_database",
    "stores.vscode": (
        "get_uri_location get_user_directory parse_jsonc read_first_workspace_root read_relocated_bytes "
        "read_vscode_item read_workspace_directory"
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY_NAMES_BY_MODULE.items():
            if name in names.split():
                return getattr(import_module(f"ai_history.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "CONTENT_BLOCK_FIELDS",
    "CONTENT_FIELDS",
    "DATABASE_SUFFIXES",
    "INHERITED_COUNT_KEY",
    "MALFORMED_RECORD_ERRORS",
    "ORIGIN_KEY",
    "PATCH_START",
    "PENDING_KEY",
    "UNFINISHED_KEY",
    "USAGE_REMAINDER_ID_SUFFIX",
    "ArrayItem",
    "AttachmentDraft",
    "CorruptRecord",
    "Database",
    "DecodeOptions",
    "DiscoveryContext",
    "DownloadFile",
    "Event",
    "FieldTable",
    "Log",
    "MessageTree",
    "ProjectHint",
    "ProtobufMessage",
    "Record",
    "Row",
    "Source",
    "Spool",
    "ToolCallDraft",
    "ToolKind",
    "ToolResultDraft",
    "TranscriptBuilder",
    "TurnDraft",
    "TurnState",
    "UsageDraft",
    "add_content_block",
    "add_session_usage",
    "assume_utc",
    "catch_errors",
    "classify_tool",
    "compute_digest",
    "compute_row_fingerprints",
    "create_attachment",
    "decompress_zstd",
    "describe_error",
    "extract_edited_paths",
    "extract_preview_details",
    "find_paths",
    "format_compact_json",
    "format_pretty_json",
    "format_unified_hunk",
    "get_base_name",
    "get_dict",
    "get_file_fingerprint",
    "get_list",
    "get_nested",
    "get_number",
    "get_records",
    "get_relative_path",
    "get_str",
    "get_unique_id",
    "get_uri_location",
    "get_user_directory",
    "is_absolute_path",
    "is_api_error_text",
    "is_inside_directory",
    "is_slash_command",
    "is_windows_path",
    "iter_json_array",
    "link_copied_sessions",
    "list_directory",
    "list_download_files",
    "match_command_template",
    "normalize_path",
    "normalize_timestamp",
    "omit_keys",
    "open_database",
    "open_stored",
    "parse_embedded_json",
    "parse_json",
    "parse_jsonc",
    "parse_line",
    "parse_lines",
    "parse_record",
    "read_bytes",
    "read_first_workspace_root",
    "read_json",
    "read_json_array",
    "read_jsonl",
    "read_lines",
    "read_referenced_bytes",
    "read_relocated_bytes",
    "read_sidecar_bytes",
    "read_sidecar_json",
    "read_sidecar_text",
    "read_text",
    "read_vscode_item",
    "read_workspace_directory",
    "report_corrupt_data",
    "report_missing_data",
    "report_skipped_path",
    "report_unsupported_store",
    "resolve_external_output",
    "scan_array",
    "split_content",
    "split_leading_elements",
    "summarize_tool_call",
    "suppress_diagnostics",
]
