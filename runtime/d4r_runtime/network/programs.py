"""The code-object interface: a layer's entry points, and the globals that say how to launch them."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import KERNEL_NAMES
from d4r_kernels.targets import Preset
from d4r_runtime.driver.binding import DriverError
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.stream import Dim3, Node
from d4r_runtime.network.layers import BlockTiling

Kernels = Mapping[str, bytes]
"""Code objects, or PTX modules, by kernel name."""

_WAVE = 32
_DEFAULT_WAVES = 4
_PREP_BLOCK = (128, 1, 1)
_MAX_POST_PARTS = 8
_TUBE_SLOTS = 6
_SPLIT_DEC5_BLOCKS = 64


class _Part(NamedTuple):
    name: str
    function: int
    grid: Dim3 | None  # None: `depth` workgroups for each block of tokens
    block: Dim3
    depth: int = 1


@dataclass(frozen=True, slots=True)
class Program:
    """One loaded module. Every part of it takes the same parameter block."""

    prep: _Part | None
    parts: tuple[_Part, ...]

    def prep_nodes(self, tiling: BlockTiling, parameters: bytes) -> list[Node]:
        """What must run once for each weight blob, before any of `nodes`."""
        return [_node(self.prep, tiling, parameters)] if self.prep else []

    def nodes(self, tiling: BlockTiling, parameters: bytes) -> list[Node]:
        """The launches of one evaluation of the layer, in order."""
        main = self.parts[0]
        # Beyond its scratch space, upstream's split dec5 returns with nothing written and no error.
        if main.grid and main.name == KERNEL_NAMES["K"]["dec5"] and tiling.blocks > _SPLIT_DEC5_BLOCKS:
            raise D4rError(
                f"This build of {main.name} handles {_SPLIT_DEC5_BLOCKS} blocks, and the size needs "
                f"{tiling.blocks}.",
                id="kernels.size-unsupported",
                remedy="Use a smaller size, or --kernels bundled.",
            )
        return [_node(part, tiling, parameters) for part in self.parts]


def _node(part: _Part, tiling: BlockTiling, parameters: bytes) -> Node:
    return Node(part.name, part.function, part.grid or (*tiling.grid, part.depth), part.block, parameters)


def model_kernels(directory: Path, preset: Preset, folder: str = "hip") -> dict[str, bytes]:
    """The code objects that came with a model."""
    return _read_kernels(directory, f"{folder}/", preset, "Build the model again, or name other kernels.")


def set_kernels(directory: Path, preset: Preset) -> dict[str, bytes]:
    """The code objects in one set's folder."""
    return _read_kernels(directory, "", preset, "Name the folder that `d4r-run select` shows.")


def _read_kernels(directory: Path, prefix: str, preset: Preset, remedy: str) -> dict[str, bytes]:
    kernels = {}
    for name in KERNEL_NAMES[preset].values():
        path = find(directory, f"{prefix}{name}.hsaco")
        if not (path and path.is_file()):
            raise D4rError(f"{directory} lacks {prefix}{name}.hsaco.", id="kernels.incomplete", remedy=remedy)
        kernels[name] = path.read_bytes()
    return kernels


def load_program(stack: ExitStack, device: Device, name: str, code: bytes) -> Program:
    """Load a layer's code, ours or a release's, and read how it is launched."""
    if device.architecture.startswith("gfx"):
        _check_code(name, code, device.architecture)
    try:
        module = device.load_module(stack, code)
    except DriverError as error:
        remedy = "Install the kernels again; if that does not help, update the GPU driver."
        raise D4rError(
            f"{name} does not load: {error.message}", id="kernels.unloadable", remedy=remedy
        ) from None

    # Drivers and sanitizers log a failed look-up as an error, so names that the code lacks are not asked for.
    def kernel(symbol: str) -> int | None:
        return device.function(module, symbol) if symbol.encode() in code else None

    def setting(key: str, default: int = 0) -> int:
        symbol = f"d4r_{key}"
        return (symbol.encode() in code and device.integer(module, symbol)) or default

    def refusal(cause: str) -> D4rError:
        return D4rError(
            f"The code for {name} {cause}.", id="kernels.unusable", remedy="Use another build of the kernels."
        )

    main = kernel(name)
    if main is None:
        raise refusal("has no kernel of that name")
    if "tube" in name and setting("prep_key_slots") < _TUBE_SLOTS:
        raise refusal(f"cannot hold the weights of {_TUBE_SLOTS} layers (d4r_prep_key_slots)")

    prep = None
    if function := kernel(f"{name}_prep"):
        if not (blocks := setting("prep_blocks")):
            raise refusal("has a prep kernel and no d4r_prep_blocks")
        prep = _Part(f"{name}_prep", function, (blocks, 1, 1), _PREP_BLOCK)

    posts = []
    for post in (f"post{number}" for number in range(1, _MAX_POST_PARTS + 1)):
        if not (function := kernel(f"{name}_{post}")):
            break
        grid = (setting(f"{post}_grid_x", setting("grid_x")), setting(f"{post}_grid_y", 1), 1)
        block = (
            setting(f"{post}_block_x", _WAVE),
            setting(f"{post}_block_y", 1),
            setting(f"{post}_block_z", 1),
        )
        posts.append(_Part(f"{name}_{post}", function, grid, block))
    if posts and not setting("grid_x"):
        raise refusal("has post kernels and no d4r_grid_x")
    fixed_grid = (setting("grid_x"), setting("grid_y", 1), 1) if posts else None
    block = (_WAVE, 1, setting("block_z", _DEFAULT_WAVES))
    first = _Part(name, main, fixed_grid, block, setting("suite_parts", 1))
    return Program(prep, (first, *posts))


def _check_code(name: str, code: bytes, architecture: str) -> None:
    """HIP is given no length with the code, so it would read past the end of a cut-off file."""
    parsed = read_code_object(code, f"{name}.hsaco")
    if parsed.target and parsed.target.name != architecture:
        raise D4rError(
            f"{parsed.name} is built for {parsed.built_for}, and the GPU is {architecture}.",
            id="kernels.other-target",
            remedy=f"Use kernels for {architecture}.",
        )
    if not parsed.kernels:
        raise D4rError(
            f"{parsed.name} is damaged: it holds no kernel.", id="kernels.damaged", remedy="Get a fresh copy."
        )
