"""Runs one layer on a device, outside any network."""

from contextlib import ExitStack

from d4r_runtime.driver.device import Device
from d4r_runtime.driver.stream import Stream
from d4r_runtime.network.cases import Case
from d4r_runtime.network.device_buffers import DeviceBuffer, allocate_buffer, upload_blob
from d4r_runtime.network.formats import Array
from d4r_runtime.network.layers import Role
from d4r_runtime.network.plans import parameter_block
from d4r_runtime.network.programs import load_program


class LoadedLayer:
    """A case on a device, with its weights prepared. It lives until `stack` closes."""

    def __init__(self, stack: ExitStack, case: Case, device: Device, code: bytes) -> None:
        self._stream = stream = Stream(stack, device.binding)
        program = load_program(stack, device, case.layer.kernel, code)
        # With no spare bytes, the simulator sees the first one that a kernel reaches too far.
        spare = device.backend == "hip"
        buffers: dict[Role, DeviceBuffer] = {
            role: allocate_buffer(stack, device, shape, spare)
            for role, shape in case.layer.buffers(case.tiling.width, case.tiling.height).items()
        }
        self._results = {role: buffers[role] for role in case.result_buffers}
        for role, array in case.inputs.items():
            buffers[role].write(array)
        addresses = {role: buffer.address for role, buffer in buffers.items()}
        weights = upload_blob(stack, device, case.weights, spare)
        parameters = parameter_block(case.layer, case.tiling, weights, addresses)
        self._graph = stream.capture(stack, program.nodes(case.tiling, parameters))
        stream.wait_at_exit(stack)
        for node in program.prep_nodes(case.tiling, parameters):
            stream.queue(node)

    def run(self) -> dict[Role, Array]:
        """The results. Whatever the kernel leaves unwritten is NaN."""
        for buffer in self._results.values():
            buffer.poison()
        self.time()
        return {role: buffer.read() for role, buffer in self._results.items()}

    def time(self) -> float:
        """Run once, and return the milliseconds."""
        self._stream.launch(self._graph)
        self._stream.wait()
        return self._stream.milliseconds()


def run_layer(case: Case, device: Device, code: bytes) -> dict[Role, Array]:
    """The results of one launch of `code` on a case."""
    with ExitStack() as stack:
        return LoadedLayer(stack, case, device, code).run()
