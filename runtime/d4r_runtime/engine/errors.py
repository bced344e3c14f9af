"""The one failure that the engine's callers may carry on after."""

from d4r_base.errors import D4rError


class NoVulkan(D4rError):
    """This machine has no Vulkan device for the job. Nothing is known to be broken."""

    id = "vulkan.absent"
