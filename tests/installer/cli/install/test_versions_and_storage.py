"""Releases by name, updates, and what is stored for whom."""

import json
import os
import shutil

import pytest

from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.actions import storage
from d4r_installer.sources.downloads.folder import RECORD
from d4r_runtime.kinds import HOST_SYSTEM
from support.checking import quick_vendor
from support.commands import d4r_install, make_game
from support.trees import contents, write_tree
from support.vendor import sha256

__all__ = ["quick_vendor"]

KIND = "L" if HOST_SYSTEM == "linux" else "WN"


@pytest.fixture
def publish(vendor, package):
    def publish(*versions, kind=KIND, **fields):
        for version in versions:
            path = package(kind, version, targets=[])
            vendor.publish(path, version, **fields)
            path.unlink()

    return publish


def zips_fetched(vendor):
    return [request.path for request in vendor.requests if request.path.endswith(".zip")]


def found(game):
    return {
        finding["id"]: finding["message"]
        for finding in d4r_install(game, "--check", "--json").json["findings"]
    }


def stored_zips(*flags):
    items = d4r_install("--disk-use", "--json", *flags).json["items"]
    return {item["title"]: item["games"] for item in items if item["title"].startswith("d4r ")}


def test_going_back_and_holding_is_one_command_and_one_undo(game, vendor, install, publish):
    publish("0.1.5", "0.1.6", body="Sharper.")
    assert "would be downloaded" in install(game, "0.1.5", "--dry-run").json["result"]
    assert d4r_install(game, "--json", code=1).json["error_id"] == "consent.needed"
    assert not zips_fetched(vendor)
    install(game)
    done = install(game, "v0.1.5", "--hold").json
    assert (done["result"], done["held"]) == ("Harbour: d4r 0.1.6 to 0.1.5, and held.", True)
    assert "install.update" not in found(game)
    assert d4r_install("--all", "--yes", "--json").json["games"][0]["held"]
    d4r_install(game, "--undo")
    [row] = d4r_install("--list", "--json").json["games"]
    assert (row["d4r"], row["held"]) == ("0.1.6", False)
    assert install(game, "0.1.9", code=1).json["error_id"] == "release.not-published"


def test_the_list_of_releases_tells_a_check_of_an_update(game, vendor, install, publish):
    publish("0.1.5")
    install(game)
    publish("0.1.6", body="Sharper.")
    assert "install.update" not in found(game)
    listed = d4r_install("--releases", "--json").json["releases"]
    assert [(row["version"], row["cached"]) for row in listed] == [("0.1.6", False), ("0.1.5", True)]
    vendor.requests.clear()
    assert "    Sharper." in d4r_install("--releases", "--offline").out
    assert "0.1.6" in found(game)["install.update"]
    assert d4r_install("--list", "--json").json["games"][0]["update"] == "0.1.6"
    assert not vendor.requests


def test_a_game_follows_the_nightlies_until_it_is_told_not_to(game, install, publish):
    publish("0.1.5")
    publish("nightly-20261029", nightly=True)
    assert "nightly-20261029 installed" in install(game, None, "--nightly").json["result"]
    publish("nightly-20261030", nightly=True)
    assert "to nightly-20261030" in install(game, None, "--latest").json["result"]
    assert "to 0.1.5" in install(game, None, "--no-nightly").json["result"]


def test_a_windows_hip_release_goes_by_its_published_name(game, vendor, install, package):
    install(game, package("WH", "0.1.4"))
    for target in ("gfx1201", "gfx1101"):
        path = package("WH", "0.1.5a", targets=[target])
        vendor.publish(path.rename(path.with_name(f"d4r-0.1.5a-windows-{target}.zip")), "0.1.5a")
    assert install(game, None, "--latest").json["result"].endswith("to 0.1.5a.")
    assert zips_fetched(vendor) == ["/d4r-0.1.5a-windows-gfx1101.zip"]
    (game / "dxgi.dll").unlink()
    d4r_install(game, "--repair", "--release", "0.1.5a")


def test_a_held_games_zip_is_kept_and_fetched_again_if_lost(
    game, tmp_path, vendor, install, publish, monkeypatch
):
    monkeypatch.setattr(storage, "SPARE_ZIPS", 0)
    publish("0.1.5")
    install(game, "0.1.5", "--hold")
    for number in range(2):
        publish(f"0.2.{number}")
        other = make_game(tmp_path / f"Other {number}")
        install(other)
        d4r_install(other, "--uninstall")
    assert sorted(stored_zips()) == ["d4r 0.1.5", "d4r 0.2.1"]
    (game / "dxgi.dll").unlink()
    d4r_install(game, "--repair", "--offline")
    shutil.rmtree(cache_dir())
    (game / "dxgi.dll").unlink()
    vendor.requests.clear()
    d4r_install(game, "--repair")
    assert zips_fetched(vendor) == [f"/d4r-0.1.5-{KIND}-{HOST_SYSTEM}.zip"]


@pytest.mark.parametrize("records", ["kept", "lost"])
def test_a_clean_frees_nothing_that_a_game_an_undo_or_a_stranger_has(
    tmp_path, game, vendor, install, publish, records
):
    theirs = {"models/x/a.bin": b"1", "releases/y/mod.zip": b"2", "partial/models/b": b"3", "7zr.exe": b"4"}
    root = write_tree(tmp_path / "Mods", theirs)
    flags, other = ("--cache-root", root), make_game(tmp_path / "Other")
    publish("0.1.4", "0.1.5", "0.1.6")
    install(other, "0.1.4", *flags, "--rr-backend", "fsr")
    d4r_install(other, "--uninstall")
    for version in ("0.1.5", "0.1.6"):
        install(game, version, *flags)
    if records == "lost":
        (root / RECORD).unlink()
    listing = json.dumps({"d4r-run": sha256(b"old")}).encode()
    unused = data_dir() / f"runtimes/0.0.9-{sha256(listing)[:12]}"
    write_tree(unused, {"d4r-run": b"old", "files-1.json": listing})
    assert stored_zips(*flags) == {"d4r 0.1.4": [], "d4r 0.1.5": [str(game)], "d4r 0.1.6": [str(game)]}
    use, before = d4r_install("--disk-use", "--json", *flags).json, contents(root)
    assert d4r_install("--clean", "--dry-run", "--json", *flags).json["freed"] == use["freeable"]
    assert contents(root) == before

    done = d4r_install("--clean", "--json", *flags).json
    assert (done["freed"], done["bytes"]) == (use["freeable"], use["bytes"] - use["freeable"])
    assert sorted(stored_zips(*flags)) == ["d4r 0.1.5", "d4r 0.1.6"]
    assert not unused.exists()
    assert theirs.items() <= contents(root).items()
    assert records == "lost" or vendor.dlls["denoiser"] not in contents(root).values()
    assert "nothing to free" in d4r_install("--clean", *flags).out
    d4r_install(game, "--undo")
    for name in ("dxgi.dll", "d4r/ngx/_nvngx.dll"):
        (game / name).unlink()
    d4r_install(game, "--repair", "--offline", *flags)
    d4r_install(other, "--undo")


def test_a_game_that_is_out_of_reach_keeps_its_share_until_it_is_forgotten(game, tmp_path, install, publish):
    publish("0.1.5")
    install(game)
    assert d4r_install(game, "--clean", "--json", code=1).json["error_id"] == "clean.not-gone"
    os.rename(game, tmp_path / "unplugged")
    assert d4r_install("--clean", "--json").json["freed"] == 0
    assert stored_zips() == {"d4r 0.1.5": [str(game)]}
    assert d4r_install(game, "--clean", "--json").json["freed"] > 0
    assert not any(item["games"] for item in d4r_install("--disk-use", "--json").json["items"])


def test_many_games_share_one_listing_and_one_download(game, tmp_path, vendor, install, publish):
    publish("0.1.5")
    install(game, None, make_game(tmp_path / "Other"))
    assert [request.path for request in vendor.requests].count("/releases") == len(zips_fetched(vendor)) == 1
