"""Finds each layer's fastest tiling on a device, and remembers it for later runs."""

import json
import statistics
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.userdirs import cache_dir
from d4r_kernels.sets import KERNEL_NAMES
from d4r_kernels.targets import Preset, Target
from d4r_kernels.units import Tiling, source_digest, tilings
from d4r_runtime.driver.device import Device
from d4r_runtime.network.cases import Case
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.single_layer import LoadedLayer
from d4r_runtime.network.verification import Build, judge

MAX_ENTRIES = 64

_VERSION = 1


class Trial(NamedTuple):
    """A variant's median time, or why it has none."""

    microseconds: float | None
    rejection: str = ""


def try_variant(case: Case, device: Device, code: bytes, build: Build, repeats: int) -> Trial:
    """Time a variant if its result is right and repeats."""
    with ExitStack() as stack:
        layer = LoadedLayer(stack, case, device, code)
        results = layer.run()
        if not (verdict := judge(case, results, build)).ok:
            return Trial(None, f"wrong result: {verdict}")
        times = [layer.time() for _ in range(repeats)]
        if any(buffer.tobytes() != results[role].tobytes() for role, buffer in layer.run().items()):
            return Trial(None, "its result changes from launch to launch")
        return Trial(1e3 * statistics.median(times))


def tuning_key(device: Device, plan: Plan, build: Build) -> str:
    """All that decides which tiling is fastest."""
    size = f"{plan.tokens.columns}x{plan.tokens.rows}"
    arithmetic = f"{build.mode}{'-fp8' if build.fp8 else ''}"
    return " ".join((device.name, device.architecture, plan.preset, size, arithmetic, source_digest()[:16]))


def tuning_file() -> Path:
    return cache_dir() / "tuning.json"


def recall(key: str, preset: Preset, target: Target | None) -> dict[str, Tiling]:
    """The tilings that were found fastest, by layer. One that is no longer offered is left out."""
    remembered = _read().get(key, {})
    return {
        layer: tiling
        for layer in remembered.keys() & KERNEL_NAMES[preset].keys()
        for tiling in tilings(preset, layer, target)
        if str(tiling) == remembered[layer]
    }


def remember(key: str, fastest: Mapping[str, Tiling]) -> None:
    """Add to an entry. The entries that were written longest ago make room."""
    path = tuning_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        entries = _read()
        entries[key] = entries.pop(key, {}) | {layer: str(tiling) for layer, tiling in fastest.items()}
        kept = dict(list(entries.items())[-MAX_ENTRIES:])
        write_atomically(path, json.dumps({"version": _VERSION, "entries": kept}, indent=2).encode())


def _read() -> dict[str, dict[str, str]]:
    """A damaged cache is an empty one: `tune` can fill it again."""
    path = tuning_file()
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > _VERSION:
            raise D4rError(
                f"{path} comes from a newer d4r-suite.",
                id="format.newer",
                remedy="Upgrade, delete it, or use --untuned.",
            )
        return {key: dict(entry) for key, entry in stored["entries"].items()}
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}
