"""The real Linux zip: built with PyInstaller, then used as a player would, with no Python on the path."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from d4r_base.version import __version__
from d4r_installer.packaging import freeze
from d4r_installer.packaging.archive import verify_release
from d4r_installer.packaging.bundle import package_files, package_folder
from d4r_installer.packaging.keys import create_key_pair, read_secret_key
from d4r_installer.sources.runtimes import runtime_folders
from d4r_installer.transaction import hash_file
from d4r_runtime.engine.temporal.frame_lists import write_frame_list
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.tools.run import TOOLS
from support.checkouts import ODD_NAME, ROOT
from support.commands import make_game, run_program
from support.display import shows_our_window, start_display
from support.machines import plug_in
from support.needs import need_program
from support.packages import make_package
from support.suites import make_predecessor
from support.trees import read_tree, snapshot
from support.vendor import Vendor

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="tests/windows covers the other zip"),
    pytest.mark.xdist_group("linux-zip"),
    pytest.mark.timeout(1800),
]


class Maintainer(NamedTuple):
    folder: Path

    def build(self, out, *flags):
        home = ROOT / "build" / "linux-home"  # its cache of frozen programs outlives a test run
        inputs = ["--targets", "gfx1101", "--payload", "d4r.zip", "--key", "signing.key", "--sequence", "2"]
        command = [sys.executable, "-m", "d4r_installer.cli.release", "build", "--json", *inputs]
        env = {**os.environ, "D4R_SUITE_HOME": str(home)}
        return run_program(*command, "--out", out, *flags, cwd=self.folder, env=env)


@pytest.fixture(scope="module")
def maintainer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maintainer")
    create_key_pair(folder / "signing.key", None)
    with Vendor() as vendor:
        make_package(folder / "d4r.zip", "L", vendor=vendor, builders=True)
        yield Maintainer(folder)


@pytest.fixture(scope="module")
def built(maintainer):
    return maintainer.build(maintainer.folder / "dist").json


@pytest.fixture
def play(tmp_path):
    """Runs a program on a machine that has 7-Zip and the shell's tools, and nothing else."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("dirname", "readlink", "chmod", "bash"):
        (tools / name).symlink_to(shutil.which(name))
    # Debian's 7z is a script that needs its own path.
    (tools / "7z").write_text(f'#!/bin/sh\nexec {need_program("7zz", "7z")} "$@"\n')
    (tools / "7z").chmod(0o755)

    def run(*command, **options):
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env |= {"PATH": str(tools), "D4R_KERNEL_CACHE": str(tmp_path / "no-kernels")}
        env |= {"STAND_IN_LIKE_THE_REAL_ONE": "1", "D4R_PROTON": str(tmp_path)}
        return run_program(*command, env=env, **options)

    return run


def unzip(built, folder):
    folder.mkdir(exist_ok=True)
    run_program(need_program("unzip"), "-q", built["path"], "-d", folder)
    return folder / "d4r-suite"


def test_one_target_is_under_80_mb_with_every_licence_and_no_compiler(built):
    assert built["size"] < 80_000_000
    assert built["warnings"] == []
    with zipfile.ZipFile(built["path"]) as archive:
        names = archive.namelist()
    licensed = {name.split("/")[2] for name in names if name.startswith("d4r-suite/licenses/")}
    assert {"d4r-suite", "numpy", "cryptography", "requests", "pyinstaller"} <= licensed
    assert any("python" in name for name in licensed)
    data = [file for file in package_files("d4r_runtime") if file.suffix in (".bin", ".spv", ".json")]
    inside = {name.partition("/d4r_runtime/")[2] for name in names}
    assert {file.relative_to(package_folder("d4r_runtime")).as_posix() for file in data} <= inside
    assert not any("ziglang" in name for name in names)


def test_freezing_a_program_again_gives_the_same_bytes(built, tmp_path, monkeypatch):
    only_the_first = "from d4r_installer.packaging import bundle as b\nb._STARTS = b._STARTS[:1]\n"
    monkeypatch.setattr(freeze, "_SPEC", only_the_first + freeze._SPEC)
    files = verify_release(Path(built["path"])).manifest.files
    libraries = next(path.partition("/")[0] for path in files if path.startswith("_internal"))
    [program] = [
        piece for piece in freeze._run_pyinstaller(tmp_path, libraries) if piece.path == "d4r-install"
    ]
    assert hash_file(Path(program.source)) == files["d4r-install"].sha256


def test_it_installs_from_inside_the_game_and_another_copy_uninstalls(built, play, tmp_path):
    plug_in("gfx1101")
    game = make_game(tmp_path / ODD_NAME)
    start = snapshot(game)
    suite = unzip(built, game)
    options = ("--kernels", "bundled", "--prefer-accuracy")
    assert play("./install.sh", "--yes", *options, "--json", cwd=suite).json["changed"] > 0
    assert (game / "d4r/engine/k/weights.bin").is_file(), "the builder did not run on d4r-python"
    assert play(suite / "install.sh", game, "--yes", "--json").json["changed"] == 0
    assert play(suite / "d4r-config", game, "get", "Kernels.PreferAccuracy").out == "true\n"
    assert play(suite / "install.sh", "--check", game, "--json").json["ok"]
    shutil.rmtree(suite)

    installed = snapshot(game)
    chosen = play(game / "d4r/runtime/d4r-run", "select", "--json", cwd="/").json
    assert (chosen["mode"], chosen["directory"]) == ("accuracy", str(game / "d4r/kernels/accuracy/gfx1101"))
    assert play(game / "d4r/runtime/d4r-run", "selftest", "--backend", "cpu", "--preset", "K", "--json").json[
        "ok"
    ]
    assert snapshot(game) == installed
    assert sum(map(len, read_tree(game / "d4r/runtime").values())) < 5_000_000
    [shared] = runtime_folders()
    assert not list(shared.glob("*/cryptography*"))
    frames = write_frame_list(
        tmp_path / "frames", (256, 256), [generated_frame(n, (128, 128)) for n in range(2)]
    )
    replay = ("replay", frames, "-o", tmp_path / "out", "--backend", "cpu", "--json")
    replayed = play(game / "d4r/runtime/d4r-run", *replay).json
    assert (replayed["frames"], replayed["engine"]) == (2, "vulkan")

    shutil.unpack_archive(built["path"], tmp_path / "fresh")  # which drops every file's mode
    play("/bin/sh", tmp_path / "fresh/d4r-suite/install.sh", "--uninstall", game)
    assert snapshot(game) == start


def test_the_demo_runs_frozen_and_every_tool_finds_its_modules(built, play, tmp_path):
    suite = unzip(built, tmp_path)
    for tool in TOOLS:
        play(suite / "d4r-run", tool, "--help")
    assert play(suite / "install.sh", "--demo", "--json").json["ok"]


def test_an_earlier_suite_is_refused_and_updates_itself_and_an_altered_one_is_refused(
    maintainer, built, play, tmp_path
):
    plug_in("gfx1101")
    game = make_game(tmp_path / "Game")
    current = unzip(built, tmp_path / "current")
    older = unzip(built, tmp_path / "older")
    make_predecessor(older, read_secret_key(maintainer.folder / "signing.key", None))
    play(current / "d4r-release", "verify", built["path"], "--pubkey", maintainer.folder / "signing.pub")
    play(current / "install.sh", game, "--yes", "--no-runtime", "--no-engine")
    installed = snapshot(game)
    assert "--allow-downgrade" in play(older / "install.sh", game, "--yes", code=1).err

    assert play(older / "install.sh", "--self-update", built["path"], "--json").json["changed"]
    assert read_tree(older) == read_tree(current)
    with (older / "payload.zip").open("ab") as payload:
        payload.write(b"\0")
    assert "payload.zip was altered" in play(older / "install.sh", game, "--yes", code=1).err
    assert snapshot(game) == installed


def test_a_start_finishes_an_update_that_was_cut_off(maintainer, built, play, tmp_path):
    older = unzip(built, tmp_path / "older")
    make_predecessor(older, read_secret_key(maintainer.folder / "signing.key", None))
    staged = unzip(built, tmp_path / "new").rename(older / ".update")
    program = (staged / "d4r-install").read_bytes()
    assert __version__ in play(older / "d4r-config", "--version").out
    assert ((older / "d4r-install").read_bytes(), staged.exists()) == (program, False)


def test_a_frozen_program_says_that_it_cannot_compile_or_freeze(built, play, tmp_path):
    suite = unzip(built, tmp_path)
    refusal = play(
        suite / "d4r-release", "kernels", "--targets", "gfx1101", "--out", tmp_path / "k", code=1
    ).err
    assert "ziglang" in refusal
    assert "PyInstaller" in play(suite / "d4r-release", "build", "--out", tmp_path / "dist", code=1).err


def test_the_window_opens(built, tmp_path):
    display = start_display()
    with subprocess.Popen(
        [unzip(built, tmp_path) / "d4r-window", "--offline"], env={**os.environ, "DISPLAY": display}
    ) as window:
        try:
            assert shows_our_window(display, window)
        finally:
            window.kill()
