"""Scores during training, through the twin, on scenes and textures that training never sees."""

import torch

from d4r_runtime.network.plans import plan_for_grid
from training.temporal import filters, twin
from training.temporal.scores import TRAIL, score
from training.temporal.sequences import Shot, Studio
from training.temporal.upscaler import FIXED_GATE, Upscaler
from training.torch_network import Network

_SEED = 500
_RATIOS = (1.5, 2, 3)
_FRAMES, _SCORED = 32, 8


class Validation:
    """One mosaic of sequences for each ratio."""

    def __init__(self, side: int, tile: int, textures: int, device: torch.device) -> None:
        self._grid, self._count, self._device = side * tile // 4, side**2, device
        shots = [Shot(_SEED + number, _RATIOS[number // side**2]) for number in range(len(_RATIOS) * side**2)]
        self._studio = Studio(shots, (tile, tile), textures, device, _SEED)

    @torch.no_grad()
    def report(self, upscaler: Upscaler | None = None) -> str:
        """Picture, steadiness and trails at each ratio, for a model or else for the fixed controls."""
        networks, tables = [], filters.tables(filters.initial_coefficients().to(self._device))
        controls = torch.zeros(self._count, *[self._studio.size[0] // 4] * 2, 40, device=self._device)
        controls[..., twin.GATE :: 10] = FIXED_GATE
        if upscaler:
            plan, tables = plan_for_grid(upscaler.model().network, self._grid, self._grid), upscaler.tables()
            networks = [Network(phase, self._device) for phase in plan.phases]
        times, lines = torch.arange(_FRAMES, device=self._device), []
        mosaics = torch.arange(len(_RATIOS) * self._count, device=self._device).view(-1, self._count)
        for ratio, shots in zip(_RATIOS, mosaics, strict=True):
            state, pictures, truths = twin.empty_state(self._count, self._studio.size, self._device), [], []
            for number, time in enumerate(times):
                frames = self._studio.inputs(self._studio.views(shots, time))
                if upscaler:
                    controls = upscaler.controls(networks[number % len(networks)], frames, state)
                picture, state = twin.output_stage(frames, state, controls, tables)
                pictures.append(picture)
                if number >= _FRAMES - _SCORED - TRAIL:
                    truths.append(self._studio.truth(frames.views))
            pairs = zip(torch.stack(pictures[-_SCORED:], 1), torch.stack(truths, 1), strict=True)
            means = torch.tensor([score(*pair) for pair in pairs]).nanmean(0)
            lines.append(f"{ratio}x " + " ".join(f"{mean:.2f}" for mean in means))
        return "; ".join(lines)
