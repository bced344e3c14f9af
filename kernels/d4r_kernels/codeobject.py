"""Reads AMD GPU code objects (`.hsaco`) without a toolchain."""

import io
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_kernels.sets import MODE_CODES, MODE_SYMBOL
from d4r_kernels.targets import TARGETS, Mode, Target

_HEADER_SIZE = 64
_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_EM_AMDGPU = (224).to_bytes(2, "little")
_DESCRIPTOR = struct.Struct("<III36xI12x")
_VGPR_GRANULE = 8  # in wave32


class Descriptor(NamedTuple):
    """What a kernel asks of the GPU. Sizes are in bytes."""

    lds: int
    scratch: int
    argument_size: int
    vgprs: int


@dataclass(frozen=True)
class CodeObject:
    """An object with a sound header. The rest is parsed only when it is asked for."""

    name: str
    data: bytes

    @property
    def target(self) -> Target | None:
        """None for a GPU that is not in our table."""
        return next((target for target in TARGETS.values() if target.elf_machine == self.data[48]), None)

    @property
    def built_for(self) -> str:
        """The target in words, for a message."""
        return self.target.name if self.target else f"an unknown GPU (ELF machine {self.data[48]:#x})"

    @property
    def mode(self) -> Mode | None:
        """The arithmetic that the object declares, if it is one of ours."""
        code = self.integer(MODE_SYMBOL)
        return next((mode for mode, known in MODE_CODES.items() if known == code), None)

    @property
    def kernels(self) -> dict[str, Descriptor]:
        """What each entry point asks of the GPU, by its name."""
        found = {}
        for symbol, value in self._objects.items():
            if symbol.endswith(".kd") and len(value) == _DESCRIPTOR.size:
                lds, scratch, argument_size, resources = _DESCRIPTOR.unpack(value)
                vgprs = ((resources & 0x3F) + 1) * _VGPR_GRANULE
                found[symbol.removesuffix(".kd")] = Descriptor(lds, scratch, argument_size, vgprs)
        return found

    def integer(self, symbol: str) -> int | None:
        """The initial value of a 4-byte global."""
        value = self._objects.get(symbol, b"") if symbol.encode() in self.data else b""
        return int.from_bytes(value, "little") if len(value) == 4 else None

    @cached_property
    def _objects(self) -> dict[str, bytes]:
        """The initial bytes of each small data symbol."""
        from elftools.elf.elffile import ELFFile

        found = {}
        try:
            elf = ELFFile(io.BytesIO(self.data))
            for table in elf.iter_sections("SHT_DYNSYM"):
                for symbol in table.iter_symbols():
                    size, index = symbol["st_size"], symbol["st_shndx"]
                    if symbol["st_info"]["type"] != "STT_OBJECT" or size > _DESCRIPTOR.size:
                        continue
                    section = elf.get_section(index)
                    start = section["sh_offset"] + symbol["st_value"] - section["sh_addr"]
                    zeroed = section["sh_type"] == "SHT_NOBITS"
                    found[symbol.name] = bytes(size) if zeroed else self.data[start : start + size]
        except Exception as error:  # pyelftools raises many types on damaged input
            raise D4rError(
                f"{self.name} is a damaged code object ({error}).",
                id="kernels.damaged",
                remedy="Get a fresh copy.",
            ) from error
        return found


def read_code_object(data: bytes, name: str) -> CodeObject:
    """Check the header. `name` is what errors call the object."""
    if len(data) < _HEADER_SIZE or not data.startswith(_ELF64_LITTLE_ENDIAN) or data[18:20] != _EM_AMDGPU:
        raise D4rError(
            f"{name} is not an AMD GPU code object.", id="kernels.damaged", remedy="Get a fresh copy."
        )
    return CodeObject(name, data)
