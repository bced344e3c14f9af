"""Finds the licence of each file that is frozen into a release, by asking whoever installed it."""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_installer.packaging.bundle import CHECKOUT, PACKAGES, package_folder
from d4r_installer.transaction.content import Content, from_file

_LICENCE_NAME = re.compile(r"(licen[cs]e|copying|notice)(?!.*\.pyc?$)", re.IGNORECASE)
_PUBLIC_DOMAIN = ("libsqlite",)  # and so shipped with no text


class Owner(NamedTuple):
    """A package, and the frozen files that came from it."""

    name: str
    version: str
    licences: dict[str, Path]  # by path within the package's folder of licences
    files: set[Path]


class Licences(NamedTuple):
    files: dict[str, Content]  # by path in the release
    versions: dict[str, str]
    unknown: list[str]


def find_licences(sources: Iterable[Path], ours: Path) -> Licences:
    """The licences of these files. Those under `ours` are products of the build."""
    own = [ours, *map(package_folder, PACKAGES)]
    left = {path for path in sources if path.is_absolute() and not any(map(path.is_relative_to, own))}
    # Every program starts with PyInstaller's loader.
    left.add(package_folder("PyInstaller") / "__init__.py")
    found = Licences({"licenses/d4r-suite/LICENSE": _text(own_licence())}, {}, [])
    for owners in (_wheels, _conda_packages, _python, _debian_packages):
        for owner in owners(left):
            if not owner.files & left:
                continue
            left -= owner.files
            found.versions[owner.name] = owner.version
            found.files.update(
                {f"licenses/{owner.name}/{name}": _text(file) for name, file in owner.licences.items()}
            )
            if not owner.licences and owner.name not in _PUBLIC_DOMAIN:
                found.unknown.append(owner.name)
    found.unknown.extend(sorted(str(path) for path in left))
    return found


def own_licence() -> Path:
    """Our licence: beside the source in a checkout, and in the wheel's metadata otherwise."""
    if (CHECKOUT / "pyproject.toml").exists():
        return CHECKOUT / "LICENSE"
    for file in importlib.metadata.files("d4r-suite") or ():
        if file.name == "LICENSE":
            return Path(str(file.locate()))
    raise D4rError("d4r-suite's own LICENSE is missing.", id="build.licence", remedy="Install it again.")


def _text(file: Path) -> Content:
    return replace(from_file(file), mode=0o644)


def _wheels(wanted: set[Path]) -> Iterator[Owner]:
    for package in importlib.metadata.distributions():
        files = {file: Path(str(file.locate())) for file in package.files or ()}
        licences = {
            # Shallow names, because Windows limits a path to 260 characters.
            "-".join(part for part in file.parts[1:][-3:] if part != "licenses") or file.name: path
            for file, path in files.items()
            if _LICENCE_NAME.match(file.name) and path.is_file()
        }
        yield Owner(package.name.lower(), package.version, licences, set(files.values()))


def _conda_packages(wanted: set[Path]) -> Iterator[Owner]:
    prefix = Path(sys.base_prefix)
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        folder = Path(package.get("extracted_package_dir", prefix), "info", "licenses")
        licences = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
        yield Owner(
            package["name"], package["version"], licences, {prefix / file for file in package["files"]}
        )


def _python(wanted: set[Path]) -> Iterator[Owner]:
    """A Python with a folder of its own. On Windows its licence covers the libraries that come with it."""
    prefix, library = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    if prefix != Path("/usr"):
        licences = {file.name: file for folder in (prefix, library) for file in folder.glob("LICENSE*.txt")}
        files = {path for path in wanted if path.is_relative_to(prefix) and "site-packages" not in path.parts}
        yield Owner("python", sys.version.split()[0], licences, files)


def _debian_packages(wanted: set[Path]) -> Iterator[Owner]:
    if not wanted or not shutil.which("dpkg-query"):
        return
    # dpkg knows a file by one of its spellings only, since /lib links to /usr/lib.
    spellings = {
        spelling: path
        for path in wanted
        for real in (str(path), str(path.resolve()))
        for spelling in (real, real.removeprefix("/usr"))
    }
    owned: dict[str, set[Path]] = {}
    for line in _dpkg("--search", *spellings).splitlines():
        package, _, file = line.partition(": ")
        if file in spellings and " " not in package:
            owned.setdefault(package, set()).add(spellings[file])
    for package, files in sorted(owned.items()):
        name = package.partition(":")[0]
        notice = Path("/usr/share/doc", name, "copyright")
        licences = {}
        if notice.is_file():
            cited = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text(errors="replace"))
            licences = {file.name: file for file in (notice, *map(Path, cited)) if file.is_file()}
        yield Owner(name, _dpkg("--show", "--showformat=${Version}", package), licences, files)


def _dpkg(*arguments: str) -> str:
    return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True).stdout
