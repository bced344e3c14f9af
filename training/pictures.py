"""Renders the training pictures: layers of shapes, lines, text and textures, seen through a random lens.

No photograph goes in. Occluding shapes of every size give much the same edges and spectra.
"""

import math
import random
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional

TILE = 256
_CANVAS = 384  # tiles are drawn larger, then scaled down as photographs are
_LAYERS = 14
_SHEET = 1024


class Renderer:
    """Draws `count` tiles at a time. A tensor is [tile][channel][row][column], or broadcasts to that."""

    def __init__(self, count: int, device: torch.device, seed: int) -> None:
        self._count, self._device = count, device
        self._random = random.Random(seed)
        self._generator = torch.Generator(device).manual_seed(seed)
        axis = torch.arange(_CANVAS, device=device) - _CANVAS / 2
        self._x, self._y = axis.view(1, 1, 1, -1), axis.view(1, 1, -1, 1)
        self._sheet = torch.from_numpy(_text_sheet(self._random)).to(device)[None, None] / 255

    def tiles(self) -> Tensor:
        """8-bit values, as floats from 0 to 1."""
        saturation, contrast = (
            self._log_uniform(0.01, 0.25) * self._chance(0.85),
            self._log_uniform(0.06, 0.4),
        )
        base = self._uniform(0.15, 0.75) + saturation * self._normal(3)
        roughness, busyness = self._log_uniform(0.03, 0.7), self._uniform(0.15, 1)
        canvas = base + 0.5 * contrast * self._fractal(2.0, 3.5)
        for _ in range(_LAYERS):
            kind = self._random.choices(
                (self._shapes, self._stripes, self._blobs, self._text), (10, 2, 2, 1)
            )[0]
            cover, shade = kind(*self._coordinates())
            cover = cover * (self._uniform(0, 1) < busyness) * self._uniform(0.3, 3).clamp(max=1)
            texture = self._fractal(0.3, 2.0) * roughness * self._log_uniform(0.2, 1.5)
            lighting = self._normal(1) + shade + texture + 0.4 * self._fractal(2.0, 3.0)
            paint = base + contrast * lighting + saturation * self._normal(3) * (1 + 0.5 * shade)
            shadow = _blur(cover, self._log_uniform(0.8, 4)).roll(self._random.randint(0, 3), 2)
            canvas = torch.lerp(
                canvas * (1 - shadow * self._uniform(0, 0.7) * self._chance(0.35)), paint, cover
            )
        return self._photograph(canvas.clamp(0, 1.2))

    def textures(self) -> Tensor:
        """RGBA for a game's surfaces: grainy tiles, whose alpha cuts out leaves, fences and lettering."""
        cover = relief = torch.zeros(self._count, 1, _CANVAS, _CANVAS, device=self._device)
        for kind, probability in (
            *[(self._leaves, 0.65)] * 3,
            (self._shapes, 0.3),
            (self._blobs, 0.2),
            (self._stripes, 0.15),
            (self._text, 0.15),
        ):
            layer, shade = kind(*self._coordinates())
            layer = layer * self._chance(probability)
            cover, relief = torch.maximum(cover, layer), torch.lerp(relief, shade.expand_as(relief), layer)
        grain = self._fractal(0.3, 1.4) * self._log_uniform(0.015, 0.16)
        detail = torch.cat([relief * self._uniform(0, 0.25) + grain, cover], 1)
        detail, cover = functional.interpolate(detail, size=TILE, mode="bilinear").split(1, 1)
        tiles = self.tiles()
        tiles = 0.5 + (tiles - tiles.mean((1, 2, 3), keepdim=True)) * self._uniform(0.3, 1) + detail
        fringe = self._uniform(0, 0.8) * self._chance(0.3)  # artists often leave what is cut away dark
        return torch.cat([tiles * (1 - fringe * (1 - cover)), cover], 1).clamp(0, 1)

    def _leaves(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Pointed leaves or blades, one in each long cell of a grid."""
        width = self._log_uniform(5, 40)
        length = width * self._log_uniform(1.5, 12)
        column = (x / width).floor()
        y = y / length + (column * 12.9898).sin() * 7
        lean, size, shade = (((column * 7.13 + y.floor() * 3.71 + k).sin() * 437.5) % 1 for k in range(3))
        along = 2 * (y % 1) - 1
        across = (x / width - column - 0.5 + 0.4 * (lean - 0.5) * along).abs()
        distance = (across - (0.08 + 0.3 * size) * (1 - along.square())) * width
        return torch.sigmoid(-3 * distance) * self._patch(), 2 * shade - 1

    def _photograph(self, canvas: Tensor) -> Tensor:
        """Lens blur, scaling, sharpening, sensor noise and rounding."""
        gamma = 1 + 1.2 * self._chance(0.4)  # a lens mixes light, and a resizer mixes encoded values
        canvas = _blur(canvas**gamma, self._log_uniform(0.25, 1.7)).clamp(min=0) ** (1 / gamma)
        tiles = functional.interpolate(canvas, size=TILE, mode="bicubic", antialias=True)
        grain = self._normal(1, TILE) + 0.4 * self._normal(3, TILE) * self._chance(0.5)
        grain = _blur(grain, self._uniform(0.2, 0.8))
        tiles = tiles + grain * self._log_uniform(0.001, 0.02) * self._chance(0.7)
        tiles = tiles + (tiles - _blur(tiles, self._uniform(0.6, 1.5))) * self._uniform(0, 1) * self._chance(
            0.4
        )
        # A few flat and a few harsh tiles keep the network quiet on the one and inside f16 on the other.
        flat = self._uniform(-0.3, 1.3) + 0.3 * self._normal(3) * self._chance(0.5)
        harsh = self._normal(3, TILE // 2).sign().repeat_interleave(2, 2).repeat_interleave(2, 3)
        tiles = torch.lerp(tiles, flat, self._chance(0.02))
        tiles = torch.lerp(tiles, harsh, self._chance(0.003))
        return (tiles.clamp(0, 1) * 255).round() / 255

    def _coordinates(self) -> tuple[Tensor, Tensor]:
        """The canvas turned, moved and bent, still measured in pixels."""
        angle = self._uniform(0, 2 * math.pi)
        upright = (angle / (math.pi / 2)).round() * (math.pi / 2) + 0.04 * self._normal(1) * self._chance(0.7)
        x, y = _turn(self._x, self._y, torch.lerp(angle, upright, self._chance(0.35)))
        bend = self._log_uniform(1, 25) * self._chance(0.65)
        x, y = (value + bend * self._fractal(1.9, 3.5) + self._uniform(-500, 500) for value in (x, y))
        return x, y

    def _shapes(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """One shape in each cell of a grid: boxes, discs, rings, leaves and blades of grass."""
        cell = self._log_uniform(7, 400)
        column, row = (x / cell).floor(), (y / cell).floor()
        slot = (column % 64 * 64 + row % 64).long().flatten(2).expand(-1, 7, -1)
        table = torch.rand(self._count, 7, 64 * 64, generator=self._generator, device=self._device)
        present, size, thinness, turn, shade, move_x, move_y = (
            table.gather(2, slot).view(-1, 7, _CANVAS, _CANVAS).split(1, 1)
        )
        length = cell * (0.15 + 0.3 * size)
        width = length * self._log_uniform(0.01, 1.5).clamp(max=1) ** (0.4 + 0.6 * thinness)
        room = 0.47 * cell - length
        across, along = _turn(
            x - (column + 0.5) * cell + room * (2 * move_x - 1),
            y - (row + 0.5) * cell + room * (2 * move_y - 1),
            turn * self._log_uniform(0.1, 12) * self._chance(0.8),
        )
        corner = width * self._uniform(-0.5, 2).clamp(0, 1)
        taper = self._chance(0.4) * width * (along / length).square()
        beyond_x, beyond_y = across.abs() + taper - width + corner, along.abs() - length + corner
        outside = torch.hypot(beyond_x.clamp(min=0), beyond_y.clamp(min=0))
        distance = outside + torch.maximum(beyond_x, beyond_y).clamp(max=0) - corner
        cover = self._cover(distance) * (present < self._uniform(0.15, 1))
        rounding = (across / (width + 1)).clamp(-1, 1) * 0.5 * self._normal(1) * self._chance(0.5)
        return cover, 2 * shade - 1 + rounding

    def _stripes(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Parallel lines or a lattice, in a patch."""
        period = self._log_uniform(6, 200)
        width = period * self._log_uniform(0.01, 0.3)
        lines, rungs = ((value % period - period / 2).abs() - width for value in (x, y / 1.5))
        distance = torch.lerp(lines, torch.minimum(lines, rungs), self._chance(0.3))
        return self._cover(distance) * self._patch(), 0.3 * self._fractal(1.0, 2.5)

    def _blobs(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Ragged outlines, as of foliage and rock."""
        field = self._fractal(1.2, 3.0)
        steepness = torch.hypot(*torch.gradient(field, dim=(2, 3)))
        distance = (field + self._uniform(0, 1.5)) / (_blur(steepness, self._uniform(1, 2)) + 1e-4)
        return self._cover(distance), field * 0.3 * self._normal(1)

    def _text(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        grid = torch.stack([x[:, 0], y[:, 0]], -1) * self._log_uniform(0.6, 1.5) * 2 / _SHEET
        sheet = self._sheet.expand(self._count, -1, -1, -1)
        cover = functional.grid_sample(sheet, (grid + 1) % 2 - 1, align_corners=False)
        return cover * self._patch(), self._normal(1)

    def _cover(self, distance: Tensor) -> Tensor:
        """How much of each pixel lies inside a shape or on its outline. Some are out of focus."""
        outline = distance.abs() - self._log_uniform(0.3, 3)
        distance = torch.lerp(distance, outline, self._chance(0.15))
        return torch.sigmoid(-distance / (0.28 * self._log_uniform(0.15, 5).clamp(min=1)))

    def _patch(self) -> Tensor:
        return torch.sigmoid(40 * (self._fractal(3.0, 4.0) + self._uniform(-0.7, 1)))

    def _fractal(self, low: float, high: float) -> Tensor:
        """Noise of unit variance, often streaky, whose amplitude falls as a power of frequency."""
        across = torch.fft.rfftfreq(_CANVAS, device=self._device).view(1, 1, 1, -1)
        down = torch.fft.fftfreq(_CANVAS, device=self._device).view(1, 1, -1, 1)
        across, down = _turn(across, down, self._uniform(0, math.pi))
        frequency = torch.hypot(across * self._log_uniform(0.1, 10).clamp(min=1), down) * _CANVAS + 1
        spectrum = torch.fft.rfft2(self._normal(1, _CANVAS)) * frequency ** -self._uniform(low, high)
        spectrum[..., 0, 0] = 0
        noise = torch.fft.irfft2(spectrum)
        return noise / noise.std((2, 3), keepdim=True)

    def _normal(self, channels: int, side: int = 1) -> Tensor:
        return torch.randn(self._count, channels, side, side, generator=self._generator, device=self._device)

    def _uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(
            self._count, 1, 1, 1, generator=self._generator, device=self._device
        )

    def _log_uniform(self, low: float, high: float) -> Tensor:
        return self._uniform(math.log(low), math.log(high)).exp()

    def _chance(self, probability: float) -> Tensor:
        return (self._uniform(0, 1) < probability).float()


def _turn(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return x * cos - y * sin, x * sin + y * cos


def _blur(tiles: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian of each tile's own width."""
    count, channels, side, _ = tiles.shape
    taps = torch.exp(-0.5 * (torch.arange(-6, 7, device=tiles.device) / sigma).square())
    taps = (taps / taps.sum(-1, keepdim=True)).repeat_interleave(channels, 0)
    planes = functional.pad(tiles, (6, 6, 6, 6), mode="reflect").flatten(0, 1)[None]
    for kernel in (taps, taps.mT):
        planes = functional.conv2d(planes, kernel, groups=count * channels)
    return planes.view(count, channels, side, side)


def _text_sheet(chooser: random.Random) -> np.ndarray:
    """Lines of random letters in Pillow's own font."""
    sheet = Image.new("L", (_SHEET, _SHEET))
    letters = string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20
    top = 0
    while top < _SHEET:
        size = chooser.choice((14, 18, 22, 28, 36, 56))
        text, font = "".join(chooser.choices(letters, k=160)), ImageFont.load_default(size)
        ImageDraw.Draw(sheet).text((0, top), text, 255, font, stroke_width=chooser.randint(0, size // 22))
        top += size * 5 // 4
    return np.array(sheet)
