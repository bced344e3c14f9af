"""A package's files on disk: alone in a folder, or unpacked among a game's."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.sources.releases import limits, membership
from d4r_installer.sources.releases.manifests import OPTISCALER, PACKAGE, Manifest, manifests_in
from d4r_installer.sources.releases.membership import DEFAULT_PROXY, PROXY_NAMES
from d4r_installer.transaction.content import Content, from_file, hash_file
from d4r_installer.transaction.names import MAX_DEPTH, STATE_FOLDER
from d4r_runtime.kinds import Kind, kind_in

MAX_WRAPPERS = 3


def package_root(folder: Path) -> Path | None:
    """The folder itself, its parent if it is the `d4r` folder, or the one folder that it wraps."""
    if not kind_in(folder) and folder.name.lower() == "d4r" and kind_in(folder.parent):
        return folder.parent
    for _ in range(MAX_WRAPPERS + 1):
        if kind_in(folder):
            return folder
        inner = [path for path in folder.iterdir() if path.is_dir() and not membership.is_litter(path.name)]
        if len(inner) != 1:
            break
        folder = inner[0]
    return None


def is_game(folder: Path) -> bool:
    """No package has a program at its root, and only a game has an install record."""
    return any(name.lower().endswith(".exe") or name == STATE_FOLDER for name in os.listdir(folder))


def candidates(root: Path, manifests: Mapping[str, Manifest]) -> list[str]:
    """The files at the root and in the package's folders, and any that a manifest lists elsewhere."""
    names = []
    for name in _walk(root, ""):
        names.append(name)
        if len(names) > limits.MEMBERS:
            raise _no_release(f"{root} holds more than {limits.MEMBERS:,} files")
    known = {name.lower() for name in names}
    listed = {
        name for manifest in manifests.values() for name in manifest.digests if name.lower() not in known
    }
    return names + [
        path.relative_to(root).as_posix() for name in sorted(listed) if (path := find(root, name))
    ]


def content_at(root: Path, name: str) -> Content:
    """One of a package's files."""
    path = root / name
    if path.is_symlink() or not path.is_file():
        raise _no_release(f"{path} is a link or a special file")
    return from_file(path)


def select_in_game(
    root: Path, kind: Kind, names: list[str], manifests: Mapping[str, Manifest]
) -> tuple[list[str], str | None]:
    """The names that are the package's, and the one among them that OptiScaler's DLL has been given."""
    listed = {
        name.lower(): digest for manifest in manifests.values() for name, digest in manifest.digests.items()
    }
    shim = find(root, "d4r/nvngx.dll") or find(root, "d4r/_nvngx.dll")
    package_time = shim.stat().st_mtime if shim else None

    def is_copy_of(shipped: str, name: str) -> bool:
        if kind.addon or (root / name).is_symlink() or not (root / name).is_file():
            return False
        if shipped in listed:
            return hash_file(root / name) == listed[shipped]
        return PACKAGE not in manifests and membership.came_with_package(
            shipped, content_at(root, name), package_time
        )

    def belongs(name: str) -> bool:
        if membership.is_shared(name):
            return is_copy_of(name.lower(), name)
        if name.lower() in listed or name.lower() in manifests:
            return True
        if PACKAGE in manifests or membership.is_leftover(name):
            return False
        if OPTISCALER in manifests or kind.addon or not membership.is_optiscalers(name):
            return membership.is_own(name)
        # Early packages have no OptiScaler folder, so one that is there may be the player's own.
        return "/" not in name or package_time in (None, (root / name).lstat().st_mtime)

    proxies = (name for proxy in PROXY_NAMES for name in names if name.lower() == proxy.lower())
    proxy = next((name for name in proxies if is_copy_of(DEFAULT_PROXY, name)), None)
    ours = [name for name in names if name == proxy or (name.lower() != DEFAULT_PROXY and belongs(name))]
    # Unpacking over an install can leave two spellings of a name. The package's own is the newer copy.
    exact = {name for manifest in manifests.values() for name in manifest.digests}
    ours.sort(key=lambda name: (name in exact, name.islower()))
    return sorted({name.lower(): name for name in ours}.values()), proxy


def remains_in_game(root: Path, kind: Kind) -> list[str]:
    """What is certainly a package's, in a game where the package is no longer whole."""
    manifests: Mapping[str, Manifest] = {}
    with contextlib.suppress(D4rError):
        manifests = manifests_in(root)
    digests = {digest for manifest in manifests.values() for digest in manifest.digests.values()}
    chosen, _ = select_in_game(root, kind, candidates(root, manifests), manifests)
    files = {name: root / name for name in chosen if (root / name).is_file()}
    times = {file.stat().st_mtime for name, file in files.items() if membership.is_own(name)}
    return [
        name
        for name, file in files.items()
        if not membership.is_optiscalers(name) or file.stat().st_mtime in times or hash_file(file) in digests
    ]


def _walk(folder: Path, prefix: str) -> Iterator[str]:
    if prefix.count("/") > MAX_DEPTH:
        raise _no_release(f"{folder} is more than {MAX_DEPTH} folders deep")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        name = prefix + entry.name
        if entry.is_symlink() and name.lower() == "d4r":
            raise _no_release(f"{entry.path} is a link")
        if not entry.is_dir(follow_symlinks=False):
            yield name
        elif (prefix or name.lower() in membership.PACKAGE_FOLDERS) and not membership.is_leftover(
            f"{name}/"
        ):
            yield from _walk(Path(entry.path), f"{name}/")


def _no_release(fault: str) -> D4rError:
    message = f"{fault}, unlike anything in a d4r release."
    return D4rError(message, id="release.unreadable", remedy="Give the release's zip.")
