"""What a released version stored must open in every later one. Add a file for each release; never edit one.

Each holds a game and its backup store after an install of d4r 0.1.3 and an upgrade to 0.1.5, with one
Latin-1 character for each byte.
"""

import json
from pathlib import Path

import pytest

from d4r_installer.choices import read_choices
from support.commands import d4r_install
from support.trees import read_tree, write_tree


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def test_an_earlier_install_can_be_undone_and_uninstalled(tmp_path, monkeypatch, stored):
    write_tree(
        tmp_path, {name: text.encode("latin-1") for name, text in json.loads(stored.read_text()).items()}
    )
    monkeypatch.setenv("D4R_SUITE_HOME", str(tmp_path / "suite"))
    game = tmp_path / "game"
    assert read_choices(game).version == "0.1.5"
    d4r_install(game, "--undo")
    assert read_choices(game).version == "0.1.3"
    assert b"0.1.3" in (game / "d4r/nvngx.dll").read_bytes()
    d4r_install(game, "--uninstall")
    assert read_tree(game) == {"Game.exe": b"MZ", "d3d12.dll": b"the game's own"}
