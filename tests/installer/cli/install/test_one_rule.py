"""Whichever way a thing is asked for, the same rule answers."""

import os
import sys
from zipfile import ZipFile

import pytest

from d4r_base.errors import D4rError
from d4r_installer import Options
from d4r_runtime.config import get_value, rr_backend
from support.commands import d4r_config, d4r_install, make_game, run_program
from support.packages import SHIM_INI, make_package, package_files, write_package
from support.transactions import dll
from support.trees import read_tree, snapshot

INI = "d4r/d4r.ini"


@pytest.fixture(params=["d4r-install", "d4r-config"])
def set_option(request, game):
    """Sets a key with one of the commands, and returns its warnings."""

    def run(key, value):
        if request.param == "d4r-config":
            return d4r_config(game, "set", key, value).err
        return d4r_install(game, "--set", f"{key}={value}", "--yes").err

    return run


def test_a_key_that_only_the_release_knows_is_set_unchecked(game, install, package, set_option):
    install(game, package(files={INI: b"[DLSS]\nSharpness = 0\n"}))
    assert "not checked" in set_option("dlss.sharpness", "1")
    assert (game / INI).read_bytes() == b"[DLSS]\nSharpness = 1\n"


def test_a_path_to_a_missing_dll_draws_a_warning(game, install, package, set_option):
    install(game, package())
    assert "core.dll in place of" in set_option("Paths.NgxCore", "core.dll")


def test_a_utf16_file_is_converted(game, install, package, set_option):
    install(game, package())
    (game / INI).write_bytes(SHIM_INI.encode("utf-16"))
    set_option("DLSS.Model", "M")
    assert (game / INI).read_bytes() == SHIM_INI.replace("Model = K", "Model = M").encode()


def test_choosing_a_denoiser_turns_ray_reconstruction_on_again(game, install, package, set_option):
    install(game, package(), "--rr-backend", "off", "--install-fsr")
    set_option("RayReconstruction.Backend", "fsr")
    assert rr_backend((game / INI).read_bytes(), "shim") == "fsr"


@pytest.mark.skipif(os.name == "nt", reason="the stand-in builders are shell scripts")
def test_one_undo_reverses_an_install_that_built_models(game, install, package):
    start = snapshot(game)
    assert any(
        name.startswith("d4r/engine/") for name in install(game, package(builders=True)).json["actions"]
    )
    d4r_install(game, "--undo")
    assert snapshot(game) == start


def test_each_undo_says_what_it_undid(game, install, package):
    start = snapshot(game)
    install(game, package(version="0.1.5"))
    assert install(game, package(version="0.1.6")).json["result"] == "Harbour: d4r 0.1.5 to 0.1.6."
    for model in "MLE":
        d4r_config(game, "set", "DLSS.Model", model)
    d4r_install(game, "--hold")
    (game / "d4r/nvngx.dll").unlink()
    d4r_install(game, "--repair")
    d4r_install(game, "--uninstall")
    undone = [d4r_install(game, "--undo", "--json").json["result"].split('"')[1] for _ in range(8)]
    assert undone == [
        "d4r 0.1.6 uninstalled",
        "d4r repaired",
        "held at d4r 0.1.6",
        *(f"DLSS.Model = {model}" for model in "ELM"),
        "d4r 0.1.5 to 0.1.6",
        "d4r 0.1.5 installed",
    ]
    assert snapshot(game) == start


def test_the_remedy_for_a_damaged_receipt_is_one_that_works(game, install, package):
    install(game, package())
    next((game / ".d4r").glob("receipt-[0-9]*")).write_bytes(b"rot")
    [found] = d4r_install(game, "--check", "--json", code=1).json["findings"]
    assert found["remedy"] == "Run `d4r-install --recover`."
    d4r_install(game, "--recover")
    d4r_install(game, "--check")


def test_a_report_is_about_the_gpu_that_was_named(tmp_path, game, install, package, monkeypatch):
    install(game, package(targets=["gfx1030", "gfx1101"]))
    monkeypatch.chdir(tmp_path)
    with ZipFile(d4r_install(game, "--report", "--gfx", "gfx1030", "--json").json["report"]) as report:
        assert "gfx1030" in report.read("check.json").decode()


@pytest.mark.parametrize(
    "fields",
    [
        {"kernels": "bogus"},
        {"runtime_only": True, "runtime": False},
        {"rr_backend": "on"},
        {"enable_rr": True},
    ],
)
def test_options_check_themselves(fields):
    with pytest.raises(D4rError):
        Options(**fields)


def test_a_repair_takes_no_file_with_another_hash_than_was_installed(
    tmp_path, game, vendor, install, package
):
    install(game, package())
    (game / "d4r/nvngx.dll").unlink()
    rebuilt = make_package(
        tmp_path / "rebuilt.zip", vendor=vendor, files={"d4r/nvngx.dll": b"MZ another build"}
    )
    d4r_install(game, "--repair", "--release", rebuilt, code=1)
    assert not (game / "d4r/nvngx.dll").exists()


@pytest.mark.parametrize("then", ["--repair", "--yes"])
def test_a_file_that_had_an_original_has_the_players_next_one_saved_too(tmp_path, install, package, then):
    name = "d4r/nvngx_dlss.dll"
    game = make_game(tmp_path / "Harbour", files={name: dll(b"their first")})
    install(game, package())
    (game / name).write_bytes(dll(b"their second"))
    d4r_install(game, then)
    d4r_install(game, "--uninstall")
    assert (game / name).read_bytes() == dll(b"their second")


_WITH_A_NEW_KIND = """
import dataclasses, sys
from d4r_runtime.kinds import KINDS

KINDS["N"] = dataclasses.replace(
    KINDS["WN"], tag="N", title="Next", evidence=(("d4r/next.dll",),), required=("d4r/next.dll",),
    destinations={**KINDS["WN"].destinations, "dlss": "d4r/next/nvngx_dlss.dll"},
)
from d4r_installer.cli.install import main

game, release = sys.argv[1:]
for words in (["--release", release, "-y", "--no-runtime", "--prefer-accuracy"], ["--repair"], ["--check"]):
    assert main([game, *words]) == 0
"""


def test_a_new_kind_of_package_is_one_row(tmp_path, game, vendor):
    files = package_files("WN", vendor=vendor, files={"d4r/nvngx.dll": None, "d4r/next.dll": b"MZ"})
    said = run_program(
        sys.executable, "-c", _WITH_A_NEW_KIND, game, write_package(tmp_path / "n.zip", files)
    ).out
    assert "d4r 0.1.5, Next" in said
    assert read_tree(game)["d4r/next/nvngx_dlss.dll"] == vendor.dlls["dlss"]
    assert get_value((game / INI).read_bytes(), "Kernels.PreferAccuracy") == "true"


@pytest.mark.parametrize("way", ["--rr-backend=dlss", "--set=RayReconstruction.Backend=dlss"])
def test_choosing_nvidias_denoiser_fetches_it_for_a_package_that_brings_dlss(
    game, vendor, install, package, way
):
    install(game, package(files={"d4r/nvngx_dlss.dll": vendor.dlls["dlss"]}), way)
    assert (game / "d4r/nvngx_dlssd.dll").read_bytes() == vendor.dlls["dlssd"]
