"""Builds kernels: one, a preset's, or whole sets in upstream's folder scheme."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import Progress, counter, silent
from d4r_base.userdirs import kernel_cache_dir
from d4r_base.version import __version__
from d4r_kernels.cache import cache_path
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import ACCURACY_MARKER, ACCURACY_MARKER_CONTENT, KERNEL_NAMES, set_folder
from d4r_kernels.targets import MODES, Mode, Preset, Target
from d4r_kernels.toolchain import compile_source, provenance, require_buildable
from d4r_kernels.units import Tiling, Unit, source_digest, unit_of

MANIFEST = "manifest.json"
_MANIFEST_FORMAT = "d4r-suite kernels"
_MANIFEST_VERSION = 1
_ARGUMENT_SIZES: dict[Preset, int] = {"K": 176, "M": 88}


def compile_unit(unit: Unit) -> bytes:
    """One checked code object, or one PTX module."""
    code = compile_source(unit.source, unit.target, unit.defines)
    if unit.target:
        check_object(code, unit)
    return code


def check_object(data: bytes, unit: Unit) -> None:
    """Refuse an object whose target, mode, entry points or argument size are not the unit's."""
    if fault := _fault_of(data, unit):
        raise D4rError(
            f"{unit.name}.hsaco {fault}.",
            id="kernels.cache-damaged",
            remedy=f"Delete the cache in {kernel_cache_dir()}, then try again.",
        )


def _fault_of(data: bytes, unit: Unit) -> str | None:
    try:
        code = read_code_object(data, unit.name)
        declared = unit_of(code)
        sizes = {name: kernel.argument_size for name, kernel in code.kernels.items()}
    except D4rError:
        return "is damaged"
    expected = dict.fromkeys((unit.name, f"{unit.name}_prep"), _ARGUMENT_SIZES[unit.preset])
    if code.target != unit.target:
        return f"is built for {code.built_for}"
    if sizes != expected:
        return f"has the entry points and argument sizes {sizes}, not {expected}"
    if declared is None or declared.defines != unit.defines:
        return "declares another mode or tiling"
    return None


def compile_units(
    units: Sequence[Unit], label: str, progress: Progress = silent, jobs: int | None = None
) -> dict[Unit, bytes]:
    """Compile in parallel. A failure or a cancellation drops the work that has not begun."""
    distinct = list(dict.fromkeys(units))
    advance = counter(progress, label, len(distinct))

    def work(unit: Unit) -> bytes:
        code = compile_unit(unit)
        advance(1)
        return code

    with ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        return dict(zip(distinct, pool.map(work, distinct), strict=True))


def code_objects(
    target: Target | None,
    preset: Preset,
    mode: Mode,
    fp8: bool = False,
    tilings: Mapping[str, Tiling] | None = None,
    progress: Progress = silent,
) -> dict[str, bytes]:
    """A preset's code by kernel name. Layers that `tilings` leaves out take their default."""
    units = [
        Unit(preset, layer, target, mode, fp8, (tilings or {}).get(layer)) for layer in KERNEL_NAMES[preset]
    ]
    built = compile_units(
        units, f"Building {preset} kernels for {target.name if target else 'NVIDIA'}", progress
    )
    return {unit.name: code for unit, code in built.items()}


def cuda_modules(
    preset: Preset, mode: Mode, tilings: Mapping[str, Tiling] | None = None, progress: Progress = silent
) -> dict[str, bytes]:
    """A preset's PTX by kernel name."""
    return code_objects(None, preset, mode, False, tilings, progress)


def set_units(target: Target) -> dict[str, list[Unit]]:
    """The content of each of a target's set folders."""
    return {
        set_folder(target, mode, fp8): [
            Unit(preset, layer, target, mode, fp8 and preset == "M")
            for preset in target.presets
            for layer in KERNEL_NAMES[preset]
        ]
        for mode in MODES
        for fp8 in ((False, True) if target.has_fp8 else (False,))
    }


def build_sets(
    targets: Iterable[Target], out: Path, jobs: int | None = None, progress: Progress = silent
) -> list[str]:
    """Write every set of these targets under `out`, and return their folders. Other sets there stay."""
    targets = list(dict.fromkeys(targets))
    if jobs is not None and jobs < 1:
        raise UsageError(f"{jobs} jobs would build nothing.", id="usage.jobs", remedy="Ask for at least 1.")
    for target in targets:
        require_buildable(target)
    sets = {folder: units for target in targets for folder, units in set_units(target).items()}
    listed = _read_manifest(out / MANIFEST)
    label = f"Building kernels for {targets[0].name if len(targets) == 1 else f'{len(targets)} targets'}"
    built = compile_units([unit for units in sets.values() for unit in units], label, progress, jobs)
    for folder, units in sets.items():
        files = {f"{unit.name}.hsaco": built[unit] for unit in units}
        if units[0].mode == "accuracy":
            files[ACCURACY_MARKER] = ACCURACY_MARKER_CONTENT
        _write_set(out / folder, files)
        listed[folder] = {
            "suite": __version__,
            "source": source_digest(),
            "toolchain": provenance(),
            "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        }
    manifest = {"format": _MANIFEST_FORMAT, "version": _MANIFEST_VERSION, "sets": listed}
    write_atomically(out / MANIFEST, (json.dumps(manifest, indent=2, sort_keys=True) + "\n").encode())
    return list(sets)


def cached_sets(target: Target, progress: Progress = silent) -> Path:
    """A kernel root in the cache with every set of this target, built on first need."""
    require_buildable(target)
    defines = [define for units in set_units(target).values() for unit in units for define in unit.defines]
    root = cache_path((target.name, __version__, source_digest(), *provenance().values(), *defines), ".sets")
    if not _is_intact(root):
        root.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{root}.lock"):
            if not _is_intact(root):
                (root / MANIFEST).unlink(missing_ok=True)
                build_sets([target], root, progress=progress)
    return root


def _is_intact(root: Path) -> bool:
    """Whether a kernel root holds all that its manifest lists. Cache cleaners delete single files."""
    try:
        sets = _read_manifest(root / MANIFEST)
        return bool(sets) and all(
            hashlib.sha256((root / folder / name).read_bytes()).hexdigest() == digest
            for folder, entry in sets.items()
            for name, digest in entry["files"].items()
        )
    except (D4rError, OSError, KeyError, TypeError, AttributeError):
        return False


def _read_manifest(path: Path) -> dict[str, Any]:
    """The sets that an earlier build listed here."""
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != _MANIFEST_FORMAT:
            raise ValueError(manifest["format"])
        if manifest["version"] > _MANIFEST_VERSION:
            raise D4rError(
                f"{path} comes from a newer d4r-suite.",
                id="format.newer",
                remedy="Upgrade, or build into another folder.",
            )
        return dict(manifest["sets"])
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise D4rError(
            f"{path} is not a kernel manifest.",
            id="kernels.manifest-foreign",
            remedy="Move it, or build into another folder.",
        ) from None


def _write_set(folder: Path, files: Mapping[str, bytes]) -> None:
    # The marker goes first and comes back last, so a half-written folder never passes for an accuracy set.
    (folder / ACCURACY_MARKER).unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: name == ACCURACY_MARKER):
        write_atomically(folder / name, files[name], durable=False)
