"""The model that is trained: K between the twin's stages, with its filter tables."""

from dataclasses import replace

import torch
from torch import Tensor

from d4r_runtime.engine.temporal.models import TemporalModel
from training.parameters import Parameters, export
from training.temporal import filters, twin
from training.temporal.sequences import Frames
from training.torch_network import Network

FIXED_GATE = -1.0


class Upscaler:
    """Runs `side` x `side` sequences as one mosaic, so that small ones fill a token grid of the real size."""

    def __init__(self, side: int, device: torch.device, seed: int) -> None:
        self.parameters = Parameters(device, seed, filters.initial_coefficients())
        self.parameters.tensors(torch.float32)[-1]["bh"].detach()[twin.GATE :: 10] = FIXED_GATE
        self._side = side
        self._dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        self._contrasts, self._centre = (part.to(device) for part in _contrasts())

    def tables(self) -> Tensor:
        """The filter tables, as the twin reads them."""
        return filters.tables(self.parameters.extra())

    def controls(self, network: Network, frames: Frames, state: twin.State) -> Tensor:
        """The input stage and the network."""
        tokens = twin.input_stage(frames, state) @ self._contrasts + self._centre
        count, rows, columns, _ = tokens.shape
        mosaic = tokens.to(self._dtype).view(self._side, self._side, rows, columns, 16).transpose(1, 2)
        output = network(self.parameters.tensors(self._dtype), mosaic.reshape(1, -1, 16))
        tiles = output.view(self._side, rows, self._side, columns, 40).transpose(1, 2)
        return tiles.reshape(count, rows, columns, 40).float()

    def model(self) -> TemporalModel:
        """What the engine runs. The map of the tokens goes into the embedding."""
        layers = self.parameters.tensors(torch.float32)
        embedding, bias = layers[0]["We"], layers[0]["be"]
        layers[0] |= {"We": self._contrasts @ embedding, "be": self._centre @ embedding + bias}
        return TemporalModel("a model in training", export(layers), filters.tabulate(self.tables()))


def fixed_controls() -> TemporalModel:
    """The baseline: a network whose head ignores it, so all pixels get one round filter and one blend."""
    upscaler = Upscaler(1, torch.device("cpu"), 0)
    upscaler.parameters.tensors(torch.float32)[-1]["Wh"].detach().zero_()
    return replace(upscaler.model(), name="fixed controls")


def _contrasts() -> tuple[Tensor, Tensor]:
    """A map from a token to values of like size, which learn much faster than eight nearly equal lumas."""
    signs = torch.tensor([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])
    matrix, centre, each = torch.zeros(16, 16), torch.zeros(16), torch.eye(4)
    matrix[0::4, 0::4] = signs * torch.tensor([1.0, 4, 4, 4])
    centre[0] = -1.6
    matrix[0::4, 1::4], matrix[1::4, 1::4] = -10 * each, 10 * each
    matrix[2::4, 2::4], matrix[3::4, 3::4] = 2 * each, 12 * each
    return matrix, centre
