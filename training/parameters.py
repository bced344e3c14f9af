"""K's weights as one flat vector, and its optimiser: Muon for the matrices, Adam for the rest.

With one vector an update is a few dozen kernels, and all its state stays on the device, so a whole
training step can be replayed as a CUDA graph.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from d4r_runtime.network.hipnet import Model, model_from_blobs
from d4r_runtime.network.layers import Layer
from d4r_runtime.network.weights import pack, shapes
from d4r_runtime.network.wiring import STAGES

_MOMENTUM = 0.95
_VARIANCE_MOMENTUM = 0.99
_WEIGHT_DECAY = 0.05
_EXTRA_RATE = 0.15
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)

# Residual branches and the way back up start small, so the first steps see a shallow network.
_GAINS = {"We": 0.8, "Wq": 0.3, "Wk": 0.3, "Wo": 0.5, "W2": 0.3, "Wx": 0.3, "Wh": 0.02}

# K sums the squares of a token in f16, so its length must stay below 256. Exported weights shrink
# every token between the embedding and the head, which leaves the network's function as it is.
_SHRINK = 1 / 16
_EXPORT_SCALES = {
    **dict.fromkeys(("We", "be", "Wo", "bo", "W2", "b2", "bm", "bx"), _SHRINK),
    **dict.fromkeys(("g2", "Wh"), 1 / _SHRINK),
}


class _Slot(NamedTuple):
    stage: int
    name: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Parameters:
    """`extra` is the first value of further weights, which are trained beside the network's."""

    def __init__(self, device: torch.device, seed: int, extra: Tensor | None = None) -> None:
        extra = torch.zeros(0) if extra is None else extra.flatten()
        generator = torch.Generator().manual_seed(seed)
        self._layers = [stage.layer for stage in STAGES["K"]]
        self._slots = [
            _Slot(stage, name, shape)
            for stage, layer in enumerate(self._layers)
            for name, shape in shapes(layer).items()
        ]
        self._sizes = [*(slot.size for slot in self._slots), len(extra)]
        values = torch.cat(
            [_initial(self._layers[slot.stage], slot, generator).flatten() for slot in self._slots]
        )
        rates = torch.cat([_rates(self._layers[slot.stage], slot).flatten() for slot in self._slots])
        self.vector = torch.cat([values, extra]).to(device).requires_grad_()
        self._rates = torch.cat([rates, torch.full_like(extra, _EXTRA_RATE)]).to(device)
        self._mean, self._variance = torch.zeros_like(self._rates), torch.zeros_like(self._rates)
        self._variance_weight = torch.zeros((), device=device)
        self._stacking, self._unstacking, self._is_matrix = (part.to(device) for part in self._matrix_maps())

    def tensors(self, dtype: torch.dtype) -> list[dict[str, Tensor]]:
        """Each layer's weights, as differentiable views."""
        layers: list[dict[str, Tensor]] = [{} for _ in self._layers]
        for slot, part in zip(self._slots, self.vector.to(dtype).split(self._sizes)[:-1], strict=True):
            layers[slot.stage][slot.name] = part.view(slot.shape)
        return layers

    def extra(self) -> Tensor:
        """The further weights, flat and differentiable."""
        return self.vector[len(self.vector) - self._sizes[-1] :]

    def model(self) -> Model:
        """The network as it is now."""
        return export(self.tensors(torch.float32))

    def state(self) -> list[Tensor]:
        """All that `restore` needs. The optimiser's averages do with half the bits."""
        averages = (self._mean.bfloat16(), self._variance.bfloat16(), self._variance_weight)
        return [tensor.to("cpu", copy=True) for tensor in (self.vector.detach(), *averages)]

    def restore(self, state: Sequence[Tensor]) -> None:
        """Go on from an earlier `state`."""
        own = (self.vector.detach(), self._mean, self._variance, self._variance_weight)
        for tensor, saved in zip(own, state, strict=True):
            tensor.copy_(saved)

    def step(self, gradient: Tensor, rate: Tensor) -> None:
        """Move the weights against the gradient."""
        # Every step counts alike, and one that is not finite counts for nothing.
        gradient = (gradient / gradient.norm()).nan_to_num(0, 0, 0) * gradient.isfinite().all()
        self._variance_weight.mul_(_VARIANCE_MOMENTUM).add_(1 - _VARIANCE_MOMENTUM)
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._variance.lerp_(gradient.square(), 1 - _VARIANCE_MOMENTUM)
        ahead = gradient.lerp(self._mean, _MOMENTUM)
        adam = ahead / ((self._variance / self._variance_weight).sqrt() + 1e-10)
        stacked = torch.cat([ahead, ahead.new_zeros(1)])[self._stacking]
        muon = _orthogonalise(stacked).flatten()[self._unstacking]
        weights = self.vector.detach()
        update = torch.where(
            self._is_matrix, muon * self._rates + _WEIGHT_DECAY * weights, adam * self._rates
        )
        weights -= rate * update

    def _matrix_maps(self) -> tuple[Tensor, Tensor, Tensor]:
        """Indices that stack the matrices, wide side last and padded with zeros, and that undo it."""
        total = sum(self._sizes)
        matrices = [
            places.view(slot.shape) if slot.shape[0] <= slot.shape[1] else places.view(slot.shape).T
            for slot, places in zip(self._slots, torch.arange(total).split(self._sizes)[:-1], strict=True)
            if _is_hidden_matrix(slot)
        ]
        rows, columns = (max(matrix.shape[axis] for matrix in matrices) for axis in range(2))
        stacking = torch.full((len(matrices), rows, columns), total)
        for padded, matrix in zip(stacking, matrices, strict=True):
            padded[: matrix.shape[0], : matrix.shape[1]] = matrix
        unstacking = torch.full((total + 1,), -1)
        unstacking[stacking.flatten()] = torch.arange(stacking.numel())
        return stacking, unstacking[:total].clamp(min=0), unstacking[:total] >= 0


def export(layers: Sequence[Mapping[str, Tensor]]) -> Model:
    """Each layer's weights, as the model that the kernels run."""
    blobs = []
    for stage, tensors in zip(STAGES["K"], layers, strict=True):
        scaled = {name: tensor.detach() * _EXPORT_SCALES.get(name, 1) for name, tensor in tensors.items()}
        blobs.append(pack(stage.layer, {name: tensor.cpu().numpy() for name, tensor in scaled.items()}))
    return model_from_blobs("K", blobs)


def _is_hidden_matrix(slot: _Slot) -> bool:
    return len(slot.shape) == 2 and slot.name not in ("We", "Wh")


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Moves every singular value close to 1."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    result = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    result = result.bfloat16() if result.is_cuda else result
    for _ in range(5):
        gram = result @ result.mT
        result = linear * result + (cubic * gram + quintic * gram @ gram) @ result
    return result.float()


def _initial(layer: Layer, slot: _Slot, generator: torch.Generator) -> Tensor:
    if slot.name == "T":
        return _neighbour_tables(layer)
    if slot.name.startswith("W"):
        matrix = (
            torch.randn(slot.shape, generator=generator) * _GAINS.get(slot.name, 1) / math.sqrt(slot.shape[0])
        )
        if slot.name == "We":
            matrix[:, 0] = 0
        return matrix
    return torch.full(slot.shape, {"g1": math.sqrt(layer.channels), "g2": 1.0, "be": 1.0}.get(slot.name, 0.0))


def _rates(layer: Layer, slot: _Slot) -> Tensor:
    """Each weight's learning rate, relative to the schedule's."""
    if _is_hidden_matrix(slot):
        return torch.full(slot.shape, math.sqrt(max(1, slot.shape[1] / slot.shape[0])))
    by_name = {"g1": 0.3 * math.sqrt(layer.channels), "T": 3.0 if layer.scored else 0.1, "Wh": 0.1}
    rates = torch.full(slot.shape, by_name.get(slot.name, 0.3))
    if slot.name in ("We", "be"):
        # The first embedded channel stays constant. No token is then zero, which K would turn into NaN.
        rates[..., 0] = 0
    return rates


def _neighbour_tables(layer: Layer) -> Tensor:
    """Attention that starts out local: slopes across and down when fixed, else a neighbour for each head."""
    token = torch.arange(layer.window**2)
    across, down = (place[None] - place[:, None] for place in (token % layer.window, token // layer.window))
    if not layer.scored:
        slopes = torch.stack(
            [across * (across.abs() == 1) * (down == 0), down * (down.abs() == 1) * (across == 0)]
        )
        return slopes - torch.diag_embed(slopes.sum(-1)).float()  # one-sided at a window's edge
    angles = torch.arange(layer.heads).view(-1, 1, 1) * 2 * math.pi / layer.heads + math.pi / 4
    return (4 - 2 * ((across - angles.cos()).square() + (down - angles.sin()).square())).clamp(min=-8)
