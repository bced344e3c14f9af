"""Scripts that were written for upstream's installers, and the private models that those build."""

import os

import pytest

from d4r_runtime.config import get_value
from support.commands import d4r_install
from support.packages import make_package
from support.trees import snapshot

posix_only = pytest.mark.skipif(os.name == "nt", reason="the stand-in builders are shell scripts")


@pytest.fixture
def upstream(tmp_path, game, vendor):
    def run(*flags, folder=game, code=0):
        roots = ["--cache-root", tmp_path / "cache", "--backup-root", tmp_path / "backups"]
        pins = ["--pins", vendor.pins_file(tmp_path)]
        return d4r_install("--package-root", folder, *roots, *pins, "--no-runtime", *flags, code=code)

    return run


def test_package_root_prints_upstreams_json(tmp_path, game, vendor, upstream):
    make_package(game, "WH", vendor=vendor)
    (game / "d4r/dlss").mkdir()
    (game / "d4r/dlss/nvngx_dlss.dll").write_bytes(b"an older DLSS")
    first = upstream("-y").json
    assert (first["changed"], first["backup"]) == (3, str(tmp_path / "backups"))
    assert first["files"]["dlss/nvngx_dlss.dll"] == vendor.sha256("dlss")
    assert upstream("--offline", folder=game / "d4r").json == first | {"changed": 0, "backup": None}
    d4r_install(game, "--uninstall")
    assert (game / "d4r/dlss/nvngx_dlss.dll").read_bytes() == b"an older DLSS"


def test_declining_changes_nothing_and_exits_as_upstream_does(game, vendor, upstream, answer):
    make_package(game, vendor=vendor)
    start = snapshot(game)
    answer("n\nn\n")
    assert "licences" in upstream().err
    d4r_install(game, code=1)
    assert (snapshot(game), vendor.requests) == (start, [])


def test_with_no_arguments_it_asks_about_the_backend_and_the_downloads(game, vendor, answer, monkeypatch):
    make_package(game, vendor=vendor)
    monkeypatch.chdir(game)
    answer("3\n\n")
    asked = d4r_install().err
    assert asked.index("Ray Reconstruction backend") < asked.index("Go on?")
    assert get_value((game / "d4r/d4r.ini").read_bytes(), "RayReconstruction.Enable") == "false"
    assert (game / "d4r/nvngx_dlss.dll").exists()


def test_enable_rr_needs_a_preset(game, vendor, upstream):
    make_package(game, "WH", vendor=vendor)
    assert "--rr-preset" in upstream("--yes", "--enable-rr", code=2).err


@posix_only
def test_an_rr_model_is_built_deployed_selected_and_uninstalled(game, install, package):
    start, release = snapshot(game), package("WH", targets=["gfx1101"], builders=True)
    assert "build_rr_model.py" in install(game, release, "--rr-preset", "d", "--enable-rr").err
    ini = (game / "d4r/d4r.ini").read_bytes()
    assert get_value(ini, "RayReconstruction.Backend") == "native"
    assert (game / "d4r" / get_value(ini, "RayReconstruction.ModelDir") / "rr.txt").is_file()
    assert install(game, release).json["changed"] == 0
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


@posix_only
@pytest.mark.parametrize("kind", ["L", "WN"])
def test_engine_models_follow_their_flags(tmp_path, game, install, package, monkeypatch, kind):
    runs, release = tmp_path / "runs", package(kind, builders=True)
    monkeypatch.setenv("STAND_IN_RUNS", str(runs))
    install(game, release, "--no-engine")
    assert not (game / "d4r/engine/k").exists()
    assert all(
        path.startswith("d4r/engine/") for path in install(game, None, "--engine-only").json["actions"]
    )
    assert (game / "d4r/engine/k").is_dir()
    built = runs.read_text()
    assert install(game, release).json["changed"] == 0
    assert runs.read_text() == built
    install(game, release, "--rebuild-engine")
    assert runs.read_text().count("\n") == 2 * built.count("\n")
    d4r_install(game, "--check")


@posix_only
def test_a_failed_build_leaves_a_working_install_and_says_so(game, install, package, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "fail")
    assert any(".log" in warning for warning in install(game, package(builders=True)).json["warnings"])
    d4r_install(game, "--check")
