import os
import shutil

import pytest

import d4r_installer
import d4r_runtime
from d4r_base.errors import Cancelled
from d4r_installer.choices import Choices
from d4r_runtime.kinds import KINDS as KIND_TABLE
from support.checking import read_choices
from support.commands import GAME_FILES, d4r_install, d4r_install_process, make_game
from support.errors import refused
from support.packages import KINDS, MTIME, make_package, package_files
from support.transactions import dll
from support.trees import read_tree, snapshot, write_tree
from support.vendor import sha256


def root_of(game, kind):
    return game / "plugins" if kind == "A" else game


@pytest.mark.parametrize("kind", KINDS)
def test_install_upgrade_undo_and_uninstall_give_the_game_back(tmp_path, vendor, package, kind):
    game = make_game(tmp_path / "Go, Team! 100% & Söhne's (2)", kind)
    root, start = root_of(game, kind), snapshot(game)

    def command(*words):
        return d4r_install_process(game, "--json", "--yes", "--pins", vendor.pins_file(tmp_path), *words).json

    first = command("--release", package(kind, "0.1.5"))
    installed = read_tree(game)
    assert first["changed"] > 50
    assert first["files"] == {path: sha256(installed[path]) for path in first["files"]}
    assert package_files(kind, "0.1.5", vendor).items() <= read_tree(root).items()
    for role in ("dlss", "dlssd", "ngx"):
        assert (root / KIND_TABLE[kind].destinations[role]).read_bytes() == vendor.dlls[role]

    assert command("--release", package(kind, "0.1.5"))["changed"] == 0
    assert command("--release", package(kind, "0.1.6"))["changed"] > 0
    assert package_files(kind, "0.1.6", vendor).items() <= read_tree(root).items()
    command("--undo")
    assert read_tree(game) == installed

    added = {"save.dat": b"level two", f"{'plugins/' * (kind == 'A')}d4r/notes.txt": b"mine"}
    write_tree(game, added)
    assert "notes.txt" in " ".join(command("--uninstall")["advice"])
    assert command("--uninstall")["changed"] == 0
    assert {path: read_tree(game)[path] for path in added} == added
    (game / "save.dat").unlink()
    (root / "d4r/notes.txt").unlink()
    os.removedirs(root / "d4r")
    assert snapshot(game) == start


@pytest.mark.parametrize("kind", KINDS)
def test_a_release_unpacked_by_hand_is_adopted(tmp_path, vendor, install, kind):
    game = make_game(tmp_path / "Game", kind)
    shutil.rmtree(game / "OptiScaler", ignore_errors=True)
    start = read_tree(game)
    make_package(root_of(game, kind), kind, vendor=vendor)
    added = install(game).json["actions"]
    assert len([path for path in added if path != "OptiScaler.ini"]) == 3
    assert install(game).json["changed"] == 0
    assert "verify the game's files" in d4r_install(game, "--uninstall").out
    assert read_tree(game) == start


def test_a_zip_replaces_an_older_release_that_was_unpacked_by_hand(game, vendor, install, package):
    make_package(game, "L", "0.1.3", vendor, files={"d4r/kernels/gfx1101/dropped.hsaco": b"old"})
    install(game, package("L", "0.1.5"))
    assert not (game / "d4r/kernels/gfx1101/dropped.hsaco").exists()
    d4r_install(game, "--uninstall")
    assert sorted(read_tree(game)) == ["Game.exe", "data/level1.pak"]


def test_a_package_that_brings_dlss_needs_no_download(game, vendor, package):
    dlls = {
        "d4r/nvngx_dlss.dll": vendor.dlls["dlss"],
        "d4r/ngx/_nvngx.dll": vendor.dlls["ngx"],
        "install.sh": None,
    }
    d4r_install(game, "--release", package(files=dlls), "--offline", "--no-runtime")
    assert (game / "d4r/ngx/_nvngx.dll").read_bytes() == vendor.dlls["ngx"]


def test_what_was_left_out_stays_out_until_it_is_asked_for(game, install, package):
    install(game, package(), "--no-launch-options")
    reply = d4r_install(game, "--set", "DLSS.Model=M", "--json").json
    assert (reply["changed"], reply["advice"]) == (1, [])
    assert "d4r/runtime" in d4r_install(game, "--runtime", "--dry-run").out


def test_a_folder_installs_like_its_zip_with_modes_and_times(tmp_path, vendor, install, package):
    games = [make_game(tmp_path / name) for name in ("a", "b")]
    install(games[0], package())
    install(games[1], make_package(tmp_path / "unzipped", vendor=vendor))
    assert read_tree(games[0]) == read_tree(games[1])
    for game in games:
        assert (game / "d4r/zluda/libcuda.so").stat().st_mtime == MTIME
        assert os.name == "nt" or os.access(game / "d4r/d4r-check.sh", os.X_OK)


def test_a_second_game_downloads_nothing_and_needs_no_consent(tmp_path, game, vendor, install, package):
    install(game, package())
    vendor.requests.clear()
    d4r_install(make_game(tmp_path / "Second"), "--release", package(), "--pins", vendor.pins_file(tmp_path))
    assert vendor.requests == []


def test_without_a_release_the_newest_published_one_is_taken(game, vendor, install, package):
    kind = "WN" if os.name == "nt" else "L"
    vendor.publish(package(kind, "0.1.5"), "0.1.5")
    install(game)
    assert read_choices(game).version == "0.1.5"
    vendor.publish(package(kind, "0.1.6"), "0.1.6")
    assert install(game).json["changed"] == 0
    install(game, None, "--latest")
    assert read_choices(game).version == "0.1.6"


def test_only_a_named_release_downgrades(game, vendor, install, package):
    install(game, package("L", "0.1.6"))
    vendor.publish(package("L", "0.1.5"), "0.1.5")
    reply = install(game, None, "--latest", code=1).json
    assert (reply["error_id"], "--allow-downgrade" in reply["remedy"]) == ("release.older", True)
    install(game, package("L", "0.1.5"))
    assert read_choices(game).version == "0.1.5"


def test_options_can_be_set_after_the_release_and_the_cache_are_gone(game, home, vendor, install, package):
    (game / "D4R").mkdir()
    release = package()
    install(game, release)
    release.unlink()
    shutil.rmtree(home / "d4r-suite/cache")
    assert install(game, None, "--offline", "--set", "DLSS.Model=M").json["actions"] == {
        "D4R/d4r.ini": "replace"
    }


def test_a_dry_run_lists_the_changes_and_makes_none(game, home, vendor, package):
    start, release = snapshot(game), package()
    ran = d4r_install(game, "--release", release, "--dry-run")
    assert "replace OptiScaler/libxess.dll" in ran.out
    assert "add     d4r/nvngx_dlss.dll" in ran.out
    assert "licence" in ran.out
    assert (snapshot(game), vendor.requests) == (start, [])
    assert not (home / "d4r-suite").exists()


def test_names_clash_without_regard_to_case(tmp_path, install, package):
    game = make_game(tmp_path / "Game", files={"D3D12Core.dll": b"the game's Agility SDK"})
    start = snapshot(game)
    install(game, package())
    [core] = [path for path in game.iterdir() if path.name.lower() == "d3d12core.dll"]
    assert b"vkd3d" in core.read_bytes()
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_uninstall_leaves_a_game_that_never_had_d4r(tmp_path):
    game = make_game(tmp_path / "Game", files={"dxgi.dll": b"the game's own"})
    start = snapshot(game)
    assert "nothing was uninstalled" in d4r_install(game, "--uninstall").out
    assert snapshot(game) == start


@pytest.mark.parametrize("reinstall", [False, True])
def test_a_game_patch_is_never_downgraded(game, install, package, reinstall):
    install(game, package())
    (game / "OptiScaler/libxess.dll").write_bytes(dll(b"patched"))
    if reinstall:
        assert "libxess.dll" in install(game, package()).err
    ran = d4r_install(game, "--uninstall")
    assert reinstall or "libxess.dll" in ran.out
    assert (game / "OptiScaler/libxess.dll").read_bytes() == dll(b"patched")


def test_a_moved_game_is_restored_offline_without_the_cache(tmp_path, game, home, install, package):
    start = snapshot(game)
    install(game, package(), "--backup-root", tmp_path / "backups")
    shutil.rmtree(home / "d4r-suite")
    moved = game.rename(tmp_path / "Elsewhere")
    d4r_install(moved, "--uninstall", "--offline")
    assert snapshot(moved) == start


def test_without_any_backup_an_uninstall_asks_and_names_the_file(tmp_path, game, install, package):
    install(game, package(), "--backup-root", tmp_path / "backups")
    for backup in list(tmp_path.rglob(f"{sha256(GAME_FILES['OptiScaler/libxess.dll'])}*")):
        backup.unlink()
    installed = snapshot(game)
    assert "libxess.dll" in d4r_install(game, "--uninstall", code=1).err
    assert snapshot(game) == installed
    assert "libxess.dll" in " ".join(d4r_install(game, "--uninstall", "--yes", "--json").json["warnings"])
    assert sorted(read_tree(game)) == ["Game.exe", "data/level1.pak"]


def test_another_mods_loader_is_mentioned_and_left_alone(tmp_path, install, package):
    game = make_game(tmp_path / "Game", files={"winmm.dll": b"another loader"})
    assert any("winmm.dll" in line for line in install(game, package()).json["summary"])
    d4r_install(game, "--uninstall")
    assert (game / "winmm.dll").read_bytes() == b"another loader"


def test_the_proxy_can_be_renamed_and_keeps_its_name(game, install, package):
    install(game, package())
    install(game, None, "--proxy-name", "Version")
    install(game, package(version="0.1.6"))
    assert b"0.1.6" in (game / "version.dll").read_bytes()
    assert not (game / "dxgi.dll").exists()


def test_the_python_api_shows_a_proposal_and_obeys_the_answer(tmp_path, game, vendor, package):
    start, seen = snapshot(game), []
    options = d4r_installer.Options(prefer_accuracy=True, pins=vendor.pins_file(tmp_path), runtime=False)
    with pytest.raises(Cancelled):
        d4r_installer.install_dependencies(game, package(), options, consent=seen.append)
    assert "nvngx_dlss.dll" in seen[0].terms[0]
    assert (snapshot(game), vendor.requests) == (start, [])
    assert d4r_installer.install_dependencies(game, package(), options, consent=True).changed > 0
    d4r_installer.uninstall(game)
    assert snapshot(game) == start


@pytest.mark.parametrize("package", [d4r_installer, d4r_runtime])
def test_each_public_name_resolves_and_no_other_does(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert not hasattr(package, "lay_out")


def test_a_record_from_a_newer_suite_is_refused():
    with refused("receipt.newer"):
        Choices.from_notes({"format": 3})
