"""What a folder is, by a shallow look: a game's top, a whole library, or a place where d4r already is."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.anticheat import UNNAMED, system_of
from d4r_installer.transaction import read_receipt
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.kinds import kind_in

MAX_CLIMB = 5

BINARY_FOLDER = re.compile(r"(?i)bin(aries)?(_?(x64|64|dx12)|[-_]\w{1,8})?|x64(_\w+)?|win(64\w*|gdk)|retail")
_INNER_FOLDER = re.compile(BINARY_FOLDER.pattern + "|boot|launcher")

# Folders that hold many games or programs, so that nothing in them says anything about one game.
_SHARED = re.compile(
    r"(?i)program files.*|programdata|(gog |epic |ea |origin |xbox)?games|steamapps|common|drive_c"
    r"|downloads|desktop|te?mp"
)
STORE_FOLDER = re.compile(
    r"(?i)ubisoft( game launcher)?|electronic arts|ea desktop|battle\.net|gog galaxy|hoyoplay"
    r"|(rockstar|riot|amazon) games"
)
_STORE_MARKER = re.compile(r"goggame-\d+\.info|\.egstore|microsoftgame\.config")


def is_shared(folder: Path) -> bool:
    """Whether this is a home, a drive or a folder for many programs, by its name."""
    return _is_home_or_drive(folder) or any(each.fullmatch(folder.name) for each in (_SHARED, STORE_FOLDER))


def is_prefix(folder: Path) -> bool:
    """Whether this is a whole Wine prefix."""
    return os.path.isdir(os.path.join(folder, "drive_c", "windows"))


def holds_many_games(folder: Path) -> bool:
    """Whether a search of this folder would wander from one game into the next."""
    if STORE_FOLDER.fullmatch(folder.name):
        return True
    if _is_home_or_drive(folder) or "steamapps" in (*folder.parts[-2:], *lower_names_in(folder)):
        return True
    names = lower_names_in(folder) if is_shared(folder) else []
    return len(names) > 1 and not any(name.endswith((".exe", "d4r")) for name in names)


def upwards(folder: Path) -> list[Path]:
    """The folder and those above it, as far as they could belong to one game."""
    chain: list[Path] = []
    for step in (folder, *folder.parents)[: MAX_CLIMB + 1]:
        if is_shared(step):
            break
        chain.append(step)
    return chain


def lower_names_in(folder: Path) -> list[str]:
    """A folder's entries in lower case; none if it cannot be read."""
    try:
        return [name.lower() for name in os.listdir(folder)]
    except OSError:
        return []


def root_of(folder: Path) -> Path:
    """The top of the game that `folder` is part of: the highest folder with a sign of being one."""
    chain = upwards(folder) or [folder]
    level = 0
    while level + 1 < len(chain) and _INNER_FOLDER.fullmatch(chain[level].name):
        level += 1
    in_project = find(chain[level], "Binaries/Win64") or find(chain[level], "Binaries/WinGDK")
    if in_project and level + 1 < len(chain) and _is_unreal_root(chain[level + 1]):
        level += 1
    marked = [step for step in chain[level + 1 :] if _is_marked(step)]
    return marked[-1] if marked else chain[level]


def _is_home_or_drive(folder: Path) -> bool:
    if not folder.name:
        return True
    home = os.path.normpath(os.path.expanduser("~"))
    # Nearly every folder is told from the home by its name alone, which is much quicker.
    return folder.name.lower() == os.path.basename(home).lower() and folder in (
        Path(home),
        Path(home).resolve(),
    )


def _is_unreal_root(folder: Path) -> bool:
    return find(folder, "Engine") is not None or any(name.endswith(".exe") for name in lower_names_in(folder))


def _is_marked(folder: Path) -> bool:
    """A name that only sounds like anti-cheat may be anything of the player's, and so does not count."""
    names = lower_names_in(folder)
    return any(system_of(name) not in (None, UNNAMED) or _STORE_MARKER.fullmatch(name) for name in names)


def has_receipt(folder: Path) -> bool:
    """True of an interrupted install too, which must be recovered where it is."""
    return find(folder, STATE_FOLDER) is not None


def recorded_app(folder: Path) -> str | None:
    """The launcher's entry that an install here was made for, such as `steam:1091500`."""
    with contextlib.suppress(D4rError, OSError):  # a check names a damaged receipt
        receipt = read_receipt(folder)
        return receipt.notes.get("app") if receipt else None
    return None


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
