"""The backup store: files named by their SHA-256, and the claims that keep them from being collected.

    blobs/<digest>             a file that was replaced. It is verified on every use, so it may be torn
    pending/<token>            the claim of a transaction under way
    games/<install>-<folder>   the claim of an installation, with a copy of its receipt
    d4r-ledger                 the blobs that we wrote. A root may hold other people's files, by any name

A game that cannot be reached may be on an unplugged card, or may have moved, so its claim stays.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.transaction.content import Digest
from d4r_installer.transaction.disk import (
    Disk,
    is_draft,
    local_disk,
    make_folders,
    names_in,
    plain,
    replace_file,
    unlimited,
)
from d4r_installer.transaction.guards import folder_key, lock_store
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_installer.transaction.records import Notes, Receipt, checked_hex, seal, unseal
from d4r_installer.transaction.survey import shows_traces

UNINSTALL_KEPT_SECONDS = 14 * 24 * 3600

_TOKEN = re.compile("[0-9a-f]{16}")
_INSTALLATION = re.compile("[0-9a-f]{16}-[0-9a-f]{32}")


class Claim(NamedTuple):
    digests: list[Digest]
    folder: str
    device: int
    time: float
    receipt: dict[str, Any]
    """Left unparsed, since collection needs only the digests. Empty while a transaction is pending."""

    @property
    def closed(self) -> bool:
        """Whether the game was uninstalled."""
        return bool(self.receipt and self.receipt["closed"])

    @property
    def expired(self) -> bool:
        """Whether an uninstall is too long ago to be undone."""
        return self.closed and time.time() > self.time + UNINSTALL_KEPT_SECONDS

    @property
    def present(self) -> bool:
        """Whether the installation is still where the claim says."""
        folder = unlimited(Path(self.folder))
        return os.path.isdir(folder / STATE_FOLDER) or shows_traces(folder, Receipt.from_json(self.receipt))

    @property
    def mounted(self) -> bool:
        """Whether the volume that the game was on is there."""
        folder = Path(self.folder)
        nearest = next(filter(os.path.exists, (folder, *folder.parents)), None)
        return nearest is not None and nearest.stat().st_dev == self.device


class Store:
    """One backup root. Every method that writes must be called inside `locked`."""

    def __init__(self, root: Path, disk: Disk) -> None:
        self.root = unlimited(root)
        self.blobs, self._pending, self._games = (self.root / name for name in ("blobs", "pending", "games"))
        self._ledger = self.root / "d4r-ledger"
        self._disk = disk

    @property
    def custom_root(self) -> str | None:
        """What a receipt remembers. The default root is not written down, so that a home can move."""
        return None if self.root == unlimited(default_root()) else str(plain(self.root))

    @contextlib.contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Create the store if need be, and keep other installers out of it."""
        for folder in (self.blobs, self._pending, self._games):
            make_folders(self._disk, folder)
        with lock_store(self.root, progress):
            # A run that was killed may have made any of these folders without syncing it.
            device = self.root.stat().st_dev
            self._disk.sync_folders(
                folder
                for folder in (self.root, *self.root.parents)
                if os.access(folder, os.R_OK | os.W_OK) and folder.stat().st_dev == device
            )
            if self._read_ledger() is None:
                self._write_ledger(self.made())
            is_scratch = self.root.is_relative_to(unlimited(cache_dir()))  # no run should come looking for it
            if self.custom_root and not is_scratch and not _signpost(self.root).exists():
                write_atomically(_signpost(self.root), seal("root", self.custom_root))
            yield

    def made(self) -> set[Digest]:
        """The blobs that are ours. Where the ledger is lost, or was never kept, the claims tell."""
        listed = self._read_ledger()
        if listed is not None:
            return listed
        return {digest for claim in self._all_claims().values() if claim for digest in claim.digests}

    def announce(self, digests: Iterable[Digest]) -> None:
        """Enter blobs in the ledger before they are written."""
        made = self.made()
        if new := {digest for digest in digests if digest not in made and not (self.blobs / digest).exists()}:
            self._write_ledger(made | new)

    def claim_pending(self, token: str, folder: Path, digests: Iterable[Digest]) -> None:
        """Keep these blobs for a transaction, however long it stays unfinished."""
        self._write_claim(self._pending / token, folder, digests, {})

    def release_pending(self, token: str) -> None:
        """End a transaction's claim."""
        if (self._pending / token).exists():
            self._disk.remove(self._pending / token)
        self._disk.sync_folders([self._pending, self._games])

    def knows(self, folder: Path, receipt: Receipt) -> bool:
        """Whether this very receipt is claimed for this folder."""
        claim = _read_claim(self._claim_path(folder, receipt))
        return claim is not None and claim.receipt["sequence"] == receipt.sequence

    def claim(self, folder: Path, receipt: Receipt) -> None:
        """Record a committed receipt, and drop the claims that it makes needless."""
        own = self._claim_path(folder, receipt)
        self._write_claim(own, folder, receipt.backups(), receipt.to_json())
        for path, claim in self.claims(lambda name: name != own.name and _share_a_part(name, own.name)):
            same_install = claim.receipt["install"] == receipt.install
            moved_here = same_install and not claim.closed and claim.mounted and not claim.present
            if moved_here or (claim.closed and not same_install):
                self._disk.remove(path)

    def claims(self, named: Callable[[str], bool] = bool) -> list[tuple[Path, Claim]]:
        """The installations' claims that can be read, with their files."""
        paths = [path for path in _listed(self._games, _INSTALLATION) if named(path.name)]
        return [(path, claim) for path in paths if (claim := _read_claim(path))]

    def forget(self, folders: Collection[str], claims: Collection[Path] = ()) -> None:
        """Drop every claim of these games, and these claims too."""
        for path, claim in self._all_claims().items():
            if path in claims or (claim and claim.folder in folders):
                self._disk.remove(path)

    def collect(self) -> None:
        """Delete every blob of ours that nothing claims. One claim that cannot be read keeps them all."""
        for folder in (self.root, self._pending, self._games):
            for name in names_in(folder):
                if is_draft(name, f"{_TOKEN.pattern}|{_INSTALLATION.pattern}|{self._ledger.name}"):
                    self._disk.remove(folder / name)
        made, needed = self.made(), set[Digest]()
        for path, claim in self._all_claims().items():
            if claim is None:
                return
            if claim.expired or (claim.closed and not claim.digests and not claim.receipt["history"]):
                self._disk.remove(path)
            else:
                needed.update(claim.digests)
        if unclaimed := made - needed:
            for blob in filter(Path.is_file, (self.blobs / digest for digest in sorted(unclaimed))):
                self._disk.remove(blob)
            self._disk.sync_folders([self.blobs])
            self._write_ledger(made & needed)

    def size(self) -> int:
        """The bytes in all of our files here."""
        return _size([*(self.blobs / digest for digest in self.made()), *self._all_claims(), self._ledger])

    def purge(self, keep: Collection[str]) -> None:
        """Delete all that we stored here, but for what the games in `keep` need."""
        claims = self._all_claims()
        self.forget((), [path for path, claim in claims.items() if not claim or claim.folder not in keep])
        self.collect()
        if self._all_claims():
            return
        for file in filter(Path.is_file, (self._ledger, _signpost(self.root))):
            self._disk.remove(file)
        for folder in (self.blobs, self._pending, self._games):
            if not names_in(folder):
                self._disk.remove_folder(folder)

    def _all_claims(self) -> dict[Path, Claim | None]:
        """An installation's claim is known by its name even when it is damaged. A token could be anyone's."""
        pending = [path for path in _listed(self._pending, _TOKEN) if _looks_like_a_claim(path)]
        return {path: _read_claim(path) for path in (*pending, *_listed(self._games, _INSTALLATION))}

    def _claim_path(self, folder: Path, receipt: Receipt) -> Path:
        return self._games / f"{receipt.install}-{folder_key(folder)}"

    def _write_claim(self, path: Path, folder: Path, digests: Iterable[Digest], receipt: Any) -> None:
        claim = Claim(sorted(digests), str(plain(folder)), folder.stat().st_dev, time.time(), receipt)
        replace_file(path, seal("claim", claim._asdict()), self._disk)

    def _read_ledger(self) -> set[Digest] | None:
        return unseal("ledger", self._ledger, lambda digests: set(map(checked_hex, digests)))

    def _write_ledger(self, digests: Iterable[Digest]) -> None:
        replace_file(self._ledger, seal("ledger", sorted(digests)), self._disk)


class StoredGame(NamedTuple):
    """A game that a store keeps something for."""

    folder: Path
    state: Literal["installed", "uninstalled", "missing"]
    size: int
    """The bytes of its backups, some of which other games may share."""
    notes: list[Notes]
    """Those of its receipt, and of every step that can be undone."""
    root: Path


def default_root() -> Path:
    """Where backups go unless a game has a root of its own."""
    return data_dir() / "backups"


def all_stores(root: Path | None = None) -> list[Store]:
    """`root`, the default store, and every other that this user has used and that is in reach."""
    signposts = _listed(data_dir() / "backup-roots", re.compile("[0-9a-f]{32}"))
    roots = [root, default_root(), *(unseal("root", path, Path) for path in signposts)]
    found = dict.fromkeys(unlimited(root) for root in roots if root and os.path.isdir(root))
    return [Store(root, local_disk()) for root in found]


def last_receipt(folder: Path, root: Path | None = None) -> Receipt | None:
    """The stores' copy of the receipt that was last committed in `folder`."""
    key = folder_key(folder)
    claims = [claim for store in all_stores(root) for _, claim in store.claims(lambda name: key in name)]
    latest = max(claims, key=lambda claim: claim.time, default=None)
    return Receipt.from_json(latest.receipt) if latest and not latest.expired else None


def known_games(root: Path | None = None) -> list[Path]:
    """The folders that were last seen with something installed. Some may be out of reach now."""
    return sorted({Path(claim.folder) for claim in _latest_claims(root).values() if claim.receipt["files"]})


def stored_games(root: Path | None = None) -> list[StoredGame]:
    """What the stores keep, and for whom."""
    games = []
    for path, claim in _latest_claims(root).items():
        receipt, store = Receipt.from_json(claim.receipt), Store(path.parents[1], local_disk())
        state: Literal["installed", "uninstalled", "missing"] = "uninstalled"
        if not claim.closed:
            state = "installed" if claim.present else "missing"
        size = _size(store.blobs / digest for digest in claim.digests)
        notes = [notes for notes in (receipt.notes, *(step.notes for step in receipt.history)) if notes]
        games.append(StoredGame(Path(claim.folder), state, size, notes, plain(store.root)))
    return sorted(games, key=lambda game: game.folder)


def store_size(root: Path | None = None) -> int:
    """The bytes that we keep in all stores."""
    return sum(store.size() for store in all_stores(root))


def clean_stores(root: Path | None = None, forget: Iterable[Path] = (), progress: Progress = silent) -> int:
    """Delete what no game and no undo needs, and all that is kept for `forget`. Returns the bytes freed."""
    before, folders = store_size(root), {str(folder) for folder in forget}
    # After a change of root, the earlier store's claim is outdone by the later one's.
    outdone = [path for store in all_stores(root) for path, _ in store.claims()]
    latest = {path.name: path for path in _latest_claims(root)}
    for store in all_stores(root):
        with store.locked(progress):
            store.forget(folders, [path for path in outdone if latest.get(path.name, path) != path])
            store.collect()
    return max(0, before - store_size(root))


def purge_stores(root: Path | None = None, progress: Progress = silent) -> int:
    """Delete all that we stored, but for what a game could not do without. Returns the bytes freed."""
    before = store_size(root)
    keep = {claim.folder for claim in _latest_claims(root).values() if _indispensable(claim)}
    for store in all_stores(root):
        with store.locked(progress):
            store.purge(keep)
    return max(0, before - store_size(root))


def _indispensable(claim: Claim) -> bool:
    """The game is still installed, or is out of reach and has no originals of its own, as in version 1."""
    entries = Receipt.from_json(claim.receipt).files.values()
    only_here = "off" not in claim.receipt and any(entry.original for entry in entries)
    return not claim.closed and (claim.present or only_here)


def _latest_claims(root: Path | None) -> dict[Path, Claim]:
    claims = sorted((pair for store in all_stores(root) for pair in store.claims()), key=lambda p: p[1].time)
    latest = {path.name: (path, claim) for path, claim in claims}
    return {path: claim for path, claim in latest.values() if not claim.expired}


def _signpost(root: Path) -> Path:
    """The file in user data that tells of a custom root."""
    return data_dir() / "backup-roots" / folder_key(root)


def _share_a_part(name: str, other: str) -> bool:
    """Whether two claims are of one installation, or of one folder."""
    return not set(name.split("-")).isdisjoint(other.split("-"))


def _listed(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return [folder / name for name in names_in(folder) if pattern.fullmatch(name)]


def _looks_like_a_claim(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(10) == b"d4r-claim "
    return False


def _read_claim(path: Path) -> Claim | None:
    with contextlib.suppress(D4rError):  # a newer installer shares the store
        return unseal("claim", path, lambda data: Claim(**data))
    return None


def _size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.is_file())
