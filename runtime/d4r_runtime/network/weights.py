"""Turns weight blobs into plain tensors and back. One map of byte addresses serves both directions."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from d4r_runtime.network.formats import Array, from_e4m3, load, to_e4m3, to_f16
from d4r_runtime.network.layers import Layer
from d4r_runtime.network.layouts import Piece, blob_size, pieces, tail_columns

Weights = Mapping[str, Array]

_TILE_BYTES = 512


class _Addresses(NamedTuple):
    places: Array  # in the tensor's shape; counts bytes for e4m3 and halves for f16
    is_e4m3: bool


def shapes(layer: Layer) -> dict[str, tuple[int, ...]]:
    """The tensors that a layer reads. Matrices are inputs by outputs, with the heads side by side."""
    return {tensor: addresses.places.shape for tensor, addresses in _address_map(layer).items()}


def unpack(layer: Layer, blob: bytes) -> dict[str, Array]:
    """A blob's tensors, as float32 in logical order."""
    codes = np.frombuffer(blob, np.uint8, blob_size(layer))
    return {
        tensor: from_e4m3(codes[index]) if is_e4m3 else load(codes.view(np.float16)[index])
        for tensor, (index, is_e4m3) in _address_map(layer).items()
    }


def pack(layer: Layer, weights: Weights, filler: int = 0) -> bytes:
    """Round tensors to their formats and lay them out. Bytes that the layer never reads get `filler`."""
    codes = np.full(blob_size(layer), filler, np.uint8)
    for tensor, (index, is_e4m3) in _address_map(layer).items():
        if weights[tensor].shape != index.shape:
            raise ValueError(f"{layer.name} needs {tensor} as {index.shape}, not {weights[tensor].shape}")
        if is_e4m3:
            codes[index] = to_e4m3(weights[tensor])
        else:
            codes.view(np.float16)[index] = to_f16(weights[tensor])
    return codes.tobytes()


def permuted(logical: Array) -> Array:
    """Where M stores each element of a vector, and each column of a matrix."""
    stored: Array = 32 * (logical // 32) + 16 * (logical // 2 % 2) + 2 * (logical % 32 // 4) + logical % 2
    return stored


@functools.cache
def _address_map(layer: Layer) -> dict[str, _Addresses]:
    by_tensor: dict[str, list[tuple[int, Piece]]] = {}
    for offset, piece in pieces(layer):
        if layer.scored or piece.tensor not in ("Wq", "Wk"):
            by_tensor.setdefault(piece.tensor, []).append((offset, piece))
    return {tensor: _tensor_addresses(layer, parts) for tensor, parts in by_tensor.items()}


def _tensor_addresses(layer: Layer, parts: list[tuple[int, Piece]]) -> _Addresses:
    _, last = parts[-1]
    index: Array = np.empty((last.top + last.rows, last.left + last.columns), np.int32)
    for offset, piece in parts:
        rectangle = index[piece.top : piece.top + piece.rows, piece.left : piece.left + piece.columns]
        rectangle[:] = offset + _byte_offsets(piece)
    if last.tensor in ("Wm", "bm", "Wh", "bh"):
        index = index[:, tail_columns(layer)[1]]
    if last.form == "table":
        index = index.reshape(layer.heads, last.rows, last.columns)
    elif last.rows == 1:
        index = index[0]
    return _Addresses(index if last.is_e4m3 else index // 2, last.is_e4m3)


def _byte_offsets(piece: Piece) -> Array:
    """Each element's place within its piece. Tiles follow NVIDIA's matrix fragments."""
    row, column = np.ogrid[: piece.rows, : piece.columns]
    if piece.form in ("permuted", "down", "across"):
        column = permuted(column)
    if piece.form in ("vector", "permuted"):
        return 2 * column
    tile_rows = 32 if piece.is_e4m3 else 16
    if piece.form == "across":
        tile = column // 16 + piece.columns // 16 * (row // tile_rows)
    else:
        tile = row // tile_rows + piece.rows // tile_rows * (column // 16)
    k, n = row % tile_rows, column % 16
    if piece.form == "table":
        inside = 64 * (k % 8) + 16 * (n % 8 // 2) + 8 * (n // 8) + 4 * (k // 8) + 2 * (n % 2)
    elif piece.form == "matrix":
        inside = 64 * (n % 8) + 16 * (k % 8 // 2) + 8 * (n // 8) + 4 * (k // 8) + 2 * (k % 2)
    else:
        inside = 64 * (n % 8) + 16 * (k % 16 // 4) + 8 * (n // 8) + 4 * (k // 16) + k % 4
    offsets: Array = _TILE_BYTES * tile + inside
    return offsets
