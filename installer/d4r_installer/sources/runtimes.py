"""The frozen `d4r-run`, kept once for each user and version. A game holds only a launcher for it."""

import json
import shutil
from pathlib import Path

from d4r_base.atomic import file_lock, write_atomically
from d4r_base.progress import Progress, counter, silent
from d4r_base.userdirs import data_dir
from d4r_installer.sources.releases.suite import Suite, folder_files
from d4r_installer.sources.workshop import write_files
from d4r_installer.transaction.content import hash_bytes, hash_files

_LISTING = "files-1.json"


def runtime_folder(suite: Suite) -> Path:
    """Where this suite's runtime is kept. The name ends with the hash of its list of files."""
    return _home() / f"{suite.manifest.version}-{hash_bytes(_listing(suite))[:12]}"


def runtime_folders() -> list[Path]:
    """Every copy that we have made for this user."""
    return [folder for folder in _home().glob("*") if _own_listing(folder)]


def is_whole(folder: Path) -> bool:
    """Whether a copy has exactly the files that its name promises."""
    if not (listing := _own_listing(folder)):
        return False
    try:
        present = {name: folder / name for name in folder_files(folder) if name != _LISTING}
        digests = hash_files(present.values())
    except OSError:
        return False
    found = {name: digests[path] for name, path in present.items()}
    return bool(json.loads(listing) == found)


def keep_runtime(suite: Suite, progress: Progress = silent) -> None:
    """Make the suite's copy whole. Its list comes first, so that an interrupted copy is known as ours."""
    folder = runtime_folder(suite)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(data_dir() / "runtimes.lock"):
        if is_whole(folder):
            return
        done = counter(progress, "Copying the runtime", 1)
        shutil.rmtree(folder, ignore_errors=True)
        write_atomically(folder / _LISTING, _listing(suite))
        write_files(folder, suite.runtime_files())
        done(1)


def _own_listing(folder: Path) -> bytes | None:
    """A folder's list of files, if it is the one that the folder is named after."""
    try:
        listing = (folder / _LISTING).read_bytes()
    except OSError:
        return None
    return listing if folder.name.endswith(f"-{hash_bytes(listing)[:12]}") else None


def _home() -> Path:
    return data_dir().absolute() / "runtimes"


def _listing(suite: Suite) -> bytes:
    return json.dumps({name: file.digest for name, file in sorted(suite.runtime_files().items())}).encode()
