"""GPU work that is recorded once and then run any number of times, with the host waiting for each."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from d4r_runtime.engine.vulkan.context import Context
from d4r_runtime.engine.vulkan.loader import doing, vk
from d4r_runtime.engine.vulkan.memory import Storage

Step = Callable[[Any], None]
"""Records commands into a command buffer."""

_TIMEOUT_NANOSECONDS = 120 * 10**9
_QUEUE_FAMILY_EXTERNAL = 0xFFFF_FFFE

_WORK_STAGES = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_ACCESSES = _WRITES | vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT


class Job:
    """Steps that each see the work of all before them, and leave their own visible to the host.

    Between jobs, those of `buffers` that are shared belong to the network's API.
    """

    def __init__(
        self, context: Context, name: str, steps: Sequence[Step], buffers: Sequence[Storage] = ()
    ) -> None:
        self._context, self._task = context, f"run {name}"
        self._shared = [buffer for buffer in buffers if buffer.export]
        self._pool = context.create("CommandPool", queueFamilyIndex=context.adapter.family)
        request = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        self._commands = vk.vkAllocateCommandBuffers(context.device, request)[0]
        self._submission = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        self._fences = vk.ffi.new("VkFence[]", [context.create("Fence")])
        self.record(steps)

    def record(self, steps: Sequence[Step]) -> None:
        """Replace the steps."""
        commands, family = self._commands, self._context.adapter.family
        vk.vkResetCommandPool(self._context.device, self._pool, 0)
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        transfers = [_transfer(each, _QUEUE_FAMILY_EXTERNAL, family) for each in self._shared]
        for step in steps:
            _barrier(commands, _WORK_STAGES, _ACCESSES, transfers)
            step(commands)
            transfers = []
        releases = [_transfer(each, family, _QUEUE_FAMILY_EXTERNAL) for each in self._shared]
        _barrier(commands, vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_ACCESS_HOST_READ_BIT, releases)
        vk.vkEndCommandBuffer(commands)

    def run(self) -> None:
        """Submit the steps, and wait for their end."""
        context = self._context
        with doing(self._task):
            vk.vkQueueSubmit(context.queue, 1, self._submission, self._fences[0])
            # A frame's jobs end sooner than a sleeping thread would wake.
            patience = time.perf_counter() + context.polling_seconds
            while time.perf_counter() < patience and vk.lib.vkGetFenceStatus(context.device, self._fences[0]):
                pass
            vk.vkWaitForFences(context.device, 1, self._fences, vk.VK_TRUE, _TIMEOUT_NANOSECONDS)
            vk.vkResetFences(context.device, 1, self._fences)


class Stopwatch:
    """The GPU's own time for named steps."""

    def __init__(self, context: Context, names: Sequence[str]) -> None:
        self._context, self._names = context, names
        self._pool = context.create(
            "QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2 * len(names)
        )

    def timed(self, name: str, steps: Sequence[Step]) -> Step:
        """These steps as one, between two readings of the clock."""
        first = 2 * self._names.index(name)

        def record(commands: Any) -> None:
            vk.vkCmdResetQueryPool(commands, self._pool, first, 2)
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._pool, first)
            for index, step in enumerate(steps):
                if index:
                    _barrier(commands, _WORK_STAGES, _ACCESSES, [])
                step(commands)
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._pool, first + 1)

        return record

    def milliseconds(self) -> dict[str, float]:
        """Of each name's last run. All must have run."""
        context, count = self._context, 2 * len(self._names)
        ticks = vk.ffi.new("uint64_t[]", count)
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        with doing("read the GPU's clock"):
            vk.vkGetQueryPoolResults(context.device, self._pool, 0, count, 8 * count, ticks, 8, flags)
        tick = context.adapter.tick_nanoseconds / 1e6
        return {name: (ticks[2 * i + 1] - ticks[2 * i]) * tick for i, name in enumerate(self._names)}


def copy(source: Storage, destination: Storage, offset: int = 0) -> Step:
    """Fill a buffer from another, starting at `offset` there."""
    region = vk.VkBufferCopy(srcOffset=offset, size=destination.size)
    return lambda commands: vk.vkCmdCopyBuffer(commands, source.handle, destination.handle, 1, [region])


def together(*steps: Step) -> Step:
    """Steps that do not depend on each other, with no barrier between them."""

    def record(commands: Any) -> None:
        for step in steps:
            step(commands)

    return record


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
