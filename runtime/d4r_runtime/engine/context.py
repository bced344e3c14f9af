"""A Vulkan device with one queue. Everything made from it lasts until its `ExitStack` closes."""

from contextlib import ExitStack
from typing import Any

from d4r_runtime.driver.device import Device
from d4r_runtime.engine.adapters import API_VERSION, choose_adapter, handle_kind, list_adapters
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.loader import VULKAN_ERRORS, doing, vk


class Context:
    """Opens the Vulkan device that suits a network on `device`, or on the CPU when that is None."""

    def __init__(self, stack: ExitStack, device: Device | None) -> None:
        self.stack = stack
        try:
            application = vk.VkApplicationInfo(pApplicationName="d4r-run", apiVersion=API_VERSION)
            instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
            stack.callback(vk.vkDestroyInstance, instance, None)
            adapters = list_adapters(instance)
        except VULKAN_ERRORS as error:
            cause = type(error).__name__
            raise NoVulkan(
                f"Vulkan has no working driver ({cause}). Install your GPU's, or lavapipe."
            ) from error
        self.adapter = choose_adapter(adapters, device)
        self.handle_kind = handle_kind(device)
        with doing(f"open {self.adapter.name}"):
            queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.adapter.family, pQueuePriorities=[1.0])
            extensions = [self.handle_kind.extension] if self.handle_kind else None
            info = vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions)
            self.device = vk.vkCreateDevice(self.adapter.handle, info, None)
            stack.callback(vk.vkDestroyDevice, self.device, None)
            self.queue = vk.vkGetDeviceQueue(self.device, self.adapter.family, 0)

    def create(self, kind: str, **fields: Any) -> Any:
        """`vkCreate<kind>` from these fields of its create info, with `vkDestroy<kind>` to follow."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        self.stack.callback(getattr(vk, f"vkDestroy{kind}"), self.device, made, None)
        return made

    def extension_call(self, name: str, *args: Any) -> Any:
        return vk.vkGetDeviceProcAddr(self.device, name)(self.device, *args)
