"""Read and export the chat history of AI coding agents. The public names are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ai_history.api import History as History
    from ai_history.archive.errors import NewerSchemaError as NewerSchemaError
    from ai_history.archive.errors import UnsafeIgnoreFileError as UnsafeIgnoreFileError
    from ai_history.common.diagnostics import Diagnostic as Diagnostic
    from ai_history.common.errors import AmbiguousSessionIdError as AmbiguousSessionIdError
    from ai_history.common.errors import ConfigError as ConfigError
    from ai_history.common.errors import HistoryError as HistoryError
    from ai_history.common.errors import SessionNotFoundError as SessionNotFoundError
    from ai_history.common.errors import UsageError as UsageError
    from ai_history.common.errors import WriteError as WriteError
    from ai_history.config import Config as Config
    from ai_history.export.errors import ExportError as ExportError
    from ai_history.export.errors import InvalidOutputDirectoryError as InvalidOutputDirectoryError
    from ai_history.export.errors import LayoutMismatchError as LayoutMismatchError
    from ai_history.export.errors import ProjectMismatchError as ProjectMismatchError
    from ai_history.export.errors import RedactionMismatchError as RedactionMismatchError
    from ai_history.export.result import ExportResult as ExportResult
    from ai_history.model.summary import SessionSummary as SessionSummary
    from ai_history.model.turn import Attachment as Attachment
    from ai_history.model.turn import ToolCall as ToolCall
    from ai_history.model.turn import ToolResult as ToolResult
    from ai_history.model.turn import Turn as Turn
    from ai_history.model.turn import Usage as Usage
    from ai_history.query.filters import SessionQuery as SessionQuery
    from ai_history.writers.transcript import TranscriptOptions as TranscriptOptions

__version__ = "0.2.0"

_NAMES_BY_MODULE = {
    "api": "History",
    "archive.errors": "NewerSchemaError UnsafeIgnoreFileError",
    "common.diagnostics": "Diagnostic",
    "common.errors": "AmbiguousSessionIdError ConfigError HistoryError SessionNotFoundError UsageError WriteError",
    "config": "Config",
    "export.errors": (
        "ExportError InvalidOutputDirectoryError LayoutMismatchError ProjectMismatchError RedactionMismatchError"
    ),
    "export.result": "ExportResult",
    "model.summary": "SessionSummary",
    "model.turn": "Attachment ToolCall ToolResult Turn Usage",
    "query.filters": "SessionQuery",
    "writers.transcript": "TranscriptOptions",
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_BY_NAME)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
