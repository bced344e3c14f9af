"""Models through the real command: the install, the check and the uninstall."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from d4r_installer.checks import check_game
from d4r_installer.sources.workshop import log_of
from support.commands import d4r_install
from support.machines import plug_in
from support.packages import make_package, write_package
from support.trees import snapshot

posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
KIND = "WN" if os.name == "nt" else "L"


@pytest.fixture
def game(tmp_path, monkeypatch):
    monkeypatch.setenv("D4R_PROTON", str(tmp_path))
    plug_in("gfx1101")
    return write_package(tmp_path / "Go, Team! 100% & Söhne's (2)", {"Game.exe": b"MZ"})


@pytest.fixture
def install(game, tmp_path, vendor):
    def install(*words, kind=KIND, code=0):
        release = make_package(tmp_path / "r.zip", kind, vendor=vendor, targets=["gfx1101"], builders=True)
        source = ["--release", release, "--pins", vendor.pins_file(tmp_path)]
        return d4r_install(
            game, *source, "--gfx", "gfx1101", "--no-runtime", "--json", *words, code=code
        ).json

    return install


def findings(game):
    """Those about models."""
    return [
        (found.id, found.file) for found in check_game(game) if (found.file or "").startswith("d4r/engine")
    ]


def test_models_are_consented_to_deployed_checked_and_uninstalled(game, install):
    before = snapshot(game)
    assert "build-engine-models" in install(code=1)["error"]
    install("--yes")
    assert findings(game) == []
    assert install("--yes")["changed"] == 0
    (game / "d4r/engine/k/weights.bin").write_bytes(b"damaged")
    assert findings(game) == [("file.changed", "d4r/engine/k/weights.bin")]
    assert install("--yes", "--engine-only")["changed"] == 1
    d4r_install(game, "--uninstall", "--yes")
    assert snapshot(game) == before


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_ctrl_c_or_a_closed_terminal_leaves_no_step_and_no_scratch_copy(
    game, tmp_path, vendor, monkeypatch, name
):
    monkeypatch.setenv("STAND_IN_FAULT", "hang")
    before, log = snapshot(game), log_of("engine-rr")
    release = make_package(tmp_path / "r.zip", vendor=vendor, targets=["gfx1101"], builders=True)
    command = [sys.executable, "-m", "d4r_installer", game, "--release", release, "--no-runtime", "--yes"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=hear_hang_ups) as installer:
        while not (log.exists() and "child" in log.read_text().split()):
            assert installer.poll() is None
            time.sleep(0.02)
        family = psutil.Process(installer.pid).children(recursive=True)
        scratch = Path(family[0].cwd())
        assert len({os.getpgid(process.pid) for process in family}) == 2
        installer.send_signal(getattr(signal, name))
    assert installer.returncode == 130
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.time() < process.create_time() + 60
                time.sleep(0.02)
    assert (snapshot(game), scratch.exists()) == (before, False)


def hear_hang_ups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup


def test_a_failed_build_leaves_a_working_install_and_says_so(game, install, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "fail")
    assert "could not be built" in " ".join(install("--yes")["warnings"])
    assert (game / "d4r/nvngx_dlss.dll").is_file()
    assert findings(game) == [("model.not-built", "d4r/engine")]
    assert "could not be built" in " ".join(install("--yes", "--engine-only", code=1)["warnings"])
    monkeypatch.delenv("STAND_IN_FAULT")
    install("--yes", "--engine-only")
    assert findings(game) == []


@posix
def test_the_rr_model_is_selected_and_its_absence_is_a_problem(game, install):
    install("--yes", "--set", "RayReconstruction.Backend=native", kind="WH")
    assert findings(game) == [("model.missing", "d4r/engine/rr-d")]
    install("--yes", "--rr-preset", "D", "--enable-rr", kind="WH")
    [model] = (game / "d4r/engine").iterdir()
    assert f"ModelDir = engine/{model.name}\r\n".encode() in (game / "d4r/d4r.ini").read_bytes()
    assert findings(game) == []


def test_a_model_that_upstreams_tool_built_is_held_to_its_own_list(game):
    listing = json.dumps({"model.json": "0" * 64}).encode()
    make_package(
        game, KIND, files={"d4r/engine/k/model.json": b"{}", "d4r/engine/k/files.sha256.json": listing}
    )
    assert findings(game) == [("model.damaged", "d4r/engine/k")]
