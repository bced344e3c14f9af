"""Drives the real window on a virtual display."""

import os
import sys
import threading
from types import SimpleNamespace
from typing import get_args

import pytest
from PIL import Image

from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.actions import desktop
from d4r_installer.checks.findings import RULES, ActionName, finding
from d4r_installer.desired.options import Options
from d4r_installer.games.library import list_games
from d4r_installer.packaging.update import Update
from d4r_runtime.config import get_value
from d4r_runtime.game import JOURNAL
from support.checking import read_choices
from support.commands import GAME_FILES, d4r_install, d4r_install_process, make_game
from support.display import need_tk, start_display
from support.frame_generators import frame_generation_files
from support.launchers import Running, Steam
from support.machines import plug_in
from support.packages import make_package
from support.pe import pe_file
from support.trees import snapshot, write_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs Xvfb; the frozen window has its own test")

FILES = GAME_FILES | {"nvngx_dlss.dll": pe_file(dll=True)}
HARBOUR, ORCHARD, TIDE = "Harbour Lights", "Iron Orchard", "Tidewalker"


@pytest.fixture(scope="module")
def display():
    return start_display()


@pytest.fixture
def running(monkeypatch, tmp_path):
    return Running(monkeypatch, tmp_path)


@pytest.fixture
def steam(home, running):
    plug_in("gfx1101")
    return Steam(home)


@pytest.fixture
def publish(tmp_path, vendor):
    def publish(version, **fields):
        release = make_package(tmp_path / f"d4r-{version}-linux.zip", "L", version, vendor)
        vendor.publish(release, version, **fields)
        return release

    return publish


@pytest.fixture
def installed(steam, publish):
    """Makes games that have d4r 0.1.5."""
    release = publish("0.1.5", body="The first release.", published_at="2026-10-02T10:00:00Z")

    def make(*names):
        games = [steam.add_game(10 + number, name, FILES) for number, name in enumerate(names)]
        d4r_install(*games, "--release", release, "--yes", "--no-runtime")
        return games

    return make


@pytest.fixture
def open_window(display, monkeypatch, vendor, steam):
    from support.window import Screen

    monkeypatch.setenv("DISPLAY", display)
    screens = []

    def start(first=None, **options):
        screens.append(Screen(Options(runtime=False, **options), first))
        return screens[-1]

    yield start
    for screen in screens:
        screen.close()


def setting(game, key):
    return get_value((game / "d4r/d4r.ini").read_bytes(), key)


def test_a_games_life_from_settings_before_the_install_to_the_uninstall(steam, publish, open_window):
    game = steam.add_game(10, HARBOUR, FILES)
    start = snapshot(game)
    screen = open_window(release=publish("0.1.5"))
    assert "gfx1101" in screen.text
    screen.press("M", "Model")
    screen.look("not-installed")
    screen.press("Install")
    assert "licences" in screen.text
    assert "OptiScaler/libxess.dll" in screen.text
    assert snapshot(game) == start
    screen.look("plan")
    screen.press("Accept and go on")
    assert setting(game, "DLSS.Model") == "M"
    assert f"{HARBOUR}: d4r 0.1.5 installed." in screen.text
    screen.look("installed")

    screen.press("Checks")
    assert screen.states == {HARBOUR: "On"}
    assert "Start the game" in screen.text  # a note
    assert not screen.colours & {"warning", "bad"}
    screen.press("Copy")
    assert "Start the game" in screen.root.clipboard_get()
    screen.look("checks")

    screen.press("Settings")
    screen.switch("Prefer accuracy")
    assert (setting(game, "Kernels.PreferAccuracy"), screen.is_on("Prefer accuracy")) == ("true", True)
    assert screen.focus == "Prefer accuracy"
    screen.look("settings")
    screen.press("Show", "RayReconstruction")
    screen.type("7", "FsrDetail")
    assert "FsrDetail = 7 is not valid.\nUse a number from 0 to 1." in screen.text
    screen.look("settings-refused")
    screen.press("Close")
    screen.type("0.5", "FsrDetail")
    assert setting(game, "RayReconstruction.FsrDetail") == "0.5"
    screen.press("Overview")
    assert 'It was "RayReconstruction.FsrDetail = 0.5"' in screen.text
    screen.press("Undo")
    screen.look("undo-plan")
    screen.press("Undo")
    assert setting(game, "RayReconstruction.FsrDetail") != "0.5"

    screen.switch("Use d4r")
    assert (screen.states, screen.is_on("Use d4r")) == ({HARBOUR: "Off"}, False)
    assert not (game / "d4r").exists()
    screen.look("off")
    screen.switch("Use d4r")

    (game / "d4r/nvngx.dll").unlink()
    screen.key("F5")
    screen.wait()
    assert screen.states == {HARBOUR: "Needs repair"}
    assert "d4r/nvngx.dll" in screen.text
    screen.look("needs-repair")
    screen.press("Repair")
    screen.press("Repair")
    assert screen.states == {HARBOUR: "On"}

    screen.press("Uninstall")
    screen.look("uninstall-plan")
    screen.press("Uninstall")
    assert screen.states == {HARBOUR: "Not installed"}
    assert snapshot(game) == start
    screen.app.worker.join()
    screen.wait()
    assert screen.is_on("Model", "M"), "the next install takes the saved settings over"
    screen.look("uninstalled")


def test_arrows_enter_and_escape_alone_install_with_one_consent_and_uninstall(
    steam, publish, vendor, open_window
):
    games = [steam.add_game(10 + n, name, FILES) for n, name in enumerate((HARBOUR, ORCHARD, TIDE))]
    start = snapshot(games[2])
    screen = open_window(release=publish("0.1.5"))
    screen.key("Left", "Down", "Down", "Left", "Return")
    assert screen.focus == "Install (2)"
    screen.look("several")
    for accepted in (False, True):
        screen.key("Return")
        screen.wait()
        assert screen.focus == "Accept and go on"
        assert f"Install d4r in {HARBOUR}, {TIDE}" in screen.text
        screen.look("several-consent")
        screen.key("Return" if accepted else "Escape")
        screen.wait(lambda: not screen.app.worker.busy)
        screen.wait()
        assert [bool(read_choices(game)) for game in games] == [accepted, False, accepted]
    screen.look("several-installed")
    screen.key("Escape", "Escape")
    assert [card.name for card in screen.app.games.list.selected] == [TIDE]

    screen.key("Return")
    screen.walk("Down", "Uninstall")
    screen.enter()
    assert screen.focus == "Uninstall"
    screen.enter()
    assert snapshot(games[2]) == start


def test_the_arrows_reach_every_control_of_every_page(installed, open_window):
    from d4r_installer.window import keys

    installed(HARBOUR)
    screen = open_window()
    for page in ("Overview", "Settings", "Checks", "Favourites", "Storage", "About"):
        screen.press(page)
        reached, pending = set(), [screen.root.focus_get()]
        while pending:
            if (widget := pending.pop()) not in reached:
                reached.add(widget)
                for arrow in ("Up", "Down", "Right", "Left")[
                    : 3 if widget is screen.app.games.list.canvas else 4
                ]:
                    widget.focus_set()
                    screen.key(arrow)
                    pending.append(screen.root.focus_get())
        assert reached == set(keys.controls(screen.root)), page


def test_down_scrolls_to_the_last_setting(installed, open_window):
    installed(HARBOUR)
    screen = open_window()
    screen.press("Settings")
    screen.press("Show", "Kernels")
    pane, last = screen.app.games.pane, screen.app.games.pane.rows.views[-1]
    screen.key(*["Down"] * 3)
    screen.look("all-settings")
    screen.key(*["Down"] * 2 * len(pane.rows.views))
    assert screen.root.focus_get() in last.widgets
    assert last.winfo_y() + last.winfo_height() <= pane.top + pane.winfo_height()


def test_updates_hold_and_going_back_to_a_version(installed, publish, vendor, open_window):
    games = installed(HARBOUR, ORCHARD, TIDE)
    publish("0.1.6", body="Fewer trails behind thin objects.", published_at="2026-11-20T10:00:00Z")
    screen = open_window()
    screen.pick(TIDE)
    screen.switch("Hold this version")
    assert list(screen.states.values()) == ["Update", "Update", "On, held"]
    assert "warning" not in screen.colours
    screen.pick(HARBOUR)
    screen.look("update")
    vendor.requests.clear()
    screen.press("Update all (2)")
    screen.look("download")
    screen.press("Accept and go on")
    assert [read_choices(game).version for game in games] == ["0.1.6", "0.1.6", "0.1.5"]
    assert f"{ORCHARD}: d4r 0.1.5 to 0.1.6." in screen.text
    assert sum(request.path.startswith("/releases") for request in vendor.requests) == 1, "not once a game"
    screen.look("updated-all")

    screen.pick(HARBOUR)
    screen.press("Choose", "Version")
    assert "Fewer trails" in screen.text
    assert not screen.app.worker.busy, "its buttons would do nothing"
    screen.look("versions")
    screen.press("Install and hold", "d4r 0.1.5")
    screen.press("Install")
    assert (read_choices(games[0]).version, read_choices(games[0]).held) == ("0.1.5", True)


def test_favourites_storage_shortcuts_and_a_purge(home, steam, installed, open_window):
    [game] = installed(HARBOUR)
    steam.add_game(20, ORCHARD, FILES)
    screen = open_window()
    screen.press("Favourites")
    screen.press("L", "Model")
    screen.press("Apply to every game")
    screen.press("Apply")
    assert setting(game, "DLSS.Model") == "L"
    screen.look("favourites")
    screen.press("Games")
    screen.pick(ORCHARD)
    assert screen.is_on("Model", "L")

    screen.press("About")
    screen.switch("In the applications menu")
    screen.press("Add", "In Steam's library")
    entry = home / ".local/share/applications/d4r-suite.desktop"
    assert "--gui" in entry.read_text()
    assert b"--gui" in steam.shortcuts.read_bytes()
    screen.look("about")

    screen.press("Storage")
    assert f"for {HARBOUR}" in screen.text
    screen.press("Clean")
    screen.look("storage")
    screen.press("Purge")
    assert screen.focus == "Cancel"
    screen.look("purge")
    screen.press("Purge")
    assert not any(path.exists() for path in (game / "d4r", entry, data_dir(), cache_dir()))
    assert b"d4r" not in steam.shortcuts.read_bytes()
    screen.look("purged")


def test_launch_options_wait_until_the_player_has_steam_closed(steam, running, installed, open_window):
    running.start("steam")
    asked_to_exit = running.closable()
    installed(HARBOUR)
    screen = open_window()
    assert screen.states == {HARBOUR: "Waiting"}
    screen.look("waiting")
    screen.press("Copy")
    line = screen.root.clipboard_get()
    assert not asked_to_exit.exists()
    screen.press("Close Steam and apply")
    assert (steam.options(10), screen.states) == (line, {HARBOUR: "On"})
    screen.look("applied")


def test_frame_generation_is_a_setting_with_a_consent_of_its_own(tmp_path, steam, vendor, open_window):
    release = make_package(
        tmp_path / "d4r.zip", "L", "0.1.5", vendor, files=frame_generation_files("L", vendor)
    )
    game = steam.add_game(10, HARBOUR, FILES)
    d4r_install(game, "--release", release, "--yes", "--no-runtime")
    screen = open_window()
    screen.press("Settings")
    screen.press("DLSS", "Frame generation")
    screen.look("frame-generation")
    screen.press("Accept and go on")
    assert screen.is_on("Frame generation", "DLSS")
    assert read_choices(game).frame_generation == "dlssg"


def test_a_first_install_gets_the_favourite_frame_generation_that_its_page_shows(steam, publish, open_window):
    game = steam.add_game(10, HARBOUR, FILES)
    screen = open_window(release=publish("0.1.5"))
    screen.press("Favourites")
    screen.press("XeSS", "Frame generation")
    screen.press("Games")
    assert screen.is_on("Frame generation", "XeSS")
    screen.press("Install")
    screen.press("Accept and go on")
    assert read_choices(game).frame_generation == "xefg"


def test_a_setting_that_lacks_a_file_gets_a_button_and_no_command(installed, open_window):
    [game] = installed(HARBOUR)
    screen = open_window()
    screen.press("Settings")
    (game / "d4r/nvngx_dlss.dll").unlink()
    screen.press("Off", "Ray Reconstruction")
    assert screen.control("Repair", "d4r/nvngx_dlss.dll is missing.")
    screen.look("setting-lacks-a-file")


def test_the_buttons_of_findings_put_a_patched_game_right(installed, open_window):
    [game] = installed(HARBOUR)
    reshade = pe_file(dll=True, strings={"ProductName": "ReShade"})
    write_tree(game, {"dxgi.dll": reshade, "EasyAntiCheat/settings.json": b"{}"})
    screen = open_window()
    screen.press("Give d4r another name")
    screen.enter()
    screen.press("Accept the risk", row="")
    screen.press("I accept the risk")
    screen.press("Install")
    assert screen.states == {HARBOUR: "On"}
    assert ((game / "dxgi.dll").read_bytes(), (game / "winmm.dll").exists()) == (reshade, True)


def test_an_interrupted_change_is_recovered_and_a_bug_report_is_saved(home, installed, open_window):
    [game] = installed(HARBOUR)
    (game / JOURNAL).write_bytes(b"torn")
    screen = open_window()
    assert screen.states == {HARBOUR: "Interrupted"}
    screen.press("Recover")
    assert screen.states == {HARBOUR: "On"}
    screen.press("Checks")
    screen.press("Bug report")
    (home / "reports").mkdir()
    screen.type("~/reports", then="Down")
    screen.press("Choose this folder")
    assert next(home.glob("reports/d4r-report*.zip")).name in screen.text
    screen.look("report")


def test_after_the_suites_own_update_the_window_can_only_close(open_window, monkeypatch, tmp_path):
    before, after = (SimpleNamespace(version=version) for version in ("0.2.0", "0.3.0"))
    monkeypatch.setattr("d4r_installer.window.suite_pages.own_root", lambda: tmp_path)
    monkeypatch.setattr("d4r_installer.packaging.update.self_update", lambda *_: Update(before, after))
    screen = open_window()
    screen.press("About")
    screen.press("Update")
    assert "0.2.0 is now 0.3.0" in screen.text
    screen.look("self-update")
    screen.key("Escape")
    screen.root.mainloop()  # returns once the window has closed itself


def test_the_menu_entry_keeps_an_odd_path_one_word(home, monkeypatch):
    monkeypatch.setattr(sys, "executable", '/opt/100% "d4r" $x/python')
    desktop.set_menu_entry(True)
    entry = (home / ".local/share/applications/d4r-suite.desktop").read_text()
    assert r'Exec="/opt/100%% \\"d4r\\" \\$x/python" "-P"' in entry


def test_anti_cheat_needs_more_than_enter(steam, publish, open_window):
    game = steam.add_game(20, "Arena Online", FILES | {"EasyAntiCheat/settings.json": b"{}"})
    screen = open_window(release=publish("0.1.5"))
    screen.look("anti-cheat")
    screen.press("Install anyway")
    assert screen.focus == "Cancel"
    screen.look("anti-cheat-risk")
    screen.press("I accept the risk")
    screen.press("Accept and go on")
    assert read_choices(game).allowed_anti_cheat == ["Easy Anti-Cheat"]


@pytest.mark.parametrize("way", ["Escape", "close"])
def test_stopping_in_mid_install_rolls_back(steam, publish, open_window, monkeypatch, way):
    from d4r_installer.actions import runner

    game = steam.add_game(10, HARBOUR, FILES)
    start, writing, stopped, apply = snapshot(game), threading.Event(), threading.Event(), runner.apply

    def on_a_slow_disk(plan, progress):
        def slowly(step):
            progress(step)
            if step.done:
                writing.set()
                stopped.wait()

        return apply(plan, slowly)

    monkeypatch.setattr(runner, "apply", on_a_slow_disk)
    screen = open_window(release=publish("0.1.5"))
    screen.press("Install")
    screen.press("Accept and go on", wait=False)
    screen.wait(writing.is_set)
    screen.look("working")
    if way == "close":
        screen.app.close()
        stopped.set()
        screen.root.mainloop()  # returns once the window has closed itself
    else:
        screen.key("Escape")
        stopped.set()
        screen.wait()
        assert "rolled back" in screen.text
        screen.look("cancelled")
    assert snapshot(game) == start


def test_an_added_folder_a_choice_and_a_download_from_a_file(home, publish, vendor, open_window):
    reshade = pe_file(dll=True, strings={"ProductName": "ReShade"})
    game = make_game(home / "Night {Shift} [2]", files={"dxgi.dll": reshade})
    screen = open_window(release=publish("0.1.5"))
    assert screen.focus == "Add a folder"
    screen.look("empty")
    screen.enter()
    screen.look("picker")
    menu = screen.root.focus_get()
    screen.key(*["Down"] * [menu.item(row, "text") for row in menu.get_children()].index(f"{game.name}/"))
    screen.key("Return")
    screen.wait()
    screen.press("Choose this folder")

    dll = write_tree(home, {"nvngx_dlss.dll": vendor.files["dlss"]}) / "nvngx_dlss.dll"
    vendor.serve("dlss", b"not the pinned file")
    screen.press("Install")
    assert "belongs to ReShade" in screen.text
    screen.look("choice")
    screen.key("Return")
    screen.wait(lambda: "licences" in screen.text)
    screen.press("Accept and go on")
    assert "Could not download" in screen.text
    assert (game / "dxgi.dll").read_bytes() == reshade
    screen.look("error")
    screen.press("Import the file")
    screen.type(dll)
    screen.wait(lambda: "belongs to ReShade" in screen.text)
    screen.key("Return")
    screen.wait(lambda: "The plan" in screen.text)
    screen.key("Return")
    screen.wait(lambda: not screen.app.worker.busy)
    assert read_choices(game).version == "0.1.5"


def test_a_release_that_does_not_download_is_installed_from_its_zip(steam, publish, vendor, open_window):
    plug_in("gfx1101", "gfx1036")
    game, release = steam.add_game(10, HARBOUR, FILES), publish("0.1.5")
    vendor.files[release.name] = b"not the published file"
    screen = open_window()
    screen.press("Install")
    screen.press("Accept and go on")
    screen.look("release-not-downloaded")
    screen.press("Use a release's zip")
    screen.type(release)
    screen.look("plan-two-gpus")
    screen.press("Accept and go on")
    assert read_choices(game).version == "0.1.5"


def test_the_list_shows_covers_and_is_searched_and_filtered(steam, open_window):
    steam.add_game(10, HARBOUR, FILES)
    steam.add_game(20, ORCHARD, FILES)
    steam.add_game(30, TIDE)
    cache = write_tree(steam.root / "appcache/librarycache", {"20_library_600x900.jpg": b"damaged"})
    Image.new("RGB", (60, 90), "red").save(cache / "10_library_600x900.jpg", "PNG")
    screen = open_window(first=list_games().games[1].root)
    cards = screen.app.games.list.cards
    screen.app.games.covers.join()
    screen.wait()
    assert [screen.app.games.covers.of(card, 32).get(4, 8) == (255, 0, 0) for card in cards] == [
        True,
        False,
        False,
    ]
    assert screen.app.games.covers.of(cards[1], 32).get(4, 8) != (0, 0, 0)
    screen.key("t", "i", "KeyRelease")
    assert list(screen.states) == [TIDE]
    screen.key("Escape")
    screen.press("With DLSS")
    assert list(screen.states) == [HARBOUR, ORCHARD]


def test_no_findings_remedy_names_a_flag_and_those_in_plain_words_stay():
    need_tk()
    from d4r_installer.window.remedies import FOR_FINDINGS, finding_rows

    assert set(FOR_FINDINGS) == set(get_args(ActionName))
    found = [finding(rule.id, "So.") for rules in RULES.values() for rule in rules if rule.severity != "ok"]
    rows = finding_rows(None, None, found)
    assert not [row for row in rows if "--" in row.hint or "`d4r-install" in row.hint]
    for row, each in zip(rows, found, strict=True):
        assert (bool(row.controls), bool(row.hint)) == (
            bool(each.action),
            bool(each.remedy and not each.action),
        )


def test_without_a_display_it_says_what_to_do(monkeypatch):
    need_tk()
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "Start it from a desktop" in d4r_install_process("--gui", "--offline", code=1).err


def test_without_tk_it_says_what_to_do_and_the_commands_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    assert "python3-tk" in d4r_install("--gui", code=1).err
    assert d4r_install("--list", "--json").json["games"] == []
