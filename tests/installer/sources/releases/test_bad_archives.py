"""Damaged and oversized zips are refused with the cause, in small memory."""

import contextlib
import random
import struct
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_installer.sources.releases import limits
from d4r_installer.sources.releases.archive import open_zip
from d4r_installer.sources.releases.release import open_release
from d4r_installer.transaction.content import CHUNK
from support.packages import make_package, write_package


def read_zip(path):
    with open_zip(path) as members:
        return {name: content.read() for name, content in members}


def with_member(tmp_path, name, data=b"x", **fields):
    path = make_package(tmp_path / "r.zip", targets=[])
    member = zipfile.ZipInfo()
    member.filename, member.create_system = name, 3
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(member, data, fields.pop("compress_type", zipfile.ZIP_DEFLATED))
        for field, value in fields.items():
            setattr(member, field, value)  # reaches the list of members, which is written last
    return path


def refusal(path):
    with pytest.raises(D4rError) as error, open_release(path) as release:
        [content.read() for content in release.files.values()]
    return str(error.value)


@pytest.mark.parametrize(
    "name",
    [
        "../up.dll",
        "d4r/../../up.dll",
        "/root.dll",
        "..\\up.dll",
        "C:/x.dll",
        "d4r/x.dll:stream",
        "d4r/x.",
        "a\nb",
    ],
)
def test_a_member_that_escapes_the_folder_is_refused(tmp_path, name):
    assert repr(name.replace("\\", "/")) in refusal(with_member(tmp_path, name))


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("DXGI.dll", {}, "same file to a game"),
        (".d4r/journal", {}, "installer's own folder"),
        ("d4r/nul.txt", {}, "Windows device"),
        ("dxgi.dll/inner", {}, "as a file and as a folder"),
        ("a/" * 40 + "b", {}, "folders deep"),
        ("d4r/link", {"external_attr": 0o120777 << 16}, "is a link"),
        ("d4r/secret", {"flag_bits": 1}, "is encrypted"),
        ("d4r/packed", {"compress_type": zipfile.ZIP_BZIP2}, "give its folder"),
        ("d4r/a", {"CRC": 1}, "d4r/a fails its CRC"),
        ("d4r/a", {"file_size": 0}, "larger than it declares"),
        ("d4r/a", {"file_size": 2}, "fails its CRC"),
        ("d4r/a", {"header_offset": 7}, "not where the list of files says"),
        ("d4r/a", {"compress_size": 1 << 20}, "overlap"),
        ("d4r/a", {"file_size": 1 << 30}, "its expansion"),
        ("d4r/a", {"file_size": 1 << 40}, "its unpacked size"),
    ],
)
def test_a_bad_member_is_refused_with_the_cause(tmp_path, name, fields, cause):
    assert cause in refusal(with_member(tmp_path, name, **fields))


@pytest.mark.parametrize(
    ("cut", "cause"), [(slice(0), "not a zip"), (slice(5, 900), "not a zip"), (slice(-100), "cut short")]
)
def test_a_part_of_a_zip_is_refused(tmp_path, cut, cause):
    path = make_package(tmp_path / "r.zip")
    path.write_bytes(path.read_bytes()[cut])
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("ARCHIVE_BYTES", "its size"), ("MEMBERS", "its content"), ("DIRECTORY_BYTES", "its list of files")],
)
def test_each_limit_is_enforced_and_stated(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 100)
    message = refusal(make_package(tmp_path / "r.zip"))
    assert cause in message
    assert "the limit is 100." in message


@pytest.mark.parametrize(
    ("name", "declared", "cause"),
    [
        ("d4r/bomb", {"file_size": 1000}, "larger than it declares"),
        ("d4r/package.json", {}, "the limit is 16,777,216"),
    ],
)
def test_a_bomb_is_refused_in_small_memory(tmp_path, name, declared, cause):
    path = with_member(tmp_path, name, bytes(20 << 20), **declared)
    tracemalloc.start()
    try:
        assert cause in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@settings(max_examples=40)
@given(
    runs=st.lists(
        st.tuples(st.booleans(), st.sampled_from([1, 999, CHUNK - 1, CHUNK, 2 * CHUNK + 1])), max_size=3
    ),
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    zip64=st.booleans(),
)
def test_any_content_comes_back_in_bounded_chunks(tmp_path, runs, method, zip64):
    data = b"".join(random.Random(size).randbytes(size) if noisy else bytes(size) for noisy, size in runs)
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive,
        archive.open("a", "w", force_zip64=zip64) as file,
    ):
        file.write(data)
    with open_zip(tmp_path / "a.zip") as [(_, content)]:
        chunks = list(content.chunks())
    assert b"".join(chunks) == data
    assert all(len(chunk) <= CHUNK for chunk in chunks)


def test_no_changed_byte_gives_other_content_or_a_crash(tmp_path):
    files = {"a": b"compressible " * 20, "b": struct.pack("<20I", *range(20))}
    path = write_package(tmp_path / "a.zip", files)
    whole = path.read_bytes()
    for offset in range(len(whole)):
        for mask in (0x01, 0xFF):
            path.write_bytes(whole[:offset] + bytes([whole[offset] ^ mask]) + whole[offset + 1 :])
            with contextlib.suppress(D4rError):
                found = read_zip(path)
                assert found == files, (offset, mask)
