import contextlib
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_base.userdirs import data_dir
from d4r_installer.sources.releases.signing import SecretKey
from d4r_installer.sources.releases.suite import open_suite, own_root
from d4r_installer.sources.releases.suite_manifest import SuiteFile, SuiteManifest
from support.errors import refused
from support.suites import make_suite

KEY, OTHER_KEY = SecretKey.generate(), SecretKey.generate()
MANIFEST = SuiteManifest(
    "1.0", "linux-x86_64", "stable", 3, ["gfx1101"], {"a": "1"}, {"a/b": SuiteFile(1, "0" * 64)}
)


@pytest.fixture
def release(tmp_path_factory):
    return lambda **options: make_suite(tmp_path_factory.mktemp("suite"), **options)


def test_from_source_there_is_no_release():
    assert own_root() is None


def test_a_frozen_program_finds_its_release_and_what_to_deploy(release, monkeypatch):
    root = release(files={"payload.zip": b"zip", "kernels/gfx1101/a.hsaco": b"code"}).resolve()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(root / "d4r-install"))
    suite = open_suite(own_root())
    assert suite.summary.endswith("unsigned")
    assert suite.payload == root / "payload.zip"
    assert {path: file.read() for path, file in suite.kernel_files().items()} == {"gfx1101/a.hsaco": b"code"}
    modes = {path: file.mode for path, file in suite.runtime_files().items()}
    assert modes == {"d4r-run": 0o755, "_internal/python.lib": 0o644}


def test_every_damaged_file_is_named_at_once(release):
    root = release()
    (root / "d4r-run").write_bytes(b"the runtimE")
    (root / "d4r.ini").unlink()
    (root / "_internal/extra.so").touch()
    with refused("suite.altered", r"extra.so is not listed, d4r.ini is missing, d4r-run was altered"):
        open_suite(root)


def test_a_players_own_files_beside_the_installer_are_ignored(release):
    root = release()
    for name in ("d4r-0.1.5.zip", "payload.zip", "_internal/Thumbs.db"):
        (root / name).touch()
    assert open_suite(root).payload is None


def test_a_rewritten_manifest_fails_its_signature(release):
    root, forged = release(key=KEY), release(files={"d4r-run": b"something else"})
    for name in ("d4r-run", "manifest.json"):
        (root / name).write_bytes((forged / name).read_bytes())
    with refused("signature.mismatch"):
        open_suite(root)


@pytest.mark.parametrize("key", [OTHER_KEY, None], ids=["another key", "no key"])
def test_a_changed_signer_is_refused_unless_trusted(release, key):
    open_suite(release(key=KEY))
    newer = release(key=key, sequence=2)
    with refused("suite.other-signer", "--trust-new-key"):
        open_suite(newer, allow_downgrade=True)
    assert open_suite(newer, trust_new_key=True).signer == (key and key.public)


def test_a_trusted_new_key_replaces_the_old_one(release):
    old, new = release(key=KEY, sequence=9), release(key=OTHER_KEY)
    open_suite(old)
    open_suite(new, trust_new_key=True)
    open_suite(new)
    with refused("suite.other-signer", "--trust-new-key"):
        open_suite(old)


def test_one_unsigned_release_does_not_make_us_forget_the_signer(release):
    open_suite(release(key=KEY))
    open_suite(release(), trust_new_key=True)
    with refused("suite.other-signer", "unsigned"):
        open_suite(release())


@pytest.mark.parametrize(("sequence", "reason"), [(4, "is older than"), (5, "differs from")])
def test_a_downgrade_is_refused_each_time_unless_allowed(release, sequence, reason):
    current, other = release(key=KEY, sequence=5), release(key=KEY, sequence=sequence, files={"x": b""})
    open_suite(current)
    open_suite(other, allow_downgrade=True)
    with refused("suite.downgrade", f"{reason}.*--allow-downgrade"):
        open_suite(other, trust_new_key=True)
    open_suite(current)


def test_channels_count_apart(release):
    open_suite(release(key=KEY, sequence=9, channel="nightly"))
    assert open_suite(release(key=KEY, sequence=1)).manifest.sequence == 1


def test_a_dry_run_remembers_nothing(release):
    open_suite(release(key=KEY), remember=False)
    assert not data_dir().exists()


@pytest.mark.parametrize(
    ("stored", "id", "reason"),
    [("{", "suite.trust-damaged", "is damaged"), ('{"format": 2}', "format.newer", "newer")],
)
def test_an_unreadable_record_of_signers_is_not_taken_for_none(release, stored, id, reason):
    data_dir().mkdir(parents=True)
    (data_dir() / "signer.json").write_text(stored)
    with refused(id, reason):
        open_suite(release())


def test_a_newer_manifest_is_refused():
    with refused("format.newer"):
        SuiteManifest.parse(MANIFEST.encode().replace(b'"format": 1', b'"format": 2'))


@pytest.mark.parametrize("path", ["../x", "/x", "a//b", "C:/x", "a\\b", "a/./b", "a./b", ""])
def test_a_manifest_cannot_point_outside_its_release(path):
    with refused("suite.altered", "not a plain relative path"):
        SuiteManifest.parse(MANIFEST.encode().replace(b'"a/b"', json.dumps(path).encode()))


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@given(st.sampled_from(sorted(json.loads(MANIFEST.encode()))), _JSON)
def test_any_value_in_a_manifest_is_refused_clearly_or_survives_a_round_trip(name, value):
    with contextlib.suppress(D4rError):
        parsed = SuiteManifest.parse(json.dumps(json.loads(MANIFEST.encode()) | {name: value}).encode())
        assert SuiteManifest.parse(parsed.encode()) == parsed
