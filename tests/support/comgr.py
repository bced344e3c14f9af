"""AMD's code object manager, which HIP loads modules with, as a reader and a disassembler."""

import ctypes
import io

from elftools.elf.elffile import ELFFile

EXECUTABLE = 8
Handle = ctypes.c_uint64
Reader = ctypes.CFUNCTYPE(Handle, Handle, ctypes.c_void_p, Handle, ctypes.c_void_p)
Printer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)
Annotator = ctypes.CFUNCTYPE(None, Handle, ctypes.c_void_p)


class RefusedError(Exception):
    pass


class Comgr:
    """The view that the library in the ROCm folder `rocm` has of one object."""

    def __init__(self, rocm, data):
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

    def instructions(self, function):
        """The text of each of a function's instructions, by its address."""
        elf = ELFFile(io.BytesIO(self._bytes))
        section = elf.get_section_by_name(".text")
        (symbol,) = elf.get_section_by_name(".symtab").get_symbol_by_name(function)
        code, found = section.data(), {}
        start = address = symbol["st_value"] - section["sh_addr"]

        def read(at, to, size, _):
            part = code[at : at + size]
            ctypes.memmove(to, part, len(part))
            return len(part)

        def note(line, _):
            found[address] = line.decode().strip()

        callbacks = (Reader(read), Printer(note), Annotator(lambda *_: None))
        decoder = self._result("create_disassembly_info", self.isa.encode(), *callbacks)
        while address < start + symbol["st_size"]:
            address += self._result("disassemble_instruction", decoder, Handle(address), None).value
        return found
