"""A Vulkan device with one queue. Everything made from it lasts until its `ExitStack` closes."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from d4r_runtime.driver.device import Device
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.vulkan.adapters import API_VERSION, HALVES, choose_adapter, handle_kind, list_adapters
from d4r_runtime.engine.vulkan.loader import VULKAN_ERRORS, doing, vk


class Context:
    """Opens the Vulkan device that suits a network on `device`, or on the CPU when that is None.

    `halves` asks for what the temporal shaders need: float16 arithmetic, and 16-bit storage images.
    """

    def __init__(self, stack: ExitStack, device: Device | None, *, halves: bool = False) -> None:
        self.stack = stack = stack.enter_context(ExitStack())  # its own, so that the caller's may be moved
        try:
            application = vk.VkApplicationInfo(pApplicationName="d4r-run", apiVersion=API_VERSION)
            instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
            stack.callback(vk.vkDestroyInstance, instance, None)
            adapters = list_adapters(instance)
        except VULKAN_ERRORS as error:
            raise NoVulkan(
                f"Vulkan has no working driver ({type(error).__name__}).",
                remedy="Install your GPU's, or lavapipe.",
            ) from error
        self.adapter = choose_adapter(adapters, device, halves=halves)
        self.polling_seconds = 0 if self.adapter.is_software else 0.002
        self.handle_kind = handle_kind(device)
        extensions = [self.handle_kind.extension] if self.handle_kind else []
        features = {}
        if halves:
            extensions.append(HALVES)
            features["pNext"] = vk.VkPhysicalDeviceShaderFloat16Int8Features(shaderFloat16=True)
            features["pEnabledFeatures"] = vk.VkPhysicalDeviceFeatures(shaderStorageImageExtendedFormats=True)
        with doing(f"open {self.adapter.name}"):
            queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.adapter.family, pQueuePriorities=[1.0])
            info = vk.VkDeviceCreateInfo(
                pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions or None, **features
            )
            self.device = vk.vkCreateDevice(self.adapter.handle, info, None)
            stack.callback(vk.vkDestroyDevice, self.device, None)
            self.queue = vk.vkGetDeviceQueue(self.device, self.adapter.family, 0)

    def create(self, kind: str, **fields: Any) -> Any:
        """`vkCreate<kind>` from these fields of its create info, with `vkDestroy<kind>` to follow."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        self.at_exit(getattr(vk, f"vkDestroy{kind}"), made)
        return made

    def at_exit(self, destroy: Callable[..., None], handle: Any) -> None:
        """Destroy an object when the stack closes. Ctrl-C can leave work in flight, so that ends first."""

        def wait_and_destroy() -> None:
            with suppress(*VULKAN_ERRORS):  # a lost device runs nothing
                vk.vkDeviceWaitIdle(self.device)
            destroy(self.device, handle, None)

        self.stack.callback(wait_and_destroy)

    def extension_call(self, name: str, *args: Any) -> Any:
        """Call a device function that the loader does not export."""
        return vk.vkGetDeviceProcAddr(self.device, name)(self.device, *args)
