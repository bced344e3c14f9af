"""Frames of one size through the open model: by the Vulkan stages, or by their NumPy twins.

Frames and pictures are 8-bit [rows][columns][RGBA]. The frame's alpha is ignored, and the picture's
is opaque. Each frame takes the next of K's eight window phases.
"""

from contextlib import ExitStack
from typing import Self

import numpy as np

from d4r_base.errors import D4rError
from d4r_runtime.engine import stages
from d4r_runtime.engine.networks import Runner
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import OUTPUT, SIZES, Plan, make_plan

LARGEST_SIDE = SIZES["K"][-1] // 2


class Upscaler:
    """A context manager. A subclass sets its stages up, and runs them."""

    engine: str

    def __init__(self, runner: Runner, width: int, height: int, plan: Plan | None = None) -> None:
        """`plan` may be any whose token grid covers the frame. The default is K's own for that size."""
        self.width, self.height = width, height
        self.plan = plan or make_plan(
            runner.model, *(max(2 * side, SIZES["K"][0]) for side in (width, height))
        )
        grid = self.plan.tokens
        if grid.preset != "K" or not (0 < width <= 2 * grid.columns and 0 < height <= 2 * grid.rows):
            raise D4rError(f"A frame of {width}x{height} needs a K plan whose tokens cover it. Pass another.")
        with ExitStack() as stack:
            self._open(stack, runner)
            self._resources: ExitStack | None = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        resources, self._resources = self._resources, None
        if resources:
            resources.close()

    def upscale(self, frame: Array, picture: Array | None = None) -> Array:
        """The frame at twice the size, written into `picture` if one is given."""
        if self._resources is None:
            raise D4rError("The upscaler is closed. Create a new one.")
        if frame.shape != (self.height, self.width, 4) or frame.dtype != np.uint8:
            raise D4rError(
                f"The frame is {frame.dtype} {frame.shape}, and this upscaler takes "
                f"uint8 {(self.height, self.width, 4)}. Create one for each size."
            )
        if picture is None:
            picture = np.empty((2 * self.height, 2 * self.width, 4), np.uint8)
        self._run(frame, picture)
        return picture

    def _open(self, stack: ExitStack, runner: Runner) -> None:
        raise NotImplementedError

    def _run(self, frame: Array, picture: Array) -> None:
        raise NotImplementedError


class NumpyUpscaler(Upscaler):
    """Copies the tokens to the network, and its output back."""

    engine = "numpy"

    def _open(self, stack: ExitStack, runner: Runner) -> None:
        self.network = runner.open(stack, self.plan)

    def _run(self, frame: Array, picture: Array) -> None:
        self.network.write_tokens(stages.front(frame, self.plan.tokens))
        self.network.launch()
        picture[..., :3] = stages.back(frame, self.network.read(OUTPUT))
        picture[..., 3] = 255


class VulkanUpscaler(Upscaler):
    """Raises `NoVulkan` if no device suits. Every buffer and command is made once, on opening."""

    engine = "vulkan"

    def _open(self, stack: ExitStack, runner: Runner) -> None:
        # Importing these loads Vulkan, which the other upscaler must do without.
        from d4r_runtime.engine.jobs import copy_job, shader_job
        from d4r_runtime.engine.link import open_link
        from d4r_runtime.engine.loader import doing
        from d4r_runtime.engine.memory import local_storage, mapped_storage

        size, grid = (self.width, self.height), self.plan.tokens
        frame_bytes = 4 * self.width * self.height
        with doing(f"prepare for frames of {self.width}x{self.height}"):
            context, tokens, output, self.network = open_link(stack, runner, self.plan)
            self.adapter_name = context.adapter.name
            incoming, self._incoming = mapped_storage(context, frame_bytes)
            outgoing, self._outgoing = mapped_storage(context, 4 * frame_bytes)
            frame, picture = local_storage(context, frame_bytes), local_storage(context, 4 * frame_bytes)
            self._upload = copy_job(context, incoming, frame)
            self._front = shader_job(
                context, "front", (frame, tokens), (2 * grid.columns, 2 * grid.rows), size
            )
            self._back = shader_job(context, "back", (frame, output, picture), size, (grid.columns,))
            self._readback = copy_job(context, picture, outgoing)

    def _run(self, frame: Array, picture: Array) -> None:
        self._incoming.reshape(frame.shape)[:] = frame
        self._upload.run()
        self._render()
        self._readback.run()
        picture[:] = self._outgoing.reshape(picture.shape)

    def _render(self) -> None:
        """What a game would pay for. The host waits twice, as HIP imports no semaphore on Linux."""
        self._front.run()
        self.network.launch()
        self.network.wait()
        self._back.run()
