"""A model, a size and generated tokens: what the tools that run a whole network start from."""

import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from d4r_base.errors import UsageError
from d4r_kernels.targets import Preset
from d4r_runtime.engine.networks import Network
from d4r_runtime.network.arithmetic import Arithmetic
from d4r_runtime.network.cpu_network import CpuNetwork
from d4r_runtime.network.diagnostics import requested_diagnostics
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.hipnet import Model, read_model
from d4r_runtime.network.plans import Plan, make_plan
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model
from d4r_runtime.network.wiring import TOKENS
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import Code, Session

_GPU_SIZES: dict[Preset, tuple[int, int]] = {"K": (2560, 1440), "M": (1280, 720)}
_CPU_SIZES: dict[Preset, tuple[int, int]] = {"K": (256, 256), "M": (96, 64)}


@dataclass(frozen=True, slots=True)
class Workload:
    model: Model
    size: tuple[int, int]
    plan: Plan
    seed: int
    weights: str  # the model's path, or "synthetic"

    def generated(self, buffer: str) -> Array:
        """The same values for the same seed and name, on every machine and back end."""
        return synthetic_buffer(self.plan.buffers[buffer], self.seed << 32 | zlib.crc32(buffer.encode()))

    def __str__(self) -> str:
        return f"{self.plan.preset} at {self.size[0]}x{self.size[1]} (weights: {self.weights})"

    def data(self) -> dict[str, Any]:
        return {"preset": self.plan.preset, "size": self.size, "seed": self.seed, "weights": self.weights}


def default_size(preset: Preset, on_gpu: bool) -> tuple[int, int]:
    """A game's size for a GPU, and one that a CPU can manage."""
    return (_GPU_SIZES if on_gpu else _CPU_SIZES)[preset]


def choose_workload(options: Options, on_gpu: bool) -> Workload:
    if options.model:
        model = read_model(Path(options.model))
        if options.preset not in (None, model.preset):
            raise UsageError(
                f"{options.model} holds preset {model.preset}, not {options.preset}.",
                id="options.conflict",
                remedy="Drop --preset.",
            )
    else:
        model = synthetic_model(options.preset or "K", options.seed)
    width, height = options.size or default_size(model.preset, on_gpu)
    weights = options.model or "synthetic"
    return Workload(model, (width, height), make_plan(model, width, height), options.seed, weights)


def open_network(
    session: Session, work: Workload, on_cpu: Arithmetic = "quick"
) -> tuple[Network, Code | None]:
    """A network with its tokens in place. It closes with the session. The cpu back end runs no kernels."""
    network: Network = CpuNetwork(work.model, work.plan, on_cpu)
    code = None
    if device := session.device:
        code = session.code(work.plan.preset, plan=work.plan)
        device.prepare(code.kernels.values(), session.progress)
        network = session.stack.enter_context(
            HipNetwork(work.model, *work.size, device=device, kernels=code.kernels)
        )
    network.write_tokens(work.generated(TOKENS))
    return network, code


def diagnostics(network: Network) -> list[str]:
    """What the `D4R_HIP_*` variables ask for."""
    return requested_diagnostics(network) if isinstance(network, HipNetwork) else []


def show_diagnostics(lines: list[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)
