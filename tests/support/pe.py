"""Builds small PE files: headers, imports, version strings and resources, with no code."""

import struct

_PAGE = 0x1000
_SECTOR = 0x200
_RCDATA, _VERSION = 10, 16
_IMPORTS, _RESOURCES, _DELAY_IMPORTS = 1, 2, 13


def pe_file(
    imports=(), delay_imports=(), strings=None, resources=None, version=None, bits=64, dll=False, tail=b""
):
    """`strings` are version strings, `version` the fixed four numbers, `resources` raw data by number."""
    leaves = {_RCDATA: dict(resources)} if resources else {}
    if strings or version:
        leaves[_VERSION] = {1: _version_info(strings or {}, version or (1, 0, 0, 0))}

    section, directories = bytearray(16), {}
    for index, build, content in (
        (_IMPORTS, _import_table, imports),
        (_DELAY_IMPORTS, _delay_import_table, delay_imports),
        (_RESOURCES, _resource_tree, leaves),
    ):
        if content:
            address = _PAGE + len(section)
            table = build(content, address)
            directories[index] = (address, len(table))
            section += _pad(table, 16)
    body = _pad(bytes(section), _SECTOR)
    return _headers(len(body), directories, bits, dll) + body + tail


def unreal_stub(relative):
    """The launcher that Unreal puts at a game's root, which names the real exe in resource 201."""
    return pe_file(resources={201: _wide(relative.replace("/", "\\"))})


def _headers(size, directories, bits, dll):
    optional = bytearray(112 if bits == 64 else 96)
    struct.pack_into("<H", optional, 0, 0x20B if bits == 64 else 0x10B)
    struct.pack_into("<II", optional, 32, _PAGE, _SECTOR)
    struct.pack_into("<II", optional, 56, _PAGE + size + -size % _PAGE, _SECTOR)
    struct.pack_into("<H", optional, 68, 2)
    struct.pack_into("<I", optional, len(optional) - 4, 16)
    optional += b"".join(struct.pack("<II", *directories.get(index, (0, 0))) for index in range(16))
    machine = 0x8664 if bits == 64 else 0x14C
    coff = struct.pack("<HHIIIHH", machine, 1, 0, 0, 0, len(optional), 0x2022 if dll else 0x22)
    section = struct.pack("<8sIIII12xI", b".rdata", size, _PAGE, size, _SECTOR, 0x40000040)
    return _pad(
        b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0" + coff + optional + section, _SECTOR
    )


def _import_table(names, address):
    return _descriptors(
        names, address, 20, lambda name, thunks: struct.pack("<5I", thunks, 0, 0, name, thunks)
    )


def _delay_import_table(names, address):
    return _descriptors(
        names, address, 32, lambda name, thunks: struct.pack("<5I12x", 1, name, 0, thunks, thunks)
    )


def _descriptors(names, address, size, pack):
    """A zero-ended array of descriptors, then for each library one thunk, one function and its name."""
    table, rest = b"", b""
    for name in names:
        thunks = address + size * (len(names) + 1) + len(rest)
        table += pack(thunks + 24, thunks)
        rest += _pad(struct.pack("<QQ8s", thunks + 16, 0, b"\0\0Open") + name.encode() + b"\0", 8)
    return table + bytes(size) + rest


def _resource_tree(leaves, address):
    tree = bytearray()

    def place(node):
        offset = len(tree)
        if isinstance(node, bytes):
            tree.extend(struct.pack("<II8x", address + offset + 16, len(node)) + _pad(node, 4))
            return offset
        tree.extend(struct.pack("<14xH", len(node)) + bytes(8 * len(node)))
        for index, (number, child) in enumerate(sorted(node.items())):
            struct.pack_into("<II", tree, offset + 16 + 8 * index, number, place(child))
        return offset | 0x80000000

    place({kind: {number: {0x409: data} for number, data in items.items()} for kind, items in leaves.items()})
    return bytes(tree)


def _version_info(strings, version):
    high, low = version[0] << 16 | version[1], version[2] << 16 | version[3]
    fixed = struct.pack("<6I28x", 0xFEEF04BD, 0x10000, high, low, high, low)
    pairs = [_block(key, _wide(text), len(text) + 1) for key, text in strings.items()]
    table = _block("StringFileInfo", children=[_block("040904b0", children=pairs)])
    return _block("VS_VERSION_INFO", fixed, len(fixed), [table], text=False)


def _block(key, value=b"", length=0, children=(), text=True):
    body = _pad(bytes(6) + _wide(key), 4)[6:] + _pad(value, 4) + b"".join(children)
    return struct.pack("<HHH", 6 + len(body), length, text) + body


def _wide(text):
    return f"{text}\0".encode("utf-16-le")


def _pad(data, unit):
    return data + bytes(-len(data) % unit)
