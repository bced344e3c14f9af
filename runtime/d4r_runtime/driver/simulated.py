"""The simulator as a device. It checks each real code object, and runs that object's twin."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.simulator import build_library, build_twin
from d4r_kernels.targets import Target
from d4r_kernels.units import unit_of
from d4r_runtime.driver.binding import Binding
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.hip import describe_devices


class SimulatedDevice(Device):
    """Models one Radeon target, or NVIDIA's layouts with none. Settings and counts are the process's."""

    def __init__(self, target: Target | None) -> None:
        binding = Binding(build_library())
        if not binding.declare("d4rSimProcessorWillDo", c_int)():
            raise D4rError(
                "The simulator needs a processor with AVX2 and F16C.",
                id="simulator.unsupported",
                remedy="Use --backend cpu.",
            )
        self._target = target
        self._twins: dict[bytes, bytes] = {}
        self.binding = binding
        self._select()
        self.configure()
        super().__init__("sim", binding, describe_devices(binding)[0])

    def configure(self, seed: int = 0, check_races: bool = True) -> None:
        """`seed` decides the order of waves. Without the check, an LDS race shows only in the results."""
        configure = self.binding.declare("d4rSimConfigure", None, c_uint, c_uint64, c_int)
        configure(os.cpu_count() or 1, seed, check_races)

    def matrix_instructions(self) -> int:
        """How many matrix or dot instructions whole waves have executed."""
        return int(self.binding.declare("d4rSimMatrixInstructions", c_uint64)())

    def live_objects(self) -> int:
        """How many allocations, modules, streams and the like have not been released."""
        return int(self.binding.declare("d4rSimLiveObjects", c_uint64)())

    def offer_twin(self, code: bytes, twin: bytes) -> None:
        """Name the twin of code that does not say what it was built from: PTX, or another source."""
        self._twins[code] = twin

    def prepare(self, codes: Iterable[bytes], progress: Progress = silent) -> None:
        """Build the twins of these code objects, in parallel."""
        missing = [code for code in codes if code not in self._twins]
        advance = counter(progress, "Building the kernels for the simulator", len(missing))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for _ in pool.map(self._twin_of, missing):
                advance(1)

    def load_module(self, stack: ExitStack, code: bytes) -> int:
        """Load a code object together with its twin."""
        twin = self._twin_of(code)
        self._select()
        self.binding.declare("d4rSimOfferTwin", None, c_size_t, c_char_p, c_size_t)(
            len(code), twin, len(twin)
        )
        return super().load_module(stack, code)

    def _select(self) -> None:
        name, machine = (self._target.name, self._target.elf_machine) if self._target else ("nvidia", 0)
        self.binding.declare("d4rSimSetGpu", None, c_char_p, c_uint)(name.encode(), machine)

    def _twin_of(self, code: bytes) -> bytes:
        if code not in self._twins:
            unit = unit_of(read_code_object(code, "The kernel"))
            if unit is None:
                raise D4rError(
                    "The simulator runs kernels from their source, and these are not d4r-suite's own.",
                    id="simulator.foreign-kernels",
                    remedy="Use --kernels bundled, or --backend hip on a Radeon.",
                )
            self._twins[code] = build_twin(unit.source, unit.defines)
        return self._twins[code]
