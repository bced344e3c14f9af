import subprocess

import pytest

from d4r_base.errors import D4rError
from d4r_installer.packaging.archive import add_files, seal, verify_release
from d4r_installer.sources.releases.signing import SecretKey
from d4r_installer.sources.releases.suite import folder_files
from support.errors import refused
from support.needs import need_program
from support.suites import make_suite

KEY = SecretKey.generate()


@pytest.fixture
def folder(tmp_path):
    return make_suite(tmp_path / "d4r-suite", key=KEY)


@pytest.fixture
def archive(folder, tmp_path):
    add_files(tmp_path / "release.zip", folder_files(folder))
    seal(tmp_path / "release.zip", KEY)
    return tmp_path / "release.zip"


def unnoticed_changes(file, release):
    """The offsets in `file` at which a changed byte leaves `release` acceptable, with no key to go by."""
    original, offsets = file.read_bytes(), []
    for offset, byte in enumerate(original):
        file.write_bytes(original[:offset] + bytes([byte ^ 1 << offset % 8]) + original[offset + 1 :])
        try:
            verify_release(release)
        except D4rError:
            continue
        offsets.append(offset)
    file.write_bytes(original)
    assert verify_release(release, KEY.public).signer == KEY.public
    return offsets


def test_every_byte_of_a_signed_zip_is_protected(archive):
    assert unnoticed_changes(archive, archive) == []


def test_every_byte_of_an_unpacked_signed_release_is_protected(folder):
    assert [path for path in folder_files(folder) if unnoticed_changes(folder / path, folder)] == []


@pytest.mark.parametrize(
    "change", [lambda data: data + b"\0", lambda data: b"MZ" + data, lambda data: data[:-1]]
)
def test_no_byte_can_be_added_to_a_signed_zip_or_cut_from_it(archive, change):
    archive.write_bytes(change(archive.read_bytes()))
    with pytest.raises(D4rError):
        verify_release(archive)


def test_a_repacked_zip_is_refused_though_its_files_verify(folder, tmp_path):
    add_files(tmp_path / "again.zip", folder_files(folder))
    with refused("suite.altered", "repacked"):
        verify_release(tmp_path / "again.zip")
    assert verify_release(tmp_path, KEY.public).manifest.sequence == 1


def test_a_release_can_be_checked_with_unzip_and_minisign_alone(archive, tmp_path):
    subprocess.run([need_program("unzip"), "-q", archive, "-d", tmp_path / "out"], check=True)
    check = [need_program("minisign"), "-Vm", tmp_path / "out/d4r-suite/manifest.json", "-P", KEY.public.text]
    assert "d4r-suite 0.1.0" in subprocess.run(check, capture_output=True, text=True, check=True).stdout
