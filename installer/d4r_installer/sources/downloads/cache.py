"""Pinned files by hash.

A file takes its final name only when its hash is right, and is hashed again before every use. So
deleting any part of the cache is safe.
"""

import os
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from d4r_base import atomic
from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, Step, silent
from d4r_installer.sources.downloads import sevenzip
from d4r_installer.sources.downloads.folder import UNFINISHED, CacheFolder
from d4r_installer.sources.downloads.pin import Pin, how_to_import
from d4r_installer.transaction.content import Content, Digest, from_file, hash_file, hash_if_readable

Key = TypeVar("Key")

DOWNLOAD = "download"

_UPSTREAM_CACHES = (
    ("D4R_CACHE_DIR", ""),
    ("XDG_CACHE_HOME", "d4r"),
    ("LOCALAPPDATA", "d4r"),
    ("LOCALAPPDATA", "d4r/cache"),
)


class Cache(CacheFolder):
    """The cache's folder, with the means to fill it with pinned files."""

    def __init__(self, root: Path | None = None, nearby: Iterable[Path] = ()) -> None:
        """`nearby` are files that may save a download, such as the DLLs that a game already has."""
        super().__init__(root)
        self._nearby = tuple(nearby)

    def path(self, digest: Digest) -> Path:
        """Where the file with this hash is kept."""
        return self.root / "sha256" / digest

    def missing(self, pins: Mapping[Key, Pin]) -> dict[Key, Pin]:
        """The pins that only the network can supply."""
        return {key: pin for key, pin in pins.items() if not (self._copy_of(pin) or self._archive_of(pin))}

    def fetch(
        self, pins: Mapping[Key, Pin], offline: bool = False, progress: Progress = silent
    ) -> dict[Key, Content]:
        """Every pinned file. What is sure to fail does so before the first download."""
        digests = {pin: self._take_copy(pin, progress) for pin in pins.values()}
        archives = {pin: self._archive_of(pin) for pin, digest in digests.items() if not digest}
        beyond_reach = [pin for pin, archive in archives.items() if not archive and (offline or not pin.url)]
        if beyond_reach:
            raise _joined([_not_at_hand(pin) for pin in beyond_reach])
        packed = [pin for pin in archives if pin.in_driver]
        program = self._extractor(packed[0], offline, progress) if packed else None
        jobs = {pin.download_sha256: partial(self._obtain, pin, archives[pin], program) for pin in archives}
        for pin in archives:
            if pin.zip_title:
                jobs[pin.archive_sha256] = partial(self._unzip, _zipped_with(pin, archives), archives[pin])
        if jobs:
            _side_by_side(list(jobs.values()), progress)
        return {key: self._content(digests[pin] or pin.sha256) for key, pin in pins.items()}

    def import_file(self, path: Path, pins: Iterable[Pin], progress: Progress = silent) -> Pin:
        """Take in a pinned file, or the archive that holds one, whatever its name."""
        advice = "Import a DLL or a driver package that the install lists among its downloads."
        if not path.is_file():
            raise D4rError(f"{path} is not a file.", id="import.not-a-file", remedy=advice)
        found, known = hash_file(path), [*pins, sevenzip.SEVEN_ZR]
        for pin in known:
            if found in (pin.sha256, *pin.also):
                self._store(path, found, pin.title, progress)
                return pin
            if pin.zip_title and found == pin.archive_sha256:
                self._unzip(_zipped_with(pin, known), path, progress)
                return pin
            if pin.member and found == pin.archive_sha256:
                if sevenzip.USE_SEVEN_ZR and not sevenzip.first_working(sevenzip.installed_programs()):
                    # `fetch` opens it, and knows if it may get 7zr.
                    self._store(path, found, pin.download_title, progress)
                else:
                    self._obtain(pin, path, self._extractor(pin, True, progress), progress)
                return pin
        raise D4rError(
            f"{path} is not one of the pinned files: its SHA-256 is {found}. "
            "The right name and version are not enough.",
            id="import.not-pinned",
            remedy=next((how_to_import(pin) for pin in known if pin.name == path.name.lower()), advice),
        )

    def _content(self, digest: Digest) -> Content:
        return replace(from_file(self.path(digest), digest), mode=0o644, mtime=None)

    def _copy_of(self, pin: Pin) -> tuple[Path, Digest] | None:
        """A file on this machine that will do. A game's own choice among the accepted ones comes first."""
        accepted = (pin.sha256, *pin.also)
        own = [path for path in self._nearby if path.name.lower() == pin.name.lower()]
        cached = [self.path(digest) for digest in accepted]
        versioned = f"{Path(pin.name).stem}-*"
        upstreams = self._upstreams(
            *(f"{folder}/{pin.name}" for folder in ("nvidia", "nvidia/dlssg", "amd")),
            *(f"{folder}/{versioned}" for folder in ("nvidia", "tools")),
        )
        for path in (*own, *cached, *upstreams):
            digest = hash_if_readable(path)
            if digest in accepted and (path not in cached or path.name == digest):
                return path, digest
        return None

    def _archive_of(self, pin: Pin) -> Path | None:
        if not pin.member:
            return None
        candidates = [self.path(pin.archive_sha256)]
        if pin.in_driver:
            candidates += self._upstreams("nvidia-driver-*.exe")
        return next((path for path in candidates if hash_if_readable(path) == pin.archive_sha256), None)

    def _upstreams(self, *patterns: str) -> list[Path]:
        """Downloads of upstream's installers, which are read and never changed.

        Our own root counts, because a script written for upstream names upstream's folder as the cache.
        """
        roots = [self.root, Path(os.path.expanduser("~/.cache/d4r"))]
        roots += [Path(os.environ[name], inner) for name, inner in _UPSTREAM_CACHES if os.environ.get(name)]
        return [path for root in dict.fromkeys(roots) for pattern in patterns for path in root.glob(pattern)]

    def _take_copy(self, pin: Pin, progress: Progress) -> Digest | None:
        if not (copy := self._copy_of(pin)):
            return None
        path, digest = copy
        if path != self.path(digest):
            self._store(path, digest, pin.title, progress)
        return digest

    def _holds(self, digest: Digest) -> bool:
        return hash_if_readable(self.path(digest)) == digest

    def _store(self, source: Path, digest: Digest, title: str, progress: Progress) -> None:
        with self.reserve(digest, progress) as draft:
            if not self._holds(digest):
                shutil.copyfile(source, draft)
                self._admit(draft, digest, title)

    def _admit(self, draft: Path, digest: Digest, title: str) -> None:
        self.claim(self.path(digest), DOWNLOAD, title)
        atomic.replace(draft, self.path(digest))

    def _obtain(self, pin: Pin, archive: Path | None, program: Path | None, progress: Progress) -> None:
        with self.reserve(pin.sha256, progress) as draft:
            if self._holds(pin.sha256):
                return  # another installer was quicker
            if pin.member and program:
                self._unpack(pin, archive or self._download_archive(pin, progress), program, draft, progress)
            else:
                _download(pin, draft, progress)
            self._admit(draft, pin.sha256, pin.title)
        if pin.member:
            self.discard(self.path(pin.archive_sha256))

    def _unzip(self, pins: Sequence[Pin], archive: Path | None, progress: Progress) -> None:
        """One download serves all the pins in a zip, which is then deleted."""
        with self.reserve(f"members of {pins[0].archive_sha256}", progress) as draft:
            if all(self._holds(pin.sha256) for pin in pins):
                return  # another installer was quicker
            archive = archive or self._download_archive(pins[0], progress)
            for pin in pins:
                if not _copy_member(archive, pin, draft):
                    draft.unlink(missing_ok=True)
                    raise _wrong_hash(
                        f"{pin.zip_title} has no {pin.member} with the pinned SHA-256 {pin.sha256}."
                    )
                self._admit(draft, pin.sha256, pin.title)
        self.discard(self.path(pins[0].archive_sha256))

    def _download_archive(self, pin: Pin, progress: Progress) -> Path:
        with self.reserve(pin.archive_sha256, progress) as draft:
            _download(pin, draft, progress)
            self._admit(draft, pin.archive_sha256, pin.download_title)
        return self.path(pin.archive_sha256)

    def _unpack(self, pin: Pin, archive: Path, program: Path, out: Path, progress: Progress) -> None:
        step = Step(f"Extracting {pin.name}", 0, 1)
        self.claim(out.with_suffix(sevenzip.SCRATCH_SUFFIX), UNFINISHED, "Unfinished work")
        try:
            progress(step)
            sevenzip.extract(program, archive.absolute(), pin.member, out, lambda: progress(step))
        finally:
            progress(step._replace(done=1))
        if (found := hash_file(out)) != pin.sha256:
            out.unlink()
            raise _wrong_hash(
                f"{pin.member} came out of {archive} with SHA-256 {found}, not the pinned {pin.sha256}."
            )

    def _extractor(self, pin: Pin, offline: bool, progress: Progress) -> Path:
        program = sevenzip.first_working(sevenzip.installed_programs())
        if not program and sevenzip.USE_SEVEN_ZR:
            tool = sevenzip.SEVEN_ZR
            content = self.fetch({tool.name: tool}, offline, progress)[tool.name]
            runnable = self.path(tool.sha256).with_suffix(".exe")  # Windows runs only such a name
            if hash_if_readable(runnable) != tool.sha256:
                self.claim(runnable, DOWNLOAD, tool.title)
                atomic.write_atomically(runnable, content.read(), durable=False)
                runnable.chmod(0o755)
            program = sevenzip.first_working([runnable])
        if not program:
            raise D4rError(
                f"{pin.name} comes inside NVIDIA's driver package, and no working 7-Zip was found.",
                id="download.no-7zip",
                remedy="Install 7-Zip (the package is called 7zip or p7zip), or extract "
                f"{pin.member} (SHA-256 {pin.sha256}) elsewhere and import it.",
            )
        return program


def _zipped_with(pin: Pin, pins: Iterable[Pin]) -> list[Pin]:
    return [other for other in pins if other.archive_sha256 == pin.archive_sha256]


def _copy_member(archive: Path, pin: Pin, out: Path) -> bool:
    """Whether the zip, whose own hash is known to be right, held the pinned file."""
    try:
        with zipfile.ZipFile(archive) as opened, opened.open(pin.member) as member, out.open("wb") as file:
            shutil.copyfileobj(member, file)
    except (KeyError, zipfile.BadZipFile):
        return False
    return hash_file(out) == pin.sha256


def _side_by_side(jobs: Sequence[Callable[[Progress], None]], progress: Progress) -> None:
    """One vendor's failure leaves the other downloads worth finishing. Anything else stops them all."""
    stop = threading.Event()
    failures: dict[int, D4rError] = {}
    fatal: list[BaseException] = []

    def report(step: Step) -> None:
        if stop.is_set():
            raise Cancelled("The downloads were cancelled.")
        progress(step)

    def run(number: int) -> None:
        try:
            jobs[number](report)
        except BaseException as error:
            if isinstance(error, D4rError) and not isinstance(error, Cancelled):
                failures[number] = error
            else:
                fatal.append(error)

    from multiprocessing.pool import ThreadPool  # a run that downloads nothing starts sooner without it

    # Unlike an executor's, this pool's threads are daemons, so Ctrl-C need not wait for a silent server.
    with ThreadPool(len(jobs)) as pool:
        running = pool.map_async(run, range(len(jobs)), chunksize=1)
        try:
            while not (running.ready() or fatal):
                running.wait(0.1)
        finally:
            stop.set()
            running.wait(1)
    if fatal:
        raise fatal[0]
    if failures:
        raise _joined([failures[number] for number in sorted(failures)])


def _joined(errors: Sequence[D4rError]) -> D4rError:
    """One error that names every failure."""
    return D4rError(
        "\n".join(dict.fromkeys(error.message for error in errors)),
        id=errors[0].id,
        remedy="\n".join(dict.fromkeys(error.remedy for error in errors)),
    )


def _download(pin: Pin, draft: Path, progress: Progress) -> None:
    from d4r_installer.sources.downloads import transfer

    wanted = transfer.Remote(pin.url, pin.download_title, pin.size_limit, how_to_import(pin))
    transfer.download(wanted, draft, pin.download_sha256, progress)


def _not_at_hand(pin: Pin) -> D4rError:
    reason, id = "downloads are turned off", "download.offline"
    if not pin.url:
        reason, id = "the release does not say where it comes from", "download.no-source"
    return D4rError(f"{pin.title} is not in the cache, and {reason}.", id=id, remedy=how_to_import(pin))


def _wrong_hash(message: str) -> D4rError:
    return D4rError(
        message, id="download.wrong-hash", remedy="Get the right file another way, and import it."
    )
