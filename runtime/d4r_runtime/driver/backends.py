"""Opens a device on any of the three back ends that go through the binding."""

from typing import get_args

from d4r_base.errors import UsageError
from d4r_kernels.targets import Target, target_named
from d4r_runtime.driver.device import Device, DeviceBackend, Identity
from d4r_runtime.driver.hip import NO_GAME, GamePlaces, open_hip


def open_device(
    backend: DeviceBackend = "hip",
    target: Target | str | None = None,
    *,
    uuid: bytes = b"",
    luid: bytes = b"",
    pci: tuple[int, int, int] | None = None,
    game: GamePlaces = NO_GAME,
) -> Device:
    """The first GPU with this target, such as "gfx1101". Use it as a context manager.

    To get the GPU that Vulkan uses, give what Vulkan knows of it: any one match will do. `pci` is
    its domain, bus and device, and is needed for a Radeon on Linux, where the UUIDs differ.
    """
    if backend not in (backends := get_args(DeviceBackend)):
        raise UsageError(
            f"{backend!r} is not a back end with a device.",
            id="usage.backend",
            remedy=f"Use one of: {', '.join(backends)}.",
        )
    if isinstance(target, str):
        target = target_named(target)
    identity = Identity(uuid, luid, pci) if uuid or luid or pci else None
    if backend == "sim":
        from d4r_runtime.driver.simulated import SimulatedDevice

        return SimulatedDevice(target)
    if backend == "cuda":
        from d4r_runtime.driver.cuda import open_cuda

        return open_cuda(identity)
    return open_hip(target, identity, game)
