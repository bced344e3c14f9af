"""Pinned files by hash.

A file takes its final name only when its hash is right, and is hashed again before every use. So
the cache needs no index and no syncs, and deleting any part of it is safe.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step, silent
from d4r_base.userdirs import cache_dir
from d4r_installer.sources.downloads import sevenzip
from d4r_installer.sources.downloads.batch import run_all
from d4r_installer.sources.downloads.errors import DownloadError
from d4r_installer.sources.downloads.pin import Pin, how_to_import
from d4r_installer.sources.downloads.transfer import download
from d4r_installer.sources.downloads.upstream import upstream_copies, upstream_drivers
from d4r_installer.transaction.content import Content, Digest, from_file, hash_file

Key = TypeVar("Key")


class Cache:
    """Nothing is written until a file is fetched or imported."""

    def __init__(self, root: Path | None = None, nearby: Iterable[Path] = ()) -> None:
        """`nearby` are files that may save a download, such as the DLLs that a game already has."""
        self.root = (root or cache_dir()).absolute()
        self._nearby = tuple(nearby)

    def path(self, digest: Digest) -> Path:
        return self.root / "sha256" / digest

    def missing(self, pins: Mapping[Key, Pin]) -> dict[Key, Pin]:
        """The pins that only the network can supply."""
        return {key: pin for key, pin in pins.items() if not (self._copy_of(pin) or self._archive_of(pin))}

    def fetch(
        self, pins: Mapping[Key, Pin], offline: bool = False, progress: Progress = silent
    ) -> dict[Key, Content]:
        """Every pinned file. What is sure to fail does so before the first download."""
        digests = {pin: self._adopt(pin, progress) for pin in pins.values()}
        archives = {pin: self._archive_of(pin) for pin, digest in digests.items() if not digest}
        beyond_reach = [pin for pin, archive in archives.items() if not archive and (offline or not pin.url)]
        if beyond_reach:
            raise D4rError("\n".join(map(_not_at_hand, beyond_reach)))
        packed = [pin for pin in archives if pin.member]
        program = self._extractor(packed[0], offline, progress) if packed else None
        run_all((partial(self._obtain, pin, archive, program) for pin, archive in archives.items()), progress)
        return {key: self._content(digests[pin] or pin.sha256) for key, pin in pins.items()}

    def import_file(self, path: Path, pins: Iterable[Pin], progress: Progress = silent) -> Pin:
        """Take in a pinned file, or the archive that holds one, whatever its name."""
        if not path.is_file():
            raise D4rError(f"{path} is not a file. Give --import a downloaded DLL or driver package.")
        found, known = hash_file(path), [*pins, sevenzip.SEVEN_ZR]
        for pin in known:
            if found in (pin.sha256, *pin.also):
                self._store(path, found, progress)
                return pin
            if pin.member and found == pin.archive_sha256:
                if sevenzip.USE_SEVEN_ZR and not sevenzip.first_working(sevenzip.installed_programs()):
                    self._store(path, found, progress)  # `fetch` opens it, and knows if it may get 7zr
                else:
                    self._obtain(pin, path, self._extractor(pin, True, progress), progress)
                return pin
        namesakes = [pin for pin in known if pin.name.lower() == path.name.lower()]
        advice = how_to_import(namesakes[0]) if namesakes else "--dry-run lists the files that are needed."
        raise D4rError(
            f"{path} is not one of the pinned files: its SHA-256 is {found}. "
            f"The right name and version are not enough. {advice}"
        )

    @contextlib.contextmanager
    def reserve(self, key: str, progress: Progress) -> Iterator[Path]:
        """A path for unfinished work that no other installer touches while the block runs."""
        import filelock

        try:
            for name in ("sha256", "partial", "locks"):
                (self.root / name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise D4rError(
                f"The cache {self.root} cannot be made: {error.strerror}. Choose a folder with --cache-root."
            ) from error
        lock = filelock.FileLock(self.root / "locks" / key)
        waiting = Step("Waiting for another installer", 0, None)
        waited = False
        try:
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=0.25)
                except filelock.Timeout:
                    waited = True
                    progress(waiting)
            if waited:
                progress(waiting._replace(total=0))
            yield self.root / "partial" / key
        finally:
            lock.release()

    def _content(self, digest: Digest) -> Content:
        return replace(from_file(self.path(digest), digest), mode=0o644, mtime=None)

    def _copy_of(self, pin: Pin) -> tuple[Path, Digest] | None:
        """A file on this machine that will do. A game's own choice among the accepted ones comes first."""
        accepted = (pin.sha256, *pin.also)
        own = [path for path in self._nearby if path.name.lower() == pin.name.lower()]
        cached = [self.path(digest) for digest in accepted]
        for path in (*own, *cached, *upstream_copies(pin, self.root)):
            digest = _hash_if_readable(path)
            if digest in accepted and (path not in cached or path.name == digest):
                return path, digest
        return None

    def _archive_of(self, pin: Pin) -> Path | None:
        candidates = (self.path(pin.archive_sha256), *upstream_drivers(self.root)) if pin.member else ()
        return next((path for path in candidates if _hash_if_readable(path) == pin.archive_sha256), None)

    def _adopt(self, pin: Pin, progress: Progress) -> Digest | None:
        if not (copy := self._copy_of(pin)):
            return None
        path, digest = copy
        if path != self.path(digest):
            self._store(path, digest, progress)
        return digest

    def _holds(self, digest: Digest) -> bool:
        return _hash_if_readable(self.path(digest)) == digest

    def _store(self, source: Path, digest: Digest, progress: Progress) -> None:
        with self.reserve(digest, progress) as draft:
            if not self._holds(digest):
                shutil.copyfile(source, draft)
                os.replace(draft, self.path(digest))

    def _obtain(self, pin: Pin, archive: Path | None, program: Path | None, progress: Progress) -> None:
        with self.reserve(pin.sha256, progress) as draft:
            if self._holds(pin.sha256):
                return  # another installer was quicker
            if pin.member and program:
                self._unpack(pin, archive, program, draft, progress)
            else:
                _download(pin, draft, progress)
            os.replace(draft, self.path(pin.sha256))
            if pin.member:
                self.path(pin.archive_sha256).unlink(missing_ok=True)

    def _unpack(self, pin: Pin, archive: Path | None, program: Path, out: Path, progress: Progress) -> None:
        if not archive:
            archive = self.path(pin.archive_sha256)
            draft = out.with_suffix(".archive")
            _download(pin, draft, progress)
            os.replace(draft, archive)
        step = Step(f"Extracting {pin.name}", 0, 1)
        try:
            progress(step)
            sevenzip.extract(program, archive.absolute(), pin.member, out, lambda: progress(step))
        except DownloadError as error:
            out.unlink(missing_ok=True)
            raise D4rError(
                f"{program} could not extract {pin.member} from {archive}: {error}. Install the current "
                "7-Zip and try again, or extract the file elsewhere and pass it with --import FILE."
            ) from error
        finally:
            progress(step._replace(done=1))
        if (found := hash_file(out)) != pin.sha256:
            out.unlink()
            raise D4rError(
                f"{pin.member} came out of {archive} with SHA-256 {found}, not the pinned {pin.sha256}. "
                "Pass the right file with --import FILE."
            )

    def _extractor(self, pin: Pin, offline: bool, progress: Progress) -> Path:
        program = sevenzip.first_working(sevenzip.installed_programs())
        if not program and sevenzip.USE_SEVEN_ZR:
            tool = sevenzip.SEVEN_ZR
            self.fetch({tool.name: tool}, offline, progress)
            runnable = self.root / tool.name  # Windows runs a file only under such a name
            with self.reserve(tool.sha256, progress):
                if _hash_if_readable(runnable) != tool.sha256:
                    shutil.copyfile(self.path(tool.sha256), runnable)
                    runnable.chmod(0o755)
            program = sevenzip.first_working([runnable])
        if not program:
            raise D4rError(
                f"{pin.name} comes inside NVIDIA's driver package, and no working 7-Zip was found. "
                "Install 7-Zip (the package is called 7zip or p7zip), or extract "
                f"{pin.member} (SHA-256 {pin.sha256}) elsewhere and pass it with --import FILE."
            )
        return program


def _download(pin: Pin, draft: Path, progress: Progress) -> None:
    what = f"the driver package with {pin.name}" if pin.member else pin.name
    try:
        download(pin.url, draft, pin.download_sha256, pin.size_limit, f"Downloading {what}", progress)
    except DownloadError as error:
        raise D4rError(f"Could not download {what}: {error}. {how_to_import(pin)}") from error


def _not_at_hand(pin: Pin) -> str:
    reason = "--offline forbids downloading it" if pin.url else "the release does not say where it comes from"
    return f"{pin.title} is not in the cache, and {reason}. {how_to_import(pin)}"


def _hash_if_readable(path: Path) -> Digest | None:
    with contextlib.suppress(OSError):
        return hash_file(path) if path.is_file() else None
    return None
