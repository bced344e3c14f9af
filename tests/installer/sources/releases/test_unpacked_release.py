"""A release unpacked by hand is told apart from the game's and the player's files."""

import os

import pytest

from d4r_installer.sources.releases.release import open_release, unpacked_release
from support.errors import refused
from support.packages import KINDS, make_package, package_files, write_package

OTHERS = [
    "Game.exe",
    "libxess.dll",
    "winmm.dll",
    "amd_fidelityfx_dx12.dll",
    "OptiScaler.log",
    "OptiScaler/my-mod.dll",
    "OptiScaler/streamline/sl.common.dll",
    "saves/slot1.sav",
    "d4r/notes.txt",
    "d4r/kernels/mine.txt",
    "d4r/d4r_nvngx.log",
    "d4r/nvngx_dlss.dll",
    "d4r/ngx/_nvngx.dll",
    "d4r/nvngx_dlss.dll.backup.a1B2c3",
    "d4r/engine/k/weights.bin",
    "d4r/runtime/kernels/gfx1101/a.hsaco",
]


def game_with(tmp_path, kind="L", **options):
    """As an unpacker that keeps no timestamps leaves it."""
    game = make_package(write_package(tmp_path / "game", dict.fromkeys(OTHERS, b"theirs")), kind, **options)
    for number, path in enumerate(game.rglob("*")):
        os.utime(path, (1_800_000_000 + 2 * number,) * 2)
    return game


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_packages_files_are_taken(tmp_path, kind):
    game = game_with(tmp_path, kind, builders=True)
    release = unpacked_release(game)
    assert {name: content.read() for name, content in release.files.items()} == package_files(
        kind, builders=True
    )
    assert set(release.pins) == {"dlss", "dlssd", "ngx", "denoiser"}
    with open_release(game) as named:
        assert (named.form, named.files.keys()) == ("unpacked", release.files.keys())


def test_a_game_without_a_release_has_none(tmp_path):
    assert unpacked_release(write_package(tmp_path, {"dxgi.dll": b"x", "d4r/notes.txt": b"x"})) is None


@pytest.mark.parametrize("manifest", [{}, {"d4r/source/optiscaler.json": None}])
def test_a_renamed_proxy_is_found_and_another_mods_is_left(tmp_path, manifest):
    game = game_with(tmp_path, tamper=manifest)
    (game / "dxgi.dll").rename(game / "dbghelp.dll")
    (game / "dxgi.dll").write_bytes(b"MZ ReShade")
    release = unpacked_release(game)
    assert release.proxy == "dbghelp.dll"
    assert {"dxgi.dll", "winmm.dll", "dbghelp.dll"} & release.files.keys() == {"dbghelp.dll"}


def test_files_that_a_patch_wrote_over_are_the_games(tmp_path):
    game = game_with(tmp_path)
    for name in ("dxgi.dll", "d3d12core.dll", "uninstall.sh"):
        (game / name).write_bytes(b"from the patch")
    release = unpacked_release(game)
    assert package_files().keys() - release.files.keys() == {"dxgi.dll", "d3d12core.dll", "uninstall.sh"}
    assert "has lost its dxgi.dll" in release.notes[0]


def test_the_packages_timestamp_marks_a_file_whose_name_games_use_too(tmp_path):
    game = make_package(tmp_path, files={"amd_fidelityfx_dx12.dll": b"no mark"})
    assert "amd_fidelityfx_dx12.dll" in unpacked_release(game).files
    os.utime(game / "amd_fidelityfx_dx12.dll")
    assert "amd_fidelityfx_dx12.dll" not in unpacked_release(game).files


@pytest.mark.skipif(os.name == "nt", reason="needs names that differ only in case")
def test_a_games_own_spelling_of_a_name_is_left(tmp_path):
    game = game_with(tmp_path)
    (game / "D3D12Core.dll").write_bytes(b"MZ Microsoft")
    assert unpacked_release(game).files.keys() == package_files().keys()


def test_damage_is_listed_in_one_error(tmp_path):
    game = game_with(tmp_path, "WH", tamper={"d4r/zluda/nvcuda.dll": None, "d4r/_nvngx.dll": b"other"})
    with refused("release.damaged", r"nvcuda.dll is missing; d4r/_nvngx.dll does not have the hash"):
        unpacked_release(game)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_d4r_folder_that_is_a_link_is_refused(tmp_path):
    game = game_with(tmp_path)
    (game / "d4r").rename(tmp_path / "elsewhere")
    (game / "d4r").symlink_to(tmp_path / "elsewhere")
    with refused("release.unreadable", "is a link"):
        unpacked_release(game)
