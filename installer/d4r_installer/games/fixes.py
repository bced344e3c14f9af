"""The per-game fixes that apply to an install."""

from dataclasses import replace

from d4r_installer.games.known import Fixes, known_game
from d4r_installer.games.model import Game
from d4r_runtime.kinds import Kind

__all__ = ["Fixes", "fixes_for"]


def fixes_for(game: Game, kind: Kind | None = None) -> Fixes:
    """What the table says about this game, less what a package of this kind has no use for."""
    known = known_game(game.name, game.entry, game.exe.as_posix() if game.exe else "")
    fixes = known.fixes if known else Fixes()
    if kind and kind.dialect != "shim":
        fixes = replace(fixes, settings={})  # the table's d4r.ini keys exist only in the shim's dialect
    if kind and kind.addon:
        fixes = replace(fixes, proxy=None)  # the proxy is the player's own OptiScaler
    return fixes
