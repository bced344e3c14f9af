"""`HipNetwork`: a whole K or M network on a device, as one graph launch for each evaluation."""

import os
import statistics
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from d4r_base.errors import D4rError, UsageError
from d4r_kernels.codeobject import read_code_object
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.shared import SharedMemory
from d4r_runtime.driver.stream import Node, Stream
from d4r_runtime.network.cases import Case
from d4r_runtime.network.device_buffers import DeviceBuffer, allocate_buffer, upload_blob
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hashes import RepeatHasher
from d4r_runtime.network.hipnet import Model, directory_of, read_model
from d4r_runtime.network.layers import INPUT_ROLES, Role
from d4r_runtime.network.plans import Launch, make_plan, parameter_block, plan_for_grid
from d4r_runtime.network.programs import Kernels, load_program, model_kernels, set_kernels
from d4r_runtime.network.wiring import OUTPUT, TOKENS

LAUNCHES_PER_ROUND = 8  # a whole number of either preset's cycles
_WARM_UP_PASSES = 2

Place = str | os.PathLike[str]


class HipNetwork:
    """Maps the tokens buffer to the output buffer. Use it as a context manager, from one thread.

    `model` is a model directory or a parsed `hipnet.bin`. `width` and `height` are K's output size
    or M's render size; with `in_tokens` they are the token grid's. `kernels` is a set's folder,
    or code by kernel name. It defaults to the directory's own `hip/` objects, and `device` to the
    first Radeon that the kernels are built for.

    `tokens` and `output` are imported, and must outlive the network. Either may be None, and is
    then allocated here. A file descriptor belongs to the network from the call on, even if the call
    raises. A Windows handle always stays the caller's.
    """

    def __init__(
        self,
        model: Place | Model,
        width: int,
        height: int,
        tokens: SharedMemory | None = None,
        output: SharedMemory | None = None,
        *,
        device: Device | None = None,
        kernels: Place | Kernels | None = None,
        in_tokens: bool = False,
    ) -> None:
        shared = {name: memory for name, memory in ((TOKENS, tokens), (OUTPUT, output)) if memory}
        with ExitStack() as stack:
            closers = {memory.handle: _guard(stack, memory.handle) for memory in _distinct(shared)}
            self.model = _parsed(model)
            self.plan = (plan_for_grid if in_tokens else make_plan)(self.model, width, height)
            self._check_memory(shared)
            if kernels is None:
                kernels = _models_kernels(model, self.model)
            elif not isinstance(kernels, Mapping):
                kernels = set_kernels(Path(kernels), self.model.preset)
            self.device = device = device or stack.enter_context(_radeon_for(kernels))
            self._open_stream = stream = Stream(stack, device.binding)
            self._buffers: dict[str, DeviceBuffer] = {}
            for name, shape in self.plan.buffers.items():
                if memory := shared.get(name):
                    address = device.import_memory(stack, memory, closers[memory.handle])
                    self._buffers[name] = DeviceBuffer(device, address, shape, memory.size)
                else:
                    self._buffers[name] = allocate_buffer(stack, device, shape)
            preparation = self._load(stack, kernels)
            self._graphs = [stream.capture(stack, self.nodes(phase)) for phase in range(len(self._layers))]
            stream.wait_at_exit(stack)
            for node in preparation:
                stream.queue(node)
            stream.wait()
            self._launches = 0
            self._resources: ExitStack | None = stack.pop_all()

    @staticmethod
    def buffer_bytes(model: Place | Model, width: int, height: int) -> tuple[int, int]:
        """How large the tokens and the output allocations must be for a network of this size."""
        plan = make_plan(_parsed(model), width, height)
        return plan.tokens.nbytes, plan.output.nbytes

    def _check_memory(self, shared: dict[str, SharedMemory]) -> None:
        if len(_distinct(shared)) < len(shared):
            raise D4rError(
                "The tokens and the output have one handle.",
                id="network.one-handle",
                remedy="Give each an allocation of its own.",
            )
        for name, memory in shared.items():
            if memory.size < (needed := self.plan.buffers[name].nbytes):
                raise D4rError(
                    f"The {name} allocation has {memory.size} bytes, and this size needs {needed}.",
                    id="network.memory-too-small",
                    remedy="Allocate it for the same size as the network.",
                )

    def _load(self, stack: ExitStack, kernels: Kernels) -> list[Node]:
        """Load modules and weights, and list each phase's launches. Returns those that prepare weights."""
        names = list(dict.fromkeys(entry.layer.kernel for entry in self.model.entries))
        if missing := [name for name in names if name not in kernels]:
            raise D4rError(
                f"The kernel set lacks {', '.join(missing)}.",
                id="kernels.incomplete",
                remedy=f"Use a set that has {self.plan.preset}.",
            )
        self.device.prepare(kernels[name] for name in names)
        programs = {name: load_program(stack, self.device, name, kernels[name]) for name in names}
        # A module knows a prepared blob by its address, so equal blobs are not shared.
        self._weights = [upload_blob(stack, self.device, entry.blob) for entry in self.model.entries]
        self._layers = [
            [programs[step.layer.kernel].nodes(step.tiling, self._parameters(step)) for step in phase]
            for phase in self.plan.phases
        ]
        return [
            node
            for step in self.plan.phases[0]
            for node in programs[step.layer.kernel].prep_nodes(step.tiling, self._parameters(step))
        ]

    def _parameters(self, step: Launch) -> bytes:
        addresses = {role: self._buffers[name].address for role, name in step.buffers.items()}
        return parameter_block(step.layer, step.tiling, self._weights[step.index], addresses)

    @property
    def _stream(self) -> Stream:
        self._require_open()
        return self._open_stream

    def _require_open(self) -> None:
        if self._resources is None:
            raise D4rError("The network is closed.", id="network.closed", remedy="Create a new one.")

    def close(self) -> None:
        """Wait for the work in flight, then release everything."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        resources, self._resources = self._resources, None
        if resources:
            resources.__exit__(*error)  # type: ignore[arg-type]

    def __reduce__(self) -> str:
        raise TypeError("A HipNetwork owns GPU resources, and cannot be copied.")

    @property
    def phase(self) -> int:
        """Of the next evaluation. Only `launch` moves it, and nothing resets it."""
        return self._launches % len(self._graphs)

    def launch(self) -> None:
        """Queue one evaluation, and return at once. The tokens must be complete."""
        self._stream.launch(self._graphs[self.phase])
        self._launches += 1

    def done(self) -> bool:
        """Whether every evaluation has ended. It does not block."""
        return self._stream.done()

    def wait(self) -> None:
        """Block until every evaluation has ended."""
        self._stream.wait()

    def last_milliseconds(self) -> float:
        """The GPU's time for the last evaluation. An error before the first one, and while one runs."""
        return self._stream.milliseconds()

    @property
    def token_shape(self) -> tuple[int, ...]:
        """Of the array that `write_tokens` takes: float16 for K, and uint8 e4m3 codes for M."""
        return self.plan.tokens.shape

    def write_tokens(self, tokens: Array) -> None:
        """Replace the input, once the work in flight has ended."""
        self.wait()
        self._buffers[TOKENS].write(tokens)

    def read(self, buffer: str) -> Array:
        """One of the plan's buffers, once the work in flight has ended."""
        self.wait()
        return self._buffers[buffer].read()

    def read_output(self) -> Array:
        """The result of the last evaluation, once it has ended."""
        return self.read(OUTPUT)

    def poison(self) -> None:
        """Fill all but the tokens with NaN, so that no result can be left over from an earlier launch."""
        self.wait()
        for name, buffer in self._buffers.items():
            if name != TOKENS:
                buffer.poison()

    def nodes(self, phase: int) -> list[Node]:
        """A phase's kernel launches, in order."""
        return [node for layer in self._layers[phase % len(self._layers)] for node in layer]

    def node_names(self, phase: int) -> list[str]:
        """The kernel of each of `nodes(phase)`."""
        return [node.name for node in self.nodes(phase)]

    def repeat_hashes(self, rounds: int) -> list[list[int]]:
        """Launch `8 * rounds` times on unchanged tokens, and hash the output allocation after each.

        If `D4R_HIP_REPEAT_ALL` is set, each launch's list goes on with the blobs and the intermediates.
        """
        _require_positive(rounds, "rounds")
        regions = [(self._buffers[OUTPUT].address, self._buffers[OUTPUT].size)]
        if "D4R_HIP_REPEAT_ALL" in os.environ:
            regions += zip(self._weights, (len(entry.blob) for entry in self.model.entries), strict=True)
            regions += [
                (self._buffers[name].address, self._buffers[name].size) for name in self.plan.intermediates
            ]
        hasher = RepeatHasher()
        hashes = []
        for _ in range(LAUNCHES_PER_ROUND * rounds):
            self.launch()
            self.wait()
            hashes.append([hasher(self.device.download(*region)) for region in regions])
        return hashes

    def node_microseconds(self, phase: int, trials: int) -> list[float]:
        """The median time of each of `nodes(phase)`, run alone. It overwrites the buffers."""
        _require_positive(trials, "trials")
        nodes = self.nodes(phase)
        passes = [[self._stream.time(node) for node in nodes] for _ in range(_WARM_UP_PASSES + trials)]
        return [1000 * statistics.median_high(times) for times in zip(*passes[_WARM_UP_PASSES:], strict=True)]

    def trace(self, phase: int) -> Iterator[tuple[Case, dict[Role, Array]]]:
        """Run a phase a layer at a time, outside its graph, and give what each layer read and wrote."""
        phase %= len(self._layers)
        for step, nodes in zip(self.plan.phases[phase], self._layers[phase], strict=True):
            inputs = {role: self.read(name) for role, name in step.buffers.items() if role in INPUT_ROLES}
            results = {role: name for role, name in step.buffers.items() if role not in INPUT_ROLES}
            for name in results.values():
                self._buffers[name].poison()
            for node in nodes:
                self._stream.queue(node)
            case = Case(step.layer, step.tiling, self.model.entries[step.index].blob, inputs)
            yield case, {role: self.read(name) for role, name in results.items()}


def _distinct(shared: dict[str, SharedMemory]) -> list[SharedMemory]:
    return list({memory.handle: memory for memory in shared.values()}.values())


def _guard(stack: ExitStack, handle: int) -> ExitStack:
    """Closes a descriptor with `stack`, unless the driver has taken it by then."""

    def close() -> None:
        with suppress(OSError):  # it was no descriptor, and the import has said so
            os.close(handle)

    guard = stack.enter_context(ExitStack())
    if os.name != "nt":
        guard.callback(close)
    return guard


def _parsed(model: Place | Model) -> Model:
    return model if isinstance(model, Model) else read_model(Path(model))


def _models_kernels(source: Place | Model, model: Model) -> Kernels:
    if isinstance(source, Model):
        raise UsageError(
            "A model in memory has no kernels of its own.", id="usage.no-kernels", remedy="Pass `kernels`."
        )
    return model_kernels(directory_of(Path(source)), model.preset)


def _radeon_for(kernels: Kernels) -> Device:
    targets = (read_code_object(code, f"{name}.hsaco").target for name, code in kernels.items())
    return open_device("hip", next(targets, None))


def _require_positive(count: int, what: str) -> None:
    if count < 1:
        raise UsageError(
            f"{count} {what} would measure nothing.", id="usage.count", remedy="Ask for at least 1."
        )
