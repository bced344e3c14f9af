"""Finds AMD GPUs in sysfs: from the compute driver (KFD) first, then on the PCI bus."""

import re
from collections.abc import Iterator
from pathlib import Path

from d4r_runtime.gpu.cards import AMD_VENDOR, Gpu, architecture_of_device, architecture_of_graphics_ip

_DISPLAY_CLASS = 0x03
_MISREPORTED = {"gfx1105": "gfx1101"}  # by a few kernel versions, for two Navi 32 cards


def sysfs_gpus(sysfs: Path) -> list[Gpu]:
    """In the order in which HIP numbers them, followed by any that KFD does not list."""
    gpus = list(_kfd_gpus(sysfs / "class/kfd/kfd/topology/nodes"))
    listed = {gpu.device_id for gpu in gpus}
    return gpus + [gpu for gpu in _pci_gpus(sysfs / "bus/pci/devices") if gpu.device_id not in listed]


def _kfd_gpus(nodes: Path) -> Iterator[Gpu]:
    for node in sorted(nodes.glob("*"), key=lambda node: (len(node.name), node.name)):
        pairs = re.findall(r"(\w+)[ \t]+(\d{1,20})\b", _read(node / "properties"), re.ASCII)
        facts = {key.lower(): int(value) for key, value in pairs}
        if not facts.get("simd_count"):
            continue  # a CPU
        device_id, location = facts.get("device_id", 0), facts.get("location_id", 0)
        address = f"{facts.get('domain', 0):04x}:{location >> 8:02x}:{location >> 3 & 31:02x}.{location & 7}"
        # Old kernels state no version.
        architecture = _architecture(facts.get("gfx_target_version", 0)) or architecture_of_device(device_id)
        yield Gpu(architecture, device_id, address, facts["simd_count"], "KFD")


def _architecture(version: int) -> str | None:
    name = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
    return _MISREPORTED.get(name, name) if version else None


def _pci_gpus(devices: Path) -> Iterator[Gpu]:
    for device in sorted(devices.glob("*")):
        if _hex(device / "vendor") != AMD_VENDOR or _hex(device / "class") >> 16 != _DISPLAY_CLASS:
            continue
        device_id = _hex(device / "device")
        block = device / "ip_discovery/die/0/GC/0"
        graphics_ip = ".".join(_read(block / part).strip() for part in ("major", "minor", "revision"))
        architecture = architecture_of_device(device_id) or architecture_of_graphics_ip(graphics_ip)
        yield Gpu(architecture, device_id, device.name)


def _hex(path: Path) -> int:
    try:
        return int(_read(path), 16)
    except ValueError:
        return 0


def _read(path: Path) -> str:
    """Nodes come and go, and a sandbox may hide some."""
    try:
        return path.read_text("ascii", errors="ignore")
    except OSError:
        return ""
