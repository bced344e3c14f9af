"""Compiler products, named by a hash of all that went into them and shared between processes."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from d4r_base.userdirs import kernel_cache_dir

_FORMAT = "v1"


def content_key(parts: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


def cache_path(key_parts: Iterable[str | bytes], suffix: str) -> Path:
    return kernel_cache_dir().absolute() / _FORMAT / f"{content_key(key_parts)}{suffix}"


def cached(key_parts: Iterable[str | bytes], suffix: str, make: Callable[[Path], None]) -> Path:
    """The file for this key. On a miss `make` writes it, in a scratch folder of its own."""
    path = cache_path(key_parts, suffix)
    if path.exists():
        return path
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    # The lock only saves work: whoever comes second finds the file there.
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent, prefix="making-") as scratch:
                made = Path(scratch, path.name)
                make(made)
                with made.open("r+b") as file:
                    os.fsync(file.fileno())
                # Only a whole, durable file ever has the final name.
                made.replace(path)
    return path
