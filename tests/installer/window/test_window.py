"""Drives the real window on a virtual display. With D4R_SCREENSHOTS set to a folder, it saves each state."""

import os
import sys
import threading
import time
from pathlib import Path

import pytest
from PIL import ImageGrab

from d4r_installer.choices import read_choices
from d4r_installer.desired.options import Options
from d4r_runtime.config import get_value
from support.commands import GAME_FILES, d4r_install, d4r_install_process, make_game
from support.display import need_tk, start_display
from support.launchers import Running, Steam
from support.machines import plug_in
from support.packages import make_package
from support.pe import pe_file
from support.trees import snapshot

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs Xvfb; the frozen window has its own test")

FINISHED = []
"""Keeps old windows from the garbage collector: Tk aborts if another thread frees it."""


@pytest.fixture(scope="module")
def display():
    return start_display()


class Player:
    """Uses the window as a player does: by its buttons and keys."""

    def __init__(self, app):
        self.app = app
        self.wait()

    def wait(self, until=None):
        until = until or (lambda: not self.app.worker.busy or self.app.question)
        while True:
            self.app.root.update()
            if until():
                return self.app.root.update()
            time.sleep(0.005)

    def press(self, name, wait=True):
        app = self.app
        buttons = app.question.buttons if app.question else app.buttons | app.pane.buttons
        assert buttons[name].instate(["!disabled"]), f"{name} is disabled"
        self.key(buttons[name], "<Return>")
        if wait:
            self.wait()

    def key(self, widget, key):
        widget.focus_force()
        self.app.root.update()
        widget.event_generate(key)

    def pick(self, words):
        search = self.app.games.search
        search.delete(0, "end")
        search.insert(0, words)
        self.key(search, "<KeyRelease>")
        search.delete(0, "end")
        self.key(search, "<KeyRelease>")

    @property
    def page(self):
        view = self.app.question.view if self.app.question else self.app.pane.view
        return view.text.get("1.0", "end")

    @property
    def states(self):
        tree = self.app.games.tree
        return {tree.item(row, "text"): tree.set(row, "state") for row in tree.get_children()}

    def look(self, name):
        self.app.root.update()
        if folder := os.environ.get("D4R_SCREENSHOTS"):
            size = (0, 0, self.app.root.winfo_width(), self.app.root.winfo_height())
            ImageGrab.grab(size, xdisplay=os.environ["DISPLAY"]).save(Path(folder, f"{name}.png"))


@pytest.fixture
def steam(home, monkeypatch, tmp_path):
    plug_in("gfx1101")
    Running(monkeypatch, tmp_path)
    return Steam(home)


@pytest.fixture
def open_window(display, monkeypatch, tmp_path, vendor, steam):
    from d4r_installer.window.app import App
    from d4r_installer.window.theme import themed_root

    monkeypatch.setenv("DISPLAY", display)
    apps = []

    def start(version="0.1.5"):
        release = make_package(tmp_path / f"d4r-{version}-linux.zip", "L", version, vendor)
        apps.append(
            App(themed_root(), [], Options(release=release, pins=vendor.pins_file(tmp_path), runtime=False))
        )
        return Player(apps[-1])

    yield start
    for app in apps:
        app.worker.cancel()
        if not app.closing:
            app.root.destroy()
    FINISHED.extend(apps)


def test_install_settings_check_repair_and_uninstall(steam, open_window):
    game = steam.add_game(10, "Harbour Lights", GAME_FILES)
    steam.add_game(20, "Arena Online", {"Arena.exe": b"MZ", "EasyAntiCheat/settings.json": b"{}"})
    start = snapshot(game)
    player = open_window()
    assert "gfx1101" in player.app.gpu.cget("text")
    assert player.states == {"Arena Online": "Anti-cheat", "Harbour Lights": "Not installed"}
    assert player.app.pane.buttons["Install"].instate(["disabled"])
    player.look("anti-cheat")

    player.pick("harb")
    player.look("not-installed")
    player.press("Install")
    assert "licences" in player.page
    assert "replace\tOptiScaler/libxess.dll" in player.page
    assert snapshot(game) == start
    player.look("plan")
    player.press("Accept and go on")
    assert (game / "d4r/nvngx_dlss.dll").is_file()
    assert player.states["Harbour Lights"] == "Healthy", player.page
    player.look("installed")

    form = player.app.pane.form
    player.app.pane.tabs.select(form)
    assert list(form.fields) == ["DLSS.Model", "Kernels.PreferAccuracy", "RayReconstruction.Backend"]
    player.look("settings")
    form.fields["Kernels.PreferAccuracy"].set("true")
    form.advanced.invoke()
    detail = form.fields["RayReconstruction.FsrDetail"]
    detail.insert(0, "7")
    player.key(detail, "<Return>")
    assert "0 to 1" in form.error.cget("text")
    assert get_value((game / "d4r/d4r.ini").read_bytes(), "Kernels.PreferAccuracy") == "false"
    player.look("settings-invalid")
    detail.delete(0)
    player.key(detail, "<Return>")
    player.wait()
    assert get_value((game / "d4r/d4r.ini").read_bytes(), "Kernels.PreferAccuracy") == "true"
    player.press("Undo")
    player.press("Undo")
    assert get_value((game / "d4r/d4r.ini").read_bytes(), "Kernels.PreferAccuracy") == "false"

    (game / "d4r/nvngx.dll").unlink()
    player.press("Check")
    assert player.states["Harbour Lights"] == "Needs repair"
    assert "d4r/nvngx.dll" in player.page
    player.look("needs-repair")
    player.press("Repair")
    player.press("Repair")
    assert player.states["Harbour Lights"] == "Healthy"

    player.press("Uninstall")
    player.look("uninstall-plan")
    player.press("Uninstall")
    assert player.states["Harbour Lights"] == "Not installed"
    assert snapshot(game) == start


@pytest.mark.parametrize("way", ["Cancel", "Escape", "close"])
def test_stopping_in_mid_install_rolls_back(steam, open_window, monkeypatch, way):
    from d4r_installer.window.worker import Worker

    game = steam.add_game(10, "Harbour Lights", GAME_FILES)
    start, writing, stopped = snapshot(game), threading.Event(), threading.Event()
    report = Worker.progress

    def slow_disk(worker, step):
        if step.done and (game / ".d4r").exists() and not writing.is_set():
            report(worker, step)
            writing.set()
            stopped.wait()
        report(worker, step)

    monkeypatch.setattr(Worker, "progress", slow_disk)
    player = open_window()
    player.press("Install")
    player.press("Accept and go on", wait=False)
    player.wait(lambda: writing.is_set() and " of " in player.app.status.label.cget("text"))
    player.look("working")
    if way == "close":
        player.app.close()
        stopped.set()
        player.app.root.mainloop()  # returns once the window has closed itself
    else:
        player.key(player.app.status.cancel, "<Return>" if way == "Cancel" else "<Escape>")
        stopped.set()
        player.wait()
        assert "rolled back" in player.page
        player.look("cancelled")
    assert snapshot(game) == start


def test_update_all_and_a_bug_report(tmp_path, vendor, steam, open_window, monkeypatch):
    names = ("Harbour Lights", "Iron Orchard", "Tidewalker")
    games = [steam.add_game(10 + number, name, GAME_FILES) for number, name in enumerate(names)]
    old = make_package(tmp_path / "old.zip", "L", "0.1.5", vendor)
    for game in games:
        d4r_install(game, "--release", old, "--yes", "--no-runtime")
    d4r_install(games[2], "--hold")
    player = open_window("0.1.6")
    assert list(player.states.values()) == ["Update available", "Update available", "Healthy"]
    player.look("update-available")
    player.press("Update all")
    while player.app.question:
        player.press("Go on")
    assert [read_choices(game).version for game in games] == ["0.1.6", "0.1.6", "0.1.5"]
    player.look("updated-all")

    monkeypatch.setattr("tkinter.filedialog.askdirectory", lambda **_: str(tmp_path))
    player.press("Save a bug report")
    assert next(tmp_path.glob("d4r-report*.zip")).name in player.page


def test_an_added_folder_a_choice_and_an_error(tmp_path, vendor, open_window, monkeypatch):
    reshade = pe_file(dll=True, strings={"ProductName": "ReShade"})
    game = make_game(tmp_path / "Night {Shift} [2]", files={"dxgi.dll": reshade})
    player = open_window()
    player.look("empty")
    monkeypatch.setattr("tkinter.filedialog.askdirectory", lambda **_: str(game))
    player.press("Add a folder")
    player.press("Install")
    assert "belongs to ReShade" in player.page
    player.look("choice")
    player.press("Have d4r load ReShade too")
    vendor.serve("dlss", b"not the pinned file")
    player.press("Accept and go on")
    assert "Could not download" in player.page
    assert "Traceback" not in player.page
    assert (game / "dxgi.dll").read_bytes() == reshade
    player.look("error")


def test_without_a_display_it_says_what_to_do(monkeypatch):
    need_tk()
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "Start it from a desktop" in d4r_install_process("--gui", code=1).err


def test_without_tk_it_says_what_to_do_and_the_commands_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    assert "python3-tk" in d4r_install("--gui", code=1).err
    assert d4r_install("--list", "--json").json["games"] == []
