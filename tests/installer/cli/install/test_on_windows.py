"""Protected folders and virus scanners."""

import os
import sys
from pathlib import Path

import pytest

from d4r_installer.actions import elevation
from d4r_installer.checks import check_game
from d4r_installer.transaction import NoAccess
from support.commands import d4r_install

pytestmark = pytest.mark.skipif(os.name != "nt", reason="only Windows does this")


def test_a_terminal_offers_an_administrators_help_before_any_download(
    game, package, vendor, answer, monkeypatch
):
    elevated = []

    def probe(folder):
        if not elevated:
            raise NoAccess(f"Files cannot be written to {folder}.", remedy="Get the right to.")

    monkeypatch.setattr(elevation, "probe_write", probe)
    monkeypatch.setattr(elevation, "run_elevated", lambda *command: elevated.append(command))
    words = (game, "--release", package("WN"), "--no-runtime", "--json")
    assert d4r_install(*words, "--yes", code=1).json["error_id"] == "game.no-access"
    answer("Stop\n")
    assert d4r_install(*words, code=1).json["error_id"] == "game.no-access"
    assert (elevated, vendor.requests) == ([], [])

    answer("1\ny\n")
    assert d4r_install(*words).json["changed"] > 0
    [(program, (folder, grant, right))] = elevated
    assert (program.name, Path(folder), grant) == ("icacls.exe", game, "/grant")
    assert right.lower().endswith(f"{os.environ['USERNAME']}:(oi)(ci)m".lower())


def test_an_elevated_program_gets_its_arguments_and_is_waited_for(tmp_path):
    mark = tmp_path / "Some Game & more"
    code = "import pathlib, sys, time; time.sleep(0.3); pathlib.Path(sys.argv[1]).touch()"
    elevation.run_elevated(Path(sys.executable), ["-c", code, str(mark)])
    assert mark.exists()


def test_a_library_that_vanishes_draws_a_hint_on_quarantine(game, package):
    def hints():
        return [found.file for found in check_game(game) if found.id == "file.quarantined"]

    d4r_install(game, "--release", package("WN"), "--no-runtime", "--yes")
    (game / "D4R_README.txt").unlink()
    assert hints() == []
    (game / "dxgi.dll").unlink()
    assert hints() == ["dxgi.dll"]
