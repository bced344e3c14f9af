"""The runtime that goes into games. The names in `__all__` are the public API; submodules are private."""

from typing import TYPE_CHECKING

from d4r_base.errors import D4rError
from d4r_base.exports import on_first_use

if TYPE_CHECKING:
    from d4r_runtime.driver.backends import open_device
    from d4r_runtime.driver.shared import SharedMemory
    from d4r_runtime.engine.temporal.engine import Engine
    from d4r_runtime.engine.temporal.frames import Exposure, Frame, GameExposure
    from d4r_runtime.network.hip_network import HipNetwork

__all__ = [
    "D4rError",
    "Engine",
    "Exposure",
    "Frame",
    "GameExposure",
    "HipNetwork",
    "SharedMemory",
    "open_device",
]

__getattr__ = on_first_use(
    __name__,
    {
        "Engine": ".engine.temporal.engine",
        "Exposure": ".engine.temporal.frames",
        "Frame": ".engine.temporal.frames",
        "GameExposure": ".engine.temporal.frames",
        "HipNetwork": ".network.hip_network",
        "SharedMemory": ".driver.shared",
        "open_device": ".driver.backends",
    },
)
