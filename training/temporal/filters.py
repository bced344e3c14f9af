"""The filter tables, as a smooth function of the ratio, the class and the two controls that choose a cell."""

import math

import numpy as np
import torch
from torch import Tensor

from d4r_runtime.engine.temporal.tables import FILTER, TABLES

_CLASSES, _CELLS = 8, 16
_WAVES = 5  # along each control
_TRAITS, _UPRIGHT, _DIAGONAL = 5, 1, 2  # width, two ways to stretch, gain and base
_SHAPE = (3, _CLASSES + 1, _WAVES, _WAVES, _TRAITS)  # by power of the ratio; the last class serves all


def initial_coefficients() -> Tensor:
    """The middle cells start as the fixed controls' filter. Those around them stretch it along an edge."""
    coefficients = torch.zeros(_SHAPE)
    coefficients[0, :-1, 1, 0, _UPRIGHT] = coefficients[0, :-1, 0, 1, _DIAGONAL] = 2
    return coefficients


def tables(coefficients: Tensor) -> Tensor:
    """[table][class][cell][cell][field], with the fields that twin.cu lists."""
    coefficients = coefficients.view(_SHAPE)
    steps = torch.arange(_CELLS, device=coefficients.device)[:, None]
    orders = torch.arange(_WAVES, device=coefficients.device)
    waves = (orders * math.pi * (1 - steps / _CELLS)).cos() / (1 + orders)
    ratios = ((steps[:TABLES].clamp(4, 14) - 10) / 6) ** orders[:3]
    by_class = coefficients[:, :-1] + coefficients[:, -1:]
    traits = torch.einsum("tr,rkijf->tkijf", ratios, by_class)
    traits = torch.einsum("tkijf,ai->tkajf", traits, waves)
    traits = torch.einsum("tkajf,bj->tkabf", traits, waves)
    width, upright, diagonal, gain, base = traits.tanh().unbind(-1)

    # The Gaussian's matrix is the exponential of [[width + upright, diagonal], [diagonal, width - upright]].
    scale = -0.7213 / 0.09 * (-2 * width).exp()
    stretch = 1.5 * (upright.square() + diagonal.square() + 1e-8).sqrt()
    even, odd = scale * stretch.cosh(), 1.5 * scale * stretch.sinh() / stretch
    xx, yy, xy = even - odd * upright, even + odd * upright, -2 * odd * diagonal

    # The taps follow its long axis. They step along x or y, whichever is nearer, so the slope stays within 1.
    turned = upright > 0
    slope = diagonal / (upright.abs() + (upright.square() + diagonal.square() + 0.01).sqrt())
    return torch.stack([xx, yy, xy, (4 * gain).exp(), 12 * base, slope, turned.float()], -1)


def tabulate(entries: Tensor) -> np.ndarray:
    """Tables as `lut.bin` holds them."""
    xx, yy, xy, gain, base, slope, turned = entries.detach().flatten(1, 3).permute(2, 0, 1).cpu().numpy()
    result = np.zeros(xx.shape, FILTER)
    result["along"], result["across"] = np.where(turned, (xx, yy), (yy, xx))
    for name, values in {"mixed": xy, "slope": slope, "turned": turned, "gain": gain, "base": base}.items():
        result[name] = values
    return result
