"""Where an output pixel lies in the frame, and where it was in the last one."""

import numpy as np

from d4r_runtime.engine.temporal.frames import Frame, Size, scale_of
from d4r_runtime.network.formats import Array, load

_DIAGONALS = ((-1, -1), (1, -1), (-1, 1), (1, 1))


def rectangle(plane: Array, origin: Size, size: Size) -> Array:
    """The part of a plane that belongs to the frame."""
    return plane[origin[1] : origin[1] + size[1], origin[0] : origin[0] + size[0]]


def texels(image: Array, x: Array, y: Array) -> Array:
    """Beyond the image, its edge continues."""
    rows, columns = image.shape[:2]
    places = y.clip(0, rows - 1) * columns + x.clip(0, columns - 1)
    return np.asarray(image.reshape(rows * columns, *image.shape[2:]).take(places, axis=0))


def shifted(padded: Array, x: int, y: int) -> Array:
    """The neighbours at (x, y) of all but the outermost texels."""
    return padded[1 + y : len(padded) - 1 + y, 1 + x : padded.shape[1] - 1 + x]


def with_margin(image: Array, width: int) -> Array:
    """The image, with its edge continued on all sides."""
    return np.pad(image, [(width, width)] * 2 + [(0, 0)] * (image.ndim - 2), mode="edge")


def bilinear(image: Array, places: Array) -> Array:
    """Samples of a float16 image with channels. Texel `i` has its centre at `i + 0.5`."""
    corner = np.floor(places - 0.5)
    across, down = np.moveaxis(places - 0.5 - corner, -1, 0)[..., None]
    x, y = np.moveaxis(corner.astype(np.intp), -1, 0)
    rows = []
    for row in (y, y + 1):
        left, right = load(texels(image, x, row)), load(texels(image, x + 1, row))
        rows.append(left + across * (right - left))
    return np.asarray(rows[0] + down * (rows[1] - rows[0]))


def nearest_texel(frame: Frame, output: Size, axis: int, places: Array) -> Array:
    """The render texels that lie nearest to output positions along one axis. Ties go away from zero."""
    start = np.float32(frame.jitter[axis]) - np.float32(0.5)
    position = places.astype(np.float32) * scale_of(frame.render, output)[axis] + start
    return np.asarray(np.copysign(np.floor(np.abs(position) + 0.5), position), np.intp)


def fused_position(frame: Frame, output: Size, axis: int, places: Array, less: Array) -> Array:
    """Output positions as render texel indices, in one rounding, and then relative to `less`."""
    start = np.float32(frame.jitter[axis]) - np.float32(0.5)
    position = places.astype(float) * float(scale_of(frame.render, output)[axis]) + float(start)
    return np.asarray(position.astype(np.float32) - np.asarray(less, np.float32))


def displacements(frame: Frame, output: Size, size: Size) -> Array:
    """How far each output pixel within `size` has to go to where it was."""
    x, y = (np.arange(side) for side in size)
    if frame.display_motion:
        vectors = rectangle(frame.motion, frame.motion_origin, output)
    else:
        vectors = _foremost_motion(frame)
        x, y = (nearest_texel(frame, output, axis, pixels + 0.5) + 1 for axis, pixels in enumerate((x, y)))
    scale, offset = np.array([frame.motion_scale, frame.motion_offset], np.float32)
    return texels(scale * (load(vectors) + offset), x, y[:, None])


def former_places(frame: Frame, output: Size, moves: Array) -> tuple[Array, Array]:
    """Where each pixel was, and whether it has no past. A pixel with none is said to be at 0."""
    rows, columns = moves.shape[:2]
    centres = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).astype(np.float32) + 0.5
    places = centres + moves
    inside = (places >= 0) & (places <= np.array(output, np.float32))
    lost = ~(inside[..., 0] & inside[..., 1]) | frame.reset
    return np.where(lost[..., None], 0, places), lost


def _foremost_motion(frame: Frame) -> Array:
    """Each texel's motion, with a margin of one. At an edge in depth it is that of the nearest surface."""
    depth = with_margin(rectangle(frame.depth, frame.depth_origin, frame.render), 2)
    motion = with_margin(rectangle(frame.motion, frame.motion_origin, frame.render), 2)
    if frame.regular_depth:
        depth = -depth
    foremost = centre = shifted(depth, 0, 0)
    at_edge = np.zeros(centre.shape, bool)
    for x, y in _DIAGONALS[:2]:
        at_edge |= centre < (shifted(depth, x, y) + shifted(depth, -x, -y)) / 2 - 0.001 * np.abs(centre)
    chosen = shifted(motion, 0, 0)
    for x, y in _DIAGONALS:
        nearer = at_edge & (shifted(depth, x, y) > foremost)
        foremost = np.where(nearer, shifted(depth, x, y), foremost)
        chosen = np.where(nearer[..., None], shifted(motion, x, y), chosen)
    return chosen
