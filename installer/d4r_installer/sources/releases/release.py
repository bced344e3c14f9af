"""Opens a release: a `Release` exists only once everything that can be checked up front has passed.

What is left, CRCs and promised hashes, is checked while each file is staged, which is still before
the first change to a game. That way a package is inflated once.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_base.wording import first_few, printable
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.releases import folders, membership
from d4r_installer.sources.releases.archive import open_zip
from d4r_installer.sources.releases.limits import check_names
from d4r_installer.sources.releases.manifests import PACKAGE, Manifest, manifests_in, read_manifests
from d4r_installer.sources.releases.pins import DLL_PINS, Overrides, resolve_pins
from d4r_installer.sources.releases.text import decode, listed_digest, read_small, read_small_file
from d4r_installer.transaction.content import Content, Digest, hash_bytes, hash_file
from d4r_runtime.game import with_layout
from d4r_runtime.kinds import INI, OPTISCALER_INI, Kind, Role, is_ini, kind_in, recognise

ReleaseForm = Literal["zip", "folder", "unpacked"]

UNKNOWN_VERSION = "unknown"

_NO_OVERRIDES: Overrides = MappingProxyType({})
_TITLE = re.compile(r"^d4r ([A-Za-z0-9._+-]+)(?: \(native Windows\))?:", re.MULTILINE)
_LOOKALIKES = {
    "windows-game.ps1": "It is a developer's package for one GPU.",
    "D4R_OPTISCALER_UPGRADE.txt": "It only updates OptiScaler in an install, as every newer release does.",
    "d4r-suite/manifest.json": "It is a release of this installer: unpack it, and run its install script.",
}


@dataclass(frozen=True)
class Release:
    """One of upstream's packages, open for reading."""

    kind: Kind
    source: Path
    form: ReleaseForm
    files: Mapping[str, Content]  # by path from the package root
    fingerprint: Digest = ""  # tells this package from others without reading all of it
    version: str = UNKNOWN_VERSION
    pins: Mapping[Role, Pin] = field(default_factory=dict)  # not for a file that the package bundles
    proxy: str | None = None  # OptiScaler's DLL among the files
    verified: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def _folded(self) -> dict[str, Content]:
        return {name.lower(): content for name, content in self.files.items()}

    def find(self, path: str) -> Content | None:
        """A file, in any letter case."""
        return self._folded.get(path.lower())

    def offers(self, role: Role) -> bool:
        """Whether it pins or bundles one of the vendors' DLLs."""
        return role in self.pins or self.find(self.kind.destinations[role]) is not None

    def read(self, path: str) -> bytes | None:
        """A small file's verified bytes."""
        if not (content := self.find(path)):
            return None
        data = read_small(content, f"{path} in {self.source}")
        if content.digest not in (None, hash_bytes(data)):
            raise _incomplete(
                self.source, self.form, [f"{path} does not have the hash that its manifest lists"]
            )
        return data

    def under(self, folder: str) -> dict[str, Content]:
        """The files below a folder, by their paths from it."""
        prefix = f"{folder.lower()}/"
        return {
            name[len(prefix) :]: file for name, file in self.files.items() if name.lower().startswith(prefix)
        }


@contextmanager
def open_release(path: Path, overrides: Overrides = _NO_OVERRIDES) -> Iterator[Release]:
    """The release in a zip or a folder. Its files can be read until the block ends."""
    path = path.absolute()
    if path.is_dir():
        if not (root := folders.package_root(path)):
            raise _unknown(path, [entry.name for entry in path.iterdir()])
        yield _from_folder(root, "unpacked" if folders.is_game(root) else "folder", overrides)
    elif path.is_file():
        with open_zip(path) as members:
            yield _from_zip(path, members, overrides)
    else:
        state = "is neither a file nor a folder" if path.exists() else "does not exist"
        raise D4rError(
            f"The release {path} {state}.",
            id="release.missing",
            remedy="Give a d4r release's zip, or its folder.",
        )


def unpacked_release(root: Path, overrides: Overrides = _NO_OVERRIDES) -> Release | None:
    """The package that someone unpacked into a game, without any file of the game's or the player's."""
    return _from_folder(root.absolute(), "unpacked", overrides) if kind_in(root) else None


def _from_zip(path: Path, members: list[tuple[str, Content]], overrides: Overrides) -> Release:
    verified = ("zip CRCs", *_check_checksum_file(path))
    members = [(name, content) for name, content in members if not membership.is_litter(name)]
    check_names((name for name, _ in members), str(path))
    kind, files = _unwrap(path, dict(members))
    manifests = read_manifests(Release(kind, path, "zip", files).read, str(path))
    listed = _listed(manifests)
    names = [name for name in files if name.lower() in listed or not membership.is_leftover(name)]
    if PACKAGE in manifests and (extra := [name for name in names if name.lower() not in listed]):
        raise _incomplete(path, "zip", [f"{name} is not listed in {PACKAGE}" for name in extra])
    draft = Release(kind, path, "zip", {name: files[name] for name in names}, verified=verified)
    return _complete(draft, manifests, overrides)


def _unwrap(path: Path, files: dict[str, Content]) -> tuple[Kind, dict[str, Content]]:
    """Zipping an unpacked release again puts it all into one folder."""
    inner = files
    for _ in range(folders.MAX_WRAPPERS + 1):
        if kind := recognise({name.lower() for name in inner}.__contains__):
            return kind, inner
        if len({name.partition("/")[0] for name in inner if "/" in name}) != 1:
            break
        inner = {name.partition("/")[2]: content for name, content in inner.items() if "/" in name}
    raise _unknown(path, files)


def _check_checksum_file(path: Path) -> list[str]:
    beside = find(path.parent, f"{path.name}.sha256") or find(path.parent, f"{path.stem}.sha256")
    if not beside:
        return []
    stated = listed_digest(read_small_file(beside), path.name)
    if not stated:
        raise D4rError(
            f"{beside} holds no SHA-256 for {path.name}.",
            id="release.checksum",
            remedy="Download it again, or delete it.",
        )
    if (found := hash_file(path)) != stated:
        raise D4rError(
            f"{path} has SHA-256 {found}, but {beside.name} says {stated}.",
            id="release.checksum",
            remedy="Download both again.",
        )
    return [beside.name]


def _from_folder(root: Path, form: ReleaseForm, overrides: Overrides) -> Release:
    kind = kind_in(root)
    if not kind:
        raise _unknown(root, [])
    manifests = manifests_in(root)
    names = [name for name in folders.candidates(root, manifests) if not membership.is_litter(name)]
    listed, proxy, notes = _listed(manifests), None, []
    if form == "unpacked":
        chosen, proxy = folders.select_in_game(root, kind, names, manifests)
        if not proxy and not kind.addon:
            notes.append(
                f"The release in {root} has lost its {membership.DEFAULT_PROXY}, without which the game "
                "does not load d4r. Give the release's zip."
            )
    else:
        usable = [name for name in names if name.lower() in listed or not membership.is_leftover(name)]
        chosen = [
            name
            for name in usable
            if name.lower() in listed or (PACKAGE not in manifests and membership.fits_a_package(name))
        ]
        if strays := sorted(set(usable) - set(chosen)):
            notes.append(f"Not part of the release in {root}, and left out: {first_few(strays, 10)}.")
    check_names(chosen, str(root))
    files = {name: folders.content_at(root, name) for name in chosen}
    return _complete(Release(kind, root, form, files, proxy=proxy, notes=tuple(notes)), manifests, overrides)


def _complete(draft: Release, manifests: Mapping[str, Manifest], overrides: Overrides) -> Release:
    release = replace(draft, files=_promise_digests(draft, manifests))
    required = [name for name in (INI, PACKAGE, DLL_PINS) if name in release.kind.required]
    if release.form != "unpacked" and (absent := [name for name in required if release.read(name) is None]):
        raise _incomplete(release.source, release.form, [f"{name} is missing" for name in absent])
    kind = with_layout(release.kind, release.read(OPTISCALER_INI) or b"")
    pins = resolve_pins(kind, release.read, overrides, release.read(INI))
    return replace(
        release,
        kind=kind,
        fingerprint=_fingerprint(release),
        version=_version(release, manifests.get(PACKAGE)),
        pins={role: pin for role, pin in pins.items() if not release.find(kind.destinations[role])},
        proxy=release.proxy
        or next((name for name in release.files if name.lower() == membership.DEFAULT_PROXY), None),
        verified=(*release.verified, *(path.rpartition("/")[2] for path in manifests)),
    )


def _promise_digests(release: Release, manifests: Mapping[str, Manifest]) -> dict[str, Content]:
    promised: dict[str, Digest] = {}
    faults = []
    for manifest in manifests.values():
        for name, digest in manifest.digests.items():
            if release.form != "zip" and is_ini(name):
                continue
            if promised.setdefault(name.lower(), digest) != digest:
                faults.append(f"the manifests disagree about {name}")
            # In a game, a name that others use too may have been renamed or patched over.
            elif not release.find(name) and not (release.form == "unpacked" and membership.is_shared(name)):
                faults.append(f"{name} is missing")
    files = {
        name: replace(content, digest=promised.get(name.lower())) for name, content in release.files.items()
    }
    if release.form == "unpacked":
        # These files are adopted where they lie, so no staging would check them.
        faults += [
            f"{name} does not have the hash that its manifest lists"
            for name, content in files.items()
            if content.digest and hash_file(release.source / name) != content.digest
        ]
    if faults:
        raise _incomplete(release.source, release.form, faults)
    return files


def _listed(manifests: Mapping[str, Manifest]) -> set[str]:
    return {name.lower() for manifest in manifests.values() for name in (manifest.path, *manifest.digests)}


def _version(release: Release, package: Manifest | None) -> str:
    if package:
        commit = package.document.get("packageCommit")
        is_commit = isinstance(commit, str) and re.fullmatch(r"[0-9a-fA-F]{40}", commit)
        return (str(commit).lower() if is_commit else hash_bytes(release.read(PACKAGE) or b""))[:12]
    for name in ("d4r/source/SOURCES.txt", "D4R_README.txt"):
        if title := _TITLE.search(decode(release.read(name) or b"")[:4096]):
            return title[1]
    return UNKNOWN_VERSION


def _fingerprint(release: Release) -> Digest:
    rows = [(name, file.size, file.digest) for name, file in release.files.items() if not is_ini(name)]
    return hash_bytes(ascii((sorted(rows), release.read("d4r/source/SOURCES.txt"))).encode())


def _unknown(path: Path, names: Iterable[str]) -> D4rError:
    hint = next((_LOOKALIKES[name] for name in names if name in _LOOKALIKES), "It lacks d4r's libraries.")
    return D4rError(
        f"{path} is not a d4r release. {hint}",
        id="release.unknown",
        remedy="Releases are at https://github.com/countervolts/d4r/releases.",
    )


def _incomplete(source: Path, form: ReleaseForm, faults: list[str]) -> D4rError:
    remedy = "Download it again." if form == "zip" else "Unpack it again, or give its zip."
    return D4rError(
        f"The release in {source} is damaged: {printable(first_few(faults, 10, '; '))}.",
        id="release.damaged",
        remedy=remedy,
    )
