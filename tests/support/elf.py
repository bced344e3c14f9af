"""Minimal ELF files with real symbol and version tables, made without a compiler."""

import struct

from d4r_kernels.sets import MODE_CODES, MODE_SYMBOL
from d4r_kernels.targets import TARGETS

_PROGBITS, _STRTAB, _DYNSYM, _VERNEED = 1, 3, 11, 0x6FFFFFFE
_X86_64, _AMDGPU = 62, 224


def code_object(target, name=""):
    """The ELF header of an AMDGPU code object, and no code."""
    identity = b"\x7fELF\x02\x01\x01\x40\x04".ljust(16, b"\0")
    fields = struct.pack(
        "<HHIQQQI6H", 3, _AMDGPU, 1, 0, 0, 0, TARGETS[target].elf_machine, 64, 56, 0, 64, 0, 0
    )
    return identity + fields + name.encode()


def gpu_object(target, mode=None, kernel="layer"):
    """A code object with one kernel. With no mode it declares none, as upstream's do."""
    values = {f"{kernel}.kd": bytes(64)}
    if mode:
        values[MODE_SYMBOL] = MODE_CODES[mode].to_bytes(4, "little")
    names, symbols, data = b"\0", bytes(24), b""
    for name, value in values.items():
        symbols += struct.pack("<IBBHQQ", len(names), 0x11, 0, 2, len(data), len(value))
        names += name.encode() + b"\0"
        data += value
    sections = [(_STRTAB, names, 0), (_PROGBITS, data, 0), (_DYNSYM, symbols, 24)]
    return elf_file(_AMDGPU, sections, TARGETS[target].elf_machine)


def shared_library(glibc, text=b""):
    """A library that needs one version of glibc, and holds `text` as data."""
    names = f"\0libc.so.6\0GLIBC_{glibc}\0".encode()
    need = struct.pack("<HHIII", 1, 1, 1, 16, 0) + struct.pack("<IHHII", 0, 0, 2, 11, 0)
    return elf_file(_X86_64, [(_STRTAB, names, 0), (_VERNEED, need, 0), (_PROGBITS, text, 0)])


def elf_file(machine, sections=(), flags=0):
    """`sections` holds (type, content, entry size), and starts with the strings that the others use."""
    body, table = b"", bytes(64)
    for kind, content, entry_size in sections:
        table += struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, 64 + len(body), len(content), 1, 1, 1, entry_size)
        body += content
    fields = (3, machine, 1, 0, 0, 64 + len(body), flags, 64, 56, 0, 64, len(sections) + 1, 1)
    return b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", *fields) + body + table
