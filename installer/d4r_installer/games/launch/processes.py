"""The running programs that own the files we edit. They save over any outside edit, so we wait for them."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_runtime.child import players_environment

STEAM_NAMES = ("steam", "steamwebhelper")
STEAM_EXIT_SECONDS = 60

_WINE_NAMES = ("wineserver", "wineserver64", "wine", "wine64", "wine-preloader", "wine64-preloader")
_GAME_MODE_WORDS = ("-steamos3", "-steampal")
_STEAM_COMMANDS = {
    "FLATPAK_ID": ("flatpak", "run", "com.valvesoftware.Steam"),
    "SNAP": ("snap", "run", "steam"),
}


class Process(NamedTuple):
    """A running program."""

    name: str
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = {}


def processes(*names: str) -> list[Process]:
    """The player's running programs that have one of these lower-case names."""
    import psutil  # a tenth of a listing's time, and only an edit needs it

    found = []
    player = psutil.Process().username()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):  # it has ended, or is another user's
            name = process.name()
            if name.lower() not in names or process.username() != player:
                continue
            if process.status() != psutil.STATUS_ZOMBIE:
                details = process.as_dict(["cmdline", "environ"])
                found.append(Process(name, details["cmdline"] or (), details["environ"] or {}))
    return found


def prefix_in_use(prefix: Path) -> bool:
    """Whether Wine runs in this prefix. Its server holds the registry, and writes it out as it ends."""
    for wine in processes(*_WINE_NAMES):
        served = wine.environment.get("WINEPREFIX") or Path.home() / ".wine"
        if not wine.environment or os.path.realpath(served) == os.path.realpath(prefix):
            return True
    return False


def can_close_steam() -> bool:
    """Steam runs on a desktop, with no game. In Game Mode it is the whole session."""
    steams = processes(*STEAM_NAMES)
    in_game_mode = os.environ.get("XDG_CURRENT_DESKTOP") == "gamescope" or any(
        word in steam.arguments for steam in steams for word in _GAME_MODE_WORDS
    )
    playing = any("SteamLaunch" in reaper.arguments for reaper in processes("reaper"))
    return bool(steams) and not in_game_mode and not playing


def close_steam() -> None:
    """Ask Steam to exit, and wait until it has. Call it only when the player has just said so."""
    steams = processes(*STEAM_NAMES)
    if not steams:
        return
    marks = {name for steam in steams for name in steam.environment}
    command = next((command for mark, command in _STEAM_COMMANDS.items() if mark in marks), ("steam",))
    if not can_close_steam():
        raise _still_running("it is running a game, or is in Game Mode")
    if not shutil.which(command[0]):
        raise _still_running(f"the command `{command[0]}` is not there")
    with players_environment() as environment:
        asking = subprocess.Popen(
            [*command, "-shutdown"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    deadline = time.monotonic() + STEAM_EXIT_SECONDS
    while asking.poll() is None or processes(*STEAM_NAMES):
        if time.monotonic() > deadline:
            raise _still_running(f"it did not exit within {STEAM_EXIT_SECONDS} seconds")
        time.sleep(0.2)


def _still_running(cause: str) -> D4rError:
    return D4rError(
        f"Steam was not closed: {cause}.",
        id="launch.steam-running",
        remedy="Close Steam yourself. The change waits until then.",
    )
