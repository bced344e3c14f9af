"""Key files on a maintainer's machine."""

import os
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.sources.releases.signing import MAX_SIZE, PublicKey, SecretKey


def create_key_pair(secret: Path, password: str | None) -> tuple[PublicKey, Path]:
    """Write a new secret key that only its owner can read, and its public key beside it."""
    public = secret.with_suffix(".pub")
    if public == secret:
        raise D4rError(
            f"{secret} is a name for the public key.",
            id="key.name",
            remedy="End the secret key's name with .key.",
        )
    for path in (secret, public):
        if os.path.lexists(path):
            raise D4rError(
                f"{path} exists, and a lost key cannot be made again.",
                id="key.exists",
                remedy="Choose another name.",
            )
    key = SecretKey.generate()
    data = key.encode(password)
    secret.parent.mkdir(parents=True, exist_ok=True)
    with open(secret, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
    public.write_bytes(key.public.encode())
    return key.public, public


def read_secret_key(path: Path, password: str | None) -> SecretKey:
    """A minisign secret key. The password is needed only if it is encrypted."""
    return SecretKey.parse(_read(path), str(path), password)


def read_public_key(path: Path) -> PublicKey:
    """A minisign public key."""
    return PublicKey.parse(_read(path), str(path))


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_SIZE + 1)
