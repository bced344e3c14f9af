"""A test picture drawn at run time, with the thin lines, lettering and slopes that upscalers find hard."""

import math
import random
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

Point = tuple[float, float]

_STAGE = (320, 180)  # the units that everything below is placed in
_WATERLINE = 128
_DECK = 112
_TOWERS = (118, 232)


class _Pen:
    """Draws in stage units on a much larger canvas, which is then averaged down."""

    def __init__(self, scale: int) -> None:
        self.scale = scale
        self.canvas = Image.new("RGB", (_STAGE[0] * scale, _STAGE[1] * scale))
        self._draw = ImageDraw.Draw(self.canvas)

    def gradient(self, top: int, bottom: int, colours: tuple[str, str, str]) -> None:
        ramp = Image.linear_gradient("L").resize((self.canvas.width, (bottom - top) * self.scale))
        self.canvas.paste(ImageOps.colorize(ramp, colours[0], colours[2], colours[1]), (0, top * self.scale))

    def line(self, points: Sequence[Point], colour: str, width: float) -> None:
        self._draw.line(self._scaled(points), colour, max(1, round(width * self.scale)), joint="curve")

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        self._draw.polygon(self._scaled(points), colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        self._draw.ellipse(self._scaled([(x - radius, y - radius), (x + radius, y + radius)]), colour)

    def text(self, x: float, y: float, words: str, size: float, colour: str) -> None:
        self._draw.text(self._scaled([(x, y)])[0], words, colour, ImageFont.load_default(size * self.scale))

    def _scaled(self, points: Sequence[Point]) -> list[Point]:
        return [(x * self.scale, y * self.scale) for x, y in points]


def draw_scene(width: int = 320, height: int = 180) -> Image.Image:
    """A bridge over a lake at dusk, cropped to this shape. It is the same every time."""
    pen = _Pen(max(6, math.ceil(2 * max(width / _STAGE[0], height / _STAGE[1]))))
    chance = random.Random(4)
    for part in (_sky, _lake, _bridge, _shore):
        part(pen, chance)
    pen.text(12, 8, "d4r-suite", 22, "#ffffff")
    pen.text(13, 33, "One pixel in, four pixels out", 9, "#ffe9d2")
    return ImageOps.fit(pen.canvas, (width, height), Image.Resampling.BOX, centering=(0, 0))


def _sky(pen: _Pen, chance: random.Random) -> None:
    pen.gradient(0, _WATERLINE, ("#1d2f5c", "#b0648a", "#ffc46b"))
    for _ in range(30):
        pen.disc(chance.uniform(140, 320), chance.uniform(0, 35), chance.uniform(0.3, 0.7), "#fff6e0")
    pen.disc(176, 78, 19, "#fff1c4")
    for level, colour in ((88, "#8a5580"), (102, "#5b426e"), (116, "#363257")):
        ridge = [(x, level + 9 * math.sin(x / 29 + level) + chance.uniform(-3, 3)) for x in range(0, 330, 9)]
        pen.polygon([(0, _WATERLINE), *ridge, (324, _WATERLINE)], colour)


def _lake(pen: _Pen, chance: random.Random) -> None:
    pen.gradient(_WATERLINE, _STAGE[1], ("#d98a6a", "#4f4a7a", "#1b2548"))
    for _ in range(60):
        y = chance.uniform(_WATERLINE + 1, _STAGE[1])
        x, length = chance.gauss(172, 4 + (y - _WATERLINE) / 2), chance.uniform(4, 14)
        pen.line([(x, y), (x + length, y - 0.4)], "#ffdca0", 0.6)
    pen.polygon([(84, 160), (118, 160), (112, 166), (89, 166)], "#151a33")
    pen.polygon([(102, 126), (117, 158), (102, 158)], "#fff8ec")
    pen.polygon([(100, 131), (100, 158), (86, 158)], "#f2d3bd")


def _bridge(pen: _Pen, chance: random.Random) -> None:
    colour, top = "#2a1424", 58
    pen.line([(0, _DECK + 3), (320, _DECK - 3)], colour, 2.6)
    for tower in _TOWERS:
        pen.polygon([(tower - 1, top), (tower + 1, top), (tower + 2.5, 131), (tower - 2.5, 131)], colour)
        for stay in (-4, -3, -2, -1, 1, 2, 3, 4):
            foot = tower + 13.5 * stay
            pen.line([(tower, top + 22 - 5 * abs(stay)), (foot, _DECK + 3 - foot * 6 / 320)], colour, 0.6)


def _shore(pen: _Pen, chance: random.Random) -> None:
    colour = "#0e1526"
    pen.polygon([(0, 150), (40, 162), (72, 180), (0, 180)], colour)
    for x, foot, height in ((10, 156, 84), (33, 163, 58), (51, 172, 36)):
        for tier in range(0, height - 6, 4):
            y, reach = foot - height + tier, 2.5 + tier / 5 + chance.uniform(0, 1.5)
            pen.polygon([(x, y), (x + reach, y + 10), (x, y + 8), (x - reach, y + 10)], colour)
        pen.line([(x, foot - 10), (x, foot + 4)], colour, 2)
    for _ in range(34):
        root, length, lean = chance.uniform(262, 322), chance.uniform(14, 42), chance.uniform(-14, 6)
        pen.line([(root + lean * (step / 8) ** 2, 181 - length * step / 8) for step in range(9)], colour, 0.8)
