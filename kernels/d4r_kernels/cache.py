"""Compiler products, named by a hash of all that went into them and shared between processes."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from d4r_base.atomic import write_atomically
from d4r_base.userdirs import kernel_cache_dir

_FORMAT = "v1"


def content_key(parts: Iterable[str | bytes]) -> str:
    """A hash that tells ("ab", "c") from ("a", "bc")."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


def cache_path(key_parts: Iterable[str | bytes], suffix: str) -> Path:
    """Where the product with this key belongs, whether or not it is there."""
    return kernel_cache_dir().absolute() / _FORMAT / f"{content_key(key_parts)}{suffix}"


def cached(key_parts: Iterable[str | bytes], suffix: str, make: Callable[[Path], None]) -> Path:
    """The file for this key. On a miss `make` writes it, in a scratch folder of its own."""
    path = cache_path(key_parts, suffix)
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    # The lock only saves work: whoever comes second finds the file there.
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent, prefix="making-") as scratch:
                made = Path(scratch, path.name)
                make(made)
                write_atomically(path, made.read_bytes())
    return path
