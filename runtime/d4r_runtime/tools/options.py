"""The flags that the tools share, as plain values that can travel to a child process."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self, get_args

from d4r_base.errors import D4rError
from d4r_kernels.targets import Preset
from d4r_runtime.game import surrounding_game

Backend = Literal["hip", "cuda", "sim", "cpu"]
BACKENDS = get_args(Backend)


@dataclass(frozen=True, slots=True)
class Options:
    """None leaves a choice to detection, to the game's `d4r.ini` or to the tool."""

    game: str | None = None
    gfx: str | None = None
    kernels: str | None = None
    accuracy: bool | None = None
    fp8: bool | None = None
    backend: Backend | None = None
    untuned: bool = False
    preset: Preset | None = None
    model: str | None = None
    size: tuple[int, int] | None = None
    seed: int = 0

    @classmethod
    def parsed(cls, arguments: argparse.Namespace) -> Self:
        names = {field.name for field in fields(cls)}
        options = cls(**{name: value for name, value in vars(arguments).items() if name in names})
        # The cpu back end never opens the folder, and a mistyped one must not pass for tested.
        if options.kernels not in (None, "release", "bundled") and not os.path.isdir(options.kernels):
            raise D4rError(
                f"{options.kernels!r} is not a folder.",
                id="kernels.no-folder",
                remedy="Give --kernels release, bundled or a folder.",
            )
        return options

    @property
    def game_folder(self) -> Path | None:
        return Path(self.game) if self.game else surrounding_game()


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which kernels").add_argument
    add(
        "--game", metavar="DIR", help="the folder with the game's exe (default: the game around this command)"
    )
    add("--gfx", metavar="TARGET", help="the Radeon target, such as gfx1101 (default: detected)")
    add("--kernels", metavar="release|bundled|DIR", help="whose kernels (default: the game's release's)")
    toggle = argparse.BooleanOptionalAction
    add("--accuracy", action=toggle, help="the accuracy set (default: PreferAccuracy in d4r.ini)")
    add("--fp8", action=toggle, help="RDNA4's FP8 set (default: NativeFp8 in d4r.ini)")


def add_flags(parser: argparse.ArgumentParser) -> None:
    """For every tool that runs kernels."""
    add = parser.add_argument_group("what runs the network").add_argument
    add("--backend", type=str.lower, choices=BACKENDS, help="default: hip with a Radeon, and cpu with none")
    add("--untuned", action="store_true", help="ignore what `tune` has found")
    add_selection_flags(parser)


def add_network_flags(parser: argparse.ArgumentParser) -> None:
    """For every tool that runs a whole network on generated input."""
    add = parser.add_argument_group("which network").add_argument
    add("--preset", type=str.upper, choices=get_args(Preset), help="the network")
    add("--model", metavar="DIR", help="a model directory (default: seeded synthetic weights)")
    add("--size", type=_size, metavar="WxH", help="K's output size, or M's render size")
    add("--seed", type=number_from(0), default=0, help="for the input and the synthetic weights")
    add_flags(parser)


def number_from(least: int, most: int = 10**9) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"\s*[0-9]{1,10}\s*", text) and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*x\s*([0-9]{1,9})\s*", text, re.IGNORECASE)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1920x1080")
    return int(match[1]), int(match[2])
