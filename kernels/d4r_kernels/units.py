"""One compilation of one layer: its source, its defines and how its waves divide a block."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, Self

from d4r_base.errors import D4rError, UsageError
from d4r_kernels.codeobject import CodeObject
from d4r_kernels.sets import KERNEL_NAMES, MODE_CODES
from d4r_kernels.targets import Family, Mode, Preset, Target

SOURCES = Path(__file__).with_name("hip")

Architecture = Literal["gfx103", "gfx11", "gfx12", "nvidia"]
"""Each has one header of tile operations."""

_ARCHITECTURES: dict[Family, Architecture] = {
    "RDNA2": "gfx103",
    "RDNA3": "gfx11",
    "RDNA3.5": "gfx11",
    "RDNA4": "gfx12",
}
_BLOCK_TILES = 4


class Tiling(NamedTuple):
    """A wave works on `tiles` of a block's four token tiles, and `shares` waves divide their channels.

    `parts` workgroups divide the block. Only our own loader can launch more than one.
    """

    tiles: int
    shares: int
    parts: int = 1

    @property
    def waves(self) -> int:
        """In one workgroup."""
        return _BLOCK_TILES // (self.tiles * self.parts) * self.shares

    def __str__(self) -> str:
        return f"{self.tiles}x{self.shares}/{self.parts}".removesuffix("/1")

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`."""
        if not (numbers := re.fullmatch(r"(\d+)x(\d+)(?:/(\d+))?", text)):
            raise UsageError(
                f"{text!r} is not a tiling.",
                id="usage.tiling",
                remedy="Write it as TILESxSHARES, such as 2x1.",
            )
        return cls(*map(int, numbers.groups("1")))


class _Choices(NamedTuple):
    """The tilings of a layer that `tune` tries with each header. The first is the default.

    A Radeon's default reuses each weight as often as the registers allow, and has one part.
    """

    gfx103: str  # its products are long enough to hide the loads
    gfx11: str
    gfx12: str
    nvidia: str  # the quickest on an H200
    registers: int  # per thread, for NVIDIA's default


_MOST_REGISTERS = 255

_CHOICES: dict[Preset, dict[str, _Choices]] = {
    "K": {
        "enc0": _Choices("1x1 2x1", "4x1 2x1", "4x1 2x1", "4x1 2x1", 168),
        "enc1": _Choices("1x2 2x2", "2x2 1x1", "4x2 2x1", "4x1 2x1", 255),
        "enc2": _Choices("1x2", "2x2 1x1", "2x2 2x1", "2x2 2x1", 168),
        "enc3": _Choices("1x2", "2x2 1x2", "2x2 2x4", "2x2 2x4", 255),
        "enc4": _Choices("1x4", "2x4 1x4", "2x4 1x4/4", "1x4/4 2x4", 255),
        "dec5": _Choices("1x4", "1x4 1x4/4", "2x4 1x4/4", "1x4/4 2x4", 255),
        "dec4": _Choices("1x4", "2x4 1x4", "2x4 1x4/4", "1x4/4 2x4", 255),
        "dec3": _Choices("1x2", "2x2 1x2", "2x2 2x4", "2x2 2x4", 255),
        "dec2": _Choices("1x2", "2x2 1x1", "2x2 2x1", "2x1 2x2", 255),
        "dec1": _Choices("1x2", "2x2 1x1", "2x2 2x1", "2x1 2x2", 255),
        "dec0": _Choices("1x1 2x1", "4x1 2x1", "4x1 2x1", "4x1 2x1", 168),
    },
    "M": {
        "enc1": _Choices("", "2x2 1x1", "2x1 2x2", "2x1 2x2", 168),
        "enc2": _Choices("", "2x2 1x2", "2x2 1x1", "2x1 2x2", 255),
        "enc3_tube": _Choices("", "2x2 1x2", "2x2 2x4", "2x2 4x4", 255),
        "dec2": _Choices("", "2x2 1x2", "2x2 1x1", "2x1 2x2", 255),
        "dec1": _Choices("", "2x2 1x1", "2x1 2x2", "2x1 2x2", 168),
    },
}


def tilings(preset: Preset, layer: str, target: Target | None) -> list[Tiling]:
    """The variants of a layer that are worth timing on this GPU, with the default first."""
    return [Tiling.parse(text) for text in getattr(_CHOICES[preset][layer], _architecture_of(target)).split()]


def default_tiling(preset: Preset, layer: str, target: Target | None) -> Tiling:
    """The variant that a kernel set holds."""
    return tilings(preset, layer, target)[0]


def _architecture_of(target: Target | None) -> Architecture:
    return _ARCHITECTURES[target.family] if target else "nvidia"


@cache
def source_digest(folder: Path = SOURCES) -> str:
    """A hash of every source file, the same for either kind of line end."""
    digest = hashlib.sha256()
    for name in sorted(path.name for path in folder.iterdir() if path.suffix in (".h", ".hip")):
        text = (folder / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name} {len(text)}\n".encode() + text)
    return digest.hexdigest()


@dataclass(frozen=True, slots=True)
class Unit:
    """What one code object is built from. With no target it is PTX, for an NVIDIA GPU."""

    preset: Preset
    layer: str
    target: Target | None
    mode: Mode
    fp8: bool = False  # K has no FP8 form, and ignores this
    tiling: Tiling | None = None  # None: the layer's default

    def __post_init__(self) -> None:
        gpu = self.target.name if self.target else "NVIDIA"
        if self.layer not in KERNEL_NAMES[self.preset]:
            known = ", ".join(KERNEL_NAMES[self.preset])
            raise UsageError(
                f"Preset {self.preset} has no layer {self.layer!r}.",
                id="usage.layer",
                remedy=f"Use one of: {known}.",
            )
        if self.target and self.preset not in self.target.presets:
            raise D4rError(
                f"Preset {self.preset} needs matrix instructions, which {gpu} lacks.",
                id="kernels.no-matrix-units",
                remedy="Use K.",
            )
        if self.fp8 and not (self.target and self.target.has_fp8):
            raise D4rError(
                f"There are no FP8 kernels for {gpu}.", id="kernels.no-fp8", remedy="Use its f16 set."
            )
        if self.tiling and self.tiling not in (offered := tilings(self.preset, self.layer, self.target)):
            known = ", ".join(map(str, offered))
            raise UsageError(
                f"{self.name} has no tiling {self.tiling}.", id="usage.tiling", remedy=f"Use one of: {known}."
            )

    @property
    def name(self) -> str:
        """The entry point, which is also the object's file name."""
        return KERNEL_NAMES[self.preset][self.layer]

    @property
    def architecture(self) -> Architecture:
        return _architecture_of(self.target)

    @property
    def source(self) -> Path:
        return SOURCES / f"{self.preset.lower()}_layer.hip"

    @property
    def defines(self) -> list[str]:
        """The compiler flags that make this unit of its source."""
        default = default_tiling(self.preset, self.layer, self.target)
        tiling = self.tiling or default
        values = {
            self.architecture.upper(): 1,
            "KERNEL": self.name,
            "PRESET": self.preset,
            "LAYER": self.layer,
            "MODE": MODE_CODES[self.mode],
            "FP8": int(self.fp8 and self.preset == "M"),
            "TILES": tiling.tiles,
            "SHARES": tiling.shares,
            "PARTS": tiling.parts,
            "SOURCE": f"0x{source_digest()[:8]}",
        }
        if self.target is None:
            tuned = _CHOICES[self.preset][self.layer].registers
            values["REGISTERS"] = tuned if tiling == default else _MOST_REGISTERS
        return [f"-DD4R_{name}={value}" for name, value in values.items()]


def unit_of(code: CodeObject) -> Unit | None:
    """The unit that one of our objects declares itself to be, or None for anyone else's."""
    tiles, shares = code.integer("d4r_suite_tiles"), code.integer("d4r_suite_shares")
    if not (code.target and code.mode and tiles and shares):
        return None
    fp8, parts = bool(code.integer("d4r_suite_fp8")), code.integer("d4r_suite_parts") or 1
    for preset, names in KERNEL_NAMES.items():
        for layer, name in names.items():
            if name in code.kernels:
                return Unit(preset, layer, code.target, code.mode, fp8, Tiling(tiles, shares, parts))
    return None
