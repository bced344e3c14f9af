"""The installed files against the receipt, or against the package's own manifests."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find, spellings
from d4r_base.wording import first_few
from d4r_installer.checks.findings import BUILD_MODELS, REPAIR, Finding, OwnRemedy, finding
from d4r_installer.installation import Installation, holds_word
from d4r_installer.sources import runtimes
from d4r_installer.sources.releases.manifests import manifests_in
from d4r_installer.sources.releases.membership import WINE_DIRECT3D_WORDS
from d4r_kernels.codeobject import read_code_object
from d4r_runtime.kinds import ADDON_ENTRY, DIRECT3D, HOST_SYSTEM, INI, RUNTIME

_MAX_PATH = 260
_DAY = 24 * 60 * 60


def release_remedy(have: Installation) -> OwnRemedy:
    """For damage to one of the release's own files."""
    if have.complete:
        return REPAIR
    return OwnRemedy("repair-from-zip", "Run `d4r-install --repair --release ZIP` with this release's zip.")


def integrity(have: Installation) -> Iterator[Finding]:
    """The proxy and the vendors' DLLs have checks of their own, which can say more."""
    elsewhere = {name.lower() for name in (*have.dlls.values(), have.proxy_name)}
    for name, state in have.damage.items():
        if name.lower() in elsewhere:
            continue
        if state == "missing":
            yield finding("file.missing", f"{name} is missing.", name, remedy=_remedy(have, name))
        else:
            yield finding("file.changed", _describe_change(have, name), name, remedy=_remedy(have, name))
    if have.tracked and not have.damage:
        yield finding("file.intact", f"{len(have.tracked):,} files are as they were installed")
    if have.complete:
        for name in map(have.name, have.kind.required):
            if not find(have.folder, name) and not have.damaged(name):
                message = f"The release came without {name}, which such a package usually has."
                yield finding("file.not-shipped", message, name)
    elif have.package:
        try:
            manifests_in(have.root)
        except D4rError as error:
            yield finding("manifest.unreadable", error.message)


def quarantine(have: Installation) -> Iterator[Finding]:
    """Scanners distrust libraries that hook a game, and would take a repaired one away again."""
    gone = [name for name, state in have.damage.items() if state == "missing"]
    programs = [name for name in gone if name.lower().endswith((".dll", ".exe", ".asi"))]
    if programs and HOST_SYSTEM == "windows":
        message = f"A virus scanner may have put {first_few(programs, 3)} into quarantine."
        yield finding("file.quarantined", message, programs[0])


def runtime_copy(have: Installation) -> Iterator[Finding]:
    """A frozen suite puts only a launcher into the game."""
    copy = have.choices.runtime_copy
    if copy and not runtimes.is_whole(Path(copy)):
        yield finding("runtime.gone", f"d4r-run starts the program in {copy}, which is gone or damaged.")


def letter_case(have: Installation) -> Iterator[Finding]:
    """Wine takes two spellings for one name, and loads either."""
    for name in (*DIRECT3D, have.proxy_name):
        if len(found := spellings(have.folder, name)) > 1:
            names = " and ".join(path.name for path in found)
            remedy = REPAIR if have.managed else "Keep d4r's, and move the other out of the folder."
            message = f"{names} are one name to the game, which may load either."
            yield finding("file.case-clash", message, found[0].name, remedy=remedy)


def direct3d(have: Installation) -> Iterator[Finding]:
    """d4r's Linux packages need their own Direct3D 12, and it cannot work on Windows."""
    if have.kind.system == "windows":
        for path in filter(None, (find(have.folder, name) for name in DIRECT3D)):
            if holds_word(path, *WINE_DIRECT3D_WORDS):
                message = f"{path.name} is Wine's Direct3D, left from Linux, and keeps DLSS from starting."
                yield finding("d3d12.from-linux", message, path.name)
    elif have.kind.matched and not have.managed:
        for name in have.foreign_direct3d:
            message = f"{name} is not d4r's build of vkd3d-proton. A game update may have replaced it."
            yield finding("d3d12.foreign", message, name, remedy=release_remedy(have))
        # With no hashes to go by, the one timestamp that a release gives all its files tells releases apart.
        times = [os.path.getmtime(path) for path in map(have.find, have.kind.matched) if path]
        if times and not have.foreign_direct3d and max(times) - min(times) > _DAY:
            names = ", ".join(have.kind.matched)
            yield finding("d3d12.mixed", f"{names} must be of one release, but their dates differ.")


def long_path(have: Installation) -> Iterator[Finding]:
    """The shim finds d4r.ini by its own path, in a buffer of Windows' classic size."""
    shim = next(filter(None, map(have.find, (ADDON_ENTRY, "d4r/nvngx.dll"))), None)
    length = len(f"Z:{shim}" if HOST_SYSTEM == "linux" else str(shim))
    if shim and length >= _MAX_PATH:
        message = f"The path of {have.name(shim)} has {length} characters, so it cannot find d4r.ini."
        yield finding("file.path-too-long", message, have.name(shim))


def _remedy(have: Installation, name: str) -> OwnRemedy:
    path = have.package_path(name).lower()
    if path == INI or path.startswith(f"{RUNTIME}/"):
        return REPAIR
    return BUILD_MODELS if name in have.models else release_remedy(have)


def _describe_change(have: Installation, name: str) -> str:
    path = have.folder / name
    if not path.is_file() or path.is_symlink():
        return f"{name} is no longer a plain file."
    if name.endswith(".hsaco"):
        try:
            built_for = read_code_object(path.read_bytes(), path.name).built_for
        except D4rError:
            return f"{name} is damaged: it is no longer a code object."
        return f"{name} is not the release's file. The one there now is built for {built_for}."
    cause = "" if "/" in name else " A game update or another mod may have replaced it."
    return f"{name} is not the file that was installed: its hash differs.{cause}"
