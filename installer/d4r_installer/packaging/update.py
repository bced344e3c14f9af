"""A frozen suite replaces itself with its successor, so that a kill at any moment leaves one that starts.

The successor is unpacked and tried in a draft folder, and one rename makes that folder the staged update.
From then on every start finishes the job. Each release keeps its libraries in a folder with a name of its
own, and its programs move in last, so every program always finds the libraries that it was frozen with.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from filelock import BaseFileLock

from d4r_base import atomic
from d4r_base.atomic import file_lock
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_base.userdirs import data_dir
from d4r_installer.desired.options import DEFAULTS, Options
from d4r_installer.packaging.archive import verify_release
from d4r_installer.sources.downloads import transfer
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.archive import open_zip
from d4r_installer.sources.releases.suite import (
    UPDATE,
    Suite,
    check_trust,
    folder_files,
    open_suite,
    own_root,
)
from d4r_installer.sources.releases.suite_manifest import (
    MANIFEST,
    PRODUCT,
    SIGNATURE,
    SIGNER,
    SuiteManifest,
    Verified,
    verify_files,
)
from d4r_installer.sources.releases.text import as_digest, parse_json
from d4r_installer.transaction.content import hash_file
from d4r_runtime.child import players_environment

POINTER_FORMAT = 1

_DRAFT, _TRASH = f"{UPDATE}-draft", f"{UPDATE}-trash"
_OBSOLETE = "obsolete-1.json"
_POINTER_LIMIT, _ZIP_LIMIT = 1 << 16, 1 << 31
_BY_HAND = "Download the new zip from its publisher, and update from that file."


class Update(NamedTuple):
    """The suite before and after. They are the same release if there was nothing newer."""

    before: SuiteManifest
    after: SuiteManifest

    @property
    def changed(self) -> bool:
        """Whether there was a successor."""
        return self.before != self.after


def pointer_name(manifest: SuiteManifest) -> str:
    """The file that names the newest zip of a release's series, at its update address."""
    return f"latest-{manifest.platform}-{manifest.channel}.json"


def self_update(archive: Path | None, options: Options = DEFAULTS, progress: Progress = silent) -> Update:
    """Replace the running suite with a zip, or else with the newest one at its update address.

    The caller's own program is gone afterwards, so it must import nothing more.
    """
    if not (root := own_root()):
        raise D4rError(
            "This d4r-suite runs from source, not from a release's zip.",
            id="update.from-source",
            remedy="Update it with git or pip.",
        )
    if options.offline and not archive:
        raise D4rError("Downloads are turned off.", id="update.offline", remedy=_BY_HAND)
    trust_new_key, allow_downgrade = options.trust_new_key, options.allow_downgrade
    running = open_suite(root, trust_new_key=trust_new_key, allow_downgrade=True, progress=progress)
    cache = Cache(options.cache_root)
    with contextlib.nullcontext(archive) if archive else _newer_zip(running, cache, progress) as found:
        if not found:
            return Update(running.manifest, running.manifest)
        successor = verify_release(found, progress=progress)
        _refuse_stranger(running, successor, trust_new_key)
        # The floor rises only when the successor is used. Else an interruption would lock the old suite out.
        check_trust(successor, trust_new_key=trust_new_key, allow_downgrade=allow_downgrade, remember=False)
        if successor.manifest != running.manifest:
            with _lock():
                _stage(running, found, successor, progress)
            finish_update(root)
            check_trust(successor, trust_new_key=trust_new_key, allow_downgrade=True, remember=True)
            _starts(root)  # the new program clears the old one's files away
    return Update(running.manifest, successor.manifest)


def finish_update(root: Path) -> bool:
    """Move a staged update into place. True if that changed the programs, so that the caller must restart."""
    staged = root / UPDATE
    with _lock():
        pending = [path for path in folder_files(staged) if path != _OBSOLETE]
        for path in sorted(pending, key=lambda path: ("/" not in path, path)):
            _put(staged / path, root / path, root / _TRASH)
        if not pending:
            _clear_away(root)
    return bool(pending)


def _lock() -> BaseFileLock:
    data_dir().mkdir(parents=True, exist_ok=True)
    return file_lock(data_dir() / "update.lock")


@contextmanager
def _newer_zip(running: Suite, cache: Cache, progress: Progress) -> Iterator[Path | None]:
    """The pointer is not signed. It only says where to look, and the zip must prove itself."""
    if not (address := running.manifest.update_url.rstrip("/")):
        raise D4rError("This d4r-suite has no update address.", id="update.no-address", remedy=_BY_HAND)
    name = pointer_name(running.manifest)
    page = transfer.read_page(transfer.Remote(f"{address}/{name}", name, _POINTER_LIMIT, _BY_HAND))
    match parse_json(page.data, name, _BY_HAND):
        case {"format": 1, "sequence": int(sequence), "file": str(file), "sha256": sha256} if as_digest(
            sha256
        ):
            remote = transfer.Remote(f"{address}/{quote(file)}", file, _ZIP_LIMIT, _BY_HAND)
        case _:
            raise D4rError(f"{address}/{name} names no release.", id="update.pointer", remedy=_BY_HAND)
    if sequence <= running.manifest.sequence:
        yield None
        return
    with cache.reserve(sha256, progress) as draft:
        transfer.download(remote, draft, sha256.lower(), progress)
        try:
            yield draft
        finally:
            draft.unlink()


def _refuse_stranger(running: Suite, successor: Verified, trust_new_key: bool) -> None:
    if successor.manifest.platform != running.manifest.platform:
        raise D4rError(
            f"The update is for {successor.manifest.platform}, and this is {running.manifest.platform}.",
            id="update.platform",
            remedy="Download the zip for this system.",
        )
    if not (trust_new_key or (running.signer and successor.signer == running.signer)):
        raise D4rError(
            f"The update is {successor.summary}, and this is {running.summary}, so nothing shows that one "
            "publisher made both.",
            id="suite.other-signer",
            remedy="If its publisher confirms the change, add --trust-new-key.",
        )


def _stage(running: Suite, archive: Path, successor: Verified, progress: Progress) -> None:
    root, draft = running.root, running.root / _DRAFT
    ours = {*running.manifest.files, MANIFEST, SIGNATURE, SIGNER}
    shutil.rmtree(draft, ignore_errors=True)
    try:
        _unpack(archive, draft, successor.manifest, progress)
        files = folder_files(draft)
        if verify_files(files, progress=progress) != successor:
            raise D4rError(f"{archive} changed while it was read.", id="suite.altered", remedy="Try again.")
        if not _starts(draft):
            raise D4rError(
                f"{successor.summary} does not start on this machine, so the update was not made.",
                id="update.does-not-start",
                remedy="Tell its publisher, and keep using this version.",
            )
        for path in files:
            if (root / path).is_file() and hash_file(root / path) == hash_file(draft / path):
                (draft / path).unlink()
            elif path not in ours and os.path.lexists(root / path):
                raise D4rError(
                    f"The update needs the place of {root / path}, which is not part of d4r-suite.",
                    id="update.in-the-way",
                    remedy="Move that file elsewhere, then try again.",
                )
        atomic.write_atomically(draft / _OBSOLETE, json.dumps(sorted(ours - files.keys())).encode())
        atomic.replace(draft, root / UPDATE)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _unpack(archive: Path, folder: Path, manifest: SuiteManifest, progress: Progress) -> None:
    with open_zip(archive) as members:
        contents = dict(members)
        paths = [
            path for path in (*manifest.files, MANIFEST, SIGNATURE, SIGNER) if f"{PRODUCT}/{path}" in contents
        ]
        advance = counter(progress, "Unpacking the update", len(paths))
        for path in paths:
            with atomic.replacing(folder / path) as file:
                file.writelines(contents[f"{PRODUCT}/{path}"].chunks())
            if path in manifest.files and manifest.files[path].executable:
                (folder / path).chmod(0o755)
            advance(1)


def _starts(folder: Path) -> bool:
    program = folder / f"d4r-install{'.exe' if sys.platform == 'win32' else ''}"
    with players_environment() as environment, contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(
            [program, "--version"], env=environment, input=b"", capture_output=True, timeout=300, check=True
        )
        return True
    return False


def _put(new: Path, place: Path, trash: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.replace(new, place)
    except PermissionError:
        # Windows replaces no running program, but lets it move. Should we die between the two moves,
        # install.bat makes the second.
        _throw_away(place, trash)
        atomic.replace(new, place)


def _throw_away(path: Path, trash: Path) -> None:
    trash.mkdir(exist_ok=True)
    atomic.replace(path, trash / secrets.token_hex(6))


def _clear_away(root: Path) -> None:
    """Remove what only the earlier release had. What is in use stays in the trash until a later start."""
    listing = root / UPDATE / _OBSOLETE
    for path in json.loads(listing.read_bytes()) if listing.exists() else ():
        with contextlib.suppress(FileNotFoundError):
            _throw_away(root / path, root / _TRASH)
        with contextlib.suppress(OSError):
            os.removedirs((root / path).parent)
    for folder in (UPDATE, _DRAFT, _TRASH):
        shutil.rmtree(root / folder, ignore_errors=True)
