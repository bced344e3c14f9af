"""The reference stages, around a network that they copy tokens to and controls from."""

import time
from contextlib import ExitStack

from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.temporal.frames import Exposure, Frame, Layout, empty_history
from d4r_runtime.engine.temporal.reference.exposure import expose
from d4r_runtime.engine.temporal.reference.input import input_stage
from d4r_runtime.engine.temporal.reference.output import output_stage
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.wiring import OUTPUT


class NumpyStages:
    """Needs no Vulkan, and is far slower."""

    name = "numpy"

    def __init__(self, stack: ExitStack, runner: Runner, plan: Plan, tables: Array, layout: Layout) -> None:
        self._layout, self._tables = layout, tables
        self.network = runner.open(stack, plan)
        self.history = empty_history(layout)
        self._level = 1.0
        self._marks: list[float] = []

    def run(self, frame: Frame, measure: bool, picture: Array) -> Exposure:
        """One frame, into `picture`. Returns the exposure that it had."""
        self._marks = marks = [time.perf_counter()]
        exposure, self._level = expose(frame, self._layout.output, self._level, measure)
        marks.append(time.perf_counter())
        self.network.write_tokens(input_stage(frame, exposure, self.history, self._layout))
        marks.append(time.perf_counter())
        self.network.launch()
        controls = self.network.read(OUTPUT)
        marks.append(time.perf_counter())
        picture[:], self.history = output_stage(
            frame, exposure, self.history, controls, self._tables, self._layout
        )
        marks.append(time.perf_counter())
        return exposure

    def milliseconds(self) -> dict[str, float]:
        """The last frame's time by stage, and as a whole."""
        start, exposed, written, read, end = (1000 * mark for mark in self._marks)
        stages = {"exposure": exposed - start, "input": written - exposed, "output": end - read}
        return stages | {"network": self.network.last_milliseconds(), "frame": end - start}
