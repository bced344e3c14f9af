"""The `vulkan` package. Importing this module raises `NoVulkan` where there is no Vulkan loader."""

from collections.abc import Iterator
from contextlib import contextmanager

from d4r_base.errors import D4rError
from d4r_runtime.engine.errors import NoVulkan

try:
    import vulkan as vk
except (ImportError, OSError) as error:
    raise NoVulkan("Vulkan is not installed.", remedy="It comes with your graphics driver.") from error

__all__ = ["VULKAN_ERRORS", "doing", "vk"]

VULKAN_ERRORS = (vk.VkError, vk.VkException)


@contextmanager
def doing(task: str) -> Iterator[None]:
    """Turns the package's bare exceptions into sentences."""
    try:
        yield
    except VULKAN_ERRORS as error:
        raise D4rError(
            f"Vulkan could not {task} ({type(error).__name__}).",
            id="vulkan.failed",
            remedy="Close other programs that use the GPU, or update the graphics driver.",
        ) from error
