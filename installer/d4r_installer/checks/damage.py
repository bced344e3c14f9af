"""Hashes an install once, for every check and for a repair."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_installer.settings.installation import Installation
from d4r_installer.sources.releases.manifests import manifests_in
from d4r_installer.sources.releases.membership import DEFAULT_PROXY
from d4r_installer.transaction import Digest, Receipt, drift, hash_files
from d4r_runtime.kinds import INI, OPTISCALER_INI


class Damage(NamedTuple):
    path: str  # from the exe's folder
    kind: Literal["missing", "changed"]


@dataclass
class Survey:
    damage: list[Damage] = field(default_factory=list)
    wanted: dict[str, Digest] = field(default_factory=dict)  # of each hashed file, by lower-case path
    never_shipped: list[str] = field(default_factory=list)
    manifest_error: str | None = None

    def at(self, path: str) -> Damage | None:
        return next((damage for damage in self.damage if damage.path.lower() == path.lower()), None)

    def under(self, folder: str) -> bool:
        return any(damage.path.lower().startswith(f"{folder.lower()}/") for damage in self.damage)


def survey(install: Installation, progress: Progress) -> Survey:
    found = Survey()
    if install.receipt:
        _add_receipt(found, install, install.receipt, progress)
    if install.package and not install.from_archive:
        _add_manifests(found, install, progress)
    for name in install.package.required if install.package else ():
        path = install.relative(name)
        if install.find(name) or found.at(path):
            continue
        if install.from_archive:
            found.never_shipped.append(path)
        else:
            found.damage.append(Damage(path, "missing"))
    return found


def _add_receipt(found: Survey, install: Installation, receipt: Receipt, progress: Progress) -> None:
    # A file that we only renamed, such as a chained ReShade, is its owner's to update or delete.
    renamed = {path.lower() for path in install.record.moved} if install.record else set()
    for path, entry in receipt.files.items():
        if entry.digest and not entry.editable and path.key not in renamed:
            found.wanted[path.key] = entry.digest
    for path, kind, _, _, _ in drift(install.folder, receipt, progress):
        if kind in ("missing", "changed") and path.key not in renamed:
            found.damage.append(Damage(str(path), "missing" if kind == "missing" else "changed"))


def _add_manifests(found: Survey, install: Installation, progress: Progress) -> None:
    """Hash what the package lists and no receipt does."""
    try:
        manifests = manifests_in(install.root)
    except D4rError as error:
        found.manifest_error = str(error)
        return
    known = {path.key for path in install.receipt.files} if install.receipt else set()
    known |= {install.relative(name).lower() for name in (INI, OPTISCALER_INI)}
    listed = {
        name: digest
        for manifest in manifests.values()
        for name, digest in manifest.digests.items()
        if install.relative(name).lower() not in known
    }
    if install.managed:
        listed.pop(DEFAULT_PROXY, None)  # the receipt has it, under whatever name
    paths = {name: path for name in listed if (path := install.find(name)) and path.is_file()}
    digests = hash_files(paths.values(), progress)
    for name, wanted in listed.items():
        found.wanted[install.relative(name).lower()] = wanted
        if name not in paths or digests[paths[name]] != wanted:
            found.damage.append(Damage(install.relative(name), "changed" if name in paths else "missing"))
