import base64
import contextlib
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_installer.sources.releases import signing
from d4r_installer.sources.releases.signing import (
    PasswordNeeded,
    PublicKey,
    SecretKey,
    Signature,
    sign,
    verify,
)
from support.errors import refused
from support.needs import need_program

MESSAGE = b"the manifest"

# As 0.1.0 wrote them: one key without and with the password "sesame", and its signature of the message.
PLAIN = (
    b"untrusted comment: minisign secret key\n"
    b"RWQAAEIyAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAMTIzNDU2NzgAAQIDBA"
    b"UGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHwOhB7/zzhC+HXDdGOdLwJln5NYwm6UNXx3chmQSVTG4Pfz4hkdX825B"
    b"OBdTAJ/6MtLxRK8CObrnjcXY3iYvNH0=\n"
)
ENCRYPTED = (
    b"untrusted comment: minisign secret key\n"
    b"RWRTY0IyANuZjvzaMLstld1a3bNlQ2sTSQdTMXpFI3tEZdzsW7sAgAAAAAAAAAAAAAEAAAAABOXJz3jdENquJGKFcf"
    b"O2DLUn0pEOyEZXv5rVinmXiEMikBMIyMUKrwpzDgclP1tsSQrIY31ht+r7ukC4dbDDtH/HMxq6GVIkB2dKr8mmD5ts"
    b"SWvy/6oksn53ULcw0oXd9Y4CFgqeV9A=\n"
)
SIGNED = (
    b"untrusted comment: signature from minisign secret key\n"
    b"RUQxMjM0NTY3OO6sCEXZK7eYnL/He6FDRJMV9cfRMp0e4Y3MP1PZN/YRyjkYQYVlXSuFuwPMTDOfn5Yeo7eSFApemd"
    b"mNxQ7aLQo=\n"
    b"trusted comment: release 7\n"
    b"Ru1MXt5IZM3A5QKNbb5bKJlY9fZDOMj0vE8hqEz6EOpDEHqtHyhmUHWycFogYBWitic0tPS/uxiKA94Ylp4BAg==\n"
)
KEY = SecretKey.parse(PLAIN, "k")

posix_only = pytest.mark.skipif(os.name == "nt", reason="uses the system's minisign")


@pytest.fixture
def minisign(tmp_path):
    program = need_program("minisign")
    (tmp_path / "file").write_bytes(MESSAGE)

    def run(*arguments, typed=""):
        return subprocess.run(
            [program, *arguments], cwd=tmp_path, input=typed, capture_output=True, text=True
        )

    return run


@posix_only
def test_minisign_accepts_our_signature_and_refuses_it_for_another_file(minisign, tmp_path):
    (tmp_path / "our.pub").write_bytes(KEY.public.encode())
    (tmp_path / "file.minisig").write_bytes(sign(KEY, [MESSAGE], "release 7").encode())
    accepted = minisign("-Vm", "file", "-p", "our.pub")
    assert accepted.returncode == 0
    assert "release 7" in accepted.stdout
    (tmp_path / "file").write_bytes(MESSAGE + b"!")
    assert minisign("-Vm", "file", "-p", "our.pub").returncode == 1


@posix_only
def test_we_accept_minisigns_signature_and_refuse_it_for_another_file(minisign, tmp_path):
    minisign("-GW", "-s", "their.key", "-p", "their.pub").check_returncode()
    minisign("-Sm", "file", "-s", "their.key").check_returncode()
    key = PublicKey.parse((tmp_path / "their.pub").read_bytes(), "their.pub")
    signature = Signature.parse((tmp_path / "file.minisig").read_bytes(), "file.minisig")
    verify(key, signature, [MESSAGE], "file")
    assert SecretKey.parse((tmp_path / "their.key").read_bytes(), "their.key").public == key
    with refused("signature.mismatch"):
        verify(key, signature, [MESSAGE, b"!"], "file")


@posix_only
@pytest.mark.parametrize("limits", [None, (2**15, 2**24), (2**19, 2**22)])
def test_minisign_signs_with_our_secret_key_exactly_as_we_do(minisign, tmp_path, monkeypatch, limits):
    if limits:
        monkeypatch.setattr(signing, "_SCRYPT_LIMITS", limits)
    (tmp_path / "our.key").write_bytes(KEY.encode("sesame" if limits else None))
    minisign("-Sm", "file", "-s", "our.key", "-t", "release 7", typed="sesame\n").check_returncode()
    assert (tmp_path / "file.minisig").read_bytes() == sign(KEY, [MESSAGE], "release 7").encode()


@posix_only
@pytest.mark.slow
def test_minisigns_encrypted_key_opens_with_its_password(minisign, tmp_path):
    minisign("-G", "-s", "their.key", "-p", "their.pub", typed="sesame\nsesame\n").check_returncode()
    key = SecretKey.parse((tmp_path / "their.key").read_bytes(), "their.key", "sesame")
    assert key.public == PublicKey.parse((tmp_path / "their.pub").read_bytes(), "their.pub")


@posix_only
def test_a_legacy_signature_is_refused(minisign, tmp_path):
    (tmp_path / "our.key").write_bytes(KEY.encode())
    minisign("-Slm", "file", "-s", "our.key").check_returncode()
    with refused("signature.legacy"):
        Signature.parse((tmp_path / "file.minisig").read_bytes(), "file.minisig")


def test_an_encrypted_key_needs_the_right_password(monkeypatch):
    monkeypatch.setattr(signing, "_SCRYPT_LIMITS", (2**15, 2**24))
    stored = KEY.encode("sesame")
    assert bytes(range(32)) not in base64.b64decode(stored.splitlines()[1])
    assert SecretKey.parse(stored, "k", "sesame").public == KEY.public
    with pytest.raises(PasswordNeeded):
        SecretKey.parse(stored, "k")
    with refused("key.wrong-password"):
        SecretKey.parse(stored, "k", "barley")
    monkeypatch.setattr(signing, "_SCRYPT_LIMITS", (2**15, 2**20))
    with refused("key.invalid", "would take more"):
        SecretKey.parse(stored, "k", "sesame")


def test_keys_and_signatures_of_0_1_0_open():
    assert KEY.encode() == PLAIN
    assert SecretKey.parse(ENCRYPTED, "k", "sesame").public == KEY.public
    verify(KEY.public, Signature.parse(SIGNED, "s"), [MESSAGE], "file")
    assert sign(KEY, [b"", MESSAGE], "release 7").encode() == SIGNED


def test_a_changed_trusted_comment_is_refused():
    forged = sign(KEY, [MESSAGE], "release 7").encode().replace(b"release 7", b"release 8")
    with refused("signature.mismatch"):
        verify(KEY.public, Signature.parse(forged, "s"), [MESSAGE], "file")


def test_another_key_with_the_same_id_is_refused():
    ours, other = (base64.b64decode(key.public.text) for key in (KEY, SecretKey.generate()))
    same_id = PublicKey(base64.b64encode(ours[:10] + other[10:]).decode())
    with refused("signature.mismatch"):
        verify(same_id, sign(KEY, [MESSAGE], ""), [MESSAGE], "file")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\n  {text.splitlines()[1]}  ".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "bare"],
)
def test_a_public_key_is_read_however_it_was_saved(save):
    assert PublicKey.parse(save(KEY.public.encode().decode()), "k") == KEY.public


def test_one_kind_of_key_is_not_taken_for_the_other():
    with refused("key.invalid", "not a minisign public key"):
        PublicKey.parse(KEY.encode(), "k")
    with refused("key.invalid", "not a minisign secret key"):
        SecretKey.parse(KEY.public.encode(), "k")


@given(st.integers(0, 250), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_secret_key_is_refused_or_unharmed(start, length, noise):
    stored = KEY.encode()
    with contextlib.suppress(D4rError):
        assert SecretKey.parse(stored[:start] + noise + stored[start + length :], "k").public == KEY.public
