"""Finds AMD GPUs on Windows. The adapter list says what is there, and HIP says what it can use."""

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_runtime.child import ChildFailed, call_in_child
from d4r_runtime.gpu.cards import VISIBILITY_VARIABLES, Gpu, architecture_of_device

_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_PRESENT_IN_CLASS = 0x300  # the registry also remembers cards that were taken out
_HIP_LIBRARIES = ("amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll")
_PROBE_SECONDS = 30
_UPDATE = "Update the AMD driver."


def windows_gpus() -> tuple[list[Gpu], list[str]]:
    """The GPUs, and what the player should know about them."""
    system = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    return reconcile(adapter_ids(), [system / name for name in _HIP_LIBRARIES if (system / name).exists()])


def reconcile(adapters: Sequence[str], hip_libraries: Sequence[Path]) -> tuple[list[Gpu], list[str]]:
    """Join the adapters' hardware ids with HIP's answer. The GPUs come in HIP's order."""
    ids = [int(m[1], 16) for text in adapters if (m := re.search(r"(?i)VEN_1002&DEV_([0-9A-F]{4})", text))]
    unlisted = [Gpu(architecture_of_device(device_id), device_id) for device_id in ids]
    architectures, library, cause = _ask_in_turn(hip_libraries, unlisted)
    listed = []
    for architecture in architectures:
        # HIP also names a card that is newer than our table of ids.
        fitting = [gpu for name in (architecture, None) for gpu in unlisted if gpu.architecture == name]
        if fitting:
            unlisted.remove(fitting[0])
        gpu = fitting[0] if fitting else Gpu(architecture)
        listed.append(replace(gpu, architecture=architecture, listed_by=library))
    notes = [
        f"{gpu} is there, but this HIP runtime cannot use it: {cause}. {_UPDATE}"
        for gpu in unlisted
        if gpu.target
    ]
    return listed + unlisted, notes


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
    for variable in VISIBILITY_VARIABLES:
        os.environ.pop(variable, None)  # what a filter hides can be told only from the whole list
    try:
        hip = ctypes.CDLL(library)
    except OSError as error:
        raise ChildFailed(f"it did not load ({error})", remedy=_UPDATE) from None
    count = ctypes.c_int()
    if status := hip.hipGetDeviceCount(ctypes.byref(count)):
        raise ChildFailed(f"it answered with error {status}", remedy=_UPDATE)
    describe = getattr(hip, "hipGetDevicePropertiesR0600", None) or hip.hipGetDeviceProperties
    found = []
    for device in range(count.value):
        properties = ctypes.create_string_buffer(8192)
        describe(properties, device)
        name = re.search(rb"gfx[0-9a-f]+", properties.raw)
        found.append(name[0].decode() if name else "unknown")
    return found


def _ask_in_turn(libraries: Sequence[Path], adapters: Sequence[Gpu]) -> tuple[list[str], str | None, str]:
    """What HIP lists, the library that said so, and why a GPU may be missing from it.

    HIP 7 has been seen to miss an RDNA2 card that HIP 6 can use, so a library that misses the card is not
    the last word.
    """
    targets = [gpu.target for gpu in adapters if gpu.target]
    wanted = {target.name for target in targets if not target.integrated} or {t.name for t in targets}
    answers: dict[str, list[str]] = {}
    causes = []
    for library in libraries:
        try:
            found = call_in_child(hip_architectures, str(library), timeout=_PROBE_SECONDS)
        except D4rError as error:
            causes.append(f"{library.name} was asked, and {error.message}")
            continue
        causes.append(f"{library.name} does not list it")
        if wanted.intersection(found) or (found and not wanted):
            return found, library.name, causes[-1]
        answers[library.name] = found
    best = max(answers, key=lambda name: len(answers[name]), default=None)
    return answers.get(best or "", []), best, "; ".join(causes) or "the driver has no HIP library"
