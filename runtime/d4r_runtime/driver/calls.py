"""The driver calls that the runtime makes. CUDA's twins take the same arguments under other names."""

from ctypes import (
    POINTER,
    Structure,
    Union,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_size_t,
    c_ubyte,
    c_uint,
    c_uint64,
    c_void_p,
)
from typing import NamedTuple

INVALID_VALUE = 1
NOT_FOUND = 500
NOT_READY = 600

STREAM_NON_BLOCKING = 1
CAPTURE_RELAXED = 2
OPAQUE_FD = 1
OPAQUE_WIN32 = 2
DEDICATED_MEMORY = 1


class _Win32Handle(Structure):
    _fields_ = (("handle", c_void_p), ("name", c_void_p))


class _Handle(Union):
    _fields_ = (("fd", c_int), ("win32", _Win32Handle))


class ExternalMemoryHandleDesc(Structure):
    _fields_ = (
        ("type", c_int),
        ("handle", _Handle),
        ("size", c_uint64),
        ("flags", c_uint),
        ("reserved", c_uint * 16),
    )


class ExternalMemoryBufferDesc(Structure):
    _fields_ = (("offset", c_uint64), ("size", c_uint64), ("flags", c_uint), ("reserved", c_uint * 16))


class DeviceProperties(Structure):
    """`hipDeviceProp_t` since HIP 6, with padding in place of the fields that we do not read."""

    _fields_ = (
        ("name", c_char * 256),
        ("uuid", c_ubyte * 16),
        ("luid", c_ubyte * 8),
        ("_limits", c_uint64 * 38),
        ("pciBusID", c_int),
        ("pciDeviceID", c_int),
        ("pciDomainID", c_int),
        ("_features", c_ubyte * 564),
        ("gcnArchName", c_char * 256),
        ("_rest", c_ubyte * 56),
    )


class Call(NamedTuple):
    cuda: str | None  # None where CUDA has no twin
    arguments: tuple[type, ...]


_P = c_void_p
_OUT = POINTER(c_void_p)
_INT_OUT = POINTER(c_int)

CALLS = {
    "hipInit": Call("cuInit", (c_uint,)),
    "hipGetDeviceCount": Call("cuDeviceGetCount", (_INT_OUT,)),
    "hipGetDevicePropertiesR0600": Call(None, (POINTER(DeviceProperties), c_int)),
    "hipSetDevice": Call(None, (c_int,)),
    "hipDeviceSynchronize": Call("cuCtxSynchronize", ()),
    "hipDeviceGetStreamPriorityRange": Call("cuCtxGetStreamPriorityRange", (_INT_OUT, _INT_OUT)),
    "hipMalloc": Call("cuMemAlloc_v2", (_OUT, c_size_t)),
    "hipFree": Call("cuMemFree_v2", (_P,)),
    "hipMemcpyHtoD": Call("cuMemcpyHtoD_v2", (_P, _P, c_size_t)),
    "hipMemcpyDtoH": Call("cuMemcpyDtoH_v2", (_P, _P, c_size_t)),
    "hipMemsetD8": Call("cuMemsetD8_v2", (_P, c_ubyte, c_size_t)),
    "hipImportExternalMemory": Call("cuImportExternalMemory", (_OUT, POINTER(ExternalMemoryHandleDesc))),
    "hipExternalMemoryGetMappedBuffer": Call(
        "cuExternalMemoryGetMappedBuffer", (_OUT, _P, POINTER(ExternalMemoryBufferDesc))
    ),
    "hipDestroyExternalMemory": Call("cuDestroyExternalMemory", (_P,)),
    "hipModuleLoadData": Call("cuModuleLoadData", (_OUT, c_char_p)),
    "hipModuleUnload": Call("cuModuleUnload", (_P,)),
    "hipModuleGetFunction": Call("cuModuleGetFunction", (_OUT, _P, c_char_p)),
    "hipModuleGetGlobal": Call("cuModuleGetGlobal_v2", (_OUT, POINTER(c_size_t), _P, c_char_p)),
    "hipModuleLaunchKernel": Call("cuLaunchKernel", (_P, *[c_uint] * 7, _P, _OUT, _OUT)),
    "hipStreamCreateWithPriority": Call("cuStreamCreateWithPriority", (_OUT, c_uint, c_int)),
    "hipStreamSynchronize": Call("cuStreamSynchronize", (_P,)),
    "hipStreamDestroy": Call("cuStreamDestroy_v2", (_P,)),
    "hipStreamBeginCapture": Call("cuStreamBeginCapture_v2", (_P, c_int)),
    "hipStreamEndCapture": Call("cuStreamEndCapture", (_P, _OUT)),
    "hipEventCreateWithFlags": Call("cuEventCreate", (_OUT, c_uint)),
    "hipEventRecord": Call("cuEventRecord", (_P, _P)),
    "hipEventQuery": Call("cuEventQuery", (_P,)),
    "hipEventElapsedTime": Call("cuEventElapsedTime", (POINTER(c_float), _P, _P)),
    "hipEventDestroy": Call("cuEventDestroy_v2", (_P,)),
    "hipGraphInstantiateWithFlags": Call("cuGraphInstantiateWithFlags", (_OUT, _P, c_uint64)),
    "hipGraphUpload": Call("cuGraphUpload", (_P, _P)),
    "hipGraphLaunch": Call("cuGraphLaunch", (_P, _P)),
    "hipGraphDestroy": Call("cuGraphDestroy", (_P,)),
    "hipGraphExecDestroy": Call("cuGraphExecDestroy", (_P,)),
}
"""By HIP's name. Each returns a status."""

CUDA_CALLS: dict[str, tuple[type, ...]] = {
    "cuGetErrorString": (c_int, POINTER(c_char_p)),
    "cuDeviceGet": (_INT_OUT, c_int),
    "cuDeviceGetName": (_P, c_int, c_int),
    "cuDeviceGetUuid_v2": (_P, c_int),
    "cuDeviceGetAttribute": (_INT_OUT, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (_OUT, c_int),
    "cuDevicePrimaryCtxRelease_v2": (c_int,),
    "cuCtxPushCurrent_v2": (_P,),
    "cuCtxPopCurrent_v2": (_OUT,),
}
"""What CUDA needs in place of the calls that have no twin."""
