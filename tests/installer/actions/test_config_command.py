"""d4r-config, as a player uses it."""

import json

import pytest

from support.checking import by_hand, installed
from support.commands import d4r_config, d4r_install, make_game
from support.packages import KINDS, SHIM_INI, make_package
from support.trees import snapshot, write_tree


@pytest.mark.parametrize("make", [installed, by_hand])
@pytest.mark.parametrize("kind", KINDS)
def test_set_changes_one_value_and_can_be_undone(tmp_path, vendor, make, kind):
    game = make(tmp_path, vendor, kind)
    (ini,) = game.rglob("d4r.ini")
    before = ini.read_bytes()
    assert d4r_config(game, "set", "dlss.model", "m").out == "DLSS.Model = M\n"
    assert ini.read_bytes() == before.replace(b"Model = K", b"Model = M")
    assert d4r_config(game, "get", "DLSS.MODEL").out == "M\n"
    assert "no change" in d4r_config(game, "set", "DLSS.Model", "M").out
    d4r_install("--undo", game)
    assert ini.read_bytes() == before


def test_set_takes_the_form_that_the_installer_takes(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    assert d4r_config(game, "set", "dlss.model=m").out == "DLSS.Model = M\n"
    assert d4r_config(game, "set", "DLSS.Model", "--yes", "L").out == "DLSS.Model = L\n"
    d4r_config(game, "set", "DLSS.Model", code=2)
    assert d4r_config(game, "get", "DLSS.Model").out == "L\n"


def test_a_change_is_the_players_edit_through_an_upgrade(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    ini = game / "d4r/d4r.ini"
    d4r_config(game, "set", "DLSS.Model", "M")
    ini.write_bytes(ini.read_bytes().replace(b"[Latency]", b"; my comment\n[Latency]"))
    new_key = "; keeps highlights\nLinearLighting = half\n"
    newer = SHIM_INI.replace("ShowWatermark", f"{new_key}ShowWatermark").encode()
    release = make_package(tmp_path / "new.zip", "L", "0.1.6", vendor, files={"d4r/d4r.ini": newer})
    d4r_install(game, "--release", release, "--yes", "--no-runtime")
    merged = newer.replace(b"Model = K", b"Model = M").replace(b"[Latency]", b"; my comment\n[Latency]")
    assert ini.read_bytes() == merged


def test_the_game_defaults_to_the_one_here(tmp_path, vendor, monkeypatch):
    monkeypatch.chdir(by_hand(tmp_path, vendor) / "d4r")
    d4r_config("--json", "unset", "Kernels.NativeFp8")
    reply = json.loads(d4r_config("get", "Kernels.NativeFp8", "--json").out)
    assert (reply["value"], reply["source"]) == ("true", "default")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("Latency.FrameAge", "-1"),
        ("RayReconstruction.FsrDetail", "nan"),
        ("Paths.CacheDir", "/a\nb"),
        ("DLSS.Modle", "M"),
        ("Interop.AsyncInterop", "true"),
    ],
)
def test_a_refusal_leaves_the_game_untouched(tmp_path, vendor, key, value):
    game = by_hand(tmp_path, vendor)
    before = snapshot(game)
    assert key in json.loads(d4r_config(game, "set", key, value, "--json", code=2).out)["error"]
    assert snapshot(game) == before


def test_a_game_without_the_file_is_told_what_to_do(tmp_path):
    game = make_game(tmp_path / "Game")
    before = snapshot(game)
    assert "d4r-install" in d4r_config(game, "set", "DLSS.Model", "M", code=1).err
    assert snapshot(game) == before


def test_list_shows_each_source(tmp_path, vendor, monkeypatch):
    monkeypatch.setenv("D4R_PROFILE", "1")
    rows = [line.split() for line in d4r_config(by_hand(tmp_path, vendor), "list").out.splitlines()]
    assert ["DLSS.Model", "K", "file"] in rows
    assert ["Kernels.Wmma", "true", "default"] in rows
    assert ["Debug.Profile", "true", "environment"] in rows


def test_validate_fails_with_line_numbers(tmp_path, vendor):
    game = by_hand(tmp_path, vendor)
    assert "is valid" in d4r_config(game, "validate").out
    write_tree(game, {"d4r/d4r.ini": b"[Kernels]\n\nNativeKernels = yes\n"})
    assert d4r_config(game, "validate", code=1).out.startswith("d4r.ini, line 3: problem: ")
    printed = d4r_config(game, "get", "Kernels.NativeKernels")
    assert printed.out == "off\n"
    assert "Line 3" in printed.err


@pytest.mark.parametrize(
    ("kind", "package", "key", "value", "warning"),
    [
        (
            "L",
            {
                "d4r/kernels/accuracy/gfx1201/d4r-accuracy.txt": None,
                "d4r/kernels/accuracy/gfx1201-fp8/d4r-accuracy.txt": None,
            },
            "Kernels.PreferAccuracy",
            "true",
            "Install the release again",
        ),
        ("WH", {}, "Kernels.NativeFp8", "true", "DLSS would turn off"),
        ("L", {}, "RayReconstruction.Backend", "fsr", "--repair"),
        ("WH", {}, "RayReconstruction.Backend", "native", "--rr-preset"),
    ],
)
def test_a_setting_says_at_once_what_it_lacks(tmp_path, vendor, kind, package, key, value, warning):
    game = by_hand(tmp_path, vendor, kind, files=package)
    assert warning in d4r_config(game, "set", key, value).err
    assert d4r_config(game, "get", key).out == f"{value}\n"


def test_a_setting_that_lacks_nothing_says_nothing(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for key, value in (("Kernels.PreferAccuracy", "on"), ("RayReconstruction.Backend", "dlss")):
        assert d4r_config(game, "set", key, value).err == ""


def test_without_a_gpu_the_releases_targets_stand_in(tmp_path):
    game = make_package(make_game(tmp_path / "Game"), "WH")
    assert "DLSS would turn off" in d4r_config(game, "set", "Kernels.NativeFp8", "true").err


def test_a_variable_that_overrides_the_new_value_is_named(tmp_path, vendor, monkeypatch):
    monkeypatch.setenv("D4R_DLSS_PRESET", "11")
    assert "D4R_DLSS_PRESET" in d4r_config(by_hand(tmp_path, vendor), "set", "DLSS.Model", "M").err


def test_the_releases_own_file_says_which_new_keys_it_knows(tmp_path, vendor):
    game = installed(tmp_path, vendor, files={"d4r/d4r.ini": b"[DLSS]\nSharpness = 0\n"})
    assert "not checked" in d4r_config(game, "set", "DLSS.Sharpness", "1").err
    assert d4r_config(game, "get", "dlss.sharpness").out == "1\n"
    assert "may ignore it" in d4r_config(game, "set", "DLSS.LinearLighting", "full").err


def test_optiscaler_goes_through_the_same_editor(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    before = (game / "OptiScaler.ini").read_bytes()
    assert d4r_config(game, "set", "menu.scale", "1.5", "--optiscaler").err == ""
    assert (game / "OptiScaler.ini").read_bytes() == before.replace(b"Scale=auto", b"Scale=1.5")
    assert d4r_config("--optiscaler", game, "get", "Menu.Scale").out == "1.5\n"
    assert "Did you mean Menu.Scale?" in d4r_config(game, "get", "Menu.Scael", "--optiscaler", code=2).err
    assert "d4r needs dlss" in d4r_config(game, "set", "Upscalers.Dx12Upscaler", "xess", "--optiscaler").err


def games(tmp_path, *kinds):
    return [make_package(make_game(tmp_path / f"Game {n}"), kind, targets=()) for n, kind in enumerate(kinds)]


def test_copy_gives_others_the_values_but_not_the_paths(tmp_path, monkeypatch):
    source, other = games(tmp_path, "L", "WN")
    write_tree(source, {"d4r/d4r.ini": b"[DLSS]\nModel = M\n[Engine]\nModelDir = mine\n"})
    before = (other / "d4r/d4r.ini").read_bytes()
    d4r_config(other, "set", "Debug.Profile", "true")
    monkeypatch.setenv("D4R_DLSS_PRESET", "5")
    assert "Not copied" not in d4r_config(source, "copy", other).err
    assert (other / "d4r/d4r.ini").read_bytes() == before.replace(b"Model = K", b"Model = M")


def test_copy_translates_between_dialects_and_names_what_it_cannot(tmp_path):
    source, other = games(tmp_path, "L", "WH")
    text = b"[DLSS]\nModel = M\n[RayReconstruction]\nEnable = false\n[Kernels]\nPreferAccuracy = true\n"
    write_tree(source, {"d4r/d4r.ini": text})
    before = (other / "d4r/d4r.ini").read_bytes()
    d4r_config(other, "set", "RayReconstruction.Backend", "fsr")
    assert "ignores Kernels.PreferAccuracy" in d4r_config(source, "copy", other).err
    assert (other / "d4r/d4r.ini").read_bytes() == before.replace(b"Model = K", b"Model = M")


def test_copy_of_named_keys_goes_on_after_a_game_that_fails(tmp_path):
    source, other = games(tmp_path, "L", "L")
    write_tree(source, {"d4r/d4r.ini": b"[DLSS]\nModel = M\nShowWatermark = true\n"})
    bare = make_game(tmp_path / "Bare")
    reply = json.loads(d4r_config(source, "copy", bare, other, "--key", "dlss.model", "--json", code=1).out)
    assert [game["ok"] for game in reply["games"]] == [False, True]
    assert reply["games"][1]["values"] == {"DLSS.Model": "M"}


def test_copy_leaves_optiscalers_routing_alone(tmp_path, vendor):
    source, (other,) = installed(tmp_path, vendor), games(tmp_path, "WH")
    before = (other / "OptiScaler.ini").read_bytes()
    d4r_config(source, "set", "Menu.Scale", "1.5", "--optiscaler")
    d4r_config(source, "set", "Upscalers.Dx12Upscaler", "xess", "--optiscaler")
    d4r_config(source, "copy", other, "--optiscaler")
    assert (other / "OptiScaler.ini").read_bytes() == before.replace(b"Scale=auto", b"Scale=1.5")
