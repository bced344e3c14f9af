"""Vulkan's physical devices, and the choice of the one that can share memory with a network."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from d4r_runtime.driver.device import Device, Identity
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.vulkan.loader import vk

API_VERSION = vk.VK_MAKE_VERSION(1, 1, 0)
HALVES = "VK_KHR_shader_float16_int8"


class HandleKind(NamedTuple):
    extension: str
    bit: int


OPAQUE_FD = HandleKind("VK_KHR_external_memory_fd", vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT)
OPAQUE_WIN32 = HandleKind("VK_KHR_external_memory_win32", vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT)
OPAQUE = OPAQUE_WIN32 if os.name == "nt" else OPAQUE_FD
HOST_POINTER = HandleKind(
    "VK_EXT_external_memory_host", vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
)


@dataclass(frozen=True, slots=True)
class Adapter:
    handle: Any
    name: str
    identity: Identity
    is_software: bool
    extensions: frozenset[str]
    family: int  # of the queue that we compute on
    largest_buffer: int
    largest_image: int
    tick_nanoseconds: float
    has_halves: bool


def handle_kind(device: Device | None) -> HandleKind | None:
    """How memory reaches a network. The NumPy reference (no device) just reads mapped memory."""
    if device is None:
        return None
    return HOST_POINTER if device.backend == "sim" else OPAQUE


def list_adapters(instance: Any) -> list[Adapter]:
    return [adapter for handle in vk.vkEnumeratePhysicalDevices(instance) if (adapter := _describe(handle))]


def choose_adapter(adapters: Sequence[Adapter], device: Device | None, *, halves: bool = False) -> Adapter:
    """The network's own GPU or, for a network on the CPU, a software device where there is one."""
    kind = handle_kind(device)
    if device and kind == OPAQUE:
        adapters = [adapter for adapter in adapters if adapter.identity.matches(device.identity)]
        if not adapters:
            raise NoVulkan(f"Vulkan does not list {device.name}.", remedy="Install that GPU's Vulkan driver.")
    adapters = _having("Vulkan 1.1 compute", adapters)
    if kind:
        adapters = _having(kind.extension, [each for each in adapters if kind.extension in each.extensions])
    if halves:
        adapters = _having("float16 arithmetic", [each for each in adapters if each.has_halves])
    return max(adapters, key=lambda adapter: adapter.is_software)


def _having(need: str, adapters: Sequence[Adapter]) -> Sequence[Adapter]:
    if not adapters:
        raise NoVulkan(f"No Vulkan device has {need}.", remedy="Install or update a Vulkan driver.")
    return adapters


def _describe(handle: Any) -> Adapter | None:
    basic = vk.vkGetPhysicalDeviceProperties(handle)
    queues = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
    families = [index for index, queue in enumerate(queues) if queue.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]
    if basic.apiVersion < API_VERSION or not families:
        return None
    extensions = frozenset(
        found.extensionName for found in vk.vkEnumerateDeviceExtensionProperties(handle, None)
    )
    return Adapter(
        handle,
        basic.deviceName,
        _identity(handle, has_bus="VK_EXT_pci_bus_info" in extensions),
        basic.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU,
        extensions,
        families[0],
        basic.limits.maxStorageBufferRange,
        basic.limits.maxImageDimension2D,
        basic.limits.timestampPeriod,
        HALVES in extensions and _has_halves(handle),
    )


def _has_halves(handle: Any) -> bool:
    arithmetic = vk.VkPhysicalDeviceShaderFloat16Int8Features()
    found = vk.VkPhysicalDeviceFeatures2(pNext=arithmetic)
    vk.vkGetPhysicalDeviceFeatures2(handle, found)
    return bool(arithmetic.shaderFloat16 and found.features.shaderStorageImageExtendedFormats)


def _identity(handle: Any, has_bus: bool) -> Identity:
    bus = vk.VkPhysicalDevicePCIBusInfoPropertiesEXT()
    ids = vk.VkPhysicalDeviceIDProperties(pNext=bus if has_bus else None)
    vk.vkGetPhysicalDeviceProperties2(handle, vk.VkPhysicalDeviceProperties2(pNext=ids))
    return Identity(
        bytes(ids.deviceUUID),
        bytes(ids.deviceLUID) if ids.deviceLUIDValid else b"",
        (bus.pciDomain, bus.pciBus, bus.pciDevice) if has_bus else None,
    )
