"""Storage buffers, each bound at offset 0 of its own allocation: private, mapped or shared."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from d4r_runtime.driver.shared import HostMemory, SharedMemory
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.vulkan.adapters import HOST_POINTER, OPAQUE
from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.loader import VULKAN_ERRORS, vk
from d4r_runtime.network.formats import Array

_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_COHERENT = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT


@dataclass(frozen=True, slots=True)
class Storage:
    handle: Any
    size: int
    export: Callable[[], SharedMemory] | None = None  # set when another API takes turns with it


def local_storage(context: Context, size: int) -> Storage:
    buffer, needs = _buffer(context, size)
    vk.vkBindBufferMemory(context.device, buffer, allocate_local(context, needs), 0)
    return Storage(buffer, size)


def allocate_local(context: Context, needs: Any) -> Any:
    """Device memory that meets a buffer's or an image's requirements."""
    return _allocate(context, needs.size, _memory_type(context, needs.memoryTypeBits, _LOCAL))


def mapped_storage(context: Context, size: int) -> tuple[Storage, Array]:
    """A buffer and its bytes. The array must not be touched once the context has closed."""
    buffer, needs = _buffer(context, size)
    memory = _bind(
        context, buffer, needs.size, _memory_type(context, needs.memoryTypeBits, _COHERENT, _CACHED)
    )
    return Storage(buffer, size), np.frombuffer(vk.vkMapMemory(context.device, memory, 0, size, 0), np.uint8)


def shared_storage(context: Context, size: int) -> Storage:
    """A buffer that the context's network can import."""
    return (_host_storage if context.handle_kind == HOST_POINTER else _exportable_storage)(context, size)


def _exportable_storage(context: Context, size: int) -> Storage:
    query = vk.VkPhysicalDeviceExternalBufferInfo(usage=_USAGE, handleType=OPAQUE.bit)
    answer = vk.VkExternalBufferProperties()  # the package's own default lacks its structure type
    vk.vkGetPhysicalDeviceExternalBufferProperties(context.adapter.handle, query, answer)
    features = answer.externalMemoryProperties.externalMemoryFeatures
    if not features & vk.VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT:
        raise NoVulkan(f"{context.adapter.name} cannot export Vulkan memory.", remedy="Update its driver.")
    dedicated = bool(features & vk.VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)
    buffer, needs = _buffer(context, size, OPAQUE.bit)
    owner = vk.VkMemoryDedicatedAllocateInfo(buffer=buffer) if dedicated else None
    exporting = vk.VkExportMemoryAllocateInfo(pNext=owner, handleTypes=OPAQUE.bit)
    allocated = needs.size
    memory = _bind(context, buffer, allocated, _memory_type(context, needs.memoryTypeBits, _LOCAL), exporting)
    return Storage(buffer, size, lambda: SharedMemory(_export(context, memory), allocated, dedicated))


def _export(context: Context, memory: Any) -> int:
    """A descriptor passes to its importer. A Windows handle stays ours to close."""
    if sys.platform == "win32":
        request = vk.VkMemoryGetWin32HandleInfoKHR(memory=memory, handleType=OPAQUE.bit)
        handle = int(vk.ffi.cast("uintptr_t", context.extension_call("vkGetMemoryWin32HandleKHR", request)))
        context.stack.callback(ctypes.windll.kernel32.CloseHandle, ctypes.c_void_p(handle))
        return handle
    request = vk.VkMemoryGetFdInfoKHR(memory=memory, handleType=OPAQUE.bit)
    return int(context.extension_call("vkGetMemoryFdKHR", request))


def _host_storage(context: Context, size: int) -> Storage:
    """For the simulator, which cannot read a driver's opaque handles: both sides map our own pages."""
    pages = context.stack.enter_context(HostMemory(size))
    pointer = vk.ffi.cast("void*", pages.address)
    buffer, needs = _buffer(context, size, HOST_POINTER.bit)
    try:
        usable = vk.VkMemoryHostPointerPropertiesEXT()
        context.extension_call("vkGetMemoryHostPointerPropertiesEXT", HOST_POINTER.bit, pointer, usable)
        kind = _memory_type(context, needs.memoryTypeBits & usable.memoryTypeBits, _COHERENT)
        importing = vk.VkImportMemoryHostPointerInfoEXT(handleType=HOST_POINTER.bit, pHostPointer=pointer)
        _bind(context, buffer, pages.size, kind, importing)
    except VULKAN_ERRORS as error:
        raise NoVulkan(
            f"{context.adapter.name} cannot share the simulator's memory.", remedy="Install lavapipe."
        ) from error
    return Storage(buffer, size, pages.export)


def _buffer(context: Context, size: int, handle_types: int = 0) -> tuple[Any, Any]:
    if size > context.adapter.largest_buffer:
        limit = context.adapter.largest_buffer >> 20
        raise NoVulkan(
            f"{context.adapter.name} limits a buffer to {limit} MiB, and this size needs {size >> 20}.",
            remedy="Use a smaller size.",
        )
    external = vk.VkExternalMemoryBufferCreateInfo(handleTypes=handle_types) if handle_types else None
    buffer = context.create("Buffer", pNext=external, size=size, usage=_USAGE)
    return buffer, vk.vkGetBufferMemoryRequirements(context.device, buffer)


def _memory_type(context: Context, allowed: int, required: int, preferred: int = 0) -> int:
    memory = vk.vkGetPhysicalDeviceMemoryProperties(context.adapter.handle)
    for wanted in (required | preferred, required):
        for index in range(memory.memoryTypeCount):
            if allowed >> index & 1 and memory.memoryTypes[index].propertyFlags & wanted == wanted:
                return index
    raise NoVulkan(f"{context.adapter.name} offers no suitable kind of memory.", remedy="Update its driver.")


def _allocate(context: Context, size: int, kind: int, extension: Any = None) -> Any:
    info = vk.VkMemoryAllocateInfo(pNext=extension, allocationSize=size, memoryTypeIndex=kind)
    memory = vk.vkAllocateMemory(context.device, info, None)
    context.at_exit(vk.vkFreeMemory, memory)
    return memory


def _bind(context: Context, buffer: Any, size: int, kind: int, extension: Any = None) -> Any:
    memory = _allocate(context, size, kind, extension)
    vk.vkBindBufferMemory(context.device, buffer, memory, 0)
    return memory
