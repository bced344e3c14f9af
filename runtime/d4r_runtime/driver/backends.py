"""Opens a device on any of the three back ends that go through the binding."""

from d4r_kernels.targets import Target
from d4r_runtime.driver.device import Device, DeviceBackend, Identity
from d4r_runtime.driver.hip import NO_GAME, GamePlaces, open_hip


def open_device(
    backend: DeviceBackend,
    target: Target | None = None,
    *,
    identity: Identity | None = None,
    game: GamePlaces = NO_GAME,
) -> Device:
    """The GPU with this target and identity."""
    if backend == "sim":
        from d4r_runtime.driver.simulated import SimulatedDevice

        return SimulatedDevice(target)
    if backend == "cuda":
        from d4r_runtime.driver.cuda import open_cuda

        return open_cuda(identity)
    return open_hip(target, identity, game)
