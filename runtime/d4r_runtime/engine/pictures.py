"""Picture files in and out: PNG and JPEG, in grey or colour, with or without alpha, of 8 or 16 bits."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import png
from isal import isal_zlib
from PIL import ExifTags, Image, UnidentifiedImageError

from d4r_base.atomic import replacing
from d4r_base.errors import D4rError
from d4r_runtime.network.formats import Array

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

_MARK = "d4r-suite"  # every picture that we write carries it, so that a later run knows what it may replace
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
_PNG_FILTER_UP = 2

# For each EXIF orientation: whether rows and columns change places, and then the step down and across.
_UPRIGHT: dict[object, tuple[bool, int, int]] = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class Picture(NamedTuple):
    """Pixels are uint8 or uint16 [rows][columns][channels]: grey or RGB, and then perhaps alpha."""

    pixels: Array
    profile: bytes | None = None

    @property
    def bits(self) -> int:
        """In each channel."""
        return 8 * self.pixels.itemsize

    def as_image(self) -> Image.Image:
        """With 8 bits, which is all that Pillow holds of a colour."""
        pixels = np.rint(self.pixels / 257).astype(np.uint8) if self.bits == 16 else self.pixels
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


class Header(NamedTuple):
    """What a file says of itself, without being decoded."""

    has_alpha: bool
    bits: int
    frames: int
    nbytes: int  # as RGBA


def read_header(path: Path, largest_side: int) -> Header:
    """This is also enough to refuse most files that cannot be used."""
    with _opened(path, largest_side) as image:
        bits, frames = _bits(image), getattr(image, "n_frames", 1)
        return Header(image.has_transparency_data, bits, frames, image.width * image.height * bits // 2)


def read_picture(path: Path, largest_side: int) -> Picture:
    """The picture as a viewer shows it, upright."""
    with _opened(path, largest_side) as image:
        if _bits(image) == 16:
            pixels = _sixteen_bits(path)
        else:
            colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
            mode = f"{colours}A" if image.has_transparency_data else colours
            pixels = np.atleast_3d(np.asarray(image.convert(mode)))
        swapped, down, across = _UPRIGHT.get(_orientation(image), (False, 1, 1))
        # The profile of a CMYK file does not describe its conversion.
        profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    return Picture((pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across], profile)


def write_picture(path: Path, picture: Picture) -> None:
    """The file appears whole or not at all."""
    with replacing(path, durable=False) as file:
        if FORMATS[path.suffix.lower()] == "PNG":
            _write_png(file, picture)
        else:
            picture.as_image().save(
                file, "JPEG", quality=95, subsampling=0, icc_profile=picture.profile, comment=_MARK
            )


def is_our_picture(path: Path) -> bool:
    """Whether a file carries our mark."""
    try:
        with Image.open(path, formats=("PNG", "JPEG")) as image:
            return image.info.get("Software") == _MARK or image.info.get("comment") == _MARK.encode()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False


@contextmanager
def _opened(path: Path, largest_side: int) -> Iterator[Image.Image]:
    def refusal(kind: str, cause: str, remedy: str) -> D4rError:
        return D4rError(f"{path} {cause}.", id=f"picture.{kind}", remedy=remedy)

    too_large = refusal(
        "size", f"is too large: up to {largest_side} pixels each way fit", "Crop it, or scale it down."
    )
    if not path.is_file():
        raise refusal("absent", "is not a file", "Name a PNG or JPEG picture, or a folder of them.")
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=("PNG", "JPEG"))
            if max(image.size) > largest_side:
                raise too_large
            yield image
        except Image.DecompressionBombError:
            raise too_large from None
        except UnidentifiedImageError:
            raise refusal("format", "is not a PNG or JPEG picture", "Convert it to one.") from None
        except (
            OSError,
            SyntaxError,
            ValueError,
            png.Error,
            zlib.error,
        ) as cause:  # the decoders raise them all
            raise refusal("damaged", f"is damaged ({cause})", "Save the picture again.") from None


def _bits(image: Image.Image) -> int:
    return 16 if ";16" in str(getattr(image, "tile", "")) else 8


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, struct.error):  # a viewer ignores broken EXIF too
        return None


def _sixteen_bits(path: Path) -> Array:
    """Pillow would drop the low bytes."""
    with path.open("rb") as file:
        width, height, rows, facts = png.Reader(file=file).read()
        pixels = np.array([np.frombuffer(row, np.uint16) for row in rows]).reshape(height, width, -1)
    if "transparent" not in facts:
        return pixels
    opaque = (pixels != facts["transparent"]).any(-1)
    return np.dstack([pixels, opaque * np.uint16(0xFFFF)])


def _write_png(file: BinaryIO, picture: Picture) -> None:
    """With one filter and ISA-L's deflate: Pillow cannot write 16 bits, and takes several times as long."""
    height, width, channels = picture.pixels.shape
    rows = np.ascontiguousarray(picture.pixels, f">u{picture.bits // 8}").view(np.uint8).reshape(height, -1)
    lines = np.full((height, 1 + rows.shape[1]), _PNG_FILTER_UP, np.uint8)
    lines[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    chunks = [
        (b"IHDR", struct.pack(">2I5B", width, height, picture.bits, _PNG_COLOUR_TYPES[channels], 0, 0, 0)),
        (b"tEXt", f"Software\0{_MARK}".encode()),
    ]
    if picture.profile:
        chunks.append((b"iCCP", b"profile\0\0" + zlib.compress(picture.profile)))
    png.write_chunks(file, [*chunks, (b"IDAT", isal_zlib.compress(lines.data, 2)), (b"IEND", b"")])
