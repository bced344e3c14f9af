"""The command itself, and `select`."""

import sys

import pytest

from d4r_runtime.tools.run import TOOLS
from support.commands import run_program
from support.elf import code_object
from support.machines import kernel_set, plug_in
from support.trees import write_tree


@pytest.mark.parametrize("tool", TOOLS)
def test_every_tool_has_help(d4r_run, capsys, tool):
    with pytest.raises(SystemExit, match="0"):
        d4r_run(tool, "--help")
    assert "--gfx" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "required: TOOL"),
        ("train", "invalid choice"),
        ("bench --size wide", "not a size such as"),
        ("bench --size 255x256", "cannot run at 255x256"),
        ("selftest --preset M --size 32x8193", "cannot run at 32x8193"),
        ("bench --repeats 0", "not a whole number from 1"),
        ("bench --seed -1", "not a whole number from 0"),
        ("selftest --backend opencl", "invalid choice"),
        ("select --gfx gfx906", "not a Radeon target"),
        ("bench --backend cuda --gfx gfx1101", "Drop --gfx"),
        ("tune --backend cpu", "none to tune"),
        ("tune --backend sim --layers enc9", "no layer 'enc9'"),
        ("tune --kernels release", "Only d4r-suite's own kernels"),
    ],
)
def test_a_usage_error_exits_with_2_and_is_json_too(d4r_run, words, complaint):
    assert complaint in d4r_run(*words.split(), "--json", code=2).json["error"]


@pytest.mark.parametrize("folder", ["mistyped", ""])
@pytest.mark.parametrize("tool", ["selftest", "bench", "compare"])
def test_a_kernel_folder_that_is_missing_fails_on_the_cpu_too(d4r_run, tool, folder):
    assert "is not a folder" in d4r_run(tool, "--backend", "cpu", "--kernels", folder, code=1).err


def test_a_size_that_exhausts_the_memory_is_explained(d4r_run, monkeypatch):
    monkeypatch.setattr("d4r_runtime.tools.workload.synthetic_buffer", lambda *_: bytes(1 << 62))
    assert "not enough memory" in d4r_run("bench", "--preset", "M", code=1).err


def test_select_follows_the_gpu_and_the_game_s_ini_and_flags_override_both(d4r_run, tmp_path):
    sets = {}
    for target, fp8 in (("gfx1101", False), ("gfx1201", False), ("gfx1201", True)):
        sets |= kernel_set(target, "fast", fp8) | kernel_set(target, "accuracy", fp8)
    root = write_tree(tmp_path / "game/d4r/runtime/kernels", sets)
    write_tree(tmp_path / "game", {"d4r/d4r.ini": b"[Kernels]\nPreferAccuracy = true\nNativeFp8 = true\n"})
    plug_in("gfx1036", "gfx1201")

    def select(*flags):
        return d4r_run("select", "--game", tmp_path / "game", "--json", *flags).json

    assert select() == {
        "ok": True,
        "target": "gfx1201",
        "mode": "accuracy",
        "fp8": True,
        "origin": "bundled",
        "directory": str(root / "accuracy/gfx1201-fp8"),
    }
    assert select("--no-fp8", "--no-accuracy")["directory"] == str(root / "gfx1201")
    assert select("--gfx", "GFX1101")["directory"] == str(root / "accuracy/gfx1101")


def test_select_finds_the_game_that_it_stands_in(d4r_run, game, monkeypatch):
    monkeypatch.chdir(game / "d4r")
    assert "bundled fast set for gfx1101" in d4r_run("select", "--gfx", "gfx1101").out


def test_select_refuses_a_set_with_an_object_for_another_gpu(d4r_run, game):
    (game / "d4r/runtime/kernels/gfx1101/rrlite_dec1_4x4.hsaco").write_bytes(code_object("gfx1100"))
    assert "built for gfx1100" in d4r_run("select", "--game", game, "--gfx", "gfx1101", code=1).err


@pytest.mark.parametrize("tool", ["select", "selftest", "bench", "compare", "tune"])
def test_no_tool_runs_in_a_game_whose_install_was_interrupted(d4r_run, game, tool):
    write_tree(game, {".d4r/journal": b""})
    assert "--recover" in d4r_run(tool, "--game", game, "--gfx", "gfx1101", code=1).err


def test_select_runs_as_a_module_and_imports_no_numpy(game):
    words = ("select", "--game", game, "--gfx", "gfx1101", "--json")
    ran = run_program(sys.executable, "-X", "importtime", "-m", "d4r_runtime", *words)
    assert ran.json["origin"] == "bundled"
    assert "d4r_runtime.game" in ran.err
    assert "numpy" not in ran.err
