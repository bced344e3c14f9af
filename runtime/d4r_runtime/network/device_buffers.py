"""Activation buffers and weight blobs in a device's memory."""

from contextlib import ExitStack
from dataclasses import dataclass

from d4r_base.errors import D4rError
from d4r_runtime.driver.device import Device
from d4r_runtime.network.formats import Array, as_array
from d4r_runtime.network.layers import Buffer

SPARE_BYTES = 4096
"""Upstream's kernels may reach this far past the end of an allocation."""

_NAN_BYTE = 0xFF  # as e4m3, and twice over as f16


@dataclass(frozen=True, slots=True)
class DeviceBuffer:
    device: Device
    address: int
    shape: Buffer
    size: int  # in bytes, without the spare ones. Shared memory can be larger than its shape

    def read(self) -> Array:
        return as_array(self.shape, self.device.download(self.address, self.shape.nbytes))

    def write(self, array: Array) -> None:
        """Upload an array of exactly this buffer's type and shape."""
        if array.shape != self.shape.shape or array.dtype != self.shape.dtype:
            wanted = f"{self.shape.dtype} {self.shape.shape}"
            raise D4rError(
                f"The array is {array.dtype} {array.shape}, and must be {wanted}.",
                id="network.wrong-array",
                remedy="Pass an array of that type and shape.",
            )
        self.device.upload(self.address, array.tobytes())

    def poison(self) -> None:
        """Fill it with NaN."""
        self.device.fill(self.address, _NAN_BYTE, self.shape.nbytes)


def allocate_buffer(stack: ExitStack, device: Device, shape: Buffer, spare: bool = True) -> DeviceBuffer:
    """A buffer that lives until `stack` closes."""
    return DeviceBuffer(
        device, device.allocate(stack, shape.nbytes + spare * SPARE_BYTES), shape, shape.nbytes
    )


def upload_blob(stack: ExitStack, device: Device, blob: bytes, spare: bool = True) -> int:
    """Copy a layer's weights to the device, and return their address."""
    address = device.allocate(stack, len(blob) + spare * SPARE_BYTES)
    device.upload(address, blob)
    return address
