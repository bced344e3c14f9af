"""AMD's code object manager, which HIP loads modules with, reads our objects."""

import ctypes
import io
import os
from collections import Counter
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from d4r_kernels.build import compile_unit, compile_units, set_units
from d4r_kernels.targets import TARGETS
from d4r_kernels.units import Unit, default_tiling
from support.needs import need

pytestmark = pytest.mark.slow

EXECUTABLE = 8
Handle = ctypes.c_uint64
Reader = ctypes.CFUNCTYPE(Handle, Handle, ctypes.c_void_p, Handle, ctypes.c_void_p)
Printer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)
Annotator = ctypes.CFUNCTYPE(None, Handle, ctypes.c_void_p)


class RefusedError(Exception):
    pass


class Comgr:
    """The library's view of one object."""

    def __init__(self, data):
        rocm = Path(need(os.environ.get("D4R_TEST_ROCM"), "D4R_TEST_ROCM"))
        self._library = ctypes.CDLL(str(min(rocm.glob("lib/libamd_comgr.so*"))))
        self._bytes = data
        self._data = self._result("create_data", EXECUTABLE)
        self._call("set_data", self._data, Handle(len(data)), data)
        self.isa = self._text("get_data_isa_name", self._data)

    def _call(self, name, *arguments):
        if status := getattr(self._library, f"amd_comgr_{name}")(*arguments):
            raise RefusedError(f"{name} gave {status}")

    def _result(self, name, *arguments):
        result = Handle()
        self._call(name, *arguments, ctypes.byref(result))
        return result

    def _text(self, name, handle):
        size, text = Handle(256), ctypes.create_string_buffer(256)
        self._call(name, handle, ctypes.byref(size), None)
        assert size.value <= len(text)
        self._call(name, handle, ctypes.byref(size), text)
        return text.value.decode()

    def kernels(self, *keys):
        """These metadata values of each kernel, by its name."""
        listed = self._result(
            "metadata_lookup", self._result("get_data_metadata", self._data), b"amdhsa.kernels"
        )
        found = {}
        for index in range(self._result("get_metadata_list_size", listed).value):
            kernel = self._result("index_list_metadata", listed, Handle(index))
            nodes = (self._result("metadata_lookup", kernel, key.encode()) for key in (".name", *keys))
            name, *values = (self._text("get_metadata_string", node) for node in nodes)
            found[name] = values
        return found

    def require_symbol(self, name):
        self._result("symbol_lookup", self._data, name.encode())

    def mnemonics(self):
        """Every instruction of every function, counted."""
        elf = ELFFile(io.BytesIO(self._bytes))
        section = elf.get_section_by_name(".text")
        code, counts = section.data(), Counter()

        def read(address, to, size, _):
            part = code[address : address + size]
            ctypes.memmove(to, part, len(part))
            return len(part)

        callbacks = (
            Reader(read),
            Printer(lambda line, _: counts.update([line.split()[0].decode()])),
            Annotator(lambda *_: None),
        )
        decoder = self._result("create_disassembly_info", self.isa.encode(), *callbacks)
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            if symbol["st_info"]["type"] == "STT_FUNC":
                start = address = symbol["st_value"] - section["sh_addr"]
                while address < start + symbol["st_size"]:
                    address += self._result("disassemble_instruction", decoder, Handle(address), None).value
        return counts


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx1030", "v_dot2c_f32_f16_dpp"),
        ("gfx1101", "v_wmma_f32_16x16x16_f16"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16"),
    ],
)
def test_every_object_of_a_path_parses_and_disassembles(target, instruction):
    units = [unit for each in set_units(TARGETS[target]).values() for unit in each]
    for unit, data in compile_units(units, "").items():
        parsed = Comgr(data)
        assert parsed.isa == f"amdgcn-amd-amdhsa--{target}"
        size = "176" if unit.preset == "K" else "88"
        threads = str(32 * default_tiling(unit.preset, unit.layer, unit.target).waves)
        assert parsed.kernels(".kernarg_segment_size", ".wavefront_size", ".max_flat_workgroup_size") == {
            unit.name: [size, "32", threads],
            f"{unit.name}_prep": [size, "32", "128"],
        }
        for symbol in (f"{unit.name}.kd", "d4r_block_z", "d4r_prep_blocks", "d4r_suite_mode"):
            parsed.require_symbol(symbol)
        mnemonics = " ".join(parsed.mnemonics())
        assert instruction in mnemonics
        assert ("v_wmma_f32_16x16x16_fp8_fp8" in mnemonics, "v_cvt_pk_fp8_f32" in mnemonics) == (
            unit.fp8,
        ) * 2


def test_a_cut_off_object_does_not():
    with pytest.raises(RefusedError):
        Comgr(compile_unit(Unit("K", "enc0", TARGETS["gfx1101"], "fast"))[:2000]).kernels()
