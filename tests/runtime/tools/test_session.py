"""What a session makes of the game around it."""

from contextlib import ExitStack

from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import Session
from support.packages import make_package


def test_a_damaged_release_is_still_the_games_release(tmp_path):
    game = make_package(tmp_path / "Game", "L", files={"d4r/nvngx.dll": None})
    with ExitStack() as stack:
        assert Session(stack, Options(game=str(game))).install.kind.tag == "L"
