"""The engine's stages as differentiable PyTorch functions. `twin.cu` computes them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from training.temporal.jobs import run
from training.temporal.sequences import Frames

GATE = 9  # among a sub-block's ten controls
_FEATURE = slice(3, 8)
_GRADIENT_COPIES = 32  # of the tables, so that neighbouring threads add to different places


class State(NamedTuple):
    """What a frame leaves for the next. The luma history is not encoded."""

    history: Tensor
    luma: Tensor
    feature: Tensor


def empty_state(count: int, size: tuple[int, int], device: torch.device) -> State:
    """The state of `count` sequences before their first frames."""
    width, height = size
    shapes = ((height, width, 4), (2 * height, 2 * width), (height // 4, width // 4, 4))
    return State(*(torch.zeros(count, *shape, device=device) for shape in shapes))


def input_stage(frames: Frames, state: State) -> Tensor:
    """The tokens, as [view][row][column][16]."""
    return _Input.apply(frames, state.history.detach(), state.feature)


def output_stage(frames: Frames, state: State, controls: Tensor, tables: Tensor) -> tuple[Tensor, State]:
    """The picture and the next state, from the network's [view][row][column][40] and the filter tables."""
    history, luma, picture = _Output.apply(frames, state.history, state.luma, controls, tables)
    means = controls.unflatten(-1, (4, 10))[..., _FEATURE].mean(-1)
    return picture, State(history, luma, means * (1 + means.square().sum(-1, keepdim=True)).rsqrt())


def _run(job: str, frames: Frames, pixels_each: int, *tensors: Tensor) -> None:
    count, height, width, _ = frames.colour.shape
    run("twin.cu", job, count * height * width // pixels_each, *frames, width, height, *tensors)


class _Input(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, frames: Frames, history: Tensor, feature: Tensor) -> Tensor:
        context.frames = frames
        tokens = feature.new_empty(*feature.shape[:3], 16)
        _run("InputStage", frames, 16, history, feature, tokens)
        return tokens

    @staticmethod
    def backward(context: Any, by_tokens: Tensor) -> tuple[Tensor | None, ...]:
        by_feature = by_tokens.new_zeros(*by_tokens.shape[:3], 4)
        _run("InputGradient", context.frames, 4, by_tokens.contiguous(), by_feature)
        return None, None, by_feature


class _Output(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, frames: Frames, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.frames = frames
        context.save_for_backward(*inputs)
        history, luma = inputs[:2]
        results = torch.empty_like(history), torch.empty_like(luma), history.new_empty(*history.shape[:3], 3)
        _run("OutputStage", frames, 1, *inputs, *results)
        return results

    @staticmethod
    def backward(context: Any, *by_results: Tensor) -> tuple[Tensor | None, ...]:
        *images, tables = context.saved_tensors
        by_images = [torch.zeros_like(image) for image in images]
        by_tables = tables.new_zeros(_GRADIENT_COPIES, *tables.shape)
        given = [gradient.contiguous() for gradient in by_results]
        _run("OutputGradient", context.frames, 1, *images, tables, *given, *by_images, by_tables)
        return None, *by_images, by_tables.sum(0)
