"""The history paths in `.aider.conf.yml`. No other setting is read, because the file can contain API keys."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    catch_errors,
    is_inside_directory,
    read_text,
    report_skipped_path,
)

CONFIG_FILE = ".aider.conf.yml"
HISTORY_SETTING = r"""(?m)^(chat|input)-history-file: *(["']?)([^\s#].*?)\2(?: +#.*| *\r?)$"""


def read_settings(context: DiscoveryContext, config_path: Path) -> dict[str, str]:
    with catch_errors(config_path, is_data_loss=False):
        return context.read_cached(config_path, _read_settings)
    return {}


def _read_settings(path: Path) -> dict[str, str]:
    return {history: value for history, _, value in re.findall(HISTORY_SETTING, read_text(path))}


def find_configured_logs(
    context: DiscoveryContext, config_path: Path, configured_path: str
) -> Iterator[tuple[Path, str | None]]:
    """Yield (log path, project). A log outside the project has none, so a cloned config cannot claim other history."""
    directories, is_global = [str(config_path.parent)], config_path.parent == context.home.path
    if is_global and not os.path.isabs(configured_path):
        directories = sorted({*context.get_known_directories(), *context.home.project_directories})
    for directory in directories:
        if not os.path.isfile(path := os.path.normpath(os.path.join(directory, configured_path))):
            continue
        if context.home.is_current_user or is_inside_directory(path, context.home.path):
            belongs_to_project = is_inside_directory(path, directory) and not (
                is_global and os.path.isabs(configured_path)
            )
            yield Path(path), directory if belongs_to_project else None
        else:
            report_skipped_path(config_path, f"chat-history-file {path} was skipped; pass it to --root to read it")
