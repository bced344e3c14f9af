"""Finds the HIP library, and opens a Radeon with it."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_kernels.targets import Target
from d4r_runtime.driver import calls
from d4r_runtime.driver.binding import Binding, DriverError
from d4r_runtime.driver.device import Description, Device, Identity
from d4r_runtime.gpu.cards import VISIBILITY_VARIABLES

LIBRARY_VARIABLE = "D4R_HIP_LIBRARY"

_WINDOWS_NAMES = ("amdhip64_7.dll", "amdhip64_6.dll")
_LINUX_NAMES = ("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so")
_COMPANIONS = (  # in the order in which they need each other
    "libelf.so.1",
    "libnuma.so.1",
    "librocprofiler-register.so.0",
    "libhsa-runtime64.so.1",
    "libamd_comgr.so.3",
    "amd_comgr.dll",  # HIP may ask for it by its bare name, and would then get the driver's older one
)


class GamePlaces(NamedTuple):
    """Where a game finds HIP."""

    package_root: Path | None = None
    rocm_dir: Path | None = None  # RocmDir in d4r.ini


NO_GAME = GamePlaces()


def library_candidates(game: GamePlaces = NO_GAME, windows: bool = os.name == "nt") -> list[str]:
    """Where to look, best first: the copy that the game uses, then the system's."""
    if named := os.environ.get(LIBRARY_VARIABLE):
        return [named]
    found = (
        find(folder, f"{below}/{name}")
        for folder, below in _folders(game, windows)
        for name in (_WINDOWS_NAMES if windows else _LINUX_NAMES)
    )
    # Linux's loader searches its own path for a bare name. Windows would search the working folder too.
    return [str(path) for path in found if path] + ([] if windows else list(_LINUX_NAMES))


def _folders(game: GamePlaces, windows: bool) -> Iterator[tuple[Path, str]]:
    if game.rocm_dir and not windows:
        yield game.rocm_dir.absolute(), "lib"
    if game.package_root:
        yield game.package_root.absolute(), "d4r/hip/bin" if windows else "d4r/rocm/lib"
    if windows:
        roots = ((os.environ.get("SYSTEMROOT"), "System32"), (os.environ.get("HIP_PATH"), "bin"))
        yield from ((Path(root), below) for root, below in roots if root)
    else:
        places = (os.environ.get("D4R_ROCM_DIR"), os.environ.get("ROCM_PATH"), "/opt/rocm")
        yield from ((Path(place), "lib") for place in places if place)


def load_hip(game: GamePlaces) -> Binding:
    """The first library that exists. A broken one is an error, since the game would fail too."""
    remedy = "Update the AMD driver." if os.name == "nt" else "Install a d4r release, or ROCm 6 or later."
    candidates = library_candidates(game)
    for location in candidates:
        try:
            _load_companions(Path(location))
            return Binding(location)
        except D4rError as error:
            if location not in _LINUX_NAMES or f"{location}: cannot open" not in error.message:
                raise D4rError(
                    f"The HIP library cannot be used: {error.message}", id="hip.unusable", remedy=remedy
                ) from None
    names = " or ".join((_WINDOWS_NAMES if os.name == "nt" else _LINUX_NAMES)[:2])
    raise D4rError(
        f"No HIP library ({names}) was found.",
        id="hip.missing",
        remedy=f"{remedy} {LIBRARY_VARIABLE} can name one.",
    )


def _load_companions(library: Path) -> None:
    """A release's HIP is on no search path, so the libraries beside it are loaded first."""
    if not library.is_absolute() or library.parent.name.lower() == "system32":
        return
    for companion in (library.parent / name for name in _COMPANIONS):
        if companion.exists():
            try:
                ctypes.CDLL(str(companion))
            except OSError as error:
                raise D4rError(
                    f"{companion} does not load ({error.__cause__ or error}).",
                    id="driver.unloadable",
                    remedy="Install it again.",
                ) from None


def describe_devices(binding: Binding) -> list[Description]:
    """Every GPU that HIP lists, in its order."""
    count = ctypes.c_int()
    binding.call("hipInit", 0)
    binding.call("hipGetDeviceCount", count)
    described = []
    for number in range(count.value):
        facts = calls.DeviceProperties()
        binding.call("hipGetDevicePropertiesR0600", facts, number)
        pci = (facts.pciDomainID, facts.pciBusID, facts.pciDeviceID)
        architecture = facts.gcnArchName.decode(errors="replace").partition(":")[0]
        identity = Identity(bytes(facts.uuid), bytes(facts.luid), pci)
        described.append(Description(facts.name.decode(errors="replace"), architecture, identity))
    return described


def choose_device(devices: Sequence[Description], architecture: str | None, identity: Identity | None) -> int:
    """The number of the first device that fits. Drivers do not sort them: 0 can be the built-in GPU."""
    for number, device in enumerate(devices):
        if architecture in (None, device.architecture) and (
            not identity or identity.matches(device.identity)
        ):
            return number
    wanted = f"{architecture or ''} GPU{' that Vulkan uses' if identity else ''}".strip()
    listed = ", ".join(f"{device.name} ({device.architecture})" for device in devices)
    remedy = _visibility_hint() or "Name one of those with --gfx."
    raise D4rError(
        f"The driver does not list the {wanted}; it has {listed}.", id="driver.gpu-not-listed", remedy=remedy
    )


def open_hip(target: Target | None, identity: Identity | None, game: GamePlaces) -> Device:
    """Windows' driver brings several libraries, and HIP 7 has missed an RDNA2 card that HIP 6 can use."""
    binding = load_hip(game)
    try:
        return _open_with(binding, target, identity)
    except D4rError:
        if Path(binding.location).parent.name.lower() == "system32":
            for location in library_candidates(game)[1:]:
                with contextlib.suppress(D4rError):
                    return _open_with(Binding(location), target, identity)
        raise


def _open_with(binding: Binding, target: Target | None, identity: Identity | None) -> Device:
    try:
        devices = describe_devices(binding)
    except DriverError as error:  # not always hipErrorNoDevice: it depends on the version, and on the cause
        usual = "Update the AMD driver." if os.name == "nt" else "Check that you can read and write /dev/kfd."
        raise D4rError(
            f"{binding.location} finds no GPU that it can use: {error.message}",
            id="hip.no-gpu",
            remedy=_visibility_hint() or usual,
        ) from None
    number = choose_device(devices, target.name if target else None, identity)
    binding.call("hipSetDevice", number)
    return Device("hip", binding, devices[number])


def _visibility_hint() -> str:
    names = [name for name in (*VISIBILITY_VARIABLES, "HSA_OVERRIDE_GFX_VERSION") if os.environ.get(name)]
    return f"Unset {' and '.join(names)}, which can hide or rename a GPU." if names else ""
