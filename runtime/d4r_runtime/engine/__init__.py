"""The Vulkan stages around the network, and the open model."""
