"""Decides whether a folder or an archive may be published."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step, silent
from d4r_installer.packaging.audit_rules import RULES, is_code_object
from d4r_installer.packaging.members import Member, members
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import ACCURACY_MARKER
from d4r_kernels.targets import Mode

_TARGET = r"(gfx\d[0-9a-f]{2,3})"
_IN_FOLDER_NAME = re.compile(rf"(?:^|/){_TARGET}(?:-[\w-]+)?(?=/)", re.IGNORECASE)
_IN_FILE_NAME = re.compile(rf"[_-]{_TARGET}\.\w+$", re.IGNORECASE)


class Objection(NamedTuple):
    path: str
    rule: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


class Audit(NamedTuple):
    files: int
    objections: list[Objection]


class _Kernel(NamedTuple):
    """What is kept of a code object until its whole folder has been seen."""

    path: str
    target: str
    mode: Mode | None


def audit(path: Path, *, allow_derived_kernels: bool = False, progress: Progress = silent) -> Audit:
    """Look at every file, inside archives too, and list all that is wrong."""
    rules = {
        name: rule for name, rule in RULES.items() if name != "derived-kernel" or not allow_derived_kernels
    }
    objections: list[Objection] = []
    sets: dict[str, list[_Kernel]] = defaultdict(list)
    marked = set()
    count = 0
    for count, member in enumerate(members(path), 1):
        progress(Step("Auditing", count, None))
        objections += [
            Objection(member.path, name, why) for name, rule in rules.items() if (why := rule(member))
        ]
        folder = member.path.rpartition("/")[0]
        if member.name.lower() == ACCURACY_MARKER:
            marked.add(folder)
        elif is_code_object(member) or member.name.lower().endswith(".hsaco"):
            try:
                sets[folder].append(_kernel(member))
            except D4rError:
                objections.append(Objection(member.path, "wrong-target", "is not a sound GPU code object"))
    progress(Step("Auditing", count, count))
    for folder, kernels in sets.items():
        objections += _misfits(kernels, "accuracy" if folder in marked else "fast")
    return Audit(count, sorted(set(objections)))


def _kernel(member: Member) -> _Kernel:
    code = read_code_object(member.data, member.path)
    return _Kernel(member.path, code.built_for, code.mode)


def _misfits(kernels: list[_Kernel], mode: Mode) -> Iterator[Objection]:
    """What is wrong with one folder's objects. `mode` is what its marker, or the lack of one, declares."""
    unlabelled = [kernel for kernel in kernels if not _labelled_target(kernel.path)]
    for kernel in kernels:
        label = _labelled_target(kernel.path)
        if label and label != kernel.target:
            yield Objection(kernel.path, "wrong-target", f"is built for {kernel.target}, not for {label}")
        elif not label and kernel.target != unlabelled[0].target:
            reason = f"is built for {kernel.target}, but {unlabelled[0].path} for {unlabelled[0].target}"
            yield Objection(kernel.path, "mixed-set", reason)
        if kernel.mode not in (None, mode):
            yield Objection(kernel.path, "mixed-set", f"uses {kernel.mode} arithmetic in a set marked {mode}")
        elif kernel.mode is None and any(other.mode for other in kernels):
            yield Objection(kernel.path, "mixed-set", "declares no arithmetic, unlike the others in its set")


def _labelled_target(path: str) -> str | None:
    """The target that a file's name claims, or else the nearest folder's."""
    labels = _IN_FILE_NAME.findall(path) or _IN_FOLDER_NAME.findall(path)
    return labels[-1].lower() if labels else None
