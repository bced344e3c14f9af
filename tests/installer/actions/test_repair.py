"""Repairs: where files come from, and what is left alone."""

import shutil

import pytest

from d4r_installer.sources.downloads.cache import Cache
from d4r_runtime.config import get_value, set_values
from support.checking import by_hand, installed, problems, repair
from support.commands import d4r_install, make_game
from support.errors import refused
from support.packages import make_package
from support.pe import pe_file
from support.transactions import dll
from support.trees import contents, snapshot, write_tree


def game_files(game):
    return {name: data for name, data in contents(game).items() if not name.startswith(".d4r")}


def test_many_faults_are_one_transaction_offline_and_without_the_zip(tmp_path, vendor):
    game = installed(tmp_path, vendor, options={"runtime": True, "prefer_accuracy": True})
    healthy = game_files(game)
    (tmp_path / "Game.zip").unlink()
    shutil.rmtree(game / "d4r")
    (game / "dxgi.dll").unlink()
    broken = game_files(game)
    vendor.requests.clear()

    assert d4r_install("--repair", game, "--offline", "--json").json["ok"]
    assert game_files(game) == healthy
    assert vendor.requests == []
    d4r_install("--undo", game)
    assert {n: d for n, d in game_files(game).items() if d} == {n: d for n, d in broken.items() if d}


def test_a_healthy_install_is_left_as_it_is(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    before = snapshot(game)
    assert "nothing was repaired" in d4r_install("--repair", game).out
    assert snapshot(game) == before


def test_a_dry_run_only_tells(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for name in ("d4r/nvngx.dll", "d4r/nvngx_dlss.dll"):
        (game / name).unlink()
    before = snapshot(game)
    assert d4r_install("--repair", game, "--dry-run", "--json").json["changed"] == 2
    assert snapshot(game) == before


@pytest.mark.parametrize("make", [installed, by_hand])
def test_the_players_edits_stay_and_only_the_routing_keys_are_restored(tmp_path, vendor, make):
    game = make(tmp_path, vendor)
    ini = game / "OptiScaler.ini"
    edited = set_values(ini.read_bytes(), {"Menu.Scale": "1.5", "Spoofing.Dxgi": "false"}) + b"; mine\r\n"
    ini.write_bytes(edited)
    write_tree(game, {"d4r/d4r.ini": b"[DLSS]\nModel = M\n"})
    assert problems(game) == []

    ini.write_bytes(set_values(edited, {"Upscalers.Dx12Upscaler": "auto", "Libraries.NvngxPath": "auto"}))
    text = d4r_install("--repair", game).out
    assert ini.read_bytes() == edited
    assert (game / "d4r/d4r.ini").read_bytes() == b"[DLSS]\nModel = M\n"
    assert "Upscalers.Dx12Upscaler" in text
    assert "Libraries.NvngxPath" in text


def test_a_repaired_routing_key_is_no_edit(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    ini = game / "OptiScaler.ini"
    ini.write_bytes(set_values(ini.read_bytes(), {"Upscalers.Dx12Upscaler": "auto"}))
    d4r_install("--repair", game)
    d4r_install("--uninstall", game)
    assert not ini.exists()


def test_a_utf16_file_is_converted_with_its_values(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    write_tree(game, {"d4r/d4r.ini": "; für mich\r\n[DLSS]\r\nModel = M\r\n".encode("utf-16")})
    repair(game)
    assert (game / "d4r/d4r.ini").read_bytes() == "; für mich\r\n[DLSS]\r\nModel = M\r\n".encode()


def test_a_file_from_a_game_patch_becomes_the_original(tmp_path, vendor):
    game = installed(tmp_path, vendor, game_files={"d3d12core.dll": dll(b"the game's first")})
    write_tree(game, {"d3d12core.dll": dll(b"the game's second"), "d4r/nvngx.dll": b"rot"})
    assert "d3d12core.dll" in d4r_install("--repair", game).err
    d4r_install("--uninstall", game)
    assert (game / "d3d12core.dll").read_bytes() == dll(b"the game's second")
    assert not (game / "d4r").exists()


def test_an_emptied_file_does_not_displace_the_original(tmp_path, vendor):
    game = installed(tmp_path, vendor, game_files={"d3d12core.dll": b"the game's"})
    write_tree(game, {"d3d12core.dll": b""})
    d4r_install("--repair", game)
    d4r_install("--uninstall", game)
    assert (game / "d3d12core.dll").read_bytes() == b"the game's"


def test_another_mods_dll_is_spared_while_the_rest_is_repaired(tmp_path, vendor):
    game = installed(tmp_path, vendor, "WN")
    reshade = pe_file(strings={"ProductName": "ReShade"}, dll=True)
    write_tree(game, {"dxgi.dll": reshade, "d4r/nvngx.dll": b"rot"})
    assert "--proxy-name winmm.dll" in d4r_install("--repair", game, code=1).out
    assert [finding.id for finding in problems(game)] == ["proxy.replaced"]
    d4r_install(game, "--proxy-name", "winmm.dll", "--yes", "--no-runtime")
    assert problems(game) == []
    d4r_install("--uninstall", game)
    assert (game / "dxgi.dll").read_bytes() == reshade


def test_the_proxy_comes_back_under_its_installed_name(tmp_path, vendor):
    game = installed(tmp_path, vendor, "WN", options={"proxy_name": "version.dll"})
    (game / "version.dll").unlink()
    assert dict(repair(game).actions) == {"version.dll": "add"}


def test_a_download_needs_consent_and_comes_from_the_remembered_address(tmp_path, vendor):
    game = installed(tmp_path, vendor, "WH")
    shutil.rmtree(Cache().root)
    (game / "d4r/dlss/nvngx_dlss.dll").unlink()
    vendor.requests.clear()
    assert "--yes" in d4r_install("--repair", game, code=1).err
    assert "import" in d4r_install("--repair", game, "--offline", code=1).err
    assert vendor.requests == []
    d4r_install("--repair", game, "--yes")
    assert (game / "d4r/dlss/nvngx_dlss.dll").read_bytes() == vendor.dlls["dlss"]


def test_a_release_that_is_gone_must_be_named(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    moved = (tmp_path / "Game.zip").rename(tmp_path / "moved.zip")
    shutil.rmtree(Cache().root)
    (game / "d4r/nvngx.dll").unlink()
    assert "--release" in d4r_install("--repair", game, code=1).err
    d4r_install("--repair", game, "--release", moved)


@pytest.mark.parametrize("make", [installed, by_hand])
def test_files_of_another_release_are_never_mixed_in(tmp_path, vendor, make):
    game = make(tmp_path, vendor)
    (game / "d4r/nvngx.dll").unlink()
    before = snapshot(game)
    with refused("release.another"):
        repair(game, make_package(tmp_path / "new.zip", version="0.2.0"))
    assert snapshot(game) == before


def test_in_a_hand_made_install_the_shim_and_direct3d_are_replaced_together(tmp_path, vendor):
    game = by_hand(tmp_path, vendor)
    healthy = game_files(game)
    write_tree(game, {"d3d12.dll": b"MZ an older vkd3d", "d3d12core.dll": b"MZ Microsoft"})
    repair(game, make_package(tmp_path / "release.zip", vendor=vendor))
    assert game_files(game) == healthy


def test_choosing_fsr_by_hand_is_completed_with_its_denoiser(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    write_tree(game, {"d4r/d4r.ini": b"[RayReconstruction]\nBackend = fsr\n"})
    repair(game, pins=vendor.pins_file(tmp_path), consent=True)
    assert (game / "d4r/amd_fidelityfx_denoiser_dx12.dll").read_bytes() == vendor.dlls["denoiser"]
    assert get_value((game / "d4r/d4r.ini").read_bytes(), "RayReconstruction.Backend") == "fsr"


def test_a_game_fix_that_a_patch_undid_is_applied_again(tmp_path, vendor):
    files = {"tlou-i.exe": b"MZ", "sl.common.dll": dll(b"first")}
    game = installed(tmp_path, vendor, "WN", game_files=files, name="The Last of Us Part I")
    write_tree(game, {"sl.common.dll": dll(b"second")})
    assert [finding.id for finding in problems(game)] == ["game.rename"]
    d4r_install("--repair", game)
    d4r_install("--uninstall", game)
    assert (game / "sl.common.dll").read_bytes() == dll(b"second")
    assert not (game / "sl.common.dll.bak").exists()


def test_a_game_that_gained_anti_cheat_is_repaired_only_on_request(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    write_tree(game, {"EasyAntiCheat/Settings.json": b"{}"})
    (game / "dxgi.dll").unlink()
    assert "--allow-anti-cheat" in d4r_install("--repair", game, "--yes", code=1).err
    assert not (game / "dxgi.dll").exists()
    d4r_install("--repair", game, "--allow-anti-cheat")


@pytest.mark.parametrize("kind", ["L", "WH"])
def test_a_release_unpacked_over_ours_is_adopted_and_not_repaired_away(tmp_path, vendor, kind):
    game = installed(tmp_path, vendor, kind)
    make_package(game, kind, "0.2.0", vendor, targets=["gfx1201"])
    assert [finding.id for finding in problems(game)] == ["install.unpacked-over"]
    unpacked = game_files(game)
    repair(game, pins=vendor.pins_file(tmp_path))
    assert game_files(game) == unpacked
    assert problems(game) == []


def test_an_optiscaler_of_the_players_own_is_made_readable_beside_the_runtime_alone(tmp_path):
    text = "[Menu]\r\nScale=1.5\r\n"
    files = {"d4r/runtime/d4r-run": b"", "OptiScaler.ini": text.encode("utf-16")}
    game = make_game(tmp_path / "Game", files=files)
    assert d4r_install("--repair", game, "--json").json["ok"]
    assert (game / "OptiScaler.ini").read_bytes() == text.encode()


def test_a_cache_inside_the_game_is_refused(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    (game / "d4r/nvngx_dlss.dll").unlink()
    before = snapshot(game)
    ran = d4r_install("--repair", game, "--cache-root", game / "cache", "--yes", "--json", code=1)
    assert ran.json["error_id"] == "root.inside-game"
    assert snapshot(game) == before


def test_a_dry_run_lists_no_download_for_a_file_that_is_imported(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    file = (game / "d4r/nvngx_dlss.dll").rename(tmp_path / "downloaded.dll")
    dry_run = ("--repair", game, "--dry-run", "--cache-root", tmp_path / "empty")
    assert "Downloads" in d4r_install(*dry_run).out
    assert "Downloads" not in d4r_install(*dry_run, "--import", file).out
