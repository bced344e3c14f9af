"""Each game's picture: its launcher's cover, or else a tile with its initials."""

import colorsys
import contextlib
import io
import tkinter as tk
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from d4r_installer.games.covers import cover_of
from d4r_installer.window.library import Card

_LARGEST = 30_000_000  # pixels; a cover has under two million
_SMOOTHING = 3


class Covers:
    """Pictures are made in a thread of their own, and kept: Tk shows only those that something holds."""

    def __init__(self, root: tk.Misc, post: Callable[[Callable[[], object]], None]) -> None:
        self._root, self._post = root, post
        self._pictures: dict[tuple[Path, int], tk.PhotoImage] = {}
        self._thread = ThreadPoolExecutor(1, "d4r-covers")

    def of(self, card: Card, width: int) -> tk.PhotoImage:
        """A picture that is half as tall again as it is wide. It is blank at first, and then fills."""
        if (card.root, width) not in self._pictures:
            picture = tk.PhotoImage(master=self._root, width=width, height=width * 3 // 2)
            self._pictures[card.root, width] = picture
            make = partial(self._make, card, picture, width)
            self._post(partial(self._thread.submit, make))  # once the rows are on the screen
        return self._pictures[card.root, width]

    def _make(self, card: Card, picture: tk.PhotoImage, width: int) -> None:
        self._post(partial(picture.configure, data=_png(card, width)))

    def join(self) -> None:
        """Wait until every picture so far has been made."""
        self._thread.submit(int).result()

    def close(self) -> None:
        """Make no more."""
        self._thread.shutdown(cancel_futures=True)


def _png(card: Card, width: int) -> bytes:
    from PIL import Image, ImageDraw, ImageFont, ImageOps  # the list is on the screen before this loads

    size = (width, width * 3 // 2)
    hue = zlib.crc32(card.name.encode(errors="replace")) % 360 / 360
    picture = Image.new("RGB", size, tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.4, 0.36)))
    initials = "".join(word[0] for word in card.name.split() if word[0].isascii() and word[0].isalnum())[:2]
    font = ImageFont.load_default(width * 0.42)
    ImageDraw.Draw(picture).text((size[0] / 2, size[1] / 2), initials.upper(), "#e8e8e8", font, anchor="mm")
    with contextlib.suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        if (entry := card.overview.game.entry) and (file := cover_of(entry)):
            with Image.open(file, formats=("JPEG", "PNG", "WEBP")) as cover:
                cover.draft("RGB", size)
                if cover.width * cover.height <= _LARGEST:
                    picture = ImageOps.fit(cover.convert("RGB"), size, Image.Resampling.LANCZOS)
    corners = Image.new("L", (size[0] * _SMOOTHING, size[1] * _SMOOTHING))
    radius = (3 + width / 24) * _SMOOTHING
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, corners.width - 1, corners.height - 1), radius, 255)
    picture.putalpha(corners.reduce(_SMOOTHING))
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=0)
    return encoded.getvalue()
