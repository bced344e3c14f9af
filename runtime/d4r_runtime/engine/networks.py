"""The network between the stages: a `HipNetwork` on a device, or the NumPy reference acting as one."""

from contextlib import ExitStack
from dataclasses import dataclass

from d4r_base.errors import UsageError
from d4r_kernels.build import code_objects
from d4r_kernels.targets import TARGETS
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.shared import SharedMemory
from d4r_runtime.network.arithmetic import Arithmetic
from d4r_runtime.network.cpu_network import CpuNetwork
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.programs import Kernels

Network = HipNetwork | CpuNetwork


@dataclass(frozen=True, slots=True)
class Runner:
    """A model and what runs it. With no device, that is the NumPy reference."""

    model: Model
    device: Device | None = None
    kernels: Kernels | None = None
    exact: bool = False  # the reference then rounds as the accuracy kernels do

    def __post_init__(self) -> None:
        if self.device and self.kernels is None:
            raise UsageError(
                f"Nothing can run on {self.device.name} without kernels.",
                id="usage.no-kernels",
                remedy="Pass a set.",
            )

    @property
    def arithmetic(self) -> Arithmetic:
        """Of the reference."""
        return "reference" if self.exact else "quick"

    def open(self, stack: ExitStack, plan: Plan, *shared: SharedMemory) -> Network:
        """A network over the shared tokens and output or, given none, over memory of its own."""
        if self.device is None:
            return CpuNetwork(self.model, plan, self.arithmetic)
        grid = (plan.tokens.columns, plan.tokens.rows)
        network = HipNetwork(
            self.model, *grid, *shared, device=self.device, kernels=self.kernels, in_tokens=True
        )
        return stack.enter_context(network)


def compiled_kernels(device: Device, accuracy: bool) -> Kernels:
    """Our K kernels for a device, compiled on first need."""
    return code_objects(TARGETS.get(device.architecture), "K", "accuracy" if accuracy else "fast")
