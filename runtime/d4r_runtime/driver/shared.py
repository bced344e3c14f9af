"""Memory that two APIs share, and host memory in that form for the simulator."""

import ctypes
import mmap
import os
import sys
from dataclasses import dataclass
from typing import Self

_GRANULE = 64 << 10


@dataclass(frozen=True, slots=True)
class SharedMemory:
    handle: int  # an opaque file descriptor, or an opaque NT handle on Windows
    size: int  # of the whole allocation, which can exceed its buffer's
    dedicated: bool = False  # allocated with VkMemoryDedicatedAllocateInfo


class HostMemory:
    """Zeroed, page-aligned memory with a handle. It must outlive whatever imports it."""

    def __init__(self, size: int) -> None:
        self.size = -(-size // _GRANULE) * _GRANULE
        if sys.platform == "win32":
            import _winapi
            import uuid

            name = f"d4r-{uuid.uuid4()}"
            self.view = mmap.mmap(-1, self.size, tagname=name)
            self._handle = _winapi.OpenFileMapping(_winapi.FILE_MAP_ALL_ACCESS, False, name)
        else:
            self._handle = os.memfd_create("d4r")
            os.ftruncate(self._handle, self.size)
            self.view = mmap.mmap(self._handle, self.size)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.view))

    def export(self) -> SharedMemory:
        """As Vulkan does: a fresh descriptor for the importer to keep, or a handle that stays ours."""
        return SharedMemory(self._handle if sys.platform == "win32" else os.dup(self._handle), self.size)

    def close(self) -> None:
        if self.view.closed:
            return
        self.view.close()
        if sys.platform == "win32":
            import _winapi

            _winapi.CloseHandle(self._handle)
        else:
            os.close(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()
