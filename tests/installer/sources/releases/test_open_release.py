"""Packages are recognised by content, in every form, and verified by whatever they offer."""

import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from d4r_installer.sources.releases.release import open_release
from support.errors import refused
from support.packages import KINDS, MTIME, make_package, package_files, write_package
from support.vendor import sha256


def read_all(path):
    with open_release(path) as release:
        return release, {name: content.read() for name, content in release.files.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["download.zip", "folder"])
@pytest.mark.parametrize("wrap", ["", "d4r-0.1.5", "d4r/d4r (1)"])
def test_every_kind_is_recognised_in_every_form(tmp_path, kind, name, wrap):
    release, files = read_all(make_package(tmp_path / name, kind, wrap=wrap, targets=["gfx1101"]))
    assert release.kind.tag == kind
    assert files == package_files(kind, targets=["gfx1101"])
    assert release.version == (sha256(b"0.1.5")[:12] if kind == "WH" else "0.1.5")
    assert release.proxy == (None if kind == "A" else "dxgi.dll")
    assert release.notes == ()


def test_the_d4r_folder_stands_for_its_package(tmp_path):
    folder = make_package(tmp_path / "release")
    assert read_all(folder / "d4r")[1] == package_files()


@pytest.mark.parametrize("name", ["download.zip", "folder"])
def test_modes_and_timestamps_are_kept(tmp_path, name):
    release, _ = read_all(make_package(tmp_path / name))
    assert {content.mtime for content in release.files.values()} == {MTIME}
    if os.name != "nt" or release.form == "zip":
        assert (release.files["install.sh"].mode, release.files["dxgi.dll"].mode) == (0o755, 0o644)


def test_a_zip_made_again_by_other_tools_gives_the_same_files(tmp_path):
    files = package_files()
    with zipfile.ZipFile(tmp_path / "again.ZIP", "w") as archive:
        for name in ("./", "top/", "top/d4r/"):
            archive.writestr(name, b"")
        for name in ("__MACOSX/top/._dxgi.dll", "top/.DS_Store", "top/d4r/Thumbs.db", "top/OptiScaler.log"):
            archive.writestr(name, b"litter")
        for name, data in files.items():
            member = zipfile.ZipInfo()
            member.filename, member.create_system = f"top/{name}".replace("/", "\\"), 0
            member.extra = b"UT\x05\x00\x01" + (1_700_000_001).to_bytes(4, "little")
            archive.writestr(member, data)
    release, found = read_all(tmp_path / "again.ZIP")
    assert found == files
    assert {(content.mode, content.mtime) for content in release.files.values()} == {(0o644, 1_700_000_001)}


def test_letter_case_does_not_hide_a_package_or_its_manifest(tmp_path):
    files = {name.upper(): data for name, data in package_files("WH").items()}
    release, _ = read_all(write_package(tmp_path / "upper.zip", files))
    assert release.find("d4r/_nvngx.dll").digest == sha256(files["D4R/_NVNGX.DLL"])
    assert len(release.under("d4r/native/gfx1101")) == 17


def test_a_folder_of_downloads_gives_only_the_package(tmp_path):
    folder = make_package(tmp_path / "Downloads")
    write_package(folder, {"taxes.pdf": b"x", "photos/cat.jpg": b"x", "d4r/d4r_nvngx.log": b"x"})
    release, files = read_all(folder)
    assert files == package_files()
    assert "taxes.pdf" in release.notes[0]


def test_members_stream_from_many_threads_and_more_than_once(tmp_path):
    large = {f"d4r/zluda/{n}.dll": os.urandom(300_000) + bytes(900_000) for n in range(4)}
    with (
        open_release(make_package(tmp_path / "r.zip", files=large)) as release,
        ThreadPoolExecutor(8) as pool,
    ):
        assert list(pool.map(lambda name: release.files[name].read(), [*large] * 4)) == [*large.values()] * 4


def test_manifests_promise_digests(tmp_path):
    release, files = read_all(make_package(tmp_path / "wh.zip", "WH"))
    assert [name for name, content in release.files.items() if content.digest != sha256(files[name])] == [
        "d4r/package.json"
    ]
    release, files = read_all(make_package(tmp_path / "l.zip", tamper={"dxgi.dll": b"other"}))
    assert release.files["dxgi.dll"].digest == sha256(package_files()["dxgi.dll"])
    assert release.verified == ("zip CRCs", "optiscaler.json")


@pytest.mark.parametrize(
    ("kind", "tamper", "id", "cause"),
    [
        ("WH", {"d4r/zluda/nvcuda.dll": None}, "release.damaged", "d4r/zluda/nvcuda.dll is missing"),
        ("WH", {"d4r/extra.dll": b"x"}, "release.damaged", "d4r/extra.dll is not listed"),
        ("WH", {"d4r/d4r.ini": b"[DLSS]\n"}, "release.damaged", "d4r/d4r.ini does not have the hash"),
        ("WH", {"d4r/dll-pins.txt": b"\n"}, "release.damaged", "dll-pins.txt does not have the hash"),
        ("WH", {"d4r/package.json": None}, "release.damaged", "package.json is missing"),
        ("WH", {"d4r/package.json": b"{"}, "file.not-json", "not valid JSON"),
        ("WH", {"d4r/package.json": b"[" * 100_000}, "file.not-json", "nested too deeply"),
        ("WH", {"d4r/package.json": b"[]"}, "release.damaged", "not a JSON object"),
        ("WH", {"d4r/package.json": b'{"kind": "other"}'}, "release.unknown", "of kind 'other'"),
        (
            "WH",
            {"d4r/package.json": b'{"kind": "windows-drag-in", "schema": 2}'},
            "format.newer",
            "Update d4r-suite",
        ),
        (
            "WH",
            {"d4r/package.json": b'{"kind": "windows-drag-in", "files": [1]}'},
            "release.damaged",
            "no list of files",
        ),
        ("L", {"OptiScaler/libxess.dll": None}, "release.damaged", "libxess.dll is missing"),
        ("L", {"d4r/d4r.ini": None}, "release.damaged", "d4r.ini is missing"),
        (
            "L",
            {"d4r/source/optiscaler.json": b'{"files": {"dxgi.dll": "abc"}}'},
            "release.damaged",
            "without a path or a SHA-256",
        ),
        (
            "L",
            {"d4r/source/optiscaler.json": b'{"files": {"../x": "%s"}}' % (b"0" * 64)},
            "release.bad-name",
            r"\.\./x",
        ),
        ("L", {"d4r/nvngx.dll": None}, "release.unknown", "not a d4r release"),
    ],
)
def test_a_package_that_contradicts_its_manifest_is_refused(tmp_path, kind, tamper, id, cause):
    with refused(id, cause):
        read_all(make_package(tmp_path / "r.zip", kind, tamper=tamper))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_is_read_however_it_was_saved(tmp_path, encoding):
    files = package_files("WH")
    manifest = json.loads(files["d4r/package.json"])
    for entry in manifest["files"]:
        entry |= {"path": entry["path"].replace("/", "\\"), "sha256": entry["sha256"].lower()}
    files["d4r/package.json"] = json.dumps(manifest).encode(encoding)
    release, _ = read_all(write_package(tmp_path / "r.zip", files))
    assert release.files["d4r/_nvngx.dll"].digest == sha256(files["d4r/_nvngx.dll"])


def test_a_folders_ini_files_may_be_edited(tmp_path):
    edits = {"d4r/d4r.ini": b"[DLSS]\nModel = M\n", "OptiScaler.ini": b"[Menu]\n"}
    release, _ = read_all(make_package(tmp_path / "release", "WH", tamper=edits))
    assert {name: release.read(name) for name in edits} == edits


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("{hash}  r.zip\n", "ascii"),
        ("{hash} *r.zip\r\n", "utf-8-sig"),
        ("{HASH}", "ascii"),
        ("{hash}  the-name-it-was-published-under.zip\n", "ascii"),
        ("SHA256 (r.zip) = {hash}\n", "ascii"),
        ("0" * 64 + "  other.zip\n{hash}  dist/r.zip\n", "ascii"),
        ("Algorithm Hash Path\r\n--------- ---- ----\r\nSHA256 {HASH} C:\\r.zip\r\n", "utf-16"),
    ],
)
def test_a_checksum_file_beside_the_zip_is_verified(tmp_path, form, encoding):
    path = make_package(tmp_path / "r.zip")
    digest = sha256(path.read_bytes())
    (tmp_path / "r.zip.sha256").write_bytes(form.format(hash=digest, HASH=digest.upper()).encode(encoding))
    assert "r.zip.sha256" in read_all(path)[0].verified
    make_package(path, version="0.1.6")
    with refused("release.checksum", f"r.zip.sha256 says {digest}"):
        read_all(path)


def test_a_checksum_file_without_a_hash_is_not_passed_over(tmp_path):
    (tmp_path / "r.zip.sha256").write_text("<html>Not found</html>")
    with refused("release.checksum", "holds no SHA-256"):
        read_all(make_package(tmp_path / "r.zip"))


def test_the_earliest_windows_hip_layout_keeps_dlss_in_d4r(tmp_path):
    early = make_package(
        tmp_path / "a.zip", "WH", files={"OptiScaler.ini": b"[Libraries]\r\nNvngxDlssPath=d4r\r\n"}
    )
    assert read_all(early)[0].kind.destinations["dlss"] == "d4r/nvngx_dlss.dll"
    later = make_package(tmp_path / "b.zip", "WH")
    assert read_all(later)[0].kind.destinations["dlss"] == "d4r/dlss/nvngx_dlss.dll"


@pytest.mark.parametrize(
    ("sources", "readme", "version"),
    [
        (b"A fork.\r\n\r\nd4r nightly-20261029 (native Windows): DLSS\r\n", None, "nightly-20261029"),
        (None, b"\xef\xbb\xbfd4r 0.1.2: DLSS\r\n", "0.1.2"),
        (None, None, "unknown"),
    ],
)
def test_the_version_comes_from_a_title(tmp_path, sources, readme, version):
    files = {"d4r/source/SOURCES.txt": sources, "D4R_README.txt": readme}
    assert read_all(make_package(tmp_path / "r.zip", files=files))[0].version == version


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "not a d4r release"),
        ({"package.json": b"{}", "windows-game.ps1": b""}, "developer's package"),
        ({"d4r-suite/manifest.json": b"{}"}, "release of this installer"),
    ],
)
def test_another_zip_is_named_for_what_it_is(tmp_path, files, cause):
    with refused("release.unknown", cause):
        read_all(write_package(tmp_path / "r.zip", files))


def test_a_path_that_holds_no_release_is_refused(tmp_path):
    with refused("release.missing"):
        read_all(tmp_path / "absent.zip")
    with refused("release.unknown", "not a d4r release"):
        read_all(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_link_in_a_release_folder_is_refused(tmp_path):
    folder = make_package(tmp_path / "release")
    (tmp_path / "private").write_text("x")
    (folder / "d4r/zluda/other.so").symlink_to(tmp_path / "private")
    with refused("release.unreadable", "is a link"):
        read_all(folder)
