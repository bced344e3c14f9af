"""Whole pictures through an upscaler, and beside bicubic's result."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from d4r_runtime.engine.pictures import Picture
from d4r_runtime.engine.still.stages import LUMA
from d4r_runtime.engine.still.upscalers import Upscaler

_CAPTIONS = ("Bicubic", "Our small open model (not DLSS)")
_CAPTION_HEIGHT = 28
_PANEL_WIDTH = 260  # at least: room for a caption
_GAP = 4


def upscale_picture(upscaler: Upscaler, picture: Picture) -> Picture:
    """Twice the size, with the same channels. The model knows nothing of alpha, which is bicubic's."""
    pixels = picture.pixels
    is_grey, has_alpha = pixels.shape[2] < 3, pixels.shape[2] % 2 == 0
    frame = np.zeros((*pixels.shape[:2], 4), pixels.dtype)
    for channel in range(3):
        frame[..., channel] = pixels[..., 0 if is_grey else channel]
    result = upscaler.upscale(frame)[..., :3]
    if is_grey:
        result = np.rint(result @ np.array(LUMA)).astype(pixels.dtype)[..., None]
    if has_alpha:
        result = np.dstack([result, np.asarray(bicubic(Image.fromarray(pixels[..., -1])))])
    return Picture(result, picture.profile)


def bicubic(image: Image.Image) -> Image.Image:
    """Twice the size."""
    return image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)


def side_by_side(original: Picture, upscaled: Picture) -> Picture:
    """Bicubic on the left and the model on the right, each under its name."""
    panels = (bicubic(original.as_image()), upscaled.as_image())
    width, height = panels[1].size
    stride = max(width, _PANEL_WIDTH) + _GAP
    sheet = Image.new("RGB", (2 * stride - _GAP, height + _CAPTION_HEIGHT), "#202124")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, (caption, panel) in enumerate(zip(_CAPTIONS, panels, strict=True)):
        draw.text((index * stride + 8, 4), caption, "white", font)
        opacity = panel.convert("RGBA")
        sheet.paste(opacity, (index * stride, _CAPTION_HEIGHT), opacity)
    return Picture(np.asarray(sheet))
