"""Finds AMD GPUs on Windows. The adapter list says what is there, and HIP says what it can use."""

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_runtime.child import call_in_child
from d4r_runtime.gpu.cards import Gpu, architecture_of_device

_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_PRESENT_IN_CLASS = 0x300  # the registry also remembers cards that were taken out
_HIP_LIBRARIES = ("amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll")
_PROBE_SECONDS = 30


def windows_gpus() -> tuple[list[Gpu], list[str]]:
    """The GPUs, and what the player should know about them."""
    system = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    library = next((system / name for name in _HIP_LIBRARIES if (system / name).exists()), None)
    return reconcile(adapter_ids(), library)


def reconcile(adapters: Sequence[str], hip_library: Path | None) -> tuple[list[Gpu], list[str]]:
    """Join the adapters' hardware ids with the answer of the driver's HIP library."""
    ids = [int(m[1], 16) for text in adapters if (m := re.search(r"(?i)VEN_1002&DEV_([0-9A-F]{4})", text))]
    gpus = [Gpu(architecture_of_device(device_id), device_id) for device_id in ids]
    usable: list[str] = []
    cause = "the driver has no HIP library"
    if hip_library:
        try:
            usable = call_in_child(hip_architectures, str(hip_library), timeout=_PROBE_SECONDS)
            cause = f"{hip_library.name} does not list it"
        except D4rError as error:
            cause = f"{hip_library.name} was asked, and {error}"
    for architecture in usable:
        if all(gpu.architecture != architecture for gpu in gpus):
            # A card that is newer than our table of ids.
            unknown = next((gpu for gpu in gpus if gpu.architecture is None), None)
            if unknown:
                gpus.remove(unknown)
            gpus.append(Gpu(architecture, unknown.device_id if unknown else None))
    notes = [
        f"{gpu} is there, but this HIP runtime cannot use it: {cause}. Update the AMD driver."
        for gpu in gpus
        if gpu.target and gpu.architecture not in usable
    ]
    return gpus, notes


def adapter_ids() -> list[str]:
    """The hardware id of each display adapter that is plugged in."""
    if sys.platform != "win32":
        return []
    list_ids = ctypes.WinDLL("cfgmgr32").CM_Get_Device_ID_ListW
    list_ids.argtypes = (ctypes.c_wchar_p, ctypes.c_wchar_p, ctypes.c_ulong, ctypes.c_ulong)
    names = ctypes.create_unicode_buffer(65536)
    failed = list_ids(_DISPLAY_CLASS, names, len(names), _PRESENT_IN_CLASS)
    return [] if failed else [name for name in "".join(names).split("\0") if name]


def hip_architectures(library: str) -> list[str]:
    """Runs in a child. The properties' layout varies by HIP version, so they are searched for the name."""
    try:
        hip = ctypes.CDLL(library)
    except OSError as error:
        raise D4rError(f"it did not load ({error})") from None
    count = ctypes.c_int()
    if status := hip.hipGetDeviceCount(ctypes.byref(count)):
        raise D4rError(f"it answered with error {status}")
    describe = getattr(hip, "hipGetDevicePropertiesR0600", None) or hip.hipGetDeviceProperties
    found = []
    for device in range(count.value):
        properties = ctypes.create_string_buffer(8192)
        if describe(properties, device) == 0 and (name := re.search(rb"gfx[0-9a-f]+", properties.raw)):
            found.append(name[0].decode())
    return found
