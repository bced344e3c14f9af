"""`Engine`: a game's frames in, upscaled pictures out."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, Self

import numpy as np

from d4r_base.errors import D4rError, UsageError
from d4r_runtime.driver.device import Device
from d4r_runtime.engine.networks import Network, Runner, compiled_kernels
from d4r_runtime.engine.temporal.frames import Exposure, Frame, GameExposure, History, Layout, Size, completed
from d4r_runtime.engine.temporal.models import TemporalModel, default_model, read_temporal_model
from d4r_runtime.engine.temporal.numpy_stages import NumpyStages
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import make_plan
from d4r_runtime.network.programs import Kernels, set_kernels

if TYPE_CHECKING:
    from d4r_runtime.engine.temporal.vulkan_stages import VulkanStages

StagesName = Literal["vulkan", "numpy"]
Place = str | os.PathLike[str]


class Stages(Protocol):
    """What stands before and after the network, with the history."""

    name: str
    network: Network

    @property
    def history(self) -> History: ...

    @history.setter
    def history(self, history: History) -> None: ...

    def run(self, frame: Frame, measure: bool, picture: Array) -> Exposure: ...

    def milliseconds(self) -> dict[str, float]: ...


class Engine:
    """Upscales frames to one output size. Use it as a context manager, from one thread.

    `model` is a model directory, or None for the default model for HDR frames. The network runs on `device`,
    or in NumPy without one. `kernels` is a set's folder or code by name, and defaults to our own, in the mode
    that `accuracy` picks. `texture_size` is that of the largest plane, where one is larger than the output.
    """

    def __init__(
        self,
        model: Place | TemporalModel | None,
        width: int,
        height: int,
        *,
        device: Device | None = None,
        kernels: Place | Kernels | None = None,
        accuracy: bool = False,
        stages: StagesName = "vulkan",
        texture_size: Size = (0, 0),
    ) -> None:
        if model is None:
            model = default_model(hdr=True)
        elif not isinstance(model, TemporalModel):
            model = read_temporal_model(Path(model))
        if isinstance(kernels, str | os.PathLike):
            kernels = set_kernels(Path(kernels), "K")
        elif device and kernels is None:
            kernels = compiled_kernels(device, accuracy)
        plan = make_plan(model.network, width, height)
        textures = max(width, texture_size[0]), max(height, texture_size[1])
        self.model = model
        self.layout = Layout((width, height), (plan.tokens.columns, plan.tokens.rows), textures, model.hdr)
        self.frames = 0
        self.exposure = Exposure()  # of the last frame
        runner = Runner(model.network, device, kernels, exact=accuracy)
        with ExitStack() as stack:
            self._stages: Stages = _stages_class(stages)(stack, runner, plan, model.tables, self.layout)
            self._resources: ExitStack | None = stack.pop_all()

    def render(self, frame: Frame, picture: Array | None = None) -> Array:
        """The next picture, as float16 [rows][columns][RGBA] in the units of the frame's colour.

        It is written into `picture` if one is given. The first frame always resets.
        """
        shape = (*self.layout.output[::-1], 4)
        if picture is None:
            picture = np.empty(shape, np.float16)
        elif picture.shape != shape or picture.dtype.kind != "f":
            raise D4rError(
                f"The picture is {picture.dtype} {picture.shape}.",
                id="frame.plane",
                remedy=f"Pass floats in the shape {shape}.",
            )
        frame = self.prepared(frame)
        self.exposure = self.stages.run(frame, self.measures(frame), picture)
        self.frames += 1
        return picture

    def milliseconds(self) -> dict[str, float]:
        """The last frame's `exposure`, `input`, `network` and `output`, and the whole `frame`."""
        if not self.frames:
            raise D4rError("The engine has no frame to time.", id="engine.unused", remedy="Render one first.")
        return self.stages.milliseconds()

    def prepared(self, frame: Frame) -> Frame:
        """The next frame as the stages will get it."""
        return completed(replace(frame, reset=frame.reset or not self.frames), self.layout)

    def measures(self, frame: Frame) -> bool:
        """Whether the next frame's exposure is measured. That is due in every other frame."""
        automatic = isinstance(frame.exposure, GameExposure) and frame.exposure.value is None
        return automatic and (frame.reset or self.frames % 2 == 0)

    @property
    def stages(self) -> Stages:
        """Of an engine that is still open."""
        if self._resources is None:
            raise D4rError("The engine is closed.", id="engine.closed", remedy="Open a new one.")
        return self._stages

    def close(self) -> None:
        """Wait for the work in flight, then release everything."""
        resources, self._resources = self._resources, None
        if resources:
            resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


def _stages_class(name: StagesName) -> "type[NumpyStages | VulkanStages]":
    if name == "numpy":
        return NumpyStages
    if name != "vulkan":
        raise UsageError(
            f"There are no stages called {name!r}.", id="usage.stages", remedy='Use "vulkan" or "numpy".'
        )
    # The import loads Vulkan, which the NumPy stages must do without.
    from d4r_runtime.engine.temporal.vulkan_stages import VulkanStages

    return VulkanStages
