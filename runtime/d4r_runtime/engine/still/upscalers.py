"""Frames of one size through the open model: by the Vulkan stages, or by their NumPy twins.

Frames and pictures are [rows][columns][RGBA], of 8 or 16 bits. The frame's alpha is ignored, and the
picture's is opaque. Each frame takes the next of K's eight window phases.
"""

from contextlib import ExitStack
from typing import Self

import numpy as np

from d4r_base.errors import D4rError
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.still import stages
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import SIZES, Plan, make_plan
from d4r_runtime.network.wiring import OUTPUT

LARGEST_SIDE = SIZES["K"][-1] // 2


class Upscaler:
    """A context manager. A subclass sets its stages up, and runs them."""

    engine: str

    def __init__(
        self, runner: Runner, width: int, height: int, plan: Plan | None = None, *, bits: int = 8
    ) -> None:
        """`plan` may be any whose token grid covers the frame. The default is K's own for that size."""
        self.width, self.height, self.bits = width, height, bits
        self._dtype = np.dtype(f"uint{bits}")
        self.plan = plan or make_plan(
            runner.model, *(max(2 * side, SIZES["K"][0]) for side in (width, height))
        )
        grid = self.plan.tokens
        if grid.preset != "K" or not (0 < width <= 2 * grid.columns and 0 < height <= 2 * grid.rows):
            raise D4rError(
                f"A frame of {width}x{height} needs a K plan whose tokens cover it.",
                id="frame.size",
                remedy="Pass another.",
            )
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
            raise D4rError("The upscaler is closed.", id="engine.closed", remedy="Create a new one.")
        if frame.shape != (self.height, self.width, 4) or frame.dtype != self._dtype:
            raise D4rError(
                f"The frame is {frame.dtype} {frame.shape}, and this upscaler takes "
                f"{self._dtype} {(self.height, self.width, 4)}.",
                id="frame.plane",
                remedy="Create one for each size.",
            )
        if picture is None:
            picture = np.empty((2 * self.height, 2 * self.width, 4), self._dtype)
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
        picture[..., 3] = np.iinfo(self._dtype).max


class VulkanUpscaler(Upscaler):
    """Raises `NoVulkan` if no device suits. Every buffer and command is made once, on opening."""

    engine = "vulkan"

    def _open(self, stack: ExitStack, runner: Runner) -> None:
        # Importing these loads Vulkan, which the other upscaler must do without.
        from d4r_runtime.engine.vulkan.jobs import Job, copy
        from d4r_runtime.engine.vulkan.link import open_link
        from d4r_runtime.engine.vulkan.loader import doing
        from d4r_runtime.engine.vulkan.memory import local_storage, mapped_storage
        from d4r_runtime.engine.vulkan.pipelines import point_job

        size, grid = (self.width, self.height), self.plan.tokens
        frame_bytes = self.bits // 2 * self.width * self.height
        wide = self.bits == 16
        with doing(f"prepare for frames of {self.width}x{self.height}"):
            context, tokens, output, self.network = open_link(stack, runner, self.plan)
            self.adapter_name = context.adapter.name
            incoming, self._incoming = mapped_storage(context, frame_bytes)
            outgoing, self._outgoing = mapped_storage(context, 4 * frame_bytes)
            frame, picture = local_storage(context, frame_bytes), local_storage(context, 4 * frame_bytes)
            self._upload = Job(context, "an upload", [copy(incoming, frame)])
            self._front = point_job(
                context, "front", (frame, tokens), (2 * grid.columns, 2 * grid.rows), size, switch=wide
            )
            self._back = point_job(
                context, "back", (frame, output, picture), size, (grid.columns,), switch=wide
            )
            self._readback = Job(context, "a download", [copy(picture, outgoing)])

    def _run(self, frame: Array, picture: Array) -> None:
        self._incoming.view(self._dtype).reshape(frame.shape)[:] = frame
        self._upload.run()
        self._front.run()
        self.network.launch()
        self.network.wait()
        self._back.run()
        self._readback.run()
        picture[:] = self._outgoing.view(self._dtype).reshape(picture.shape)
