"""The cache: what it saves, what it never trusts, and the driver package."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from d4r_installer.sources.downloads import sevenzip
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.folder import RECORD
from d4r_installer.sources.downloads.pin import describe_downloads
from support.errors import refused
from support.needs import need_program
from support.packages import write_package
from support.trees import contents
from support.vendor import DLLS, FILE_NAMES, NGX_MEMBER, Fault, driver_archive, sha256

with_driver = pytest.mark.skipif(os.name == "nt", reason="needs 7-Zip")


@pytest.fixture
def pins(vendor):
    return {role: vendor.pin(role) for role in DLLS}


def fetch(cache, pins, **options):
    return {role: content.read() for role, content in cache.fetch(pins, **options).items()}


def held(cache):
    return {
        data for name, data in contents(cache.root).items() if data and not name.startswith(("locks", RECORD))
    }


def test_files_are_downloaded_once_and_the_driver_is_dropped(cache, vendor, pins):
    assert cache.missing(pins) == pins
    assert not cache.root.exists()
    assert fetch(cache, pins) == DLLS
    assert held(cache) == set(DLLS.values())
    assert cache.missing(pins) == {}
    assert fetch(Cache(cache.root), pins) == DLLS
    assert len(vendor.requests) == len(pins)


def test_files_come_side_by_side(cache, vendor):
    meeting, met = threading.Barrier(2, timeout=60), set()

    def progress(step):
        if step.done and step.label not in met:
            met.add(step.label)
            meeting.wait()

    assert len(cache.fetch({role: vendor.pin(role) for role in ("dlss", "dlssd")}, progress=progress)) == 2


def test_a_damaged_cache_file_is_never_used(cache, pins):
    fetch(cache, pins)
    cache.path(pins["dlss"].sha256).write_bytes(DLLS["dlss"][::-1])
    assert list(cache.missing(pins)) == ["dlss"]
    assert fetch(cache, pins) == DLLS


def test_every_failure_is_reported_and_the_other_files_are_kept(cache, vendor, pins):
    for role in ("dlss", "denoiser"):
        vendor.fail(role, Fault(404))
    with refused("download.refused", r"(?s)nvngx_dlss\.dll: .*denoiser_dx12\.dll: "):
        fetch(cache, pins)
    assert list(cache.missing(pins)) == ["dlss", "denoiser"]


def test_offline_makes_no_request_and_lists_what_to_import(cache, vendor, pins):
    with refused("download.offline") as error:
        fetch(cache, pins, offline=True)
    assert all(pin.url in str(error.value) and pin.sha256 in str(error.value) for pin in pins.values())
    assert not vendor.requests


def test_a_pin_without_a_source_fails_before_any_download(cache, vendor, pins):
    with refused("download.no-source"):
        fetch(cache, pins | {"dlss": replace(pins["dlss"], url="")})
    assert not vendor.requests


def test_the_offline_path_does_not_import_requests(cache, pins):
    fetch(cache, pins)
    script = (
        "import sys, pathlib, d4r_installer.sources.releases.published, d4r_installer.sources.models.build\n"
        "from d4r_installer.sources.downloads.cache import Cache, Pin\n"
        f"Cache(pathlib.Path(sys.argv[1])).fetch({pins!r}, offline=True)\n"
        "print(sorted({'requests', 'urllib3', 'truststore'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, cache.root], text=True).strip() == "[]"


@pytest.mark.parametrize("served", ["ngx", "driver"])
def test_a_file_or_its_driver_is_imported_by_hash(cache, vendor, pins, tmp_path, served):
    path = tmp_path / "-my download (1).bin"
    path.write_bytes(vendor.files[served])
    assert cache.import_file(path, pins.values()) == pins["ngx"]
    assert fetch(cache, {"ngx": pins["ngx"]}, offline=True) == {"ngx": DLLS["ngx"]}
    assert held(cache) == {DLLS["ngx"]}
    assert path.read_bytes() == vendor.files[served]


def test_the_right_name_and_version_do_not_make_up_for_the_hash(cache, pins, tmp_path):
    path = tmp_path / "nvngx_dlss.dll"
    path.write_bytes(DLLS["dlss"] + b"do not distribute")
    with refused("import.not-pinned", f"(?s){sha256(path.read_bytes())}.*{pins['dlss'].sha256}"):
        cache.import_file(path, pins.values())
    with refused("import.not-a-file"):
        cache.import_file(tmp_path, pins.values())
    assert not cache.root.exists()


def test_another_accepted_file_does_instead_of_a_download(cache, vendor, tmp_path):
    pin = replace(vendor.pin("dlss"), also=(sha256(b"older"),))
    cache.import_file(write_package(tmp_path, {"old.dll": b"older"}) / "old.dll", [pin])
    assert cache.fetch({"dlss": pin}, offline=True)["dlss"].digest == sha256(b"older")


def test_a_games_own_copies_save_the_downloads(tmp_path, pins):
    game = write_package(tmp_path / "game", {FILE_NAMES[role]: data for role, data in DLLS.items()})
    cache = Cache(tmp_path / "cache", nearby=[*game.iterdir(), game / "absent" / "nvngx_dlss.dll"])
    assert fetch(cache, pins, offline=True) == DLLS
    assert held(cache) == set(DLLS.values())


@pytest.mark.parametrize("place", [".cache/d4r", "d4r", "d4r/cache", "named", "ours"])
def test_upstreams_cache_is_reused_once_checked_and_left_as_it_is(home, vendor, pins, monkeypatch, place):
    monkeypatch.setenv("D4R_CACHE_DIR", str(home / "named"))
    theirs = {
        "nvidia/nvngx_dlss.dll": DLLS["dlss"],
        "nvidia/nvngx_dlssd.dll": b"another version",
        "amd/amd_fidelityfx_denoiser_dx12.dll": DLLS["denoiser"],
        "nvidia-driver-617.14.exe" if pins["ngx"].member else "nvidia/_nvngx.dll": vendor.files["driver"],
    }
    write_package(home / place, theirs)
    cache = Cache(home / "ours")
    assert list(cache.missing(pins)) == ["dlssd"]
    assert fetch(cache, pins) == DLLS
    assert [request.path for request in vendor.requests] == ["/dlssd"]
    assert theirs.items() <= contents(home / place).items()


def test_two_installers_sharing_the_cache_download_each_file_once(cache, vendor, pins):
    waiting = threading.Event()

    def progress(step):
        if step.label.startswith("Waiting"):
            waiting.set()
        elif step.done:
            assert waiting.wait(60)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: fetch(Cache(cache.root), pins, progress=progress), range(2)))
    assert results == [DLLS, DLLS]
    assert len(vendor.requests) == len(pins)


def test_a_cache_root_that_is_a_file_is_refused(tmp_path, pins):
    (tmp_path / "file").touch()
    with refused("cache.unusable"):
        fetch(Cache(tmp_path / "file"), {"dlss": pins["dlss"]})


def test_the_consent_text_has_sources_sizes_and_each_licence_once(vendor, pins):
    text = describe_downloads(replace(pin, size=25_000_000) for pin in pins.values())
    assert "about 100 MB" in text
    assert all(pin.url in text for pin in pins.values())
    assert text.count(vendor.url("licence")) == 1


@with_driver
@pytest.mark.parametrize("program", ["7z", "7zr", "bsdtar"])
def test_each_extractor_opens_a_solid_self_extractor(cache, vendor, tmp_path, monkeypatch, program):
    monkeypatch.setattr(sevenzip, "installed_programs", lambda: [Path(need_program(program))])
    tree = write_package(tmp_path / "tree", {"Display.Driver/a.dll": DLLS["dlss"], NGX_MEMBER: DLLS["ngx"]})
    command = [need_program("7z", "7zz"), "a", "-mf=BCJ2", "-ms=on", "-md=1m", tmp_path / "solid.7z", "."]
    subprocess.run(command, cwd=tree, check=True, capture_output=True)
    stub = (b"MZ" + b"7z\xbc\xaf\x27\x1c").ljust(1_100_324, b"\1")
    vendor.serve("driver", stub + (tmp_path / "solid.7z").read_bytes() + b"signature" * 1000)
    assert fetch(cache, {"ngx": vendor.pin("ngx")}) == {"ngx": DLLS["ngx"]}
    assert held(cache) == {DLLS["ngx"]}


@with_driver
def test_without_a_working_7zip_nothing_is_downloaded(cache, vendor, pins, tmp_path, monkeypatch):
    write_package(tmp_path, {"7z": b"#!/bin/sh\nexit 0\n", "7za": b"#!/bin/sh\necho rubbish\n", "7zr": b"\0"})
    for name in ("7z", "7za", "7zr"):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with refused("download.no-7zip"):
        fetch(cache, pins)
    assert not vendor.requests


@with_driver
@pytest.mark.parametrize("imported", [False, True])
def test_the_pinned_7zr_is_fetched_first_where_none_is_installed(
    cache, vendor, pins, monkeypatch, tmp_path, imported
):
    tool = f'#!/bin/sh\nexec {need_program("7zr", "7z")} "$@"\n'.encode()
    pinned = replace(sevenzip.SEVEN_ZR, url=vendor.serve("7zr", tool), sha256=sha256(tool))
    monkeypatch.setattr(sevenzip, "SEVEN_ZR", pinned)
    monkeypatch.setattr(sevenzip, "USE_SEVEN_ZR", True)
    monkeypatch.setattr(sevenzip, "installed_programs", list)
    if imported:
        (tmp_path / "driver.exe").write_bytes(vendor.files["driver"])
        cache.import_file(tmp_path / "driver.exe", pins.values())
        assert not vendor.requests
    assert fetch(cache, {"ngx": pins["ngx"]}) == {"ngx": DLLS["ngx"]}
    assert [request.path for request in vendor.requests] == (["/7zr"] if imported else ["/7zr", "/driver"])
    assert held(cache) == {DLLS["ngx"], tool}


@with_driver
@pytest.mark.parametrize(
    ("member", "cause"),
    [(NGX_MEMBER, "download.wrong-hash"), ("Display.Driver/other.dll", "download.extraction")],
)
def test_only_the_members_hash_counts_and_a_retry_needs_no_second_download(cache, vendor, member, cause):
    vendor.serve("driver", driver_archive(b"another file", member))
    for _ in range(2):
        with refused(cause):
            fetch(cache, {"ngx": vendor.pin("ngx")})
    assert len(vendor.requests) == 1
    assert held(cache) == {vendor.files["driver"]}


def test_only_what_the_record_lists_is_discarded(cache, pins, tmp_path):
    theirs = {f"sha256/{sha256(b'a layer')}": b"a layer", "partial/models/x": b"1", "locks/models": b"2"}
    write_package(cache.root, theirs)
    fetch(cache, pins)
    with cache.reserve("models") as scratch:
        write_package(scratch, {"x": b"ours"})
    (tmp_path / "outside").write_bytes(b"3")
    record = json.loads((cache.root / RECORD).read_bytes())
    record["../outside"] = record["sha256/" + pins["dlss"].sha256]
    (cache.root / RECORD).write_text(json.dumps(record))
    assert sum(made.size for made in cache.made()) == sum(map(len, DLLS.values())) + len(b"ours")
    assert not any(cache.discard(cache.root / name) for name in [*theirs, "../outside"])
    assert all(cache.discard(made.path) for made in cache.made())
    cache.vacate()
    assert {name: data for name, data in contents(cache.root).items() if data is not None} == theirs


def test_a_draft_that_is_being_written_is_not_discarded(cache):
    with cache.reserve("work") as draft:
        draft.write_bytes(b"half")
        assert not Cache(cache.root).discard(draft)
    assert cache.discard(draft)


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to rename an open file")
def test_a_download_that_a_scanner_holds_is_renamed_once_it_lets_go(cache, pins):
    def scan(step):
        if step.done == step.total and step.in_bytes:
            threading.Timer(0.5, (cache.root / "partial" / pins["dlss"].sha256).open("rb").close).start()

    assert fetch(cache, {"dlss": pins["dlss"]}, progress=scan) == {"dlss": DLLS["dlss"]}
