"""Which tensor lies where in a layer's weight blob. `weights` has the order inside each piece."""

import functools
import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from d4r_runtime.network.layers import HEAD_WIDTH, Layer

Form = Literal["vector", "matrix", "table", "permuted", "down", "across"]

_GROUP = 32


class Piece(NamedTuple):
    """A rectangle of one tensor, stored in one run of bytes. A vector has one row."""

    tensor: str
    form: Form
    rows: int
    columns: int
    top: int = 0
    left: int = 0

    @property
    def is_e4m3(self) -> bool:
        return self.form in ("down", "across")

    @property
    def nbytes(self) -> int:
        return self.rows * self.columns * (1 if self.is_e4m3 else 2)


@functools.cache
def pieces(layer: Layer) -> tuple[tuple[int, Piece], ...]:
    """The blob's pieces with their offsets. There are no gaps."""
    found = list(_k_pieces(layer) if layer.preset == "K" else _m_pieces(layer))
    starts = itertools.accumulate((piece.nbytes for piece in found), initial=0)
    return tuple(zip(starts, found, strict=False))


def blob_size(layer: Layer) -> int:
    """How many bytes of its blob a layer reads."""
    offset, last = pieces(layer)[-1]
    return offset + last.nbytes


def offsets(layer: Layer) -> dict[str, int]:
    """Where each tensor's first piece lies."""
    return {piece.tensor: offset for offset, piece in reversed(pieces(layer))}


def tail_columns(layer: Layer) -> tuple[int, list[int]]:
    """How many columns a tail stores, and which of them are used. K pads each head's share to 16."""
    shares = layer.heads if (layer.preset, layer.tail) == ("K", "merge") else 1
    used = layer.result // shares
    padded = -(-used // 16) * 16
    return shares * padded, [padded * share + column for share in range(shares) for column in range(used)]


def _k_pieces(layer: Layer) -> Iterator[Piece]:
    width, keys = layer.channels, layer.window**2
    heads = range(0, HEAD_WIDTH * layer.heads, HEAD_WIDTH)

    def vector(tensor: str, length: int) -> Piece:
        return Piece(tensor, "vector", 1, length)

    if layer.front == "embed":
        yield from (vector("be", width), Piece("We", "matrix", layer.source, width))
    if layer.front == "expand":
        yield from (Piece("Wx", "matrix", layer.source, 4 * width), vector("bx", 4 * width))
    yield vector("g1", width)
    for head, top, tensor in itertools.product(heads, range(0, width, _GROUP), ("Wq", "Wk", "Wv")):
        yield Piece(tensor, "matrix", _GROUP, HEAD_WIDTH, top, head)
    yield from (Piece("T", "table", keys, keys, top=keys * head) for head in range(layer.heads))
    yield vector("bo", width)
    yield from (Piece("Wo", "matrix", HEAD_WIDTH, width, top=head) for head in heads)
    yield from (vector("g2", width), vector("b2", width))
    yield from (Piece("W1", "matrix", width, 4 * width), vector("b1", 4 * width))
    yield from (Piece("W2", "matrix", _GROUP, width, top) for top in range(0, 4 * width, _GROUP))
    stored, _ = tail_columns(layer)
    if layer.tail == "merge":
        yield from (Piece("Wm", "matrix", 4 * width, stored), vector("bm", stored))
    if layer.tail == "head":
        yield from (vector("bh", stored), Piece("Wh", "matrix", width, stored))


def _m_pieces(layer: Layer) -> Iterator[Piece]:
    width, keys = layer.channels, layer.window**2

    def vector(tensor: str, length: int, left: int = 0) -> Piece:
        return Piece(tensor, "permuted", 1, length, left=left)

    if layer.front == "expand":
        yield from (Piece("Wx", "down", layer.source, 4 * width), vector("bx", 4 * width))
    yield vector("g1", width)
    for head in range(layer.heads):
        yield Piece("Wq", "across", width, HEAD_WIDTH, left=HEAD_WIDTH * head)
        yield Piece("Wv", "across", width, HEAD_WIDTH, left=HEAD_WIDTH * head)
        yield Piece("T", "table", keys, keys, top=keys * head)
        yield Piece("Wo", "down", HEAD_WIDTH, width, top=HEAD_WIDTH * head)
    yield from (vector("bo", width), vector("g2", width))
    for start in range(0, 4 * width, _GROUP):
        yield Piece("W1", "down", width, _GROUP, left=start)
        yield vector("b1", _GROUP, left=start)
        yield Piece("W2", "down", _GROUP, width, top=start)
        if start == 0:
            yield vector("b2", width)
    if layer.tail == "merge":
        yield from (Piece("Wm", "down", 4 * width, layer.result), vector("bm", layer.result))
