"""The ways in which a caller may name a game."""

import os

from d4r_installer.games.locate import locate
from d4r_installer.games.model import Chooser, Game

GameLike = Game | str | os.PathLike[str]


def as_game(game: GameLike, choose: Chooser | None = None) -> Game:
    """Text may be a folder, an app id or a name. A path object is always a folder."""
    if isinstance(game, Game):
        return game
    return locate(game if isinstance(game, str) else os.path.abspath(game), choose=choose)
