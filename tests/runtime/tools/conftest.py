import pytest

from d4r_kernels.build import code_objects
from d4r_runtime.tools import run
from support.commands import Ran
from support.machines import kernel_set
from support.simulator import GFX1101
from support.trees import write_tree


@pytest.fixture
def d4r_run(tmp_path, monkeypatch, capsys):
    """Runs the command from an empty folder, and fails the test on any other exit code than `code`."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    def d4r_run(*words, code=0):
        ran = Ran(run.main(list(map(str, words))), *capsys.readouterr())
        assert (ran.code, "Unexpected" in ran.err) == (code, False), ran.out + ran.err
        return ran

    return d4r_run


@pytest.fixture
def game(tmp_path):
    """A game with no release, whose bundled gfx1101 fast set holds our real M kernels."""
    real = {f"gfx1101/{name}.hsaco": code for name, code in code_objects(GFX1101, "M", "fast").items()}
    sets = kernel_set("gfx1101") | kernel_set("gfx1101", "accuracy") | real
    files = {f"d4r/runtime/kernels/{path}": data for path, data in sets.items()}
    return write_tree(tmp_path / "game", files | {"d4r/d4r.ini": b""})
