"""How far pictures are from the truth: as the training loss, and as scores in dB."""

from typing import NamedTuple

import torch
from torch import Tensor

TRAIL = 4  # frames for which a pixel counts as just uncovered
_TRAIL_WEIGHT = 1.0
_STEADINESS_WEIGHT = 0.15
_PICTURE_FLOOR, _STEADINESS_FLOOR = 3e-4, 3e-5  # easy frames should not outweigh hard ones


class Scores(NamedTuple):
    """In dB: the picture, its change from frame to frame, and the pixels that were just uncovered."""

    picture: float
    steadiness: float
    trails: float


def shown(colour: Tensor, ldr: Tensor) -> Tensor:
    """As a display shows it, but what lies below black or above white still counts a little."""
    limited = colour.clamp(0, 1)
    encoded = (limited + 1e-3) ** (1 / 2.2) + 4 * colour.clamp(max=0) + 0.15 * colour.clamp(min=1).log()
    return torch.where(ldr, colour, encoded)


def frame_loss(
    picture: Tensor, truth: Tensor, ldr: Tensor, kept: Tensor, past: Tensor
) -> tuple[Tensor, Tensor]:
    """The mean of each view's logarithmic errors, and the next `past`.

    `past` holds the last frame's error, and how lately a moving thing covered the pixel.
    It counts where `kept` is 1.
    """
    ldr, past = ldr.view(-1, 1, 1, 1) > 0, past * kept.view(-1, 1, 1, 1)
    error, covered = shown(picture, ldr) - shown(truth[..., :3], ldr), truth[..., 3:]
    uncovered = (past[..., 3:] > 0) * (1 - covered)
    squares = (error.square() * (1 + _TRAIL_WEIGHT * uncovered)).mean((1, 2, 3))
    changes = (error - past[..., :3]).square().mean((1, 2, 3))
    losses = (squares + _PICTURE_FLOOR).log() + _STEADINESS_WEIGHT * (changes + _STEADINESS_FLOOR).log()
    return losses.mean(), torch.cat([error, torch.maximum(covered, past[..., 3:] - 1 / TRAIL)], -1)


def score(pictures: Tensor, truths: Tensor, ldr: bool = False) -> Scores:
    """The scores of one sequence's last frames. `truths` starts four frames before `pictures`."""
    covered = truths[..., 3] > 0
    uncovered = covered[:-1].unfold(0, TRAIL, 1).any(-1) & ~covered[TRAIL:]
    gamma = 1 if ldr else 1 / 2.2
    errors = pictures[..., :3].clamp(0, 1) ** gamma - truths[TRAIL:, ..., :3].clamp(0, 1) ** gamma
    parts = (errors, errors.diff(dim=0), errors[uncovered])
    return Scores(*(-10 * part.square().mean().log10().item() for part in parts))
