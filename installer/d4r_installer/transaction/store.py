"""The backup store: files named by their SHA-256, and the claims that keep them from being collected.

    blobs/<digest>             a file that was replaced. It is verified on every use, so it may be torn
    pending/<token>            the claim of a transaction under way
    games/<install>-<folder>   the claim of an installation, with a copy of its receipt

A game that cannot be reached may be on an unplugged card, or may have moved, so its claim stays.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_base.userdirs import data_dir
from d4r_installer.transaction.content import Content, Digest, from_file, hash_file
from d4r_installer.transaction.disk import (
    Disk,
    local_disk,
    make_folders,
    names_in,
    plain,
    replace_file,
    unlimited,
    write_content,
)
from d4r_installer.transaction.locks import folder_key, lock_store
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_installer.transaction.records import Receipt
from d4r_installer.transaction.sealed import seal, unseal

UNINSTALL_KEPT_SECONDS = 14 * 24 * 3600

# A custom root may hold other files than the store's own.
_BLOB = re.compile("[0-9a-f]{64}")
_CLAIM = re.compile("[0-9a-f]{16}(-[0-9a-f]{32})?")
_UNFINISHED_CLAIM = re.compile(rf"\.{_CLAIM.pattern}\.[0-9a-f]{{16}}\.tmp")


class Claim(NamedTuple):
    digests: list[Digest]
    folder: str
    device: int
    time: float
    receipt: dict[str, Any] | None
    """Left unparsed: collection reads every claim, and needs only the digests."""


class Store:
    def __init__(self, root: Path, disk: Disk, earlier: Path | None = None) -> None:
        self.root = unlimited(root)
        self._disk = disk
        self._blobs, self._pending, self._games = (self.root / name for name in ("blobs", "pending", "games"))
        self._sources = [self._blobs, *([unlimited(earlier) / "blobs"] if earlier else [])]

    @property
    def custom_root(self) -> str | None:
        """What a receipt remembers. The default root is not written down, so that a home can move."""
        return None if self.root == unlimited(default_root()) else str(plain(self.root))

    def find(self, digest: Digest) -> Content | None:
        """A backup, here or in the root that the game used before. Reading it checks its digest."""
        paths = (folder / digest for folder in self._sources)
        return next((from_file(path, digest) for path in paths if path.is_file()), None)

    def holds(self, digest: Digest) -> bool:
        return (self._blobs / digest).is_file()

    @contextlib.contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Every method that writes needs this lock."""
        for folder in (self._blobs, self._pending, self._games):
            make_folders(self._disk, folder)
        with lock_store(self.root, progress):
            # A run that was killed may have made any of these folders without syncing it.
            device = self.root.stat().st_dev
            self._disk.sync_folders(
                folder
                for folder in (self.root, *self.root.parents)
                if os.access(folder, os.R_OK | os.W_OK) and folder.stat().st_dev == device
            )
            yield

    def add(self, digest: Digest, content: Content, advance: Callable[[int], None]) -> bool:
        """Copy `content` unless a sound copy is there. False if it does not have that digest."""
        path = self._blobs / digest
        if path.exists():
            if hash_file(path) == digest:
                advance(content.size)
                return True
            self._disk.remove(path)
        return write_content(self._disk, path, content, advance=advance) == digest

    def sync(self, digests: Iterable[Digest]) -> None:
        self._disk.sync_files(self._blobs / digest for digest in digests)
        self._disk.sync_folders([self._blobs])

    def claim_pending(self, token: str, folder: Path, digests: Iterable[Digest]) -> None:
        self._write(self._pending / token, folder, digests, None)

    def release_pending(self, token: str) -> None:
        if (self._pending / token).exists():
            self._disk.remove(self._pending / token)
        self._disk.sync_folders([self._pending, self._games])

    def knows(self, folder: Path, receipt: Receipt) -> bool:
        return self._claim_path(folder, receipt).exists()

    def claim(self, folder: Path, receipt: Receipt) -> None:
        """Record a committed receipt, and drop the claims that it makes needless."""
        own = self._claim_path(folder, receipt)
        if not receipt.closed or receipt.history:
            self._write(own, folder, receipt.backups(), receipt.to_json())
        elif own.exists():
            self._disk.remove(own)
        for path, claim in self._claims(self._games).items():
            if path != own and claim and claim.receipt:
                moved_here = claim.receipt["install"] == receipt.install and _vacated(claim)
                if moved_here or (claim.receipt["closed"] and path.name.endswith(folder_key(folder))):
                    self._disk.remove(path)

    def last_receipt(self, folder: Path) -> Receipt | None:
        """The store's copy of the receipt that was last committed in `folder`."""
        claims = [claim for claim in self._claims(self._games, folder_key(folder)).values() if claim]
        latest = max(claims, key=lambda claim: claim.time, default=None)
        return Receipt.from_json(latest.receipt) if latest and not _expired(latest) else None

    def folders(self) -> list[Path]:
        claims = self._claims(self._games).values()
        return sorted(
            {Path(claim.folder) for claim in claims if claim and (claim.receipt or {}).get("files")}
        )

    def collect(self) -> None:
        """Delete every backup that nothing claims. One claim that cannot be read keeps them all."""
        for folder in (self._pending, self._games):
            for name in filter(_UNFINISHED_CLAIM.fullmatch, names_in(folder)):
                self._disk.remove(folder / name)
        claims = {**self._claims(self._pending), **self._claims(self._games)}
        needed: set[Digest] = set()
        for path, claim in claims.items():
            if claim is None:
                return
            if _expired(claim):
                self._disk.remove(path)
            else:
                needed.update(claim.digests)
        for name in names_in(self._blobs):
            if _BLOB.fullmatch(name) and name not in needed:
                self._disk.remove(self._blobs / name)

    def _claim_path(self, folder: Path, receipt: Receipt) -> Path:
        return self._games / f"{receipt.install}-{folder_key(folder)}"

    def _write(
        self, path: Path, folder: Path, digests: Iterable[Digest], receipt: dict[str, Any] | None
    ) -> None:
        claim = Claim(sorted(digests), str(plain(folder)), folder.stat().st_dev, time.time(), receipt)
        replace_file(path, seal("claim", claim._asdict()), self._disk)

    def _claims(self, folder: Path, suffix: str = "") -> Mapping[Path, Claim | None]:
        names = (name for name in names_in(folder) if _CLAIM.fullmatch(name) and name.endswith(suffix))
        return {folder / name: _read_claim(folder / name) for name in names}


def default_root() -> Path:
    return data_dir() / "backups"


def known_games(store_root: Path | None = None) -> list[Path]:
    """The folders that were last seen with something installed. Some may be out of reach now."""
    return Store(store_root or default_root(), local_disk()).folders()


def _read_claim(path: Path) -> Claim | None:
    with contextlib.suppress(D4rError):  # a newer installer shares the store
        return unseal("claim", path, lambda data: Claim(**data))
    return None


def _expired(claim: Claim) -> bool:
    uninstalled = claim.receipt is not None and claim.receipt["closed"]
    return uninstalled and time.time() > claim.time + UNINSTALL_KEPT_SECONDS


def _vacated(claim: Claim) -> bool:
    """Whether the claim's volume is mounted, and the installation is no longer at its place on it."""
    state = Path(claim.folder, STATE_FOLDER)
    nearest = next(filter(os.path.exists, (state, *state.parents)), None)
    return nearest is not None and nearest != state and nearest.stat().st_dev == claim.device
