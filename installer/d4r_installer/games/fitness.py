"""Whether a game can load d4r at all. That takes a 64-bit Windows program."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.games.folders import recorded_app
from d4r_installer.games.formats import elf
from d4r_installer.games.formats.pe import is_32_bit
from d4r_installer.games.game import Game
from d4r_installer.games.launchers import steam
from d4r_installer.games.real_exe import is_decoy
from d4r_installer.games.survey import GameFiles, is_ours

_NATIVE_DEPTH = 4  # as in `game/bin/linuxsteamrt64/cs2`
_NATIVE_SUFFIXES = ("", ".x86_64", ".x86", ".x64", ".amd64", ".bin", ".elf", ".appimage")


def why_unfit(game: Game, found: GameFiles) -> D4rError | None:
    """The error for any plan that would leave d4r active in this game, or None."""
    has_program = not all(is_decoy(exe, game.name) for exe in found.exes)
    if not has_program and (native := next(_native_programs(game.root), None)):
        return D4rError(
            f"{game.name} is installed as its Linux build ({native.name}), which cannot load d4r.",
            id="game.linux-build",
            remedy="Install its Windows build. In Steam, force Proton under Properties > Compatibility.",
        )
    if not has_program and _is_removed(game, found):
        return D4rError(
            f"Its launcher has removed {game.name}, and left d4r's files in {game.folder}.",
            id="game.removed",
            remedy="Uninstall d4r to clear them away, or install the game again.",
        )
    beside = [exe for exe in found.exes if exe.parent == game.folder]
    if game.exe and all(map(is_32_bit, (game.exe, *beside))):
        return D4rError(
            f"{game.exe} is a 32-bit program, and d4r loads only into 64-bit ones.",
            id="game.32-bit",
            remedy="If the game also has a 64-bit program, choose that one.",
        )
    return None


def _is_removed(game: Game, found: GameFiles) -> bool:
    """A launcher had the game, and no longer lists it."""
    if game.entry or game.folder not in found.d4r:
        return False
    return bool(steam.game_folder(game.root) or recorded_app(game.folder))


def _native_programs(folder: Path, depth: int = _NATIVE_DEPTH) -> Iterator[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if depth > 1 and not is_ours(entry.name.lower()):
                    yield from _native_programs(Path(entry.path), depth - 1)
            elif _is_native_program(entry):
                yield Path(entry.path)


def _is_native_program(entry: os.DirEntry[str]) -> bool:
    """Some drives keep no execute bit, so a usual ending does as well."""
    usual_name = os.path.splitext(entry.name)[1].lower() in _NATIVE_SUFFIXES
    with contextlib.suppress(OSError):
        if entry.is_file() and (usual_name or entry.stat().st_mode & stat.S_IXUSR):
            with open(entry, "rb") as file:
                return file.read(len(elf.MAGIC)) == elf.MAGIC
    return False
