"""The order of each preset's layers, the buffers between them, and their window shifts."""

from typing import NamedTuple

from d4r_kernels.targets import Preset
from d4r_runtime.network.layers import LAYERS, Layer, Role

TOKENS = "tokens"
OUTPUT = "output"

Shift = tuple[int, int]

PHASES: dict[Preset, int] = {"K": 8, "M": 2}

# K's innermost layer moves its windows through these. Each level further out derives its own from them.
_K_CYCLE = ((0, 2), (5, 6), (4, 0), (1, 4), (7, 5), (2, 1), (3, 7), (6, 3))


class Stage(NamedTuple):
    """One place in a network."""

    layer: Layer
    divisor: int  # of the token grid
    buffers: dict[Role, str]
    shifts: tuple[Shift, ...]  # by phase. A model file may give M others


def m_shifts(shift: Shift) -> tuple[Shift, ...]:
    """An M layer's shift in each phase, given the one in its model file."""
    x, y = shift
    return ((x, y), (x ^ 2, y))


def _k(name: str, divisor: int, buffers: str) -> Stage:
    shifts: tuple[Shift, ...] = _K_CYCLE
    for _ in range((32 // divisor).bit_length() - 1):
        shifts = tuple(((2 * x + 4) % 8, (2 * y + 4) % 8) for x, y in shifts)
    # The three outer levels stand still.
    return _stage(LAYERS["K"][name], divisor, buffers, shifts if divisor >= 8 else ((4, 4),) * PHASES["K"])


def _m(name: str, divisor: int, buffers: str, shift: int) -> Stage:
    return _stage(LAYERS["M"][name], divisor, buffers, m_shifts((shift, shift)))


def _stage(layer: Layer, divisor: int, buffers: str, shifts: tuple[Shift, ...]) -> Stage:
    return Stage(layer, divisor, dict(zip(layer.buffers(0, 0), buffers.split(), strict=True)), shifts)


# Buffers are named in the order input, skip, output, merged, leaving out those that a layer lacks.
STAGES: dict[Preset, tuple[Stage, ...]] = {
    "K": (
        _k("enc0", 1, "tokens F0 A0"),
        _k("enc1", 2, "A0 F1 A1"),
        _k("enc2", 4, "A1 F2 A2"),
        _k("enc3", 8, "A2 F3 A3"),
        _k("enc4", 16, "A3 F4 A4"),
        _k("dec5", 32, "A4 A5"),
        _k("dec4", 16, "A5 F4 A6"),
        _k("dec3", 8, "A6 F3 A7"),
        _k("dec2", 4, "A7 F2 A8"),
        _k("dec1", 2, "A8 F1 A9"),
        _k("dec0", 1, "A9 F0 output"),
    ),
    "M": (
        _m("enc1", 1, "tokens S1 G1", 2),
        _m("enc2", 2, "G1 S2 G2", 2),
        _m("enc3_tube", 4, "G2 TA", 2),
        _m("enc3_tube", 4, "TA TB", 0),
        _m("enc3_tube", 4, "TB TA", 2),
        _m("enc3_tube", 4, "TA TB", 0),
        _m("enc3_tube", 4, "TB TA", 2),
        _m("enc3_tube", 4, "TA TB", 0),
        _m("dec2", 2, "TB S2 D2", 0),
        _m("dec1", 1, "D2 S1 output", 0),
    ),
}

RESULT_ORDER: dict[Preset, tuple[Role, ...]] = {"K": ("merged", "output"), "M": ("output", "merged")}
"""The order of a layer's results, both in its parameter block and among the network's allocations."""
