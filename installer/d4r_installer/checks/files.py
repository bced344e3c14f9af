"""The installed files against the receipt, or against the package's own manifests."""

import os
from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_base.paths import find, spellings
from d4r_installer.checks.damage import Damage
from d4r_installer.checks.finding import REPAIR, Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection, mentions
from d4r_installer.sources.releases.membership import WINE_DIRECT3D_WORDS
from d4r_kernels.codeobject import read_code_object
from d4r_runtime.kinds import DIRECT3D, INI, RUNTIME

_DAY = 24 * 60 * 60


def integrity(install: Inspection) -> Iterator[Finding]:
    """The proxy and the vendors' DLLs have checks of their own, which can say more."""
    survey = install.survey
    if survey.manifest_error:
        yield problem(
            "manifest.unreadable", survey.manifest_error, "Install the release again with --release."
        )
    elsewhere = {path.lower() for path in (*install.dll_paths.values(), install.proxy_name)}
    for damage in survey.damage:
        if damage.path.lower() in elsewhere:
            continue
        remedy = _remedy(install, damage.path)
        if damage.kind == "missing":
            yield problem("file.missing", f"{damage.path} is missing.", remedy, damage.path)
        else:
            yield problem("file.changed", _describe_change(install, damage), remedy, damage.path)
    for path in survey.never_shipped:
        message = f"The release came without {path}, which such a package usually has."
        yield note("file.not-shipped", message, "If DLSS does not start, install another release.", path)
    if survey.wanted and not survey.damage:
        yield ok("file.intact", f"{len(survey.wanted):,} files have the right hashes")


def letter_case(install: Inspection) -> Iterator[Finding]:
    """Wine takes two spellings for one name, and loads either."""
    for name in (*DIRECT3D, install.proxy_name):
        if len(found := spellings(install.folder, name)) > 1:
            names = " and ".join(path.name for path in found)
            message = f"{names} are one name to the game, which may load either."
            remedy = REPAIR if install.managed else "Keep d4r's, and move the other out of the folder."
            yield problem("file.case-clash", message, remedy, found[0].name)


def direct3d(install: Inspection) -> Iterator[Finding]:
    """d4r's Linux packages need their own Direct3D 12, and it cannot work on Windows."""
    present = [path for name in DIRECT3D if (path := find(install.folder, name))]
    if install.kind.system == "windows":
        for path in present:
            if mentions(path, *WINE_DIRECT3D_WORDS):
                message = f"{path.name} is Wine's Direct3D, left from Linux, and keeps DLSS from starting."
                yield problem("d3d12.from-linux", message, "Move it out of the game's folder.", path.name)
    elif (matched := install.kind.matched) and not install.managed:
        foreign = [path for path in present if not mentions(path, b"vkd3d")]
        for path in foreign:
            message = f"{path.name} is not d4r's build of vkd3d-proton. A game update may have replaced it."
            yield problem("d3d12.foreign", message, install.release_remedy, path.name)
        # With no hashes to go by, the one timestamp that a release gives all its files tells releases apart.
        times = [os.path.getmtime(path) for name in matched if (path := install.find(name))]
        if times and not foreign and max(times) - min(times) > _DAY:
            message = f"{', '.join(matched)} must be of one release, but their dates differ."
            yield note("d3d12.mixed", message, "Install the release again with --release.")


def _remedy(install: Inspection, name: str) -> str:
    path = install.package_path(name)
    if path.lower() == INI or path.lower().startswith(f"{RUNTIME}/"):
        return REPAIR
    return "Run `d4r-install --engine-only`." if path in install.model_files else install.release_remedy


def _describe_change(install: Inspection, damage: Damage) -> str:
    path = install.folder / damage.path
    if not path.is_file() or path.is_symlink():
        return f"{damage.path} is no longer a plain file."
    if damage.path.endswith(".hsaco"):
        try:
            built_for = read_code_object(path.read_bytes(), path.name).built_for
        except D4rError:
            return f"{damage.path} is damaged: it is no longer a code object."
        return f"{damage.path} is not the release's file. The one there now is built for {built_for}."
    cause = "" if "/" in damage.path else " A game update or another mod may have replaced it."
    return f"{damage.path} is not the file that was installed: its hash differs.{cause}"
