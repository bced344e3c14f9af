"""Times the window's listing of a large library beside `d4r-install --list`. It needs Xvfb.

python benchmarks/window.py [--games 500] [--runs 9]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from games import GAME, depots, medians

from support.display import start_display
from support.launchers import Steam

# The real command, which ends as soon as the X server has drawn a list that holds every game.
WINDOW = """
import os, sys
from d4r_installer.cli.install import main
from d4r_installer.window.app import App

def render(app, render=App.render):
    render(app)
    if app.library.listed:
        App.render = render
        app.root.update()
        drawn = app.games.list.canvas.find_all()
        os._exit(0 if drawn and len(app.games.list.cards) == int(sys.argv[1]) else 1)

App.render = render
main(["--gui", "--offline"])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=500)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, D4R_SUITE_HOME=home, XDG_DATA_HOME=home, XDG_CONFIG_HOME=home)
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=home)  # as once it is installed
        os.environ["DISPLAY"] = start_display()
        steam = Steam(Path(home))  # a warm listing walks no game, so their size is no matter
        for number in range(args.games):
            steam.add_game(number + 10, f"Game {number}", GAME, InstalledDepots=depots(number))

        def command() -> None:
            if (
                subprocess.check_output([sys.executable, "-m", "d4r_installer", "--list"]).count(b"\n")
                <= args.games
            ):
                raise SystemExit("the listing is wrong")

        def window() -> None:
            subprocess.run([sys.executable, "-c", WINDOW, str(args.games)], check=True)

        medians(1, command, window)  # this fills the caches
        listed, shown = medians(args.runs, command, window)
    print(f"--list, {args.games} games: {listed:.2f} s")
    print(f"the window, from its start until they are drawn: {shown:.2f} s; ratio {shown / listed:.2f}")


if __name__ == "__main__":
    main()
