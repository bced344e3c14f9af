"""Starts a game through its launcher, and gives Steam a shortcut that starts d4r-suite."""

import os
import shlex
import subprocess
import sys
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from d4r_base.errors import D4rError
from d4r_installer.games.formats import binary_vdf
from d4r_installer.games.game import HEROIC, LUTRIS, SHORTCUT, STEAM, LauncherEntry
from d4r_installer.games.launch import ledger_store
from d4r_installer.games.launch.slots import ShortcutSlot
from d4r_installer.games.launchers import steam
from d4r_installer.games.launchers.reading import UNUSABLE, cause
from d4r_runtime.child import players_environment

_LINKS = {
    STEAM: "steam://rungameid/{}",
    HEROIC: "heroic://launch/{}",
    LUTRIS: "lutris:rungame/{}",
}
_WINDOWS_LINKS = {
    "epic": "com.epicgames.launcher://apps/{}?action=launch",
    "ubisoft": "uplay://launch/{}",
}
_SHORTCUT_KIND = 0x02000000  # the low half of a shortcut's game id
_NO_SHORTCUTS = b"\0shortcuts\0\x08\x08"


def can_play(entry: LauncherEntry) -> bool:
    """Whether `play` knows a way to start this game."""
    return _way_to_start(entry) is not None


def play(entry: LauncherEntry) -> None:
    """Have the launcher start the game, and return at once."""
    way = _way_to_start(entry)
    if way is None:
        message = f"{entry.name} cannot be started from here."
        raise D4rError(message, id="game.no-way-to-start", remedy="Start it in its launcher.")
    _open(way)


def open_folder(folder: Path) -> None:
    """Show a folder in the file manager."""
    _open(folder.absolute())


def add_steam_shortcut(name: str, command: Sequence[str]) -> str:
    """Add or renew our shortcut in the account in use. Returns a sentence for the player."""
    slot = next(iter(_shortcut_slots(name)), None)
    if slot is None:
        raise D4rError("No Steam account was found.", id="launch.no-steam", remedy="Log in to Steam once.")
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    fields: dict[str, str | int] = {
        "appid": int(slot.key),
        "AppName": name,
        "Exe": f'"{command[0]}"',
        "StartDir": f'"{Path(command[0]).parent}"',
        "icon": "",
        "LaunchOptions": join(command[1:]),
    }
    if _set_shortcut(slot, fields):
        return f"{name} is now in Steam's library, among the non-Steam games."
    return f"{name} is already in Steam's library."


def remove_steam_shortcut(name: str) -> bool:
    """Take our shortcut out of every account. Returns whether there was one."""
    removed = [_set_shortcut(slot, None) for slot in _shortcut_slots(name)]
    return any(removed)


def _way_to_start(entry: LauncherEntry) -> str | Path | None:
    starter = entry.starter
    if starter.launcher == SHORTCUT and starter.id.isdecimal():
        return _LINKS[STEAM].format(int(starter.id) << 32 | _SHORTCUT_KIND)
    on_windows = sys.platform == "win32"
    links = _LINKS | _WINDOWS_LINKS if on_windows else _LINKS
    if starter.launcher in links:
        return links[starter.launcher].format(quote(starter.id, safe="", errors="replace"))
    if on_windows and entry.target and entry.target.is_file():
        return entry.target
    return None


def _open(what: str | Path) -> None:
    try:
        with players_environment() as environment:
            if sys.platform == "win32":
                os.startfile(what, cwd=what.parent if isinstance(what, Path) else None)
            else:
                null = subprocess.DEVNULL
                command = ["xdg-open", str(what)]
                subprocess.Popen(
                    command, env=environment, stdin=null, stdout=null, stderr=null, start_new_session=True
                )
    except OSError as error:
        message = f"{what} could not be opened: {cause(error)}."
        raise D4rError(message, id="game.not-opened", remedy="Open it yourself.") from error


def _shortcut_slots(name: str) -> list[ShortcutSlot]:
    """The id marks the shortcut as ours. One that the player made has another."""
    app_id = str(zlib.crc32(f"d4r-suite:{name}".encode()) | 0x80000000)
    configs = [config for root in steam.roots() for config in steam.config_folders(root)]
    return [ShortcutSlot(config / "shortcuts.vdf", app_id) for config in configs]


def _set_shortcut(slot: ShortcutSlot, fields: Mapping[str, str | int] | None) -> bool:
    try:
        old = slot.load() if slot.file.exists() else b""
        new = _with_shortcut(old or _NO_SHORTCUTS, slot.key, fields)
        if new == (old or _NO_SHORTCUTS):
            return False
        if slot.in_use():
            message = "Steam is running, and would undo a change to its shortcuts."
            raise D4rError(message, id="launch.steam-running", remedy="Close Steam, then try again.")
        ledger_store.rewrite_slot(slot, old, new)
    except UNUSABLE as error:
        message = f"{slot.file} was left alone: {cause(error)}."
        raise D4rError(
            message, id="launch.shortcuts", remedy="Change the shortcut in Steam itself."
        ) from error
    return True


def _with_shortcut(data: bytes, app_id: str, fields: Mapping[str, str | int] | None) -> bytes:
    block = binary_vdf.parse(data).find("shortcuts")
    if block is None or block.value is not None:
        raise ValueError("it does not hold shortcuts")
    ours = [node for node in block.children if node.text("appid") == app_id]
    if ours and fields and all(ours[0].text(key) == str(value) for key, value in fields.items()):
        return data
    if not (ours or fields):
        return data
    bodies = [data[node.value_start : node.end] for node in block.children if node not in ours]
    if fields:
        bodies.append(binary_vdf.block_of(fields))
    # Steam numbers them from 0, with no gaps.
    numbered = b"".join(b"\0%d\0%b" % pair for pair in enumerate(bodies))
    return data[: block.value_start] + numbered + data[block.end - 1 :]
