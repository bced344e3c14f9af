"""A virtual screen, and a look at what a program draws on it."""

import atexit
import os
import subprocess
import time
from importlib.util import find_spec

from PIL import ImageColor, ImageGrab

from support.needs import need, need_program


def need_tk():
    need(find_spec("tkinter") and find_spec("_tkinter"), "a Python with Tk")


def start_display():
    """The name of a new, empty X display."""
    need_tk()
    read, write = os.pipe()
    command = [need_program("Xvfb"), "-displayfd", str(write), "-screen", "0", "1280x800x24", "-dpi", "96"]
    server = subprocess.Popen([*command, "-noreset"], pass_fds=[write], stderr=subprocess.DEVNULL)
    os.close(write)
    # Xlib ends a process whose server has gone, so this one is stopped only when the tests have run.
    atexit.register(server.terminate)
    with os.fdopen(read) as announced:
        return f":{announced.readline().strip()}"


def shows_our_window(display, process, patience=180):
    """Whether the themed window, with text on it, comes to fill the screen while the process lives."""
    from d4r_installer.window.theme import BACKGROUND, COLOURS

    deadline = time.monotonic() + patience
    while process.poll() is None and time.monotonic() < deadline:
        screen = ImageGrab.grab(xdisplay=display)
        pixels = {colour: count for count, colour in screen.getcolors(2**24)}
        if (
            pixels.get(ImageColor.getrgb(BACKGROUND), 0) > 300_000
            and ImageColor.getrgb(COLOURS["plain"]) in pixels
        ):
            return True
        time.sleep(0.5)
    return False
