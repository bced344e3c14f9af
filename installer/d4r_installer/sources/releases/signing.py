"""Keys and signatures in minisign's formats, so that either tool can check the other's work.

The minisign library is slow to load and most runs need none of it, so each function imports it.
"""

import base64
import copy
import hashlib
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from d4r_base.errors import D4rError
from d4r_installer.sources.releases.text import decode

if TYPE_CHECKING:
    import minisign

MAX_SIZE = 16 * 1024
"""No key or signature file is larger."""

_COMMENT = "untrusted comment:"
_SCRYPT_LIMITS = (2**25, 2**30)  # minisign's own, and the most that a key file may ask for
_SECRET_FILE = struct.Struct("<38xQQ72s32s")  # scrypt's two limits, the key, its checksum

_OTHER_FILE = "Check that it is the right file."
DOWNLOAD_AGAIN = "Download the release again, from its publisher."


class PasswordNeeded(D4rError):
    """The secret key is encrypted."""

    id = "key.password-needed"


@dataclass(frozen=True, slots=True)
class PublicKey:
    """A public key. `text` is the second line of its file."""

    text: str

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        """Read a key file, or its second line alone."""
        import minisign

        try:
            return cls(minisign.PublicKey.from_base64(_key_line(data)).to_base64().decode())
        except ValueError as error:
            raise D4rError(
                f"{name} is not a minisign public key.", id="key.invalid", remedy=_OTHER_FILE
            ) from error

    @property
    def label(self) -> str:
        """The id as minisign prints it. Anyone can choose any id, so it proves nothing."""
        return base64.b64decode(self.text)[2:10][::-1].hex().upper()

    def encode(self) -> bytes:
        """The key's file."""
        return f"{_COMMENT} minisign public key {self.label}\n{self.text}\n".encode()


@dataclass(frozen=True, slots=True, repr=False)
class SecretKey:
    """A secret key that is ready to sign."""

    key: "minisign.SecretKey"

    @classmethod
    def generate(cls) -> Self:
        """A new, random key."""
        import minisign

        return cls(minisign.KeyPair.generate().secret_key)

    @classmethod
    def parse(cls, data: bytes, name: str, password: str | None = None) -> Self:
        """Read a key file. Raises `PasswordNeeded` if it is encrypted and no password is given."""
        import minisign

        try:
            key = minisign.SecretKey.from_base64(_key_line(data))
        except ValueError as error:
            raise D4rError(
                f"{name} is not a minisign secret key.", id="key.invalid", remedy=_OTHER_FILE
            ) from error
        if key.is_encrypted():
            _decrypt(key, name, password)
        if not _is_intact(key):
            raise D4rError(f"There is damage in {name}.", id="key.damaged", remedy="Use your copy of it.")
        return cls(key)

    @property
    def public(self) -> PublicKey:
        """The key that checks this one's signatures."""
        return PublicKey(self.key.get_public_key().to_base64().decode())

    def encode(self, password: str | None = None) -> bytes:
        """The file of a generated key."""
        key = copy.deepcopy(self.key)
        if password:
            key.encrypt(password, opslimit=_SCRYPT_LIMITS[0], memlimit=_SCRYPT_LIMITS[1])
        return bytes(key) + b"\n"


@dataclass(frozen=True, slots=True)
class Signature:
    """A signature of a file's hash and of a comment."""

    signature: "minisign.Signature"

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        """Read a signature file."""
        import minisign

        try:
            signature = minisign.Signature.from_bytes(data)
        except ValueError as error:
            raise D4rError(
                f"{name} is not a minisign signature.", id="signature.invalid", remedy=DOWNLOAD_AGAIN
            ) from error
        if not signature.is_prehashed():
            raise D4rError(
                f"{name} is a signature of minisign's older kind.",
                id="signature.legacy",
                remedy="Sign with minisign 0.10 or newer, without -l.",
            )
        return cls(signature)

    def encode(self) -> bytes:
        """The signature's file. Its unsigned first line is always the same."""
        signed = bytes(self.signature).partition(b"\n")[2]
        return f"{_COMMENT} signature from minisign secret key\n".encode() + signed + b"\n"


def sign(key: SecretKey, chunks: Iterable[bytes], comment: str) -> Signature:
    """Sign a stream and a one-line comment. The same input gives the same signature."""
    text = " ".join(comment.split()).encode("unicode_escape").decode()
    return Signature(key.key.sign(_Reader(chunks), trusted_comment=text))


def verify(key: PublicKey, signature: Signature, chunks: Iterable[bytes], name: str) -> None:
    """Raise unless this key signed both the stream called `name` and the signature's comment."""
    import minisign

    try:
        minisign.PublicKey.from_base64(key.text).verify(_Reader(chunks), signature.signature)
    except minisign.VerifyError as error:
        raise D4rError(
            f"{name} does not match its signature: it was altered, or key {key.label} did not sign it.",
            id="signature.mismatch",
            remedy=DOWNLOAD_AGAIN,
        ) from error


class _Reader:
    """Chunks as the file that the library hashes."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)

    def read(self, size: int = -1, /) -> bytes:
        return next(self._chunks, b"")


def _key_line(data: bytes) -> str:
    """The line that matters, however an editor or a shell has saved it."""
    lines = [line.strip() for line in decode(data[:MAX_SIZE]).split("\n")]
    (line,) = [line for line in lines if line and not line.startswith(_COMMENT)]
    return line


def _decrypt(key: "minisign.SecretKey", name: str, password: str | None) -> None:
    operations, memory, _, _ = _SECRET_FILE.unpack(base64.b64decode(key.to_base64()))
    if operations > _SCRYPT_LIMITS[0] or memory > _SCRYPT_LIMITS[1]:
        message = f"The password of {name} would take more to check than minisign ever asks."
        raise D4rError(message, id="key.invalid", remedy=_OTHER_FILE)
    if password is None:
        raise PasswordNeeded(f"{name} is encrypted.", remedy="Put its password in D4R_KEY_PASSWORD.")
    try:
        key.decrypt(password)
    except ValueError as error:
        raise D4rError(
            f"The password is wrong for {name}.", id="key.wrong-password", remedy="Try again."
        ) from error


def _is_intact(key: "minisign.SecretKey") -> bool:
    """The library checks only an encrypted key. minisign leaves a plain one's checksum at zero."""
    _, _, parts, checksum = _SECRET_FILE.unpack(base64.b64decode(key.to_base64()))
    try:
        key.get_public_key().verify(b"", key.sign(b""))
    except ValueError:
        return False
    return checksum in (bytes(32), hashlib.blake2b(b"Ed" + parts, digest_size=32).digest())
