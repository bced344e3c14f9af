"""`lut.bin`: for each ratio, class and pair of controls, the filter that resamples the present frame."""

import math

import numpy as np

from d4r_runtime.engine.temporal.frames import Size
from d4r_runtime.network.formats import Array

FILTER = np.dtype(
    [
        ("along", "<f2"),  # the weight of a tap is 2 ^ (along dA^2 + mixed dA dB + across dB^2)
        ("across", "<f2"),
        ("mixed", "<f2"),
        ("slope", "<f2"),  # of the line that the taps follow, from -1 to 1
        ("turned", "<u2"),  # 0: axis A is y. Otherwise it is x
        ("gain", "<f2"),  # these two make a confidence from the nearest sample's distance along A
        ("base", "<f2"),
        ("unread", "<u2"),
    ]
)
TABLES = 16
ENTRIES = 2048  # 8 classes, by 16 cells of the first control, by 16 of the second


def table_number(render: Size, output: Size, tables: Array) -> int:
    """Which of `tables` serves this ratio. A single one serves all."""
    ratio = math.sqrt(math.prod(output) / math.prod(render))
    return min(2 * math.floor((ratio - 0.5) * 14 / 3 + 0.5), 14, len(tables) - 1)
