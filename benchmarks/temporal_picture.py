"""Makes the README's moving picture: the demo's scene as the engine gets it, and as it leaves.

python benchmarks/temporal_picture.py docs/images/replay.webp
"""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from d4r_runtime.engine.temporal.models import default_model
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.network.formats import Array, load
from d4r_runtime.tools.engines import open_engine
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.session import open_session

_RENDER, _OUTPUT = (208, 128), (416, 256)
_UNSHOWN, _FRAMES = 16, 42
_CAPTIONS = ("Input: 208x128, jittered", "Our open temporal model (not DLSS)")
_CAPTION_HEIGHT, _GAP = 28, 4


def sheet(*pictures: Array) -> Image.Image:
    """Linear colours side by side, each under its caption."""
    width, height = _OUTPUT
    result = Image.new("RGB", (2 * width + _GAP, height + _CAPTION_HEIGHT), "#202124")
    for left, caption, picture in zip((0, width + _GAP), _CAPTIONS, pictures, strict=True):
        panel = Image.fromarray(
            np.rint(255 * load(picture[..., :3]).clip(0, 1) ** (1 / 2.2)).astype(np.uint8)
        )
        result.paste(panel.resize(_OUTPUT, Image.Resampling.NEAREST), (left, _CAPTION_HEIGHT))
        ImageDraw.Draw(result).text((left + 8, 4), caption, "white", ImageFont.load_default(16))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("picture", help="the WebP file to write")
    add_flags(parser)
    args = parser.parse_args()
    with open_session(args) as session:
        engine = open_engine(session, default_model(hdr=True), _OUTPUT, None)
        frames = (generated_frame(number, _RENDER) for number in range(_FRAMES))
        first, *others = [sheet(frame.colour, engine.render(frame)) for frame in frames][_UNSHOWN:]
    first.save(args.picture, save_all=True, append_images=others, duration=70, quality=80)


if __name__ == "__main__":
    main()
