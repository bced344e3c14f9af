"""Recognises the folders where d4r already is."""

from collections.abc import Iterable
from pathlib import Path

from d4r_base.paths import find
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.kinds import kind_in


def has_receipt(folder: Path) -> bool:
    """True of an interrupted install too, which must be recovered where it is."""
    return find(folder, STATE_FOLDER) is not None


def installed_folders(holders: Iterable[Path], exe_folders: Iterable[Path]) -> list[Path]:
    """The exe folders that d4r serves, given folders that may hold it.

    Receipts outrank unpacked releases. A release with no exe beside it serves nothing.
    """
    holders = list(holders)
    if receipts := [folder for folder in holders if has_receipt(folder)]:
        return receipts
    exe_folders = set(exe_folders)
    served = []
    for folder in holders:
        kind = kind_in(folder)
        if kind and kind.addon:  # it lies in a plugin folder, somewhere below the exe
            served += [step for step in (folder, *folder.parents) if step in exe_folders][:1]
        elif kind and (folder in exe_folders or not exe_folders):
            served.append(folder)
    return list(dict.fromkeys(served))
