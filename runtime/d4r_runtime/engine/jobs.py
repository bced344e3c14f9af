"""GPU work that is recorded once and then run any number of times, with the host waiting for each."""

import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from d4r_runtime.engine.context import Context
from d4r_runtime.engine.loader import doing, vk
from d4r_runtime.engine.memory import Storage

SHADERS = Path(__file__).parent / "shaders"

_GROUP = (16, 8)  # the workgroup of common.glsl
_TIMEOUT_NANOSECONDS = 120 * 10**9
_QUEUE_FAMILY_EXTERNAL = 0xFFFF_FFFE

_COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_WORK_STAGES = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_ACCESSES = _WRITES | vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT


class Job:
    """One command, which sees the work of earlier jobs and leaves its own visible to the host."""

    def __init__(
        self, context: Context, name: str, buffers: Sequence[Storage], record: Callable[[Any], None]
    ) -> None:
        self._context, self._task = context, f"run {name}"
        family = context.adapter.family
        pool = context.create("CommandPool", queueFamilyIndex=family)
        request = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(context.device, request)[0]
        # Between jobs, shared buffers belong to the network's API.
        shared = [buffer for buffer in buffers if buffer.export]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        _barrier(
            commands,
            _WORK_STAGES,
            _ACCESSES,
            [_transfer(each, _QUEUE_FAMILY_EXTERNAL, family) for each in shared],
        )
        record(commands)
        releases = [_transfer(each, family, _QUEUE_FAMILY_EXTERNAL) for each in shared]
        _barrier(commands, vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_ACCESS_HOST_READ_BIT, releases)
        vk.vkEndCommandBuffer(commands)
        self._submission = vk.VkSubmitInfo(pCommandBuffers=[commands])
        self._fences = vk.ffi.new("VkFence[]", [context.create("Fence")])

    def run(self) -> None:
        context = self._context
        with doing(self._task):
            vk.vkQueueSubmit(context.queue, 1, self._submission, self._fences[0])
            try:
                vk.vkWaitForFences(context.device, 1, self._fences, vk.VK_TRUE, _TIMEOUT_NANOSECONDS)
            except KeyboardInterrupt:
                vk.vkQueueWaitIdle(context.queue)  # its buffers are about to be freed
                raise
            vk.vkResetFences(context.device, 1, self._fences)


def copy_job(context: Context, source: Storage, destination: Storage) -> Job:
    def record(commands: Any) -> None:
        vk.vkCmdCopyBuffer(
            commands, source.handle, destination.handle, 1, [vk.VkBufferCopy(size=source.size)]
        )

    return Job(context, "a copy", (source, destination), record)


def shader_job(
    context: Context,
    name: str,
    buffers: Sequence[Storage],
    extent: tuple[int, int],
    constants: Sequence[int] = (),
) -> Job:
    """One invocation for each point of `extent`. The push constants are `extent`, then `constants`."""
    pushed = struct.pack(f"<{2 + len(constants)}I", *extent, *constants)
    set_layout, descriptors = _descriptor_set(context, buffers)
    push_range = vk.VkPushConstantRange(stageFlags=_STAGE, size=len(pushed))
    layout = context.create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=[push_range])
    code = (SHADERS / f"{name}.spv").read_bytes()
    module = context.create("ShaderModule", codeSize=len(code), pCode=code)
    stage = vk.VkPipelineShaderStageCreateInfo(stage=_STAGE, module=module, pName="main")
    info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(context.device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
    context.stack.callback(vk.vkDestroyPipeline, context.device, pipeline, None)

    def record(commands: Any) -> None:
        vk.vkCmdBindPipeline(commands, _COMPUTE, pipeline)
        vk.vkCmdBindDescriptorSets(commands, _COMPUTE, layout, 0, 1, [descriptors], 0, None)
        vk.vkCmdPushConstants(commands, layout, _STAGE, 0, len(pushed), vk.ffi.from_buffer(pushed))
        vk.vkCmdDispatch(
            commands, *(-(-points // group) for points, group in zip(extent, _GROUP, strict=True)), 1
        )

    return Job(context, f"the {name} shader", buffers, record)


def _descriptor_set(context: Context, buffers: Sequence[Storage]) -> tuple[Any, Any]:
    """A set that binds the buffers in order, and its layout."""
    bindings = [
        vk.VkDescriptorSetLayoutBinding(
            binding=index, descriptorType=_STORAGE, descriptorCount=1, stageFlags=_STAGE
        )
        for index in range(len(buffers))
    ]
    layout = context.create("DescriptorSetLayout", pBindings=bindings)
    capacity = vk.VkDescriptorPoolSize(type=_STORAGE, descriptorCount=len(buffers))
    pool = context.create("DescriptorPool", maxSets=1, pPoolSizes=[capacity])
    request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
    descriptors = vk.vkAllocateDescriptorSets(context.device, request)[0]
    for index, buffer in enumerate(buffers):
        whole = vk.VkDescriptorBufferInfo(buffer=buffer.handle, range=buffer.size)
        write = vk.VkWriteDescriptorSet(
            dstSet=descriptors,
            dstBinding=index,
            descriptorType=_STORAGE,
            descriptorCount=1,
            pBufferInfo=[whole],
        )
        vk.vkUpdateDescriptorSets(context.device, 1, [write], 0, None)
    return layout, descriptors


def _transfer(buffer: Storage, giver: int, taker: int) -> Any:
    acquires = giver == _QUEUE_FAMILY_EXTERNAL
    return vk.VkBufferMemoryBarrier(
        srcAccessMask=0 if acquires else _WRITES,
        dstAccessMask=_ACCESSES if acquires else 0,
        srcQueueFamilyIndex=giver,
        dstQueueFamilyIndex=taker,
        buffer=buffer.handle,
        size=buffer.size,
    )


def _barrier(commands: Any, stages: int, accesses: int, transfers: list[Any]) -> None:
    """Orders earlier writes before these accesses."""
    memory = vk.VkMemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=accesses)
    vk.vkCmdPipelineBarrier(
        commands, _WORK_STAGES, stages, 0, 1, [memory], len(transfers), transfers or None, 0, None
    )
