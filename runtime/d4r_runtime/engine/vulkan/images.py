"""Images in device memory, their samplers, and copies to and from the host. All have the general layout."""

import math
from typing import Any, NamedTuple

import numpy as np

from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.jobs import Step
from d4r_runtime.engine.vulkan.loader import vk
from d4r_runtime.engine.vulkan.memory import Storage, allocate_local, mapped_storage
from d4r_runtime.network.formats import Array


class Format(NamedTuple):
    """A Vulkan format, and how NumPy holds one texel of it."""

    code: int
    dtype: str
    channels: tuple[int, ...] = ()


RGBA16F = Format(vk.VK_FORMAT_R16G16B16A16_SFLOAT, "<f2", (4,))
RG16F = Format(vk.VK_FORMAT_R16G16_SFLOAT, "<f2", (2,))
R16F = Format(vk.VK_FORMAT_R16_SFLOAT, "<f2")
R16UI = Format(vk.VK_FORMAT_R16_UINT, "<u2")
R32F = Format(vk.VK_FORMAT_R32_SFLOAT, "<f4")

_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
_GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
_WHOLE = vk.VkImageSubresourceRange(aspectMask=_COLOUR, levelCount=1, layerCount=1)
_USAGE = (
    vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
)


class View(NamedTuple):
    """An image as a shader binds it: to sample or, with no sampler, to store into."""

    handle: Any
    sampler: Any = None


def make_sampler(context: Context, *, linear: bool) -> Any:
    """It clamps to the edge."""
    blend = vk.VK_FILTER_LINEAR if linear else vk.VK_FILTER_NEAREST
    edges = {f"addressMode{axis}": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for axis in "UVW"}
    return context.create("Sampler", magFilter=blend, minFilter=blend, **edges)


class Image:
    """Shaders read it through `sampled` and, given `stored_as`, write it through `stored`."""

    def __init__(
        self,
        context: Context,
        size: tuple[int, int],
        form: Format,
        sampler: Any,
        stored_as: Format | None = None,
    ) -> None:
        if max(size) > context.adapter.largest_image:
            raise NoVulkan(
                f"{context.adapter.name} limits an image to {context.adapter.largest_image} pixels each way, "
                f"and this size needs {max(size)}.",
                remedy="Use a smaller size.",
            )
        self.size, self.form = size, form
        self.handle = context.create(
            "Image",
            flags=0 if stored_as in (None, form) else vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT,
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=form.code,
            extent=vk.VkExtent3D(*size, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=_USAGE | (vk.VK_IMAGE_USAGE_STORAGE_BIT if stored_as else 0),
        )
        memory = allocate_local(context, vk.vkGetImageMemoryRequirements(context.device, self.handle))
        vk.vkBindImageMemory(context.device, self.handle, memory, 0)
        self.sampled = View(self._view(context, form), sampler)
        if stored_as:
            self.stored = View(self._view(context, stored_as))

    def clear(self, commands: Any) -> None:
        """The step that must come first: it gives the image its layout, and fills it with zeros."""
        change = vk.VkImageMemoryBarrier(
            dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            newLayout=_GENERAL,
            srcQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
            dstQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
            image=self.handle,
            subresourceRange=_WHOLE,
        )
        stages = (vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT)
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 0, None, 0, None, 1, [change])
        vk.vkCmdClearColorImage(
            commands, self.handle, _GENERAL, vk.ffi.new("VkClearColorValue*"), 1, [_WHOLE]
        )

    def _view(self, context: Context, form: Format) -> Any:
        return context.create(
            "ImageView",
            image=self.handle,
            viewType=vk.VK_IMAGE_VIEW_TYPE_2D,
            format=form.code,
            subresourceRange=_WHOLE,
        )


class Staging:
    """Host memory through which a rectangle of images like this one goes up or comes down."""

    def __init__(self, context: Context, like: Image) -> None:
        self._form = form = like.form
        self._buffer: Storage
        self._buffer, data = mapped_storage(
            context, math.prod(like.size + form.channels) * np.dtype(form.dtype).itemsize
        )
        self._values = data.view(form.dtype)

    def texels(self, size: tuple[int, int]) -> Array:
        """The rectangle itself, not a copy. It must not be touched once the context has closed."""
        shape = (size[1], size[0], *self._form.channels)
        return self._values[: math.prod(shape)].reshape(shape)

    def upload(self, image: Image, size: tuple[int, int]) -> Step:
        """Into the image's top left corner."""
        region = _region((0, 0), size)
        return lambda commands: vk.vkCmdCopyBufferToImage(
            commands, self._buffer.handle, image.handle, _GENERAL, 1, [region]
        )

    def download(self, image: Image, size: tuple[int, int], origin: tuple[int, int] = (0, 0)) -> Step:
        """From `origin` in the image."""
        region = _region(origin, size)
        return lambda commands: vk.vkCmdCopyImageToBuffer(
            commands, image.handle, _GENERAL, self._buffer.handle, 1, [region]
        )


def _region(origin: tuple[int, int], size: tuple[int, int]) -> Any:
    return vk.VkBufferImageCopy(
        imageSubresource=vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=1),
        imageOffset=vk.VkOffset3D(*origin, 0),
        imageExtent=vk.VkExtent3D(*size, 1),
    )
