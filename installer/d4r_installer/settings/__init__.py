"""One game's settings: reading them, changing them in a transaction, and what they need."""

from d4r_installer.settings.editing import (
    SettingsChange,
    change_settings,
    copy_settings,
    read_setting,
    read_settings,
    validate_settings,
)
from d4r_installer.settings.installation import FILES, File, Installation

__all__ = [
    "FILES",
    "File",
    "Installation",
    "SettingsChange",
    "change_settings",
    "copy_settings",
    "read_setting",
    "read_settings",
    "validate_settings",
]
