"""The build, with stand-ins for its two slow tools. test_frozen.py uses the real ones."""

import json
import os
import shutil
import zipfile

import pytest

from d4r_installer.cli.release import main
from d4r_installer.packaging import build, contents
from d4r_installer.packaging.archive import add_files
from d4r_installer.packaging.freeze import Programs
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.suite import open_suite
from d4r_installer.transaction.content import from_bytes, hash_file
from d4r_kernels import build as kernel_build
from d4r_kernels.targets import TARGETS
from support.elf import gpu_object, shared_library
from support.packages import KINDS, MTIME, make_package, package_files


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    files = {"d4r-install": from_bytes(b"the installer", 0o755)}

    def freeze(copy, progress):
        return Programs(copy, add_files(copy, files), {"python": "3"}, [])

    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    monkeypatch.setattr(build, "require_tools", lambda: None)
    monkeypatch.setattr(build, "frozen_programs", freeze)
    monkeypatch.setattr(kernel_build, "compile_unit", lambda unit: gpu_object(unit.target.name, unit.mode))
    return files


@pytest.fixture
def release(tmp_path, monkeypatch, capsys):
    """Runs d4r-release in an empty folder, and returns its JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def built(release):
    def run(*arguments, out="dist", targets="gfx1030", status=0):
        return release("build", "--out", out, "--targets", targets, *arguments, status=status)

    return run


def unpacked(reply, folder):
    shutil.unpack_archive(reply["path"], folder)
    assert os.listdir(folder) == ["d4r-suite"]
    return open_suite(folder / "d4r-suite")


def test_a_release_holds_every_set_of_its_targets_and_says_what_built_them(built, tmp_path):
    suite = unpacked(built(targets="gfx1201,gfx1030"), tmp_path / "player")
    folders = {path.rpartition("/")[0] for path in suite.kernel_files()}
    fast = {"gfx1030", "gfx1201", "gfx1201-fp8"}
    assert folders == fast | {f"accuracy/{name}" for name in fast}
    assert suite.manifest.targets == ["gfx1030", "gfx1201"]
    assert {"python", "kernel compiler"} <= set(suite.manifest.toolchain)
    assert b"[DLSS]" in (suite.root / "d4r.ini").read_bytes()
    assert "gfx1030, gfx1201" in (suite.root / "README.txt").read_text()


def test_the_same_input_gives_the_same_bytes(release, built, tmp_path):
    release("keygen")
    payload = make_package(tmp_path / "d4r.zip")
    first = built("--key", "d4r-suite.key", "--payload", payload, targets="gfx1030,gfx1031")
    os.utime(payload, (1e9, 1e9))
    payload.chmod(0o700)
    second = built("--key", "d4r-suite.key", "--payload", payload, out="other", targets="gfx1031,gfx1030")
    assert hash_file(tmp_path / first["path"]) == hash_file(tmp_path / second["path"])
    assert (tmp_path / f"{first['path']}.sha256").read_text().split()[0] == first["sha256"]


@pytest.mark.parametrize("name", ["d4r.zip", "folder"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_payload_of_any_kind_keeps_its_files_and_dates(built, tmp_path, kind, name):
    suite = unpacked(built("--payload", make_package(tmp_path / name, kind)), tmp_path / "player")
    with open_release(suite.payload) as payload:
        assert payload.kind.tag == kind
        assert {path: file.read() for path, file in payload.files.items()} == package_files(kind)
        assert {file.mtime for file in payload.files.values()} == {MTIME}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"files": {"d4r/nvngx_dlss.dll": b"MZ"}}, "only NVIDIA or AMD may distribute"),
        ({"files": {"d4r/zluda/libcuda.so": shared_library("2.44")}}, "needs glibc 2.44"),
        ({"files": {"d4r/d4r-check.sh": b"#!/bin/sh\r\n"}}, "CRLF"),
        ({"tamper": {"dxgi.dll": b"MZ"}}, "dxgi.dll"),
    ],
)
def test_a_bad_payload_leaves_the_last_good_zip_alone(built, tmp_path, options, reason):
    good = built()
    assert reason in built("--payload", make_package(tmp_path / "d4r.zip", **options), status=1)["error"]
    assert hash_file(tmp_path / good["path"]) == good["sha256"]
    assert len(os.listdir(tmp_path / "dist")) == 2


def test_our_own_programs_are_audited_too(built, programs, tmp_path):
    programs["_internal/libssl.so"] = from_bytes(shared_library("2.42"))
    assert "libssl.so needs glibc 2.42" in built(status=1)["error"]
    assert os.listdir(tmp_path / "dist") == []


def test_derived_kernels_in_a_payload_need_the_flag(built, tmp_path):
    derived = {"d4r/kernels/gfx1101/rrlite_dec0_4x4.hsaco": gpu_object("gfx1101")}
    payload = make_package(tmp_path / "d4r.zip", files=derived)
    assert "--allow-derived-kernels" in built("--payload", payload, status=1)["error"]
    built("--payload", payload, "--allow-derived-kernels")


def test_a_releases_kernels_are_never_built_over(release, tmp_path):
    make_package(tmp_path / "game")
    reply = release("kernels", "--targets", "gfx1101", "--out", "game/d4r/kernels", status=1)
    assert reply["error_id"] == "kernels.foreign"


def test_prebuilt_kernels_are_used_only_as_they_were_built(release, built, tmp_path):
    release("kernels", "--targets", "gfx1030", "--out", "sets")
    assert release("build", "--out", "reused", "--kernels", "sets")["sha256"] == built()["sha256"]
    assert "gfx1031" in built("--kernels", "sets", targets="gfx1031", status=1)["error"]
    next(tmp_path.glob("sets/gfx1030/*.hsaco")).write_bytes(gpu_object("gfx1030", "fast", "another"))
    assert "altered" in built("--kernels", "sets", status=1)["error"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_scripts_get_the_right_line_ends_whatever_the_checkout_has(tmp_path, monkeypatch, line_end):
    for asset in ("install.sh", "install.bat", "README.txt"):
        (tmp_path / asset).write_bytes(line_end.join((contents.ASSETS / asset).read_bytes().splitlines()))
    monkeypatch.setattr(contents, "ASSETS", tmp_path)
    shell = contents.text_files(False, [TARGETS["gfx1030"]], None)["install.sh"]
    batch = contents.text_files(True, [TARGETS["gfx1030"]], None)["install.bat"].read()
    assert (b"\r" in shell.read(), shell.mode) == (False, 0o755)
    assert batch.count(b"\r") == batch.count(b"\r\n") == batch.count(b"\n") > 0


def test_the_sequence_is_the_sources_date_unless_given(built, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1234")
    assert built()["sequence"] == 1234
    assert built("--sequence", "7")["sequence"] == 7


def test_a_copy_with_no_commit_refuses_to_sign_without_a_sequence(release, built, tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    monkeypatch.setattr(build, "CHECKOUT", tmp_path)
    release("keygen")
    assert "--sequence" in built("--key", "d4r-suite.key", status=2)["error"]
    assert not (tmp_path / "dist").exists()
    assert built("--key", "d4r-suite.key", "--sequence", "3")["sequence"] == 3
    assert built()["signed"] is False


def test_an_update_address_is_signed_and_gets_a_pointer_to_publish(release, built, tmp_path):
    release("keygen")
    address = ("--update-url", "https://example.org/d4r")
    built(*address, status=2)
    reply = built(*address, "--key", "d4r-suite.key")
    assert unpacked(reply, tmp_path / "player").manifest.update_url == address[1]
    pointer = json.loads((tmp_path / f"dist/latest-{build.PLATFORM}-stable.json").read_bytes())
    assert hash_file(tmp_path / "dist" / pointer["file"]) == pointer["sha256"]


def test_verify_calls_an_unsigned_release_unsigned_and_can_require_a_key(release, built):
    release("keygen")
    release("keygen", "--out", "other.key")
    unsigned, signed = built()["path"], built("--key", "d4r-suite.key", out="signed")["path"]
    assert release("verify", unsigned)["signed"] is False
    assert "unsigned" in release("verify", unsigned, "--pubkey", "d4r-suite.pub", status=1)["error"]
    assert release("verify", signed)["authenticated"] is False
    assert release("verify", signed, "--pubkey", "d4r-suite.pub")["authenticated"] is True
    assert "another key" in release("verify", signed, "--pubkey", "other.pub", status=1)["error"]


@pytest.mark.parametrize(
    "name", ["d4r-suite/extra.dll", "d4r-suite/kernels/x", "dxgi.dll", "d4r-suite/d4r.ini"]
)
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_verify_refuses_an_extra_file(release, built, name):
    path = built()["path"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name, b"")
    assert name.removeprefix("d4r-suite/") in release("verify", path, status=1)["error"]


def test_keygen_keeps_the_secret_private_and_never_overwrites(release, tmp_path):
    release("keygen")
    secret = tmp_path / "d4r-suite.key"
    before = secret.read_bytes()
    assert os.name == "nt" or secret.stat().st_mode & 0o077 == 0
    assert "exists" in release("keygen", status=1)["error"]
    assert secret.read_bytes() == before
