"""The Radeon targets. Building, detection, packaging and selection all read this one table."""

from dataclasses import dataclass
from typing import Literal

from d4r_base.errors import UsageError

Preset = Literal["K", "M"]
Mode = Literal["fast", "accuracy"]
Family = Literal["RDNA2", "RDNA3", "RDNA3.5", "RDNA4"]

MODES: tuple[Mode, ...] = ("fast", "accuracy")


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    family: Family
    elf_machine: int  # the low byte of a code object's e_flags
    products: str
    pci_ids: str  # device ids in hexadecimal; neither ranges nor product names predict the target
    graphics_ips: str  # not the target spelled with dots: IP 11.0.3 is gfx1101
    integrated: bool = False
    buildable: bool = True  # False where the pinned compiler lacks the target

    @property
    def presets(self) -> tuple[Preset, ...]:
        """M needs matrix instructions, which RDNA2 lacks."""
        return ("K",) if self.family == "RDNA2" else ("K", "M")

    @property
    def has_fp8(self) -> bool:
        return self.family == "RDNA4"


# fmt: off
_ROWS = (
    Target("gfx1030", "RDNA2", 0x36, "RX 6800 to 6950 XT",
           "73a0 73a1 73a2 73a3 73a5 73a8 73a9 73ab 73ac 73ad 73ae 73af 73bf", "10.3.0"),
    Target("gfx1031", "RDNA2", 0x37, "RX 6700, 6750 XT",
           "73c0 73c1 73c3 73ce 73da 73db 73dc 73dd 73de 73df", "10.3.2"),
    Target("gfx1032", "RDNA2", 0x38, "RX 6600, 6650 XT",
           "73e0 73e1 73e2 73e3 73e8 73e9 73ea 73eb 73ec 73ed 73ef 73ff", "10.3.4"),
    Target("gfx1033", "RDNA2", 0x39, "Steam Deck", "163f 1435", "10.3.1", integrated=True),
    Target("gfx1034", "RDNA2", 0x3E, "RX 6400, 6500 XT", "7420 7421 7422 7423 7424 743f", "10.3.5"),
    Target("gfx1035", "RDNA2", 0x3D, "Radeon 680M", "164d 1681", "10.3.3", integrated=True),
    Target("gfx1036", "RDNA2", 0x45, "Ryzen desktop graphics", "164e 13c0 1506", "10.3.6 10.3.7",
           integrated=True),
    Target("gfx1100", "RDNA3", 0x41, "RX 7900", "7448 7449 744a 744b 744c 745e", "11.0.0"),
    Target("gfx1101", "RDNA3", 0x46, "RX 7700 XT, 7800 XT", "73c4 73c5 73c8 7460 7461 7470 7478 747e",
           "11.0.3"),
    Target("gfx1102", "RDNA3", 0x47, "RX 7600, 7700S", "73f0 7480 7481 7483 7487 7489 748b 7499 749f",
           "11.0.2"),
    Target("gfx1103", "RDNA3", 0x44, "Radeon 740M to 780M", "15bf 15c8 164f 1900 1901", "11.0.1 11.0.4",
           integrated=True),
    Target("gfx1150", "RDNA3.5", 0x43, "Radeon 880M, 890M", "150e", "11.5.0", integrated=True),
    Target("gfx1151", "RDNA3.5", 0x4A, "Radeon 8050S, 8060S", "1586", "11.5.1", integrated=True),
    Target("gfx1152", "RDNA3.5", 0x55, "Radeon 840M, 860M", "1114", "11.5.2", integrated=True),
    Target("gfx1153", "RDNA3.5", 0x58, "Radeon 820M, 840M", "1902", "11.5.3", integrated=True),
    Target("gfx1154", "RDNA3.5", 0x57, "Ryzen AI graphics", "", "", integrated=True, buildable=False),
    Target("gfx1200", "RDNA4", 0x48, "RX 9060", "7590", "12.0.0"),
    Target("gfx1201", "RDNA4", 0x4E, "RX 9070", "7550 7551", "12.0.1"),
)
# fmt: on

TARGETS = {target.name: target for target in _ROWS}


def target_named(name: str) -> Target:
    """The target that a user typed, in any letter case."""
    try:
        return TARGETS[name.strip().lower()]
    except KeyError:
        raise UsageError(
            f"{name!r} is not a Radeon target.",
            id="usage.target",
            remedy=f"Use one of: {', '.join(TARGETS)}.",
        ) from None
