"""Other installers, and the game itself."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from d4r_base.errors import Cancelled
from d4r_installer.transaction import Busy, drift, guards, open_game, parallel, read_receipt
from support.errors import refused
from support.transactions import install, stored, undo, uninstall
from support.trees import snapshot

MOD = {"libxess.dll": b"our xess", "mod/a.bin": b"a"}
HOLD = "import sys, pathlib, d4r_installer.transaction as t\nwith t.open_game(pathlib.Path(sys.argv[1])):\n"
WAIT = "    print(flush=True); input()"

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and flock")


@contextmanager
def running(*command, **options):
    """A child that has printed its first line, and is killed afterwards."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as child:
        try:
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()


@pytest.mark.parametrize("other_user", [False, pytest.param(True, marks=linux)])
def test_a_second_installer_is_refused_until_the_first_is_gone(game, tmp_path, monkeypatch, other_user):
    environment = {**os.environ, "D4R_SUITE_HOME": str(tmp_path / "other")} if other_user else None
    with running(sys.executable, "-c", HOLD + WAIT, game, env=environment), monkeypatch.context() as patch:
        patch.setattr(guards, "GAME_WAIT_SECONDS", 0.1)
        with refused("game.locked"):
            install(game, MOD)
    assert install(game, MOD).changed == 2


def test_a_second_installer_waits_and_then_sees_the_first_ones_work(game):
    waiting = threading.Event()

    def second():
        with open_game(game, progress=lambda step: waiting.set()) as opened:
            return opened.receipt

    with ThreadPoolExecutor(1) as pool:
        later = []

        def start_the_second(step):
            if not later:
                later.append(pool.submit(second))
                assert waiting.wait(60)

        install(game, MOD, progress=start_the_second)
        assert later[0].result() == read_receipt(game) is not None


def test_waiting_can_be_cancelled(game):
    def cancel(step):
        raise Cancelled(step.label)

    with open_game(game), pytest.raises(Cancelled, match="Waiting"), open_game(game, progress=cancel):
        pass


def test_two_games_share_one_store_at_the_same_time(game, tmp_path):
    """Each undo collects the store, while the other game relies on the very same backup."""
    games = [game, shutil.copytree(game, tmp_path / "second")]
    starts = list(map(snapshot, games))

    def churn(folder):
        for _ in range(3):
            install(folder, MOD)
            undo(folder)
        install(folder, MOD)
        return drift(folder, read_receipt(folder))

    assert parallel(churn, games, workers=2) == [[], []]
    assert stored() == {b"own xess"}
    parallel(uninstall, games, workers=2)
    assert list(map(snapshot, games)) == starts


def mapping(path):
    return f"import mmap, os\nwith mmap.mmap(os.open({str(path)!r}, 0), 0, access=mmap.ACCESS_READ):\n{WAIT}"


@linux
@pytest.mark.parametrize(("mapped", "named"), [("Game.exe", r"Game\.exe"), ("libxess.dll", r"python[\d.]*")])
def test_a_process_that_has_loaded_the_game_or_a_changing_file_is_named(game, mapped, named):
    start = snapshot(game)
    with running(sys.executable, "-c", mapping(game / mapped)) as child:
        with pytest.raises(Busy, match=rf"{named} \(process {child.pid}\) is running"):
            install(game, MOD)
        assert snapshot(game) == start


@linux
def test_a_game_under_wine_is_known_by_its_title(game):
    title = "Z:" + str(game / "Game.exe").replace("/", "\\")
    with (
        running(title, "-c", "echo; read line", executable="/bin/sh"),
        pytest.raises(Busy, match=r"Game\.exe"),
    ):
        install(game, MOD)


@linux
def test_a_process_that_merely_looks_at_the_folder_is_no_obstacle(game):
    with running(sys.executable, "-c", mapping(game / "D3D12Core.dll"), cwd=game):
        assert install(game, MOD).changed == 2


def test_parallel_keeps_the_order_and_starts_the_heaviest_first():
    started = []
    assert parallel(lambda n: started.append(n) or -n, [2, 9, 4], weight=int, workers=1) == [-2, -9, -4]
    assert started == [9, 4, 2]


def test_parallel_starts_nothing_after_an_error():
    started = []
    with pytest.raises(ZeroDivisionError):
        parallel(lambda n: started.append(n) or 1 / n, [1, 0, 2], workers=1)
    assert started == [1, 0]
