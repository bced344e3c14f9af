"""The Vulkan host that both kinds of stages run on. Importing any module here loads Vulkan."""
