"""Models through the real command: the second transaction, the check and the uninstall."""

import json
import os

import pytest

from d4r_installer.commands.install import main
from support.machines import plug_in
from support.packages import make_package, write_package
from support.trees import snapshot

posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
KIND = "WN" if os.name == "nt" else "L"


@pytest.fixture
def game(tmp_path):
    plug_in("gfx1101")
    return write_package(tmp_path / "Go, Team! 100% & Söhne's (2)", {"Game.exe": b"MZ"})


@pytest.fixture
def run(game, capsys):
    def run(*arguments):
        code = main([str(game), "--json", *map(str, arguments)])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def install(run, tmp_path, vendor):
    def install(*arguments, kind=KIND):
        release = make_package(tmp_path / "r.zip", kind, vendor=vendor, targets=["gfx1101"], builders=True)
        pins = vendor.pins_file(tmp_path)
        return run("--release", release, "--pins", pins, "--gfx", "gfx1101", "--no-runtime", *arguments)

    return install


def findings(run):
    """Those about models."""
    found = run("--check")[1]["findings"]
    return [(row["id"], row["file"]) for row in found if (row["file"] or "").startswith("d4r/engine")]


def test_models_are_consented_to_deployed_checked_and_uninstalled(game, install, run):
    before = snapshot(game)
    code, reply = install()
    assert code == 1
    assert "build-engine-models" in reply["error"]
    assert install("--yes")[0] == 0
    assert findings(run) == []
    assert install("--yes")[1]["changed"] == 0
    (game / "d4r/engine/k/weights.bin").write_bytes(b"damaged")
    assert findings(run) == [("file.changed", "d4r/engine/k/weights.bin")]
    assert install("--yes", "--engine-only")[1]["changed"] == 1
    assert run("--uninstall", "--yes")[0] == 0
    assert snapshot(game) == before


def test_a_failed_build_leaves_a_working_install_and_says_so(game, install, run, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "fail")
    code, reply = install("--yes")
    assert code == 0, reply
    assert "could not be built" in " ".join(reply["warnings"])
    assert (game / "d4r/nvngx_dlss.dll").is_file()
    assert findings(run) == [("model.not-built", "d4r/engine")]
    monkeypatch.delenv("STAND_IN_FAULT")
    assert install("--yes", "--engine-only")[0] == 0
    assert findings(run) == []


@posix
def test_the_rr_model_is_selected_and_its_absence_is_a_problem(game, install, run):
    assert install("--yes", "--set", "RayReconstruction.Backend=native", kind="WH")[0] == 0
    assert findings(run) == [("model.missing", "d4r/engine/rr-d")]
    assert install("--yes", "--rr-preset", "D", "--enable-rr", kind="WH")[0] == 0
    [model] = (game / "d4r/engine").iterdir()
    assert f"ModelDir = engine/{model.name}\r\n".encode() in (game / "d4r/d4r.ini").read_bytes()
    assert findings(run) == []


def test_a_model_that_upstreams_tool_built_is_held_to_its_own_list(game, run):
    listing = json.dumps({"model.json": "0" * 64}).encode()
    make_package(
        game, KIND, files={"d4r/engine/k/model.json": b"{}", "d4r/engine/k/files.sha256.json": listing}
    )
    assert findings(run) == [("model.damaged", "d4r/engine/k")]
