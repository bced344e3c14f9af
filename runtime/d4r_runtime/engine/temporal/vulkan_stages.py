"""The stages as Vulkan shaders, around a network that shares their tokens and controls.

Every image, buffer and command is made on opening. The host waits between the two APIs, since HIP imports
no semaphore on Linux.
"""

import math
import time
from contextlib import ExitStack
from functools import cached_property

import numpy as np

from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.temporal import parameters
from d4r_runtime.engine.temporal.frames import Exposure, Frame, GameExposure, History, Layout, Size
from d4r_runtime.engine.temporal.tables import table_number
from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.images import R16F, R16UI, R32F, RG16F, RGBA16F, Image, Staging, make_sampler
from d4r_runtime.engine.vulkan.jobs import Job, Step, Stopwatch, copy, together
from d4r_runtime.engine.vulkan.link import open_link
from d4r_runtime.engine.vulkan.loader import doing
from d4r_runtime.engine.vulkan.memory import Storage, local_storage, mapped_storage
from d4r_runtime.engine.vulkan.pipelines import Binding, dispatches
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import Plan

_BLOCKS = {"input": parameters.INPUT, "output": parameters.OUTPUT, "exposure": parameters.EXPOSURE}
_BLOCK_ROOM = 256
_PLANES = {"colour": RGBA16F, "depth": R32F, "motion": RG16F}


class VulkanStages:
    """Raises `NoVulkan` if no device suits."""

    name = "vulkan"

    def __init__(self, stack: ExitStack, runner: Runner, plan: Plan, tables: Array, layout: Layout) -> None:
        self._layout, self._tables = layout, tables
        self._turn = 0  # the set of history images that the next frame reads
        with doing(f"prepare for pictures of {layout.output[0]}x{layout.output[1]}"):
            self._context, tokens, controls, self.network = open_link(stack, runner, plan, halves=True)
            self._make_images()
            self._make_blocks()
            self._stopwatch = Stopwatch(self._context, ("exposure", "input", "output"))
            self._fronts = self._front_jobs(tokens)
            self._backs = self._back_jobs(controls)
            self._upload = Job(self._context, "an upload", [])
            self._download = Job(self._context, "a download", [])
        self._recorded: tuple[list[Size], Size] | None = None
        self._seconds = 0.0

    def run(self, frame: Frame, measure: bool, picture: Array) -> Exposure:
        """One frame, into `picture`. Returns the exposure that it had."""
        self._stage(frame, measure)
        self._upload.run()
        start = time.perf_counter()
        self._fronts[self._turn, isinstance(frame.exposure, GameExposure), measure].run()
        self.network.launch()
        self.network.wait()
        self._backs[self._turn].run()
        self._seconds = time.perf_counter() - start
        self._turn ^= 1
        self._download.run()
        picture[:] = self._outgoing.texels(self._layout.output)
        return parameters.exposure_in(self._used_bytes.tobytes())

    def milliseconds(self) -> dict[str, float]:
        """The last frame's time by stage, and as a whole without upload and download."""
        network = self.network.last_milliseconds()
        return self._stopwatch.milliseconds() | {"network": network, "frame": 1000 * self._seconds}

    @property
    def history(self) -> History:
        """A copy of what the next frame will read."""
        job, stagings = self._history_copies
        pairs = list(zip(stagings, self._histories[self._turn], strict=True))
        job.record([staging.download(image, image.size) for staging, image in pairs])
        job.run()
        return History(*(staging.texels(image.size).copy() for staging, image in pairs))

    @history.setter
    def history(self, history: History) -> None:
        job, stagings = self._history_copies
        pairs = list(zip(stagings, self._histories[self._turn], strict=True))
        for (staging, image), values in zip(pairs, history, strict=True):
            staging.texels(image.size)[:] = values
        job.record([staging.upload(image, image.size) for staging, image in pairs])
        job.run()

    @cached_property
    def _history_copies(self) -> tuple[Job, list[Staging]]:
        """Only checks look at the history, so only they pay for this."""
        with doing("copy the history"):
            stagings = [Staging(self._context, image) for image in self._histories[0]]
            return Job(self._context, "a copy of the history", []), stagings

    def _stage(self, frame: Frame, measure: bool) -> None:
        """Put the frame where the upload will find it."""
        layout, game = self._layout, frame.exposure
        planes = {name: getattr(frame, name) for name in _PLANES}
        blocks = [
            parameters.input_block(frame, layout),
            parameters.output_block(frame, layout, table_number(frame.render, layout.output, self._tables)),
        ]
        texel = 1.0
        if isinstance(game, GameExposure):
            blocks.append(parameters.exposure_block(frame, game, layout, measure))
            texel = game.value or 1.0
        planes["exposure"] = np.full((1, 1), texel)
        for index, block in enumerate(blocks):
            self._block_bytes[index * _BLOCK_ROOM :][: len(block)] = np.frombuffer(block, np.uint8)
        sizes = [plane.shape[1::-1] for plane in planes.values()]
        for (name, plane), size in zip(planes.items(), sizes, strict=True):
            self._incoming[name].texels(size)[:] = plane
        if self._recorded != (sizes, frame.output_origin):
            self._record_copies(sizes, frame.output_origin)

    def _record_copies(self, sizes: list[Size], origin: Size) -> None:
        planes = zip(self._planes.items(), sizes, strict=True)
        uploads = [self._incoming[name].upload(image, size) for (name, image), size in planes]
        uploads += [
            copy(self._staged, block, i * _BLOCK_ROOM) for i, block in enumerate(self._blocks.values())
        ]
        self._upload.record([together(*uploads)])
        picture = self._outgoing.download(self._picture, self._layout.output, origin)
        self._download.record([together(picture, copy(self._blocks["input"], self._used))])
        self._recorded = sizes, origin

    def _make_images(self) -> None:
        context, layout = self._context, self._layout
        exact, linear = make_sampler(context, linear=False), make_sampler(context, linear=True)
        self._planes = {name: Image(context, layout.textures, form, exact) for name, form in _PLANES.items()}
        self._planes["exposure"] = Image(context, (1, 1), R32F, exact)
        self._picture = Image(context, layout.textures, RGBA16F, exact, RGBA16F)
        width, height = layout.padded
        # A reset clears neither set: its frame uses no history, and writes all of the next.
        self._histories = [
            (
                Image(context, (width, height), RGBA16F, linear, RGBA16F),
                Image(context, (2 * width, 2 * height), R16F, linear, R16UI),
                Image(context, layout.grid, RGBA16F, linear, RGBA16F),
            )
            for _ in range(2)
        ]
        images = [*self._planes.values(), self._picture, *self._histories[0], *self._histories[1]]
        Job(context, "the first clearing", [together(*(image.clear for image in images))]).run()
        self._incoming = {name: Staging(context, image) for name, image in self._planes.items()}
        self._outgoing = Staging(context, self._picture)

    def _make_blocks(self) -> None:
        context = self._context
        self._blocks = {name: local_storage(context, block.size) for name, block in _BLOCKS.items()}
        self._staged, self._block_bytes = mapped_storage(context, len(_BLOCKS) * _BLOCK_ROOM)
        self._used, self._used_bytes = mapped_storage(context, parameters.INPUT.size)

    def _front_jobs(self, tokens: Storage) -> dict[tuple[int, bool, bool], Job]:
        """By history set, by whether the exposure is a game's, and by whether it is measured."""
        context, layout, timed = self._context, self._layout, self._stopwatch.timed
        colour, depth, motion, _ = (image.sampled for image in self._planes.values())
        bindings = [
            (self._blocks["input"], colour, past.sampled, motion, depth, feature.sampled, tokens)
            for past, _, feature in self._histories
        ]
        groups = [side // 8 for side in layout.grid]
        inputs = dispatches(context, "temporal/input_k", bindings, groups, switch=layout.hdr)
        measure, update = self._exposure_steps()
        exposures = {(False, False): [], (True, False): [update], (True, True): [measure, update]}
        return {
            (turn, *kind): Job(
                context, "the input stage", [timed("exposure", steps), timed("input", [step])], [tokens]
            )
            for turn, step in enumerate(inputs)
            for kind, steps in exposures.items()
        }

    def _exposure_steps(self) -> list[Step]:
        context, blocks, planes = self._context, self._blocks, self._planes
        groups = parameters.exposure_groups(self._layout)
        sums = local_storage(context, 4 * math.prod(groups))
        state = _filled_storage(context, np.ones(2, np.float32))
        measuring = (blocks["exposure"], planes["colour"].sampled, sums)
        updating = (
            blocks["exposure"],
            sums,
            state,
            blocks["input"],
            blocks["output"],
            planes["exposure"].sampled,
        )
        return [
            *dispatches(context, "temporal/exposure_k0", [measuring], groups),
            *dispatches(context, "temporal/exposure_k1", [updating], (1, 1)),
        ]

    def _back_jobs(self, controls: Storage) -> list[Job]:
        """By the history set that they read."""
        context, layout = self._context, self._layout
        colour, depth, motion, _ = (image.sampled for image in self._planes.values())
        tables = _filled_storage(context, self._tables)
        bindings: list[tuple[Binding, ...]] = []
        for (past, luma, _), following in zip(self._histories, reversed(self._histories), strict=True):
            read = (self._blocks["output"], colour, past.sampled, luma.sampled, motion, depth)
            written = (image.stored for image in (*following, self._picture))
            bindings.append((*read, *written, controls, tables))
        groups = [side // 16 for side in layout.padded]
        outputs = dispatches(context, "temporal/output_k", bindings, groups, switch=layout.hdr)
        return [
            Job(context, "the output stage", [self._stopwatch.timed("output", [step])], [controls])
            for step in outputs
        ]


def _filled_storage(context: Context, values: Array) -> Storage:
    """A buffer in the device's own memory."""
    staged, data = mapped_storage(context, values.nbytes)
    data[:] = values.reshape(-1).view(np.uint8)
    local = local_storage(context, staged.size)
    Job(context, "an upload", [copy(staged, local)]).run()
    return local
