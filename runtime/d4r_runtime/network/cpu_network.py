"""The NumPy reference behind the part of `HipNetwork`'s interface that the tools use."""

import statistics
import time
from collections.abc import Iterator
from itertools import pairwise

from d4r_runtime.network.arithmetic import Arithmetic
from d4r_runtime.network.cases import Case
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import Role
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.reference import launch_case, run_layer, run_network
from d4r_runtime.network.wiring import OUTPUT, TOKENS


class CpuNetwork:
    def __init__(self, model: Model, plan: Plan, arithmetic: Arithmetic) -> None:
        self.model = model
        self.plan = plan
        self.phase = 0
        self._arithmetic: Arithmetic = arithmetic
        self._buffers: dict[str, Array] = {}
        self._milliseconds = 0.0

    def write_tokens(self, tokens: Array) -> None:
        self._buffers = {TOKENS: tokens}

    def launch(self) -> None:
        """Evaluate the next phase, and return when it is done."""
        start = time.perf_counter()
        self._buffers = run_network(
            self.model, self.plan, self._buffers[TOKENS], self.phase, self._arithmetic
        )
        self._milliseconds = 1e3 * (time.perf_counter() - start)
        self.phase = (self.phase + 1) % len(self.plan.phases)

    def wait(self) -> None:
        """`launch` has already done the work."""

    def last_milliseconds(self) -> float:
        return self._milliseconds

    def read(self, buffer: str) -> Array:
        return self._buffers[buffer].copy()

    def read_output(self) -> Array:
        return self.read(OUTPUT)

    def node_names(self, phase: int) -> list[str]:
        return [step.layer.kernel for step in self.plan.phases[phase]]

    def node_microseconds(self, phase: int, trials: int) -> list[float]:
        """The median time of each layer."""
        passes = []
        for _ in range(trials):
            marks = [time.perf_counter(), *(time.perf_counter() for _ in self.trace(phase))]
            passes.append([1e6 * (end - start) for start, end in pairwise(marks)])
        return [statistics.median_high(times) for times in zip(*passes, strict=True)]

    def trace(self, phase: int) -> Iterator[tuple[Case, dict[Role, Array]]]:
        """Run a phase a layer at a time, and give what each layer read and wrote."""
        for step in self.plan.phases[phase]:
            case = launch_case(self.model, step, self._buffers)
            results = run_layer(case, self._arithmetic)
            self._buffers |= {step.buffers[role]: buffer for role, buffer in results.items()}
            yield case, results
