"""A frozen suite keeps one copy of its runtime for all games. A script stands in for that program."""

import os
import shutil

import pytest

from d4r_installer.checks import check_game
from d4r_installer.desired import draft
from d4r_installer.sources.runtimes import runtime_folders
from support.commands import d4r_install, make_game, run_program
from support.suites import make_suite
from support.trees import read_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="tests/windows runs the real program")


def test_games_share_one_verified_copy_which_a_repair_brings_back(game, package, tmp_path, monkeypatch):
    def use_suite(word):
        program = f'#!/bin/sh\necho {word} "$D4R_RUNTIME_FOLDER" "$@"\n'.encode()
        folder = make_suite(tmp_path / word, files={"d4r-run": program})
        monkeypatch.setattr(draft, "own_root", lambda: folder)

    def gone():
        return "runtime.gone" in {found.id for found in check_game(game)}

    use_suite("first")
    install = ("--release", package(), "--yes")
    d4r_install(game, *install, "--dry-run")
    assert runtime_folders() == []
    d4r_install(game, other := make_game(tmp_path / "Other"), *install)
    [copy], launcher = runtime_folders(), game / "d4r/runtime/d4r-run"
    assert list(read_tree(launcher.parent)) == ["d4r-run"]
    assert run_program(launcher, "two words").out == f"first {launcher.parent} two words\n"

    (copy / "_internal/python.lib").write_bytes(b"damaged")
    assert gone()
    shutil.rmtree(copy)
    assert "--repair" in run_program(launcher, code=1).err
    assert "runtime" in d4r_install(game, "--repair").out
    assert not gone()

    use_suite("second")
    d4r_install(other, "--yes")
    assert [run_program(folder / "d4r/runtime/d4r-run").out.split()[0] for folder in (game, other)] == [
        "first",
        "second",
    ]
