"""Proves that Vulkan and the network really see each other's writes in the memory that they share."""

from contextlib import ExitStack

import numpy as np

from d4r_base.errors import D4rError
from d4r_kernels.targets import Preset
from d4r_runtime.driver.device import Device
from d4r_runtime.engine.networks import Runner
from d4r_runtime.network.formats import Array, as_array, decode
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import Buffer
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.programs import Kernels
from d4r_runtime.network.wiring import OUTPUT, TOKENS

# With two rounds, whatever is left over from the first is wrong in the second.
_SEEDS = (0x0123_4567, 0x89AB_CDEF)

# Random and fixed bits of each word, which make every value's magnitude lie from 0.5 to 2.
_BITS: dict[Preset, tuple[int, int]] = {"K": (0x87FF_87FF, 0x3800_3800), "M": (0x8F8F_8F8F, 0x3030_3030)}


def check_handover(
    model: Model, plan: Plan, device: Device | None = None, kernels: Kernels | None = None
) -> str:
    """A shader writes tokens, the network runs, and a shader reads the output. Says what was proved.

    Raises `NoVulkan` where this cannot be tried, and another `D4rError` if it fails.
    """
    from d4r_runtime.engine.vulkan.link import open_link
    from d4r_runtime.engine.vulkan.loader import doing
    from d4r_runtime.engine.vulkan.memory import mapped_storage
    from d4r_runtime.engine.vulkan.pipelines import point_job

    with ExitStack() as stack, doing("share memory with the network"):
        context, tokens, output, network = open_link(stack, Runner(model, device, kernels), plan)
        seen, seen_bytes = mapped_storage(context, output.size)
        readback = point_job(context, "readback", (output, seen), _words(plan.output))
        adapter, results = context.adapter.name, set()
        for seed in _SEEDS:
            point_job(context, "pattern", (tokens,), _words(plan.tokens), (seed, *_BITS[plan.preset])).run()
            arrived = network.read(TOKENS).tobytes() == pattern(plan.tokens, seed).tobytes()
            _require(arrived, adapter, "the network does not see the tokens that a shader wrote")
            network.launch()
            network.wait()
            readback.run()
            result = network.read(OUTPUT)
            _require(
                seen_bytes.tobytes() == result.tobytes(),
                adapter,
                "a shader does not see the network's output",
            )
            _require(bool(np.isfinite(decode(result)).all()), adapter, "the network's output is not finite")
            results.add(result.tobytes())
        _require(len(results) == len(_SEEDS), adapter, "the output did not change with the tokens")
    how = "mapped" if device is None or device.backend == "sim" else "exported"
    return f"Shaders on {adapter} wrote {plan.preset}'s tokens and read its output, through {how} memory."


def pattern(tokens: Buffer, seed: int) -> Array:
    """What pattern.comp writes."""
    random_bits, fixed_bits = _BITS[tokens.preset]
    words = (np.arange(tokens.nbytes // 4, dtype=np.uint32) + seed) * 0x9E37_79B1
    words = (words ^ words >> 15) * 0x85EB_CA77
    return as_array(tokens, (words ^ words >> 13) & random_bits | fixed_bits)


def _words(buffer: Buffer) -> tuple[int, int]:
    return buffer.nbytes // 4 // buffer.rows, buffer.rows


def _require(holds: bool, adapter: str, fault: str) -> None:
    if not holds:
        raise D4rError(
            f"The hand-over from Vulkan on {adapter} failed: {fault}.",
            id="vulkan.handover",
            remedy="Update the graphics driver.",
        )
