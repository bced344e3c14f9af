"""The real Windows zip: built by a Windows Python, then used with none."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pefile
import pytest

from d4r_base.version import __version__
from d4r_installer.packaging.archive import verify_release
from d4r_installer.packaging.audit import audit
from d4r_installer.packaging.keys import create_key_pair, read_secret_key
from d4r_installer.sources.runtimes import runtime_folders
from d4r_kernels.build import cached_sets
from d4r_kernels.targets import TARGETS
from support import wine
from support.checkouts import ODD_NAME
from support.commands import make_game
from support.display import shows_our_window, start_display
from support.frame_generators import frame_generation_files
from support.packages import make_package
from support.suites import make_predecessor
from support.trees import read_tree
from support.vendor import Vendor

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("windows-zip"), pytest.mark.timeout(1800)]

INSTALL = ("--yes", "--gfx", "gfx1101")
BATCH_NAME = f"{ODD_NAME} ^游戏".replace("%", "")  # Wine's own cmd fails on %

_HOLDER = """
import sys, time, pathlib
held = open(sys.argv[1], "rb")
print("holding", flush=True)
if sys.argv[2:]:
    while not any(pathlib.Path(sys.argv[2]).glob("journal*")):
        time.sleep(0.01)
    time.sleep(0.5)
    held.close()
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def vendor():
    with Vendor(driver=False) as serving:
        yield serving


@pytest.fixture(scope="module")
def built(tmp_path_factory, vendor):
    folder = tmp_path_factory.mktemp("maintainer")
    key, _ = create_key_pair(folder / "signing.key", None)
    make_package(folder / "d4r.zip", "WN", vendor=vendor)
    kernels = wine.windows_path(cached_sets(TARGETS["gfx1101"]))
    flags = ["--kernels", kernels, "--payload", "d4r.zip", "--key", "signing.key", "--out", "dist", "--json"]
    flags += ["--sequence", "2"]
    home = {"D4R_SUITE_HOME": wine.windows_path(wine.FOLDER / "home")}  # keeps the frozen programs
    reply = answer(wine.python("-m", "d4r_installer.cli.release", "build", *flags, cwd=folder, env=home))
    assert reply["warnings"] == []
    [archive] = folder.glob("dist/*.zip")
    assert verify_release(archive, key).manifest.platform == "windows-x86_64"
    return archive


@pytest.fixture(scope="module")
def suite(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads") / BATCH_NAME
    shutil.unpack_archive(built, folder)
    return folder / "d4r-suite"


def answer(result, code=0):
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout)


def install_bat(suite, *words):
    return wine.run("cmd", "/c", "install.bat", *words, cwd=suite)


def install_exe(suite, game, *words):
    return wine.run(suite / "d4r-install.exe", wine.windows_path(game), *words)


@contextmanager
def held_open(file, until_journal_in=None):
    """Another Windows process has the file open, as a launcher or a virus scanner may."""
    paths = [wine.windows_path(path) for path in (file, until_journal_in) if path]
    command = ["wine", wine.PYTHON / "python.exe", "-c", _HOLDER, *paths]
    with subprocess.Popen(command, env=wine.environment(with_python=True), **wine.PIPES) as holder:
        try:
            assert holder.stdout.readline().strip() == b"holding"
            yield
        finally:
            holder.kill()


def test_one_target_is_under_80_mb_and_passes_the_audit_on_linux_too(built):
    assert built.stat().st_size < 80_000_000
    assert audit(built).objections == []


def test_install_bat_installs_checks_and_uninstalls_and_returns_each_exit_code(suite, tmp_path):
    game = make_game(tmp_path / "Go, Team! & Söhne's (2)")
    start, path = read_tree(game), wine.windows_path(game)
    assert install_bat(suite, "--no-such-flag").returncode == 2
    assert "--yes" in install_bat(suite, path, "--gfx", "gfx1101").stderr
    assert answer(install_bat(suite, path, *INSTALL, "--prefer-accuracy", "--json"))["changed"] > 0
    assert answer(install_bat(suite, "--check", path, "--gfx", "gfx1101", "--json"))["ok"]

    option = wine.run(suite / "d4r-config.exe", path, "get", "kernels.preferaccuracy")
    assert (option.returncode, option.stdout.strip()) == (0, "true")

    def d4r_run(*words):
        return wine.run("cmd", "/c", "d4r-run", *words, "--json", cwd=game / "d4r/runtime")

    assert sum(map(len, read_tree(game / "d4r/runtime").values())) < 5_000_000
    assert answer(d4r_run("select", "--gfx", "gfx1101"))["mode"] == "accuracy"
    assert answer(d4r_run("selftest", "--backend", "cpu", "--preset", "K"))["ok"]
    shutil.rmtree(*runtime_folders())
    assert "--repair" in d4r_run("select").stderr

    (game / "dxgi.dll").unlink()
    assert not answer(install_bat(suite, "--check", path, "--gfx", "gfx1101", "--json"), code=1)["ok"]
    assert install_bat(suite, "--uninstall", path).returncode == 0
    assert read_tree(game) == start


def test_a_model_builder_and_the_translator_run_on_our_own_python(suite, vendor, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_LIKE_THE_REAL_ONE", "1")
    game, files = make_game(tmp_path / "Game"), frame_generation_files("WN", vendor)
    release = wine.windows_path(
        make_package(tmp_path / "d4r.zip", "WN", vendor=vendor, files=files, builders=True)
    )
    words = ("--no-runtime", "--release", release, "--frame-generation", "dlssg", "--json")
    reply = answer(install_exe(suite, game, *INSTALL, *words))
    assert (game / "d4r/engine/k/weights.bin").is_file(), reply["warnings"]
    assert (game / "d4r/d4r_dlssg_next.dll").is_file(), reply["warnings"]


def test_a_running_suite_replaces_itself_and_install_bat_ends_a_move_that_was_cut_off(built, suite, tmp_path):
    older = shutil.copytree(suite, tmp_path / "d4r-suite")
    make_predecessor(older, read_secret_key(built.parents[1] / "signing.key", None))
    assert answer(install_bat(older, "--self-update", wine.windows_path(built), "--json"))["changed"]
    (older / ".update").mkdir(exist_ok=True)
    (older / "d4r-install.exe").rename(older / ".update/d4r-install.exe")
    assert __version__ in install_bat(older, "--version").stdout
    assert read_tree(older) == read_tree(suite)
    assert install_bat(older, "--self-update", "no-such.zip").returncode == 1


def test_every_program_says_what_it_is_and_which_version(suite):
    programs = sorted(suite.glob("*.exe"))
    assert len(programs) == 6
    for program in programs:
        [[strings, _]] = pefile.PE(data=program.read_bytes()).FileInfo
        texts = strings.StringTable[0].entries
        assert texts[b"OriginalFilename"].decode() == program.name
        assert texts[b"ProductVersion"].decode() == __version__


def test_odd_long_and_differently_cased_names_survive_a_legacy_code_page(suite, tmp_path):
    # The folder fits in the 260 characters that Wine 8 can resolve, and the files in it do not.
    deep = Path(str(tmp_path / f"{ODD_NAME} 游戏").ljust(235, "x"))
    game = make_game(deep, files={"optiscaler.INI": b"[Menu]\r\n"})
    start = read_tree(game)
    result = install_exe(suite, game, *INSTALL, "--no-runtime")
    assert result.returncode == 0, result.stderr
    assert "游戏" in result.stdout + result.stderr  # code page 1252 has no such letters
    assert len([path for path in read_tree(game) if path.lower() == "optiscaler.ini"]) == 1
    assert install_exe(suite, game, "--uninstall").returncode == 0
    assert read_tree(game) == start


def test_a_dll_held_open_is_waited_for_and_else_named_with_nothing_changed(suite, vendor, tmp_path):
    game = make_game(tmp_path / "Game")
    answer(install_exe(suite, game, *INSTALL, "--no-runtime", "--json"))
    before = read_tree(game)
    newer = wine.windows_path(make_package(tmp_path / "newer.zip", "WN", "0.1.6", vendor))
    upgrade = (*INSTALL, "--no-runtime", "--release", newer, "--json")
    with held_open(game / "d4r/nvcuda.dll"):
        assert "nvcuda.dll" in answer(install_exe(suite, game, *upgrade), code=1)["error"]
    assert read_tree(game) == before
    with held_open(game / "d4r/nvcuda.dll", until_journal_in=game / ".d4r"):
        answer(install_exe(suite, game, *upgrade))
    assert read_tree(game)["d4r/nvcuda.dll"] != before["d4r/nvcuda.dll"]


def test_a_double_click_in_the_game_asks_its_questions_and_keeps_its_window_open(built, tmp_path):
    import pexpect

    game = make_game(tmp_path / BATCH_NAME)
    shutil.unpack_archive(built, game)
    wine.start()
    place = {"cwd": game / "d4r-suite", "env": wine.environment()}
    with pexpect.spawn("wine cmd /c install.bat", encoding="utf-8", timeout=300, **place) as console:
        console.expect("Reconstruction")
        console.send("None\r")
        console.expect("Y/n")
        assert not (game / "dxgi.dll").exists()
        console.send("y\r")
        console.expect("Press")
        assert console.isalive()
        console.send("\r")
        assert console.wait() == 0
    assert b"Enable = false" in (game / "d4r/d4r.ini").read_bytes()


def test_a_folder_that_is_dropped_on_install_bat_keeps_the_window_open(suite, tmp_path):
    dropped = wine.windows_path(tmp_path / "Not a game")
    assert "Press" in install_bat(suite, dropped).stdout
    assert "Press" not in install_bat(suite, dropped, "--check").stdout


def test_install_bat_alone_says_to_unpack_the_whole_zip(suite, tmp_path):
    shutil.copy(suite / "install.bat", tmp_path)
    result = install_bat(tmp_path, "--check")
    assert (result.returncode, "Unpack the whole zip" in result.stderr) == (1, True)


def test_the_window_opens(suite):
    display = start_display()
    wine.start()
    # A desktop of its own, since Wine's first one may have started with no display.
    command = ["wine", "explorer", "/desktop=d4r,1280x800", "d4r-window.exe", "--offline"]
    env = {**wine.environment(), "DISPLAY": display}
    with subprocess.Popen(command, cwd=suite, env=env, **wine.NO_STREAMS) as desktop:
        try:
            assert shows_our_window(display, desktop)
        finally:
            wine.run("taskkill", "/f", "/im", "d4r-install.exe", "/im", "d4r-window.exe")
            desktop.kill()
