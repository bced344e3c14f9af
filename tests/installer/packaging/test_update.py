"""A suite that replaces itself. Its programs are stand-ins that start only beside their own libraries."""

import itertools
import json
import os
import shutil

import pytest

from d4r_installer.packaging import update
from d4r_installer.packaging.archive import add_files, seal
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.signing import SecretKey
from d4r_installer.sources.releases.suite import folder_files, open_suite
from support.commands import d4r_install
from support.errors import refused
from support.suites import make_suite
from support.trees import read_tree

KEY, OTHER_KEY = SecretKey.generate(), SecretKey.generate()
once = pytest.mark.skipif(os.name == "nt", reason="the same on every system, and slow under Wine")
PLAYERS = {"my notes.txt": b"mine"}


class Killed(BaseException):
    pass


def starts(folder):
    """What the frozen d4r-install does when it starts."""
    libraries = folder / (folder / "d4r-install").read_text()
    if not all((libraries / name).exists() for name in ("python", "deep/numpy")):
        return False
    return not update.finish_update(folder) or starts(folder)


@pytest.fixture(autouse=True)
def _programs(monkeypatch):
    monkeypatch.setattr(
        update, "_starts", lambda folder: starts(folder) if folder.name == "suite" else whole(folder)
    )


def whole(folder):
    return (folder / (folder / "d4r-install").read_text()).is_dir()


def release(folder, sequence, key=KEY, files=(), **fields):
    libraries = f"_internal-{sequence}"
    own = {f"{libraries}/{name}": b"a library" for name in ("python", "deep/numpy")}
    own |= {"d4r-install": libraries.encode(), f"kernels/{sequence}.hsaco": b"a kernel"}
    return make_suite(folder, key=key, sequence=sequence, files=own | dict(files), **fields)


@pytest.fixture
def successor(tmp_path):
    def zipped(sequence=2, key=KEY, **fields):
        folder = release(tmp_path / f"release-{sequence}", sequence, key, **fields)
        add_files(archive := tmp_path / f"release-{sequence}.zip", folder_files(folder))
        if key:
            seal(archive, key)
        return archive

    return zipped


@pytest.fixture
def suite(tmp_path, vendor, monkeypatch):
    monkeypatch.setattr(update, "own_root", lambda: tmp_path / "suite")
    folder = release(tmp_path / "suite", 1, update_url=vendor.url("suite"))
    (folder / "my notes.txt").write_bytes(b"mine")
    return folder


@once
def test_a_kill_at_every_step_leaves_the_old_suite_or_the_new_one(suite, successor, home, monkeypatch):
    archive, pristine = successor(), shutil.copytree(suite, suite.with_name("pristine"))
    old, new = read_tree(suite), read_tree(archive.with_suffix("")) | PLAYERS
    outcomes = []
    for fatal in itertools.count():
        shutil.rmtree(suite)
        shutil.rmtree(home / "d4r-suite", ignore_errors=True)
        shutil.copytree(pristine, suite)
        steps = itertools.count()

        def mortal(call, steps=steps, fatal=fatal):
            def step(*arguments, **options):
                if next(steps) >= fatal:  # a dead process cleans nothing up either
                    raise Killed
                return call(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("replace", "rmdir", "unlink", "mkdir"):
                patch.setattr(os, name, mortal(getattr(os, name)))
            try:
                update.self_update(archive)
            except Killed:
                pass
            else:
                break
        assert starts(suite)
        outcomes.append(open_suite(suite).manifest.sequence)
        assert read_tree(suite) == (old, new)[outcomes[-1] - 1]
    assert read_tree(suite) == new
    assert sorted(os.listdir(suite)) == sorted({path.partition("/")[0] for path in new})
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(1), outcomes.count(2)) > 8


def test_the_update_address_is_followed_only_to_something_newer(suite, successor, vendor):
    def publish(sequence):
        vendor.serve("suite/new.zip", successor(sequence).read_bytes())
        pointer = {
            "format": 1,
            "sequence": sequence,
            "file": "new.zip",
            "sha256": vendor.sha256("suite/new.zip"),
        }
        vendor.serve("suite/latest-linux-x86_64-stable.json", json.dumps(pointer).encode())

    publish(1)
    assert not update.self_update(None).changed
    assert len(vendor.requests) == 1
    vendor.serve("suite/latest-linux-x86_64-stable.json", b"[]")
    with refused("update.pointer"):
        update.self_update(None)
    publish(2)
    assert update.self_update(None).after.sequence == open_suite(suite).manifest.sequence == 2
    assert read_tree(Cache().root / "partial") == {}
    with refused("update.no-address"):
        update.self_update(None)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"key": OTHER_KEY}, "suite.other-signer"),
        ({"key": None}, "suite.other-signer"),
        ({"sequence": 0}, "suite.downgrade"),
        ({"platform": "windows-x86_64"}, "update.platform"),
        ({"files": {"d4r-install": b"_internal-lost"}}, "update.does-not-start"),
        ({"files": {"my notes.txt": b"the publisher's"}}, "update.in-the-way"),
    ],
)
def test_a_successor_that_cannot_be_trusted_or_used_changes_nothing(suite, successor, fields, error):
    before = read_tree(suite)
    with refused(error):
        update.self_update(successor(**fields))
    assert read_tree(suite) == before
    open_suite(suite)


def test_a_failed_download_names_the_flag_that_takes_the_zip(suite):
    reply = d4r_install("--self-update", "--json", code=1).json
    assert reply["error_id"].startswith("download.")
    assert reply["remedy"].endswith("update from that file. --self-update ZIP takes it.")


def test_a_checkout_is_told_how_it_updates():
    assert d4r_install("--self-update", "--json", code=1).json["error_id"] == "update.from-source"
