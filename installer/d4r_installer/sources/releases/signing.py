"""Ed25519 keys and signatures in minisign's formats, so that either tool can check the other's work."""

import base64
import hashlib
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from d4r_base.errors import D4rError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

MAX_SIZE = 16 * 1024
"""No key or signature file is larger."""

_KEY, _PREHASHED = b"Ed", b"ED"
_UNTRUSTED, _TRUSTED = b"untrusted comment: ", b"trusted comment: "

# Algorithm, password scheme, checksum scheme, salt, scrypt's two limits, then the part a password hides.
_SECRET_FILE = struct.Struct("<2s2s2s32sQQ104s")
_SECRET_PART = struct.Struct("8s32s32s32s")  # id, seed, public key, checksum
_PLAIN, _SCRYPT = b"\0\0", b"Sc"
_SCRYPT_LIMITS = (2**25, 2**30)  # minisign's own, and the most that a key file may ask for


class PasswordNeeded(D4rError):
    """The secret key is encrypted."""


@dataclass(frozen=True, slots=True)
class PublicKey:
    key_id: bytes
    key: bytes

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        """Read a key file, or its second line alone."""
        what = f"{name} is not a minisign public key"
        (line,) = _lines(data, 1, what)
        raw = _decode(line, 42, what)
        if raw[:2] != _KEY:
            raise D4rError(f"{what}: it names another algorithm.")
        return cls(raw[2:10], raw[10:])

    @property
    def label(self) -> str:
        """The id as minisign prints it. Anyone can choose any id, so it proves nothing."""
        return _label(self.key_id)

    @property
    def text(self) -> str:
        return base64.b64encode(_KEY + self.key_id + self.key).decode()

    def encode(self) -> bytes:
        return _UNTRUSTED + f"minisign public key {self.label}\n{self.text}\n".encode()


@dataclass(frozen=True, slots=True)
class SecretKey:
    key_id: bytes
    seed: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(8), os.urandom(32))

    @classmethod
    def parse(cls, data: bytes, name: str, password: str | None = None) -> Self:
        what = f"{name} is not a minisign secret key"
        (line,) = _lines(data, 1, what)
        fields = _SECRET_FILE.unpack(_decode(line, _SECRET_FILE.size, what))
        algorithm, scheme, _, salt, operations, memory, part = fields
        if algorithm != _KEY or scheme not in (_PLAIN, _SCRYPT):
            raise D4rError(f"{what}: it names another algorithm.")
        if scheme == _SCRYPT:
            if operations > _SCRYPT_LIMITS[0] or memory > _SCRYPT_LIMITS[1]:
                raise D4rError(f"{what}: its password would take more than 1 GiB to check.")
            if password is None:
                raise PasswordNeeded(f"{name} is encrypted. Put its password in D4R_KEY_PASSWORD.")
            part = _mask(part, password, salt, operations, memory)
        key_id, seed, public, checksum = _SECRET_PART.unpack(part)
        key = cls(key_id, seed)
        # minisign leaves the checksum of an unencrypted key at zero.
        if key.public.key != public or checksum not in (key._checksum(), bytes(32)):
            cause = "The password is wrong for" if scheme == _SCRYPT else "There is damage in"
            raise D4rError(f"{cause} {name}.")
        return key

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.key_id, self._signer().public_key().public_bytes_raw())

    def encode(self, password: str | None = None) -> bytes:
        part = _SECRET_PART.pack(self.key_id, self.seed, self.public.key, self._checksum())
        scheme, salt, limits = _PLAIN, bytes(32), (0, 0)
        if password:
            scheme, salt, limits = _SCRYPT, os.urandom(32), _SCRYPT_LIMITS
            part = _mask(part, password, salt, *limits)
        raw = _SECRET_FILE.pack(_KEY, scheme, b"B2", salt, *limits, part)
        return b"%sminisign secret key\n%s\n" % (_UNTRUSTED, base64.b64encode(raw))

    def _checksum(self) -> bytes:
        return hashlib.blake2b(_KEY + self.key_id + self.seed + self.public.key, digest_size=32).digest()

    def _signer(self) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes(self.seed)


@dataclass(frozen=True, slots=True)
class Signature:
    key_id: bytes
    of_content: bytes
    comment: bytes
    of_comment: bytes

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        what = f"{name} is not a minisign signature"
        first, comment, second = _lines(data, 3, what)
        raw = _decode(first, 74, what)
        if raw[:2] != _PREHASHED:
            raise D4rError(f"{what} of the current kind. Sign with minisign 0.10 or newer, without -l.")
        if not comment.startswith(_TRUSTED):
            raise D4rError(f"{what}: it has no trusted comment.")
        return cls(raw[2:10], raw[10:], comment.removeprefix(_TRUSTED), _decode(second, 64, what))

    def encode(self) -> bytes:
        lines = (
            _UNTRUSTED + b"signature from minisign secret key",
            base64.b64encode(_PREHASHED + self.key_id + self.of_content),
            _TRUSTED + self.comment,
            base64.b64encode(self.of_comment),
        )
        return b"".join(line + b"\n" for line in lines)


def sign(key: SecretKey, chunks: Iterable[bytes], comment: str) -> Signature:
    """Sign a stream and a one-line comment. The same input gives the same signature."""
    signer, text = key._signer(), " ".join(comment.split()).encode()
    of_content = signer.sign(_prehash(chunks))
    return Signature(key.key_id, of_content, text, signer.sign(of_content + text))


def verify(key: PublicKey, signature: Signature, chunks: Iterable[bytes], name: str) -> None:
    """Raise unless this key signed both the stream called `name` and the signature's comment."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    if signature.key_id != key.key_id:
        raise D4rError(f"{name} was signed by key {_label(signature.key_id)}, not by {key.label}.")
    checker = Ed25519PublicKey.from_public_bytes(key.key)
    try:
        checker.verify(signature.of_content, _prehash(chunks))
        checker.verify(signature.of_comment, signature.of_content + signature.comment)
    except InvalidSignature:
        raise D4rError(f"{name} does not match its signature: one of them was altered.") from None


def _prehash(chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.blake2b()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


def _label(key_id: bytes) -> str:
    return key_id[::-1].hex().upper()


def _lines(data: bytes, count: int, what: str) -> list[bytes]:
    """The lines that matter, however an editor or a shell has saved them."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", errors="replace").encode()
    lines = [line.lstrip() for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()]
    lines = [line for line in lines if line and not line.startswith(_UNTRUSTED.rstrip())]
    if len(data) > MAX_SIZE or len(lines) != count:
        raise D4rError(f"{what}.")
    return lines


def _decode(line: bytes, size: int, what: str) -> bytes:
    try:
        raw = base64.b64decode(line.strip(), validate=True)
    except ValueError:
        raw = b""
    if len(raw) != size:
        raise D4rError(f"{what}.")
    return raw


def _mask(part: bytes, password: str, salt: bytes, operations: int, memory: int) -> bytes:
    """Encrypt or decrypt. The two limits become scrypt's parameters by libsodium's rule."""
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    operations, block = max(operations, 32768), 8
    bound_by_time = operations < memory // 32
    most = operations // (4 * block) if bound_by_time else memory // (128 * block)
    cost = 1 << max((most // 2).bit_length(), 1)
    lanes = 1 if bound_by_time else max(operations // 4 // cost // block, 1)
    stream = Scrypt(salt, len(part), cost, block, lanes).derive(password.encode())
    return bytes(a ^ b for a, b in zip(part, stream, strict=True))
