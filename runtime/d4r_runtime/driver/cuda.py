"""Opens an NVIDIA GPU. Only finding and choosing one differs from HIP."""

import ctypes
import os

from d4r_base.errors import D4rError
from d4r_kernels.toolchain import NVIDIA_ARCHITECTURE
from d4r_runtime.driver.binding import Binding
from d4r_runtime.driver.device import Description, Device, Identity
from d4r_runtime.driver.hip import choose_device

_PCI_ATTRIBUTES = (50, 33, 34)  # domain, bus, device
_CAPABILITY_ATTRIBUTES = (75, 76)  # major, minor


def open_cuda(identity: Identity | None) -> Device:
    """The first NVIDIA GPU, or the one with this identity."""
    try:
        binding = Binding("nvcuda.dll" if os.name == "nt" else "libcuda.so.1", cuda=True)
        binding.call("hipInit", 0)
    except D4rError as error:
        raise D4rError(
            f"The cuda back end needs an NVIDIA GPU and its driver: {error.message}",
            id="cuda.unavailable",
            remedy="Install the driver, or use another back end.",
        ) from None
    count = ctypes.c_int()
    binding.call("hipGetDeviceCount", count)
    handles = [_integer(binding, "cuDeviceGet", number) for number in range(count.value)]
    devices = [_describe(binding, handle) for handle in handles]
    number = choose_device(devices, None, identity)
    device = Device("cuda", binding, devices[number])
    if int(device.architecture[3:]) < int(NVIDIA_ARCHITECTURE[3:]):
        raise D4rError(
            f"The kernels need {NVIDIA_ARCHITECTURE} or later, and {device.name} is {device.architecture}.",
            id="cuda.gpu-too-old",
            remedy="Use --backend sim.",
        )
    context = binding.create("cuDevicePrimaryCtxRetain", handles[number])
    binding.at_exit(device.resources, "cuDevicePrimaryCtxRelease_v2", handles[number])
    binding.call("cuCtxPushCurrent_v2", context)
    binding.at_exit(device.resources, "cuCtxPopCurrent_v2", ctypes.c_void_p())
    return device


def _describe(binding: Binding, handle: int) -> Description:
    name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    binding.call("cuDeviceGetName", name, len(name), handle)
    binding.call("cuDeviceGetUuid_v2", uuid, handle)
    domain, bus, slot, major, minor = (
        _integer(binding, "cuDeviceGetAttribute", attribute, handle)
        for attribute in (*_PCI_ATTRIBUTES, *_CAPABILITY_ATTRIBUTES)
    )
    identity = Identity(uuid.raw, pci=(domain, bus, slot))
    return Description(name.value.decode(errors="replace"), f"sm_{major}{minor}", identity)


def _integer(binding: Binding, name: str, *arguments: int) -> int:
    value = ctypes.c_int()
    binding.call(name, value, *arguments)
    return value.value
