"""A stream of GPU work, with its graphs and a pair of events that time it."""

import ctypes
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

from d4r_runtime.driver import calls
from d4r_runtime.driver.binding import Binding

Dim3 = tuple[int, int, int]

_ARGUMENT_ROOM = 256
"""The driver copies as many bytes as a kernel declares, so a shorter block is padded with zeros."""


class Node(NamedTuple):
    """One kernel launch. Its one argument is a structure, passed by value."""

    name: str
    function: int
    grid: Dim3
    block: Dim3
    parameters: bytes


class Stream:
    """Non-blocking, and at the highest priority."""

    def __init__(self, stack: ExitStack, binding: Binding) -> None:
        self._binding = binding
        self._call = binding.call
        lowest, highest = ctypes.c_int(), ctypes.c_int()
        binding.call("hipDeviceGetStreamPriorityRange", lowest, highest)
        self._handle = binding.own(
            stack, "hipStreamCreateWithPriority", "hipStreamDestroy", calls.STREAM_NON_BLOCKING, highest
        )
        self._start = binding.own(stack, "hipEventCreateWithFlags", "hipEventDestroy", 0)
        self._stop = binding.own(stack, "hipEventCreateWithFlags", "hipEventDestroy", 0)

    def queue(self, node: Node) -> None:
        """Launch one kernel, or add it to the graph that is being captured."""
        block = ctypes.create_string_buffer(node.parameters, _ARGUMENT_ROOM)
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(block))
        geometry = (*node.grid, *node.block)
        self._call("hipModuleLaunchKernel", node.function, *geometry, 0, self._handle, arguments, None)

    def capture(self, stack: ExitStack, nodes: Iterable[Node]) -> int:
        """An uploaded graph that launches these nodes in order."""
        graph = ctypes.c_void_p()
        with ExitStack() as template:
            self._call("hipStreamBeginCapture", self._handle, calls.CAPTURE_RELAXED)
            try:
                with ExitStack() as capturing:
                    # A stream that is left capturing could not even be waited for.
                    self._binding.at_exit(capturing, "hipStreamEndCapture", self._handle, graph)
                    for node in nodes:
                        self.queue(node)
            finally:
                if graph:
                    self._binding.at_exit(template, "hipGraphDestroy", graph)
            ready = self._binding.own(stack, "hipGraphInstantiateWithFlags", "hipGraphExecDestroy", graph, 0)
        self._call("hipGraphUpload", ready, self._handle)
        return ready

    def launch(self, graph: int) -> None:
        """Queue a graph between the two events."""
        self._call("hipEventRecord", self._start, self._handle)
        self._call("hipGraphLaunch", graph, self._handle)
        self._call("hipEventRecord", self._stop, self._handle)

    def time(self, node: Node) -> float:
        """Run one node on its own, and return its milliseconds."""
        self._call("hipEventRecord", self._start, self._handle)
        self.queue(node)
        self._call("hipEventRecord", self._stop, self._handle)
        self.wait()
        return self.milliseconds()

    def done(self) -> bool:
        """Whether the last timed work has ended. It does not block."""
        return self._call("hipEventQuery", self._stop, allow=calls.NOT_READY)

    def wait(self) -> None:
        """Block until the stream is idle."""
        self._call("hipStreamSynchronize", self._handle)

    def wait_at_exit(self, stack: ExitStack) -> None:
        """Let the work end before anything that `stack` already holds is released."""
        self._binding.at_exit(stack, "hipStreamSynchronize", self._handle)

    def milliseconds(self) -> float:
        """The GPU's time for the last timed work."""
        elapsed = ctypes.c_float()
        self._call("hipEventElapsedTime", elapsed, self._start, self._stop)
        return elapsed.value
