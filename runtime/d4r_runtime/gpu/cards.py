"""An AMD GPU, as any of the sources describes it."""

from dataclasses import dataclass

from d4r_kernels.targets import TARGETS, Target

AMD_VENDOR = 0x1002
VISIBILITY_VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True, slots=True)
class Gpu:
    """One adapter."""

    architecture: str | None  # such as gfx1101; None when no source could tell
    device_id: int | None = None
    address: str | None = None  # on the PCI bus, as 0000:03:00.0
    simds: int = 0
    listed_by: str | None = None  # KFD, or a HIP library's name; None where HIP does not count this GPU

    @property
    def target(self) -> Target | None:
        """None for a GPU that d4r does not support."""
        return TARGETS.get(self.architecture or "")

    def __str__(self) -> str:
        if self.target:
            return f"{self.target.name} ({self.target.products})"
        identity = self.architecture or f"AMD device {AMD_VENDOR:04x}:{self.device_id or 0:04x}"
        return f"{identity} (not supported)"


def architecture_of_device(device_id: int) -> str | None:
    """The target of a PCI device id."""
    return next((t.name for t in TARGETS.values() if f"{device_id:04x}" in t.pci_ids.split()), None)


def architecture_of_graphics_ip(version: str) -> str | None:
    """The target of a graphics block's version, which is numbered differently."""
    return next((t.name for t in TARGETS.values() if version in t.graphics_ips.split()), None)
