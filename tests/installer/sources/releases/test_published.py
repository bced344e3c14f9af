"""Finding the newest release, and finding an installed one again."""

import itertools
import json
import os
import time
from unittest.mock import Mock

import pytest

from d4r_base.errors import D4rError
from d4r_installer.sources.releases import kept
from d4r_installer.sources.releases.published import find_newest, newest_release
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.versions import compare_versions
from support.packages import make_package
from support.vendor import Fault


@pytest.fixture
def publish(tmp_path, vendor):
    def publish(name, kind="L", version="0.1.5", **options):
        path = make_package(tmp_path / name, kind, version, targets=[])
        vendor.publish(path, version, **options)
        return path.read_bytes()

    return publish


def test_versions_are_ordered_as_people_mean_them():
    ordered = ["0.1.2", "0.1.10", "0.2.0-beta.2", "0.2.0-rc1", "0.2.0-RC10", "v0.2", "1.0.0+local"]
    for older, newer in itertools.combinations(ordered, 2):
        assert (compare_versions(older, newer), compare_versions(newer, older)) == (-1, 1)
    assert compare_versions("0.2", "0.2.0") == 0
    assert compare_versions("nightly-20261029", "nightly-20270101") == -1
    for unordered in ("nightly-20261029", "123456789012", "unknown"):
        assert compare_versions("0.1.5", unordered) is None


def test_the_asset_is_chosen_by_system(publish):
    for suffix in ("-nonvidia", "-asi", "-nonvidia-asi", "-linux", "-windows", "-source"):
        publish(f"d4r-0.1.5{suffix}.zip")
    assert find_newest("linux").name == "d4r-0.1.5-linux.zip"
    assert find_newest("linux", addon=True).name == "d4r-0.1.5-asi.zip"
    assert find_newest("windows").name == "d4r-0.1.5-windows.zip"


def test_the_newest_full_release_with_a_package_is_chosen(publish):
    publish("d4r-0.1.10.zip", version="0.1.10")
    publish("d4r-0.1.9.zip", version="0.1.9")
    publish("d4r-0.2.0-windows.zip", version="0.2.0", prerelease=True)
    publish("d4r-0.3.0.zip", version="0.3.0", prerelease=True)
    publish("d4r-0.4.0.zip", version="0.4.0", draft=True)
    assert (find_newest("linux").version, find_newest("windows").version) == ("0.1.10", "0.2.0")


@pytest.mark.parametrize("digest", [True, False], ids=["digest", "checksum file"])
def test_a_download_is_verified_and_then_reused_also_offline(cache, vendor, publish, digest):
    data = publish("d4r-0.1.5.zip", digest=digest)
    vendor.fail("d4r-0.1.5.zip", Fault(body=data[::-1]))
    with pytest.raises(D4rError, match=r"not the pinned hash.*--release"):
        newest_release(cache, "linux")
    path = newest_release(cache, "linux")
    assert path.read_bytes() == data
    assert newest_release(cache, "linux") == path
    assert [request.path for request in vendor.requests].count("/d4r-0.1.5.zip") == 2
    vendor.requests.clear()
    assert newest_release(cache, "linux", offline=True) == path
    with pytest.raises(D4rError, match="--offline"):
        newest_release(cache, "windows", offline=True)
    assert not vendor.requests


def test_an_asset_without_a_hash_is_not_downloaded(vendor, publish):
    publish("d4r-0.1.5.zip")
    del vendor.releases[0]["assets"][0]["digest"]
    vendor.serve("releases", json.dumps(vendor.releases[0]).encode())
    with pytest.raises(D4rError, match="without a SHA-256"):
        find_newest("linux")


def test_an_assets_content_must_agree_with_its_name(cache, publish):
    publish("d4r-0.1.5.zip", "WN")
    with pytest.raises(D4rError, match="is a Windows native package"):
        newest_release(cache, "linux")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            Fault(403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time())}),
            "rate limit.* 1 min",
        ),
        (Fault(body=b"<html>Sign in</html>"), "a web page"),
        (Fault(body=b"{"), "not valid JSON"),
        (Fault(body=b'[1, {"assets": [{"name": 2}]}, {"assets": 3}]'), "no release with a Linux package"),
    ],
)
def test_an_endpoint_that_cannot_help_says_what_to_do(vendor, fault, cause):
    vendor.fail("releases", fault)
    with pytest.raises(D4rError, match=f"{cause}.*--release"):
        find_newest("linux")


def install_from(path, cache):
    with open_release(path) as release:
        kept.keep(release, cache)
        return json.loads(json.dumps(kept.origin(release)))


@pytest.mark.parametrize("same_drive", [True, False])
def test_a_zip_is_found_again_after_it_is_deleted_or_replaced(tmp_path, cache, monkeypatch, same_drive):
    if not same_drive:
        monkeypatch.setattr(os, "link", Mock(side_effect=OSError))
    path = make_package(tmp_path / "r.zip", targets=[])
    data, origin = path.read_bytes(), install_from(path, cache)
    assert kept.find_again(origin, cache) == path
    path.unlink()
    make_package(path, version="0.1.6", targets=[])
    assert kept.find_again(origin, cache).read_bytes() == data


def test_a_folder_is_found_again_only_while_it_is_the_same(tmp_path, cache):
    folder = make_package(tmp_path / "release", targets=[])
    origin = install_from(folder, cache)
    assert kept.find_again(origin, cache) == folder
    make_package(folder, version="0.1.6", targets=[])
    assert kept.find_again(origin, cache) is None


def test_only_the_last_few_zips_are_kept(tmp_path, cache):
    origins = []
    for number in range(kept.MAX_KEPT + 1):
        path = make_package(tmp_path / "r.zip", version=f"0.{number}", targets=[])
        origins.append(install_from(path, cache))
        path.unlink()
        os.utime(kept.shelved(cache)[0].parent, (1000 + number,) * 2)
    assert [bool(kept.find_again(origin, cache)) for origin in origins] == [False] + [True] * kept.MAX_KEPT
