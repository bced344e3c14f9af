"""Frame generation's downloads and its translation, apart from any game."""

import os
from contextlib import ExitStack

import pytest

from d4r_installer.sources import frame_generation
from d4r_installer.sources.downloads.pin import describe_downloads
from d4r_installer.sources.releases.pins import frame_generation_pins
from d4r_installer.sources.releases.release import open_release
from support.errors import refused
from support.frame_generators import FULL, STREAMLINE, frame_generation_files, streamline_zip
from support.packages import make_package
from support.trees import read_tree, write_tree
from support.vendor import sha256

KINDS = ["WN"] if os.name == "nt" else ["L", "WN"]


@pytest.fixture
def release(tmp_path, vendor):
    with ExitStack() as stack:

        def opened(kind="WN", translator="1", version="0.1.5"):
            files = frame_generation_files(kind, vendor, translator)
            path = make_package(tmp_path / f"{translator}-{version}.zip", kind, version, vendor, files=files)
            return stack.enter_context(open_release(path))

        yield opened


def fetched(cache, pins, **options):
    return {name: content.read() for name, content in cache.fetch(pins, **options).items()}


@pytest.mark.parametrize(("kind", "more"), [("L", {}), ("WN", {"full": FULL})])
def test_streamline_is_fetched_once_by_the_releases_pins_and_only_its_six_files_stay(
    release, vendor, cache, kind, more
):
    pins = frame_generation.pins_for(release(kind))
    shown = describe_downloads(cache.missing(pins).values())
    assert shown.count("Streamline's zip (276 MB)") == shown.count("Streamline/blob/main/license.txt") == 1
    assert fetched(cache, pins) == STREAMLINE | more
    assert [request.path for request in vendor.requests].count("/streamline") == 1
    assert set(read_tree(cache.root / "sha256").values()) == {*STREAMLINE.values(), *more.values()}


def test_a_release_without_pins_gets_ours_and_never_our_address_for_another_hash():
    ours = frame_generation_pins({"install.sh": b"DLSS_URL=https://example.org/x\n"})
    assert set(ours) == {*STREAMLINE, "full"}
    assert ours["sl.pcl.dll"].url.endswith("streamline-sdk-v2.14.16.zip")
    assert frame_generation_pins({"install.sh": b"SL_SHA256=" + b"a" * 64})["sl.pcl.dll"].url == ""
    with refused("pins.invalid"):
        frame_generation_pins({"install.sh": b'SL_FILES=(\n  "sl.pcl.dll 123"\n)\n'})


@pytest.mark.parametrize("members", [STREAMLINE | {"sl.pcl.dll": b"MZ another"}, {}])
def test_a_zip_with_the_right_hash_is_still_held_to_each_members(vendor, cache, members):
    url = vendor.serve("streamline", streamline_zip(members))
    script = f'SL_URL={url}\nSL_SHA256={vendor.sha256("streamline")}\nSL_FILES=(\n "sl.pcl.dll {"b" * 64}"\n)'
    with refused("download.wrong-hash"):
        cache.fetch({"pcl": frame_generation_pins({"install.sh": script.encode()})["sl.pcl.dll"]})
    assert not cache.path(sha256(b"MZ another")).exists()


def test_upstreams_cache_and_an_imported_zip_save_the_download(release, cache, home, tmp_path):
    pins = frame_generation.pins_for(release())
    write_tree(home / ".cache/d4r/nvidia", {"nvngx_dlssg-310.7.0.dll": FULL, "dlssg/sl.pcl.dll": b"damaged"})
    write_tree(home / ".cache/d4r/nvidia/dlssg", {name: STREAMLINE[name] for name in list(STREAMLINE)[:5]})
    assert list(cache.missing(pins)) == ["sl.pcl.dll"]
    cache.import_file(write_tree(tmp_path, {"any name": streamline_zip()}) / "any name", pins.values())
    assert fetched(cache, pins, offline=True) == STREAMLINE | {"full": FULL}
    assert (tmp_path / "any name").exists()


def test_each_family_and_translator_has_a_folder_where_its_launcher_can_read(release, home):
    first = release()
    folder = frame_generation.kernel_folder(first, "gfx11")
    assert frame_generation.kernel_folder(release(version="0.1.6"), "gfx11") == folder
    assert frame_generation.kernel_folder(release(translator="2"), "gfx11") != folder
    assert frame_generation.kernel_folder(first, "gfx12") != folder
    assert frame_generation.kernel_folder(first, "gfx11", home / ".local/share/Steam") == folder
    made = [folder]
    for sandbox in (home / ".var/app/com.valvesoftware.Steam", home / "snap/steam/common"):
        made.append(frame_generation.kernel_folder(first, "gfx11", sandbox / ".local/share/Steam"))
        assert made[-1].is_relative_to(sandbox)
    for path in (*made, folder.with_name("the player's")):
        path.mkdir(parents=True)
    assert frame_generation.kernel_folders() == made


@pytest.mark.parametrize("kind", KINDS)
def test_a_translation_is_whole_or_gone(release, cache, monkeypatch, kind):
    package = release(kind)
    translator = frame_generation.translator_in(package.find)
    folder, dlls = (
        frame_generation.kernel_folder(package, "gfx11"),
        cache.fetch(frame_generation.pins_for(package)),
    )

    def translate():
        frame_generation.translate(package, translator, dlls, "gfx11", folder, cache)

    monkeypatch.setenv("STAND_IN_FAULT", "translation")
    with refused("program.failed", 'said "3 kernels did not compile"'):
        translate()
    assert not folder.exists()
    monkeypatch.delenv("STAND_IN_FAULT")
    translate()
    lite = [sha256(STREAMLINE["nvngx_dlssg.dll"])]
    assert frame_generation.is_translated(folder, "gfx11", lite)
    assert not frame_generation.is_translated(folder, "gfx12", lite)
    assert not frame_generation.is_translated(folder, "gfx11", ["0" * 64])
    next(folder.glob("kernels/*/*.spv")).unlink()
    assert not frame_generation.is_translated(folder, "gfx11", lite)
    translate()
    assert frame_generation.is_translated(folder, "gfx11", lite)
