"""The GPU, and the kernel set that the settings select for it."""

import re
from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_installer.checks.finding import Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.settings.shortfalls import kernels_in_use, served_targets
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import Target
from d4r_runtime.gpu.selection import SET_MANIFEST, KernelSet

_RECORD = re.compile(rb"^\s*(\w+)[ \t]+[0-9a-fA-F]+\b", re.MULTILINE)
_SHORTFALLS = {"off": "kernels.off", "missing": "kernels.missing", "invalid": "kernels.invalid"}
_HIP_TESTED = "gfx1201"


def gpu(install: Inspection) -> Iterator[Finding]:
    detection, target = install.detection, install.target
    for text in detection.notes:
        yield note("gpu.driver", text)
    if detection.chosen:
        picked = next((gpu for gpu in (detection.chosen, *detection.gpus) if gpu.target == target), None)
        others = ", ".join(str(gpu) for gpu in detection.gpus if gpu is not picked)
        if others:
            checked = picked or (target and target.name)
            message = f"Checked for {checked}, not {others}. The game uses whichever GPU it renders on."
            yield note("gpu.several", message, "Install with --gfx if that is the other one.")
        else:
            yield ok("gpu.found", str(picked))
    elif detection.gpus:
        message = f"This machine has {detection.describe()}."
        yield problem("gpu.unsupported", message, "d4r needs a Radeon of RDNA2 or later.")
    else:
        effect = f"the kernels were checked for {target.name}" if target else "no kernel set was selected"
        yield note("gpu.none", f"No Radeon was found, so {effect}.", "If there is one, check its driver.")


def kernel_set(install: Inspection) -> Iterator[Finding]:
    if install.survey.under(install.kernel_folder):
        return  # a damaged file has its own finding, and a repair
    if not install.target:
        yield from _any_broken_set(install)
        return
    used = kernels_in_use(install, install.target)
    if not isinstance(used, KernelSet):
        report = problem if used.serious else note
        yield report(_SHORTFALLS[used.kind], used.message, used.remedy, install.kernel_folder)
        return
    findings = list(_manifest(install, used)) if install.package else []
    if install.package and install.package.per_gpu:
        findings += _per_gpu_files(install, install.target)
    yield from findings
    if all(finding.severity != "problem" for finding in findings):
        yield ok("kernels.selected", f"Kernels: {used}", install.name_of(used.directory))


def _any_broken_set(install: Inspection) -> Iterator[Finding]:
    """With no GPU to select for, and no receipt to vouch for the files, every set is looked at."""
    for target in () if install.from_archive else served_targets(install):
        used = kernels_in_use(install, target)
        if not isinstance(used, KernelSet) and used.kind == "invalid":
            yield problem("kernels.invalid", used.message, used.remedy, install.kernel_folder)


def _manifest(install: Inspection, used: KernelSet) -> Iterator[Finding]:
    """The game serves an object only under a name that the folder's manifest lists."""
    path = next((path for path in used.directory.iterdir() if path.name.lower() == SET_MANIFEST), None)
    if path is None and used.mode == "accuracy":
        return  # such a set is served unchecked
    listed = {name.decode().lower() for name in _RECORD.findall(path.read_bytes())} if path else set()
    layers = [name for name in used.objects if name.startswith("dltss_pwin_") or name.endswith("_4x4")]
    if unlisted := [name for name in layers if name not in listed]:
        name = install.name_of(used.directory / SET_MANIFEST)
        state = f"does not list {unlisted[0]}" if path else "is missing"
        message = f"{name} {state}, so the game does not use {len(unlisted)} of the set's kernels."
        report = note if install.from_archive and install.kind.translates else problem
        yield report("kernels.unlisted", message, "Install an intact release.", name)


def _per_gpu_files(install: Inspection, target: Target) -> Iterator[Finding]:
    remedy = f"Install a release that is built for {target.name}."
    for name in (pattern.format(target.name) for pattern in install.kind.per_gpu):
        if install.survey.at(name):
            continue
        if not (path := install.find(name)):
            yield problem(
                "kernels.no-build", f"{name} is missing, so DLSS cannot start on this GPU.", remedy, name
            )
        elif name.endswith(".hsaco"):
            try:
                fits = read_code_object(path.read_bytes(), name).target == target
            except D4rError:
                fits = False
            if not fits:
                yield problem("kernels.invalid", f"{name} is no code object for {target.name}.", remedy, name)
    if target.name != _HIP_TESTED:
        yield note("gpu.little-tested", f"This package has had little or no testing on {target.name}.")
