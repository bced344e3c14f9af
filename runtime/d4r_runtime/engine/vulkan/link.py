"""A network whose tokens and output are Vulkan buffers, so that nothing is copied between the two."""

from contextlib import ExitStack
from typing import NamedTuple

from d4r_runtime.engine.networks import Network, Runner
from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.memory import Storage, mapped_storage, shared_storage
from d4r_runtime.network.cpu_network import CpuNetwork
from d4r_runtime.network.formats import Array, as_array
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.wiring import OUTPUT


class MappedNetwork(CpuNetwork):
    """The NumPy reference, reading its tokens from mapped memory and leaving its output there."""

    def __init__(self, runner: Runner, plan: Plan, tokens: Array, output: Array) -> None:
        super().__init__(runner.model, plan, runner.arithmetic)
        self.write_tokens(as_array(plan.tokens, tokens))  # a view, so each launch sees the shader's writes
        self._output = as_array(plan.output, output)

    def launch(self) -> None:
        super().launch()
        self._output[:] = self.read(OUTPUT)


class Link(NamedTuple):
    context: Context
    tokens: Storage
    output: Storage
    network: Network


def open_link(stack: ExitStack, runner: Runner, plan: Plan, *, halves: bool = False) -> Link:
    """The network enters `stack` after its memory, so it lets go before the memory is freed."""
    context = Context(stack, runner.device, halves=halves)
    sizes = (plan.tokens.nbytes, plan.output.nbytes)
    if runner.device is None:
        (tokens, token_bytes), (output, output_bytes) = (mapped_storage(context, size) for size in sizes)
        return Link(context, tokens, output, MappedNetwork(runner, plan, token_bytes, output_bytes))
    tokens, output = (shared_storage(context, size) for size in sizes)
    handles = [storage.export() for storage in (tokens, output) if storage.export]
    return Link(context, tokens, output, runner.open(stack, plan, *handles))
