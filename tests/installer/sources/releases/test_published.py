"""Finding the newest release, one by name, and an installed one again."""

import itertools
import json
import os
import shutil
import time
from unittest.mock import Mock

import pytest

from d4r_installer.sources.downloads.folder import RECORD
from d4r_installer.sources.releases import shelf
from d4r_installer.sources.releases.listing import Need, refresh_listing
from d4r_installer.sources.releases.published import (
    Asset,
    fetch_release,
    list_releases,
    locate_again,
    locate_release,
    update_for,
)
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.versions import compare_versions, is_version_name
from support.errors import refused
from support.packages import make_package, write_package
from support.trees import contents
from support.vendor import Fault, sha256

LINUX, WINDOWS = Need("linux"), Need("windows")


@pytest.fixture
def publish(tmp_path, vendor):
    def publish(name, kind="L", version="0.1.5", **options):
        path = make_package(tmp_path / name, kind, version, targets=[])
        vendor.publish(path, version, **options)
        return path

    return publish


def obtain(cache, found):
    return fetch_release(cache, found) if isinstance(found, Asset) else found


def install_from(path, cache):
    with open_release(path) as release:
        shelf.keep(release, cache, cache.root.parent / "game")
        return json.loads(json.dumps(shelf.origin_of(release, cache)))


def test_versions_are_ordered_as_people_mean_them():
    ordered = [
        "0.1.5",
        "0.1.5a",
        "v0.1.5B",
        "0.1.10",
        "0.2.0-beta.2",
        "0.2.0-rc1",
        "0.2.0-RC10",
        "v0.2",
        "1.0+x",
    ]
    for older, newer in itertools.combinations(ordered, 2):
        assert (compare_versions(older, newer), compare_versions(newer, older)) == (-1, 1)
    assert compare_versions("0.2", "0.2.0") == 0
    assert compare_versions("nightly-20261029", "nightly-20270101") == -1
    for unordered in ("nightly-20261029", "123456789012", "unknown", "windows.11.10"):
        assert compare_versions("0.1.5", unordered) is None


def test_a_version_is_told_from_a_path():
    assert all(map(is_version_name, ["0.1.5", "v0.1.5a", "nightly-20261029", "windows.11.10"]))
    assert not any(map(is_version_name, ["0.1.5.zip", "d4r-0.1.5", "./0.1.5", "release"]))


def test_the_asset_is_chosen_by_system_and_the_optiscaler_upgrade_is_no_release(cache, publish):
    publish("d4r-optiscaler-v10-20261029-upgrade.zip", version="0.1.6")
    for suffix in ("-nonvidia", "-asi", "-nonvidia-asi", "-linux", "-windows", "-source"):
        publish(f"d4r-0.1.5{suffix}.zip")
    assert locate_release(cache, LINUX).name == "d4r-0.1.5-linux.zip"
    assert locate_release(cache, Need("linux", addon=True)).name == "d4r-0.1.5-asi.zip"
    assert locate_release(cache, WINDOWS).name == "d4r-0.1.5-windows.zip"


def test_the_newest_full_release_with_a_package_is_chosen(cache, publish):
    publish("d4r-0.1.10.zip", version="0.1.10")
    publish("d4r-0.1.9.zip", version="0.1.9")
    publish("d4r-0.2.0-windows.zip", version="0.2.0", prerelease=True)
    publish("d4r-0.3.0.zip", version="0.3.0", prerelease=True)
    publish("d4r-0.4.0.zip", version="0.4.0", draft=True)
    assert [locate_release(cache, need).version for need in (LINUX, WINDOWS)] == ["0.1.10", "0.2.0"]


def test_a_lettered_tag_is_the_later_release(cache, publish):
    publish("d4r-0.1.5a-windows-x64.zip", "WH", "0.1.5a")
    publish("d4r-0.1.5-windows.zip", "WN")
    publish("d4r-0.1.5-linux.zip")
    assert [locate_release(cache, need).version for need in (LINUX, WINDOWS)] == ["0.1.5", "0.1.5a"]


@pytest.mark.parametrize("flagged", [True, False])
def test_a_full_release_is_found_below_pages_of_nightlies(cache, vendor, publish, flagged):
    path = publish("d4r-0.1.5.zip")
    for day in range(65):
        vendor.publish(path, f"nightly-{20261100 + day}", prerelease=flagged)
    assert locate_release(cache, LINUX).version == "0.1.5"
    assert len(vendor.requests) == 3


def test_pages_that_lead_in_a_circle_end(cache, vendor, publish):
    publish("d4r-0.1.5.zip")
    vendor.fail("releases", *[Fault(headers={"Link": f'<{vendor.releases_url}>; rel="next"'})] * 5)
    assert locate_release(cache, LINUX).version == "0.1.5"
    assert len(vendor.requests) == 1


@pytest.mark.parametrize(
    ("target", "chosen"), [("gfx1101", "gfx1101"), ("gfx1102", "gfx110x"), ("gfx1201", "RDNA4")]
)
def test_of_one_zip_for_each_gpu_the_players_is_chosen(cache, publish, target, chosen):
    for word in ("gfx1100", "gfx110x", "gfx1101", "RDNA4"):
        publish(f"d4r-0.1.5-windows-{word}.zip", "WH")
    assert locate_release(cache, Need("windows", target=target)).name == f"d4r-0.1.5-windows-{chosen}.zip"
    with refused("gpu.unknown"):
        locate_release(cache, WINDOWS)
    with refused("release.not-published"):
        locate_release(cache, Need("windows", target="gfx1030"))


@pytest.mark.parametrize("digest", [True, False], ids=["digest", "checksum file"])
def test_a_download_is_verified_and_then_reused_also_offline(cache, vendor, publish, digest):
    data = publish("d4r-0.1.5.zip", digest=digest).read_bytes()
    vendor.fail("d4r-0.1.5.zip", Fault(body=data[::-1]))
    with refused("download.wrong-hash"):
        fetch_release(cache, locate_release(cache, LINUX))
    path = fetch_release(cache, locate_release(cache, LINUX))
    assert path.read_bytes() == data
    assert locate_release(cache, LINUX) == path
    assert [request.path for request in vendor.requests].count("/d4r-0.1.5.zip") == 2
    vendor.requests.clear()
    assert locate_release(cache, LINUX, offline=True) == path
    with refused("release.offline"):
        locate_release(cache, WINDOWS, offline=True)
    assert not vendor.requests


def test_a_version_by_name_is_published_or_cached(cache, vendor, publish):
    publish("d4r-0.1.5a-windows-x64.zip", "WH", "0.1.5a")
    publish("d4r-0.1.6-windows-x64.zip", "WH", "0.1.6")
    path = fetch_release(cache, locate_release(cache, WINDOWS, "v0.1.5a"))
    with refused("release.not-published") as error:
        locate_release(cache, WINDOWS, "0.1.5")
    assert "0.1.6, 0.1.5a" in error.value.remedy
    vendor.requests.clear()
    assert locate_release(cache, WINDOWS, "0.1.5a") == path
    assert not vendor.requests


def test_nightlies_come_from_their_own_repository_by_date(cache, vendor, publish):
    publish("d4r-0.1.5-windows-x64.zip", "WH")
    publish("new.zip", "WN", "windows.2.1", nightly=True, published_at="2027-01-02T00:00:00Z")
    publish("old.zip", "WN", "windows.11.10", nightly=True, published_at="2026-10-11T00:00:00Z")
    assert locate_release(cache, WINDOWS).version == "0.1.5"
    assert locate_release(cache, Need("windows", nightly=True)).version == "windows.2.1"
    origin = install_from(obtain(cache, locate_release(cache, WINDOWS, "windows.11.10")), cache)
    assert update_for(cache, origin) == "windows.2.1"


def test_the_list_has_notes_and_says_what_is_cached(cache, tmp_path, publish):
    publish("d4r-0.1.5.zip", body="Faster.\r\n\x1b[2JSharper.", published_at="2026-10-29T12:00:00Z")
    publish("d4r-0.1.6.zip", version="0.1.6")
    obtain(cache, locate_release(cache, LINUX, "0.1.5"))
    install_from(make_package(tmp_path / "own.zip", version="0.1.4", targets=[]), cache)
    listed = list_releases(cache, LINUX)
    assert [(row.version, row.cached) for row in listed] == [
        ("0.1.6", False),
        ("0.1.5", True),
        ("0.1.4", True),
    ]
    assert (listed[1].date, listed[1].notes) == ("2026-10-29", "Faster.\n[2JSharper.")
    assert list_releases(cache, LINUX, offline=True) == listed


@pytest.mark.parametrize(("kind", "name"), [("L", "d4r-{}.zip"), ("WH", "d4r-{}-windows-x64.zip")])
def test_the_update_hint_comes_from_the_last_listing_alone(cache, vendor, publish, kind, name):
    origin = install_from(publish(name.format("0.1.5"), kind), cache)
    assert update_for(cache, origin) is None
    refresh_listing(cache)
    publish(name.format("0.1.10"), kind, "0.1.10")
    assert update_for(cache, origin) is None
    refresh_listing(cache)
    vendor.requests.clear()
    assert update_for(cache, origin) == "0.1.10"
    next((cache.root / "listings").iterdir()).write_bytes(b"\0" * 100)
    assert update_for(cache, origin) is None
    assert not vendor.requests


def test_an_asset_without_a_hash_is_not_downloaded(cache, vendor, publish):
    publish("d4r-0.1.5.zip")
    del vendor.releases[0]["assets"][0]["digest"]
    with refused("release.no-hash"):
        locate_release(cache, LINUX)


def test_an_assets_content_must_agree_with_its_name(cache, publish):
    publish("d4r-0.1.5.zip", "WN")
    with refused("release.other-kind"):
        fetch_release(cache, locate_release(cache, LINUX))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            Fault(403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time())}),
            "download.rate-limit",
        ),
        (Fault(body=b"<html>Sign in</html>"), "download.web-page"),
        (Fault(body=b"{"), "file.not-json"),
        (Fault(headers={"Link": '<http://[>; rel="next"'}), "download.address"),
        (Fault(body=b'[1, {"assets": [{"name": 2}]}, {"assets": 3}]'), "release.not-published"),
    ],
)
def test_an_endpoint_that_cannot_help_says_what_to_do(cache, vendor, fault, cause):
    vendor.fail("releases", fault)
    with refused(cause) as error:
        locate_release(cache, LINUX)
    assert "Download a zip" in error.value.remedy


@pytest.mark.parametrize("same_drive", [True, False])
def test_a_zip_is_found_again_after_it_is_deleted_or_replaced(tmp_path, cache, monkeypatch, same_drive):
    if not same_drive:
        monkeypatch.setattr(os, "link", Mock(side_effect=OSError))
    path = make_package(tmp_path / "r.zip", targets=[])
    data, origin = path.read_bytes(), install_from(path, cache)
    assert locate_again(cache, origin) == path
    for number in range(6):
        path.unlink()
        install_from(make_package(path, version=f"0.2.{number}", targets=[]), cache)
    assert locate_again(cache, origin).read_bytes() == data


def test_a_folder_is_found_again_only_while_it_is_the_same(tmp_path, cache, vendor):
    folder = make_package(tmp_path / "release", targets=[])
    origin = install_from(folder, cache)
    assert locate_again(cache, origin) == folder
    make_package(folder, version="0.1.6", targets=[])
    assert locate_again(cache, origin) is None


@pytest.mark.parametrize(
    "loss", ["cache", "one byte", "listing too", "a player's download", "0.1.0's record"]
)
def test_a_lost_zip_is_fetched_again_and_not_the_newest(cache, vendor, publish, loss):
    given = publish("d4r-0.1.5.zip")
    data = given.read_bytes()
    path = given if loss == "a player's download" else obtain(cache, locate_release(cache, LINUX))
    origin = install_from(path, cache)
    publish("d4r-0.1.6.zip", version="0.1.6")
    given.unlink()
    if loss == "one byte":
        at = data.index(b"d3d12.dll") + 20
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    else:
        shutil.rmtree(cache.root)
    if loss == "listing too":
        vendor.releases.clear()
    if loss == "0.1.0's record":
        origin = {key: origin[key] for key in ("kind", "version", "form", "source", "fingerprint")}
    assert locate_again(cache, origin, offline=True) is None
    assert fetch_release(cache, locate_again(cache, origin)).read_bytes() == data


def test_zips_without_a_record_are_adopted_only_by_their_content(cache, publish):
    data = publish("d4r-0.1.5.zip").read_bytes()
    theirs = ["y/mod.zip", "0123456789abcdef/release.zip", "published-0123456789abcdef/d4r-0.1.5.zip"]
    write_package(cache.root / "releases", dict.fromkeys(theirs, data))
    ours = write_package(cache.root / f"releases/published-{sha256(data)[:16]}", {"d4r-0.1.5.zip": data})
    before = contents(cache.root)
    assert [entry.path.parent for entry in shelf.shelved(cache)] == [ours]
    assert locate_release(cache, LINUX, offline=True).parent == ours
    assert contents(cache.root) == before
    install_from(publish("d4r-0.1.6.zip", version="0.1.6"), cache)
    (cache.root / RECORD).write_bytes(b"[]")
    assert {entry.version for entry in shelf.shelved(cache)} == {"0.1.5", "0.1.6"}
