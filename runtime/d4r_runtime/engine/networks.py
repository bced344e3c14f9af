"""The network between the stages: a `HipNetwork` on a device, or the NumPy reference acting as one."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from d4r_kernels.errors import UsageError
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.shared import SharedMemory
from d4r_runtime.network.formats import Array, as_array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.plans import OUTPUT, TOKENS, Plan
from d4r_runtime.network.programs import Kernels
from d4r_runtime.network.reference import run_network


class CpuNetwork:
    """The part of `HipNetwork` that the engine uses, over two host buffers."""

    def __init__(self, model: Model, plan: Plan, tokens: Array, output: Array) -> None:
        self._model, self._plan = model, plan
        self._buffers = {TOKENS: as_array(plan.tokens, tokens), OUTPUT: as_array(plan.output, output)}
        self.phase = 0

    def launch(self) -> None:
        self._buffers[OUTPUT][:] = run_network(self._model, self._plan, self._buffers[TOKENS], self.phase)[
            OUTPUT
        ]
        self.phase = (self.phase + 1) % len(self._plan.phases)

    def wait(self) -> None:
        """A launch has ended by the time that it returns."""

    def write_tokens(self, tokens: Array) -> None:
        self._buffers[TOKENS][:] = tokens

    def read(self, buffer: str) -> Array:
        return self._buffers[buffer].copy()


Network = HipNetwork | CpuNetwork


@dataclass(frozen=True, slots=True)
class Runner:
    """A model and what runs it. With no device, that is the NumPy reference."""

    model: Model
    device: Device | None = None
    kernels: Kernels | None = None

    def __post_init__(self) -> None:
        if self.device and self.kernels is None:
            raise UsageError(f"Nothing can run on {self.device.name} without kernels. Pass a set.")

    def open(self, stack: ExitStack, plan: Plan, *shared: SharedMemory) -> Network:
        """A network over the shared tokens and output or, given none, over memory of its own."""
        if self.device is None:
            tokens, output = (np.zeros(buffer.nbytes, np.uint8) for buffer in (plan.tokens, plan.output))
            return CpuNetwork(self.model, plan, tokens, output)
        grid = (plan.tokens.columns, plan.tokens.rows)
        network = HipNetwork(
            self.model, *grid, *shared, device=self.device, kernels=self.kernels, in_tokens=True
        )
        return stack.enter_context(network)
