"""A network whose tokens and output are Vulkan buffers, so that nothing is copied between the two."""

from contextlib import ExitStack
from typing import NamedTuple

from d4r_runtime.engine.context import Context
from d4r_runtime.engine.memory import Storage, mapped_storage, shared_storage
from d4r_runtime.engine.networks import CpuNetwork, Network, Runner
from d4r_runtime.network.plans import Plan


class Link(NamedTuple):
    context: Context
    tokens: Storage
    output: Storage
    network: Network


def open_link(stack: ExitStack, runner: Runner, plan: Plan) -> Link:
    """The network enters `stack` after its memory, so it lets go before the memory is freed."""
    context = Context(stack, runner.device)
    sizes = (plan.tokens.nbytes, plan.output.nbytes)
    if runner.device is None:
        (tokens, token_bytes), (output, output_bytes) = (mapped_storage(context, size) for size in sizes)
        return Link(context, tokens, output, CpuNetwork(runner.model, plan, token_bytes, output_bytes))
    tokens, output = (shared_storage(context, size) for size in sizes)
    handles = [storage.export() for storage in (tokens, output) if storage.export]
    return Link(context, tokens, output, runner.open(stack, plan, *handles))
