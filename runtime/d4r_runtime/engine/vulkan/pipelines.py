"""Compute shaders, and the steps that dispatch them."""

import struct
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.images import View
from d4r_runtime.engine.vulkan.jobs import Job, Step
from d4r_runtime.engine.vulkan.loader import vk
from d4r_runtime.engine.vulkan.memory import Storage

SHADERS = Path(__file__).parents[1] / "shaders"

_POINT_GROUP = (16, 8)  # the workgroup of common.glsl
_COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT

Binding = Storage | View


def dispatches(
    context: Context,
    name: str,
    binding_sets: Sequence[Sequence[Binding]],
    groups: Sequence[int],
    *,
    switch: bool = False,
    pushed: bytes = b"",
) -> list[Step]:
    """One pipeline, and a step for each set of bindings. `switch` is its specialisation constant 0."""
    kinds = [_kind(binding) for binding in binding_sets[0]]
    slots = [
        vk.VkDescriptorSetLayoutBinding(
            binding=index, descriptorType=kind, descriptorCount=1, stageFlags=_STAGE
        )
        for index, kind in enumerate(kinds)
    ]
    set_layout = context.create("DescriptorSetLayout", pBindings=slots)
    ranges = [vk.VkPushConstantRange(stageFlags=_STAGE, size=len(pushed))] if pushed else None
    layout = context.create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
    pipeline = _pipeline(context, name, layout, switch)

    def dispatch(bindings: Sequence[Binding]) -> Step:
        descriptors = _descriptor_set(context, set_layout, bindings)

        def record(commands: Any) -> None:
            vk.vkCmdBindPipeline(commands, _COMPUTE, pipeline)
            vk.vkCmdBindDescriptorSets(commands, _COMPUTE, layout, 0, 1, [descriptors], 0, None)
            if pushed:
                vk.vkCmdPushConstants(commands, layout, _STAGE, 0, len(pushed), vk.ffi.from_buffer(pushed))
            vk.vkCmdDispatch(commands, *groups, 1)

        return record

    return [dispatch(bindings) for bindings in binding_sets]


def point_job(
    context: Context,
    name: str,
    buffers: Sequence[Storage],
    extent: tuple[int, int],
    constants: Sequence[int] = (),
    *,
    switch: bool = False,
) -> Job:
    """A shader built on common.glsl, for each point of `extent`. It is pushed `extent`, then `constants`."""
    pushed = struct.pack(f"<{2 + len(constants)}I", *extent, *constants)
    groups = [-(-points // group) for points, group in zip(extent, _POINT_GROUP, strict=True)]
    steps = dispatches(context, name, [buffers], groups, switch=switch, pushed=pushed)
    return Job(context, f"the {name} shader", steps, buffers)


def _pipeline(context: Context, name: str, layout: Any, switch: bool) -> Any:
    code = (SHADERS / f"{name}.spv").read_bytes()
    module = context.create("ShaderModule", codeSize=len(code), pCode=code)
    value = vk.ffi.new("uint32_t[]", [switch])
    constants = vk.VkSpecializationInfo(
        pMapEntries=[vk.VkSpecializationMapEntry(size=4)], dataSize=4, pData=value
    )
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=_STAGE, module=module, pName="main", pSpecializationInfo=constants
    )
    info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(context.device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
    context.at_exit(vk.vkDestroyPipeline, pipeline)
    return pipeline


def _kind(binding: Binding) -> int:
    if isinstance(binding, Storage):
        return int(vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
    if binding.sampler:
        return int(vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER)
    return int(vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE)


def _descriptor_set(context: Context, layout: Any, bindings: Sequence[Binding]) -> Any:
    counts = Counter(map(_kind, bindings))
    capacity = [vk.VkDescriptorPoolSize(type=kind, descriptorCount=count) for kind, count in counts.items()]
    pool = context.create("DescriptorPool", maxSets=1, pPoolSizes=capacity)
    request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
    descriptors = vk.vkAllocateDescriptorSets(context.device, request)[0]
    for index, binding in enumerate(bindings):
        if isinstance(binding, Storage):
            target = {"pBufferInfo": [vk.VkDescriptorBufferInfo(buffer=binding.handle, range=binding.size)]}
        else:
            image = vk.VkDescriptorImageInfo(
                sampler=binding.sampler, imageView=binding.handle, imageLayout=vk.VK_IMAGE_LAYOUT_GENERAL
            )
            target = {"pImageInfo": [image]}
        write = vk.VkWriteDescriptorSet(
            dstSet=descriptors, dstBinding=index, descriptorType=_kind(binding), descriptorCount=1, **target
        )
        vk.vkUpdateDescriptorSets(context.device, 1, [write], 0, None)
    return descriptors
