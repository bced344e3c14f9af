"""Runs the commands as a user does, and makes the games to run them on."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple

from d4r_installer.cli import config, install
from support.trees import write_tree

GAME_FILES = {
    "Game.exe": b"MZ the game",
    "data/level1.pak": b"level one",
    "OptiScaler/libxess.dll": b"the game's own XeSS",
}
OPTISCALER_HOST = {"dxgi.dll": b"MZ OptiScaler", "OptiScaler.ini": b"[Plugins]\r\nLoadAsiPlugins=auto\r\n"}


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_main(main, *words, code=0):
    """In this process, which is quicker. Fails the test on any other exit code than `code`."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        returned = main([str(word) for word in words])
    ran = Ran(returned, out.getvalue(), err.getvalue())
    assert "Unexpected" not in ran.err, ran.err
    assert ran.code == code, ran.out + ran.err
    return ran


def d4r_install(*words, code=0):
    return run_main(install.main, *words, code=code)


def d4r_config(*words, code=0):
    return run_main(config.main, *words, code=code)


def d4r_install_process(*words, code=0, **options):
    return run_program(sys.executable, "-m", "d4r_installer", *words, code=code, **options)


def run_program(*words, code=0, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def make_game(folder, kind="L", files=()):
    """A small game. For an add-on it has OptiScaler 0.9, which has no folder of its own."""
    own = GAME_FILES
    if kind == "A":
        own = {name: data for name, data in own.items() if "OptiScaler/" not in name} | OPTISCALER_HOST
    return write_tree(folder, own | dict(files))
