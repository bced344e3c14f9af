"""Success means that the game is as it should be, and no way leads d4r into a game with anti-cheat."""

import errno
import os
import shutil
from types import SimpleNamespace

import pytest

from d4r_base.errors import Cancelled
from d4r_base.userdirs import data_dir
from d4r_installer import Options, install_dependencies
from d4r_installer.actions import elevation, gates, runner
from d4r_installer.desired.draft import Draft
from d4r_installer.transaction import Busy, NoAccess, executor
from d4r_runtime.config import get_value, set_values
from d4r_runtime.kinds import HOST_SYSTEM
from support.checking import read_choices
from support.commands import d4r_config, d4r_install, make_game
from support.errors import refused
from support.packages import make_package
from support.transactions import dll
from support.trees import read_tree, snapshot, write_tree

KIND = "WN" if HOST_SYSTEM == "windows" else "L"
INI = "d4r/d4r.ini"


def refusal(*words):
    return d4r_install(*words, "--json", code=1).json["error_id"]


@pytest.mark.parametrize("words", [["--yes"], ["--repair", "--yes"]])
def test_a_lost_release_is_fetched_again_by_its_hash(game, home, vendor, install, package, words):
    vendor.publish(package(KIND), "0.1.5")
    install(game)
    d4r_install(game, "--hold")
    whole = read_tree(game)
    vendor.publish(package(KIND, "0.1.6"), "0.1.6")
    shutil.rmtree(home / "d4r-suite/cache")
    (game / "dxgi.dll").unlink()
    d4r_install(game, *words)
    assert read_tree(game) == whole


@pytest.mark.parametrize("name", ["dxgi.dll", "d4r/nvngx.dll"])
def test_an_install_that_cannot_restore_a_file_fails(game, home, install, package, name):
    install(game, release := package())
    release.unlink()
    shutil.rmtree(home / "d4r-suite/cache")
    (game / name).unlink()
    assert refusal(game, "--yes") == "release.lost"


@pytest.mark.parametrize(
    "wipe",
    [lambda data: bytes(len(data)), lambda data: b"", lambda data: data[:20]],
    ids=["zeros", "empty", "cut"],
)
def test_wiped_ini_files_come_back_with_their_settings(game, install, package, wipe):
    install(game, package(), "--prefer-accuracy")
    d4r_config(game, "set", "Menu.Scale", "1.5", "--optiscaler")
    whole = read_tree(game)
    write_tree(game, {name: wipe(whole[name]) for name in (INI, "OptiScaler.ini")})
    found = d4r_install(game, "--check", "--json", code=1).json["findings"]
    assert [finding["id"] for finding in found if finding["severity"] == "problem"] == ["ini.wiped"] * 2
    d4r_install(game, "--repair")
    assert read_tree(game) == whole


@pytest.mark.parametrize("words", [[], ["--undo"]])
def test_a_game_that_is_uninstalled_while_all_runs_is_passed_over(
    tmp_path, install, package, monkeypatch, words
):
    first, second = (make_game(tmp_path / name) for name in ("Alpha", "Beta"))
    start = snapshot(second)
    for game in (first, second):
        install(game, package())
    admit = gates.admit

    def uninstall_the_other(draft):
        if draft.game.folder == first:
            d4r_install(second, "--uninstall")
        admit(draft)

    monkeypatch.setattr(gates, "admit", uninstall_the_other)
    assert (
        "left alone" in d4r_install("--all", "--yes", *(words or ["--release", package(version="0.1.6")])).out
    )
    assert snapshot(second) == start


@pytest.mark.parametrize(("payload", "published"), [("0.1.3", "0.1.6"), ("0.1.6", "0.1.5")])
def test_all_takes_the_newer_of_the_installers_release_and_the_published(
    game, vendor, install, package, monkeypatch, payload, published
):
    install(game, package(KIND))
    vendor.publish(package(KIND, published), published)
    monkeypatch.setattr(Draft, "suite", SimpleNamespace(payload=package(KIND, payload)))
    d4r_install("--all", "--yes")
    assert read_choices(game).version == "0.1.6"


def test_uninstalling_all_asks_and_says_what_it_did(game, install, package, answer):
    install(game, package())
    answer("n\ny\n")
    assert str(game) in d4r_install("--all", "--uninstall", code=1).err
    assert (game / "dxgi.dll").exists()
    said = d4r_install("--all", "--uninstall").out
    assert "Harbour: d4r 0.1.5 uninstalled." in said
    assert said.endswith("1 game: 1 changed.\n")


def test_a_patch_that_risks_a_ban_is_a_problem_until_the_player_allows_it(game, install, package):
    install(game, package())
    (game / "EasyAntiCheat").mkdir()
    assert d4r_install(game, "--check", "--json", code=1).json["findings"][0]["id"] == "game.anti-cheat"
    d4r_install(game, "--allow-anti-cheat")
    d4r_install(game, "--check")
    install(game, package(version="0.1.6"))
    d4r_install(game, "--uninstall")
    d4r_install(game, "--undo")
    (game / "BattlEye").mkdir()
    d4r_install(game, "--check", code=1)


def test_no_action_leaves_d4r_active_beside_anti_cheat(game, install, package):
    install(game, package())
    install(game, package(version="0.1.6"))
    (game / "EasyAntiCheat").mkdir()
    for words in ([], ["--repair"], ["--undo"], ["--hold"]):
        assert refusal(game, *words) == "game.anti-cheat"
    assert d4r_config(game, "set", "DLSS.Model", "M", "--json", code=1).json["error_id"] == "game.anti-cheat"
    d4r_install(game, "--uninstall")
    clean = snapshot(game)
    assert refusal(game, "--undo") == "game.anti-cheat"
    assert snapshot(game) == clean
    d4r_install(game, "--undo", "--allow-anti-cheat")
    d4r_install(game, "--check")


@pytest.mark.parametrize("then", ["install", "nothing", "upgrade"])
def test_a_release_unzipped_over_ours_leaves_nothing_behind(tmp_path, vendor, install, package, then):
    game = make_game(tmp_path / "Harbour", files={"D3D12Core.dll": dll(b"the game's own")})
    start = snapshot(game)
    install(game, package(version="0.1.3"), "--prefer-accuracy")
    make_package(game, "L", "0.1.5", vendor)
    if then == "install":
        assert install(game).json["result"] == "Harbour: d4r 0.1.3 to 0.1.5."
        assert get_value((game / INI).read_bytes(), "Kernels.PreferAccuracy") == "true"
        d4r_install(game, "--check")
    elif then == "upgrade":
        install(game, package(version="0.1.6"))
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


@pytest.mark.parametrize("by", ["hand", "command"])
def test_the_players_own_optiscaler_ini_comes_back_with_their_edit_alone(tmp_path, install, package, by):
    own = b"; mine\r\n[Upscalers]\r\nDx12Upscaler=fsr31\r\n\r\n[Menu]\r\nScale=1.5\r\n"
    game = make_game(tmp_path / "Harbour", files={"OptiScaler.ini": own, "dxgi.dll": b"MZ OptiScaler"})
    start, ini = read_tree(game), game / "OptiScaler.ini"
    install(game, package())
    if by == "hand":
        ini.write_bytes(set_values(ini.read_bytes(), {"Menu.Scale": "2"}))
    else:
        d4r_config(game, "set", "Menu.Scale", "2", "--optiscaler")
    install(game, package(version="0.1.6"))
    d4r_install(game, "--uninstall")
    assert read_tree(game) == start | {"OptiScaler.ini": own.replace(b"1.5", b"2")}


def test_an_uninstall_takes_edited_files_and_logs_and_the_next_install_has_the_edits(game, install, package):
    start = snapshot(game)
    install(game, package())
    d4r_config(game, "set", "Menu.Scale", "2", "--optiscaler")
    (game / INI).write_bytes(b"; for 4K\n" + (game / INI).read_bytes())
    edited = {name: (game / name).read_bytes() for name in (INI, "OptiScaler.ini")}
    write_tree(game, {"d4r/d4r_nvngx.log": b"played", "OptiScaler.log": b"played"})
    for _ in range(2):
        assert "Your settings are saved" in d4r_install(game, "--uninstall").out
        assert snapshot(game) == start
        install(game, package(version="0.1.6"))
        assert edited.items() <= read_tree(game).items()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no sudo")
def test_under_sudo_nothing_is_written(game, home, package, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setenv("SUDO_UID", "1000")
    before = snapshot(game), snapshot(home)
    assert refusal(game, "--release", package(), "--yes") == "user.root"
    assert refusal("--list") == "user.root"
    assert (snapshot(game), snapshot(home)) == before


def test_a_folder_that_cannot_be_written_is_found_before_consent_and_downloads(
    game, vendor, package, monkeypatch
):
    def read_only(folder):
        raise NoAccess(f"{folder} is read-only.")

    vendor.publish(package(KIND), "0.1.5")
    monkeypatch.setattr(elevation, "probe_write", read_only)
    assert refusal(game) == "game.no-access"
    assert vendor.requests == []


def test_an_edit_that_is_made_while_the_player_reads_the_plan_is_not_lost(game, install, package):
    install(game, package())

    def edit_and_agree(proposal):
        (game / INI).write_bytes(b"[DLSS]\nModel = L\n")
        return True

    with refused("file.concurrent-edit"):
        install_dependencies(game, None, Options(prefer_accuracy=True), consent=edit_and_agree)
    assert (game / INI).read_bytes() == b"[DLSS]\nModel = L\n"


@pytest.mark.parametrize("way", ["--set=Kernels.PreferAccuracy=true", "--prefer-accuracy"])
@pytest.mark.parametrize(("out", "comes_back"), [("--uninstall", True), ("--undo", False)])
def test_what_was_set_with_a_first_install_outlasts_an_uninstall_and_not_its_undo(
    game, install, package, way, out, comes_back
):
    start = snapshot(game)
    install(game, package(), way)
    d4r_install(game, out)
    assert snapshot(game) == start
    install(game, package())
    assert (get_value((game / INI).read_bytes(), "Kernels.PreferAccuracy") == "true") == comes_back


@pytest.mark.parametrize("harm", ["zeros", "deleted", "unzipped over", "zeros in the saved file"])
def test_settings_outlast_an_uninstall_whatever_became_of_their_file(game, vendor, install, package, harm):
    install(game, package())
    d4r_config(game, "set", "DLSS.Model", "M")
    if harm == "zeros":
        (game / INI).write_bytes(bytes(300))
    elif harm == "deleted":
        (game / INI).unlink()
    elif harm == "unzipped over":
        make_package(game, "L", "0.1.6", vendor)
    d4r_install(game, "--uninstall")
    if harm == "zeros in the saved file":
        next(data_dir().glob("settings/*/d4r.ini")).write_bytes(bytes(300))
    install(game, package())
    assert get_value((game / INI).read_bytes(), "DLSS.Model") == "M"


def test_an_uninstall_goes_on_where_settings_cannot_be_saved(game, install, package):
    start = snapshot(game)
    install(game, package(), "--prefer-accuracy")
    (data_dir() / "settings").write_bytes(b"in the way")
    reply = d4r_install(game, "--uninstall", "--json").json
    assert str(data_dir() / "settings") in reply["warnings"][0]
    assert snapshot(game) == start


def test_an_uninstall_takes_all_that_d4r_writes_and_nothing_that_only_looks_like_it(game, install, package):
    theirs = read_tree(game) | {
        "OptiScaler for the bug report.log": b"mine",
        "d4r/__pycache__/notes": b"mine",
    }
    install(game, package())
    written = ("OptiScaler_20261229.log", "d4r/d4r_dlssg_next.dll", "d4r/__pycache__/a.cpython-311.pyc")
    write_tree(game, theirs | dict.fromkeys(written, b"d4r's"))
    d4r_install(game, "--uninstall")
    assert read_tree(game) == theirs


@pytest.mark.parametrize("then", ["--yes", "--off", "--undo", None])
def test_the_same_release_unzipped_over_ours_leaves_no_second_spelling(
    tmp_path, vendor, install, package, then
):
    game = make_game(tmp_path / "Harbour", files={"D3D12Core.dll": dll(b"the game's own")})
    start = snapshot(game)
    install(game, package())
    make_package(game, vendor=vendor)
    if then:
        d4r_install(game, then)
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_undoing_the_removal_of_an_unpacked_release_is_refused_beside_anti_cheat(game, vendor):
    make_package(write_tree(game, {"d4r/Runtime/notes.txt": b"mine"}), vendor=vendor)
    d4r_install(game, "--uninstall", "--yes")
    (game / "EasyAntiCheat").mkdir()
    assert refusal(game, "--undo") == "game.anti-cheat"
    assert not (game / "dxgi.dll").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot remove a working folder")
def test_commands_work_from_a_folder_that_switching_off_has_removed(
    game, home, install, package, monkeypatch
):
    install(game, package())
    monkeypatch.chdir(game / "d4r")
    d4r_install("--off")
    d4r_install(game, "--report")
    assert list(home.glob("d4r-report-*.zip"))
    d4r_install(game, "--uninstall")
    assert refusal(game, "--repair") == "install.none"


def test_an_undo_that_a_patch_keeps_from_making_d4r_whole_is_no_success(game, install, package):
    install(game, package())
    d4r_install(game, "--uninstall")
    patched = read_tree(write_tree(game, {"OptiScaler/libxess.dll": dll(b"patched")}))
    assert "--repair" in d4r_install(game, "--undo", code=1).err
    d4r_install(game, "--repair")
    d4r_install(game, "--uninstall")
    assert read_tree(game) == patched


@pytest.mark.parametrize("version_file", ["a wreck", "ours again"])
def test_a_release_unzipped_over_ours_is_known_without_its_version_file(
    game, vendor, install, package, version_file
):
    start = snapshot(game)
    install(game, package(version="0.1.3"))
    ours = {"d4r/source/SOURCES.txt": (game / "d4r/source/SOURCES.txt").read_bytes()}
    images = {name: dll(b"0.1.5") for name in ("d4r/nvngx.dll", "OptiScaler/libxell.dll")}
    make_package(game, "L", "0.1.5", vendor, files=images)
    write_tree(game, ours if version_file == "ours again" else dict.fromkeys((*ours, "D4R_README.txt"), b""))
    install(game, package(version="0.1.6"))
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_a_recovery_waits_for_the_game_and_is_told_though_the_action_then_fails(
    game, install, package, monkeypatch
):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    def running(folder):
        raise Busy("It runs.", id="game.running", remedy="Close it.")

    with monkeypatch.context() as patch:
        patch.setattr(executor, "commit", fail)
        patch.setattr(executor, "roll_back", fail)
        install(game, package(), code=1)
    next((game / ".d4r").glob("receipt-*")).unlink()
    mixed = snapshot(game)
    assert not d4r_install(game, "--recover", "--dry-run", "--json").json["recovered"]
    with monkeypatch.context() as patch:
        patch.setattr(runner, "refuse_running", running)
        assert refusal(game, "--recover") == "game.running"
    assert snapshot(game) == mixed
    reply = d4r_install(game, "--repair", "--json", code=1).json
    assert (reply["error_id"], "rolled back" in reply["error"]) == ("install.none", True)


@pytest.mark.parametrize("error", [Cancelled("Stopped."), OSError(errno.EIO, "Input/output error")])
def test_a_change_that_was_made_is_not_reported_as_failed(game, install, package, monkeypatch, error):
    def fail(_):
        raise error

    install(game, package())
    (game / "dxgi.dll").unlink()
    monkeypatch.setattr(runner, "run_checks", fail)
    reply = d4r_install(game, "--repair", "--json").json
    assert (reply["actions"], len(reply["warnings"])) == ({"dxgi.dll": "add"}, 1)


def test_a_repair_takes_a_choice_about_the_runtime(game, install, package):
    install(game, package())
    assert "d4r/runtime" in d4r_install(game, "--repair", "--runtime", "--dry-run").out
