"""Picture files in and out: PNG and JPEG, in grey or colour, with or without alpha."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, UnidentifiedImageError

from d4r_base.errors import D4rError
from d4r_runtime.engine.upscalers import LARGEST_SIDE, Upscaler

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

_CAPTIONS = ("Bicubic", "Our small open model (not DLSS)")
_CAPTION_HEIGHT = 28
_PANEL_WIDTH = 260  # at least: room for a caption
_GAP = 4


def has_alpha(path: Path) -> bool:
    """Reads only the header, which is also enough to refuse most files that cannot be used."""
    with _opened(path) as image:
        return image.has_transparency_data


def read_picture(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, with 8 bits in each of L, LA, RGB or RGBA."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        image = _eight_bit(image)
    is_grey = image.mode in ("1", "L", "LA")
    converted = image.convert(("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else ""))
    # The profile of a CMYK file does not describe its conversion.
    converted.info = {} if image.mode == "CMYK" else {"icc_profile": image.info.get("icc_profile")}
    return converted


def write_picture(path: Path, image: Image.Image) -> None:
    """The file appears whole or not at all."""
    kind = FORMATS[path.suffix.lower()]
    options = {"quality": 95, "subsampling": 0} if kind == "JPEG" else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".d4r-{os.getpid()}.part")
    try:
        image.save(unfinished, kind, icc_profile=image.info.get("icc_profile"), **options)
        unfinished.replace(path)
    except OSError as error:
        raise D4rError(
            f"{path} could not be written: {error.strerror or error}. Choose another place."
        ) from error
    finally:
        unfinished.unlink(missing_ok=True)


def upscale_picture(upscaler: Upscaler, image: Image.Image) -> Image.Image:
    """Twice the size, in the same mode. The model knows nothing of alpha, so that is scaled as bicubic."""
    result = Image.fromarray(upscaler.upscale(np.asarray(image.convert("RGBA")))).convert(image.mode)
    if "A" in image.mode:
        result.putalpha(bicubic(image.getchannel("A")))
    result.info = image.info
    return result


def bicubic(image: Image.Image) -> Image.Image:
    return image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)


def side_by_side(original: Image.Image, upscaled: Image.Image) -> Image.Image:
    """Bicubic on the left and the model on the right, each under its name."""
    stride = max(upscaled.width, _PANEL_WIDTH) + _GAP
    sheet = Image.new("RGB", (2 * stride - _GAP, upscaled.height + _CAPTION_HEIGHT), "#202124")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, (caption, panel) in enumerate(zip(_CAPTIONS, (bicubic(original), upscaled), strict=True)):
        draw.text((index * stride + 8, 4), caption, "white", font)
        opacity = panel.convert("RGBA")
        sheet.paste(opacity, (index * stride, _CAPTION_HEIGHT), opacity)
    return sheet


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"The network takes up to {LARGEST_SIDE} pixels each way. Crop the picture, or scale it down."
    if not path.is_file():
        raise D4rError(f"{path} is not a file. Name a PNG or JPEG picture, or a folder of them.")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(file, formats=("PNG", "JPEG"))
            if max(image.size) > LARGEST_SIDE:
                raise D4rError(f"{path} is {image.width}x{image.height}. {too_large}")
            yield image
        except Image.DecompressionBombError:
            raise D4rError(f"{path} is too large. {too_large}") from None
        except UnidentifiedImageError:
            raise D4rError(f"{path} is not a PNG or JPEG picture. Convert it to one.") from None
        except (OSError, SyntaxError, ValueError) as cause:  # Pillow's decoders raise all three
            raise D4rError(f"{path} is damaged ({cause}). Save the picture again.") from None


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip 16-bit grey, not scale it."""
    levels = np.asarray(image)
    grey = Image.fromarray(np.rint(levels / 257).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(np.where(levels == clear, 0, 255).astype(np.uint8)))
    grey.info = {"icc_profile": image.info.get("icc_profile")}
    return grey
