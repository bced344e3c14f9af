import os
import zipfile

import pytest

from support.commands import d4r_config, d4r_install, make_game
from support.elf import code_object
from support.machines import plug_in
from support.trees import read_tree, snapshot, write_tree

ENC0 = "dltss_pwin_enc0_layer.hsaco"


@pytest.fixture
def refused(game, install):
    """Runs an install that must fail with this id, and leave the game as it was. Returns the error."""

    def run(id, release, *flags, code=1):
        start = snapshot(game)
        reply = install(game, release, *flags, code=code).json
        assert snapshot(game) == start
        assert (reply["ok"], reply["error_id"]) == (False, id)
        return reply["error"]

    return run


def test_a_truncated_or_unknown_zip(tmp_path, refused, package):
    release = package()
    release.write_bytes(release.read_bytes()[:-200])
    assert release.name in refused("release.damaged", release)
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "meow")
    assert "photos.zip" in refused("release.unknown", tmp_path / "photos.zip")


def test_a_member_that_escapes_the_folder(tmp_path, refused, package):
    assert "../escaped.dll" in refused("release.bad-name", package(tamper={"../escaped.dll": b"out"}))
    assert not (tmp_path / "escaped.dll").exists()


@pytest.mark.parametrize(("kind", "path"), [("L", "dxgi.dll"), ("WH", "d4r/zluda/nvcuda.dll")])
def test_a_file_with_another_hash_than_its_manifest_lists(refused, package, kind, path):
    assert path in refused("source.damaged", package(kind, tamper={path: b"altered"}))


def test_a_download_with_the_wrong_hash(refused, vendor, package):
    release = package()
    vendor.serve("dlss", b"another DLL of the same name")
    assert "--import" in refused("download.wrong-hash", release)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("L", f"d4r/kernels/gfx1101/{ENC0}"),
        ("WH", f"d4r/native/gfx1101/{ENC0}"),
        ("WH", "d4r/pixel_convert_gfx1101.hsaco"),
    ],
)
@pytest.mark.parametrize("radeon", [True, False])
def test_objects_built_for_another_target(monkeypatch, refused, vendor, package, kind, path, radeon):
    if not radeon:
        monkeypatch.setenv("D4R_SYSFS", "nowhere")
    id = "kernels.invalid" if radeon and ENC0 in path else "kernels.other-target"
    assert "gfx1201" in refused(id, package(kind, files={path: code_object("gfx1201")}))
    assert vendor.requests == []


def test_no_set_for_the_gpu_is_refused_only_where_dlss_would_turn_off(game, refused, install, package):
    plug_in("gfx1200")
    assert "gfx1200" in refused("kernels.missing", package("WH", targets=["gfx1201"]))
    warnings = install(game, package("L", targets=["gfx1201"])).json["warnings"]
    assert any("no fast kernels for gfx1200" in warning and "slower" in warning for warning in warnings)
    assert not list(game.glob("d4r/kernels/gfx1200*"))


def test_a_linux_d3d12_dll_in_a_windows_game(game, refused, package):
    (game / "d3d12.dll").write_bytes(b"MZ VKD3D-Proton")
    refused("d3d12.from-linux", package("WH"))


def test_fsr_without_its_payload_is_a_usage_error_unless_the_package_is_for_rdna4(
    game, refused, install, package
):
    dropped = {"d4r/fsr/amdxc64.dll": None}
    assert "amdxc64.dll" in refused(
        "dll.no-fsr-payload", package("WH", files=dropped), "--enable-fsr", code=2
    )
    install(game, package("WH", targets=["gfx1201"], files=dropped), "--enable-fsr", "--gfx", "gfx1201")


@pytest.mark.parametrize("flag", ["--cache-root", "--backup-root"])
def test_a_cache_or_backups_inside_the_game(game, refused, package, flag):
    refused("root.inside-game", package(), flag, game / "keep")


@pytest.mark.skipif(os.name == "nt", reason="links need an administrator")
@pytest.mark.parametrize("flag", ["--cache-root", "--backup-root"])
def test_a_cache_or_backups_behind_a_link_loop(tmp_path, refused, package, flag):
    (tmp_path / "loop").symlink_to("loop")
    assert "loop" in refused("root.no-folder", package(), flag, tmp_path / "loop/inside")


def test_a_game_that_is_a_file(game, package):
    assert "Game.exe" in d4r_install(game / "Game.exe", "--release", package(), code=1).err


def test_a_folder_of_the_release_that_is_a_file_in_the_game(game, refused, package):
    (game / "d4r").write_bytes(b"a file")
    refused("path.blocked", package())


def test_an_unattended_download_needs_yes(game, vendor, package):
    error = d4r_install(game, "--release", package(), code=1).err
    assert "--yes" in error
    assert "licences" in error
    assert vendor.requests == []


def test_offline_makes_no_request_and_import_fills_the_gap(tmp_path, game, refused, vendor, install, package):
    assert "--import" in refused("download.offline", package(), "--offline")
    for role in ("dlss", "dlssd", "ngx"):
        (tmp_path / role).write_bytes(vendor.dlls[role])
    install(
        game, package(), "--offline", *(f"--import={tmp_path / role}" for role in ("dlss", "dlssd", "ngx"))
    )
    assert vendor.requests == []


@pytest.mark.parametrize(
    "words",
    [
        ["--check", "--uninstall"],
        ["--check", "--prefer-accuracy"],
        ["--all", "game"],
        ["--release", ""],
        ["--report", "--dry-run"],
        ["--uninstall", "--release", "d4r.zip"],
        ["--no-engine", "--engine-only"],
        ["--rr-preset", "D", "--enable-fsr"],
        ["--rr-backend", "on"],
        ["--package-root", "nowhere"],
    ],
)
def test_usage_errors_exit_with_2_and_are_json_too(words):
    assert d4r_install(*words, "--json", code=2).json["error"]


def test_both_gpus_and_the_choice_are_shown(game, install, package):
    plug_in("gfx1036", "gfx1201")
    assert any(
        "gfx1201 (RX 9070), chosen over gfx1036" in line for line in install(game, package()).json["summary"]
    )


def test_no_override_or_device_index_is_ever_written(tmp_path, monkeypatch, install, package):
    plug_in("gfx1030", "gfx1036")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    game = make_game(tmp_path / "Game")
    reply = install(game, package(targets=["gfx1030"])).json
    assert any("hides gfx1030" in warning for warning in reply["warnings"])
    written = b"".join(read_tree(game).values()) + os.fsencode(" ".join(reply["advice"]))
    assert b"HSA_OVERRIDE" not in written
    assert b"VISIBLE_DEVICES" not in written


def test_an_action_without_its_dashes_installs_nothing(game, package):
    start = snapshot(game)
    reply = d4r_install(game, "uninstall", "--release", package(), "--yes", "--json", code=2).json
    assert (reply["error_id"], snapshot(game)) == ("options.no-dashes", start)


def test_a_zip_in_place_of_the_game_is_pointed_to_its_flag(package):
    assert "--release ZIP" in d4r_install(package(), code=1).err


def test_settings_for_a_game_without_d4r_are_not_a_matter_of_anti_cheat(tmp_path):
    game = make_game(tmp_path / "Arena", files={"EasyAntiCheat/EasyAntiCheat_x64.dll": b""})
    assert d4r_config(game, "set", "DLSS.Model", "M", "--json", code=1).json["error_id"] != "game.anti-cheat"


def test_enter_alone_neither_purges_nor_swaps_in_the_other_systems_package(game, install, package, answer):
    own, other = ("WN", "L") if os.name == "nt" else ("L", "WN")
    install(game, package(own))
    installed = snapshot(game)
    for words in (["--purge"], [game, "--release", package(other)]):
        answer("\n")
        assert "[y/N]" in d4r_install(*words, code=1).err
        assert snapshot(game) == installed


def test_an_undo_that_parks_d4r_beside_anti_cheat_says_so(game, install, package):
    install(game, package())
    write_tree(game, {"EasyAntiCheat/EasyAntiCheat_x64.dll": b""})
    warnings = d4r_install(game, "--off", "--json").json["warnings"]
    d4r_install(game, "--uninstall")
    assert d4r_install(game, "--undo", "--json").json["warnings"] == warnings != []


def test_a_name_that_lost_its_quotes_installs_into_no_other_game(tmp_path, package):
    first, _ = make_game(tmp_path / "Portal"), make_game(tmp_path / "Portal 2")
    start = snapshot(first)
    reply = d4r_install(first, "2", "--release", package(), "--yes", "--json", code=2).json
    assert (reply["error_id"], snapshot(first)) == ("game.split-name", start)


def test_a_game_that_was_added_by_its_folder_goes_by_its_listed_name(game, install, package):
    install(game, package())
    assert d4r_config("harbour", "get", "DLSS.Model").out == "K\n"
