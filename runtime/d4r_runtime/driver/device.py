"""A GPU, real or simulated: its memory and its modules. What it creates belongs to an `ExitStack`."""

import ctypes
import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from d4r_base.progress import Progress, silent
from d4r_runtime.driver import calls
from d4r_runtime.driver.binding import Binding, DriverError
from d4r_runtime.driver.shared import SharedMemory

DeviceBackend = Literal["hip", "cuda", "sim"]


@dataclass(frozen=True, slots=True)
class Identity:
    """How two APIs recognise one GPU. Each fills in what it knows."""

    uuid: bytes = b""
    luid: bytes = b""
    pci: tuple[int, int, int] | None = None  # domain, bus, device

    def matches(self, other: Self) -> bool:
        """Any one field will do: on Linux, HIP and Vulkan give a Radeon different UUIDs."""
        pairs = ((self.uuid, other.uuid), (self.luid, other.luid), (self.pci or (), other.pci or ()))
        return any(any(ours) and ours == theirs for ours, theirs in pairs)


class Description(NamedTuple):
    name: str
    architecture: str  # gfx1101, sm_90
    identity: Identity


class Device:
    """Use it from the thread that opened it, since drivers keep the current GPU per thread."""

    def __init__(self, backend: DeviceBackend, binding: Binding, description: Description) -> None:
        self.backend = backend
        self.binding = binding
        self.name, self.architecture, self.identity = description
        self.resources = ExitStack()

    def close(self) -> None:
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.resources.__exit__(*error)  # type: ignore[arg-type]

    def allocate(self, stack: ExitStack, size: int) -> int:
        """The address of device memory that lives until `stack` closes."""
        return self.binding.own(stack, "hipMalloc", "hipFree", size)

    def import_memory(self, stack: ExitStack, memory: SharedMemory, closer: ExitStack) -> int:
        """Map a whole allocation. `closer` closes its descriptor, and is dropped if the driver takes it."""
        handle = calls.ExternalMemoryHandleDesc(size=memory.size)
        handle.flags = calls.DEDICATED_MEMORY if memory.dedicated else 0
        if os.name == "nt":
            handle.type, handle.handle.win32.handle = calls.OPAQUE_WIN32, memory.handle
        else:
            handle.type, handle.handle.fd = calls.OPAQUE_FD, memory.handle
        imported = self.binding.own(stack, "hipImportExternalMemory", "hipDestroyExternalMemory", handle)
        if self.backend == "cuda":  # HIP only maps the descriptor, and never closes it
            closer.pop_all()
        whole = calls.ExternalMemoryBufferDesc(size=memory.size)
        address = self.binding.create("hipExternalMemoryGetMappedBuffer", imported, whole)
        # A driver that ties the mapping to its import does not know the address, which is no failure.
        self.binding.at_exit(stack, "hipFree", address, allow=calls.INVALID_VALUE)
        return address

    def upload(self, address: int, data: bytes) -> None:
        """Copy to the device, and wait for the copy."""
        self.binding.call("hipMemcpyHtoD", address, data, len(data))
        # The copy may still be under way, and our streams do not wait for the one that it is on.
        self.binding.call("hipDeviceSynchronize")

    def fill(self, address: int, byte: int, size: int) -> None:
        """Set every byte, and wait for that."""
        self.binding.call("hipMemsetD8", address, byte, size)
        self.binding.call("hipDeviceSynchronize")

    def download(self, address: int, size: int) -> bytearray:
        data = bytearray(size)
        self.binding.call("hipMemcpyDtoH", (ctypes.c_char * size).from_buffer(data), address, size)
        return data

    def prepare(self, codes: Iterable[bytes], progress: Progress = silent) -> None:
        """Do ahead, and in parallel, whatever would make loading these modules slow."""

    def load_module(self, stack: ExitStack, code: bytes) -> int:
        """A module that stays loaded until `stack` closes."""
        # A driver may go on reading the code for as long as the module is loaded.
        stack.callback(len, code)
        return self.binding.own(stack, "hipModuleLoadData", "hipModuleUnload", code)

    def function(self, module: int, name: str) -> int | None:
        """A module's kernel, or None if it has none of that name."""
        found = ctypes.c_void_p()
        self.binding.call("hipModuleGetFunction", found, module, name.encode(), allow=calls.NOT_FOUND)
        return found.value

    def integer(self, module: int, name: str) -> int:
        """A 4-byte global, or 0 if it is missing, has another size or cannot be read."""
        address, size = ctypes.c_void_p(), ctypes.c_size_t()
        try:
            self.binding.call("hipModuleGetGlobal", address, size, module, name.encode())
            return int.from_bytes(self.download(address.value or 0, 4), "little") if size.value == 4 else 0
        except DriverError:
            return 0
