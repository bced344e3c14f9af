import os
import shutil

import pytest

from d4r_kernels.build import code_objects
from d4r_kernels.toolchain import zig
from d4r_runtime.network.hipnet import model_bytes, model_from_blobs
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.tools.selftest import last_result, self_test
from support.elf import gpu_object
from support.machines import plug_in
from support.simulator import GFX1101
from support.trees import snapshot, write_tree

SMALL_M = ("--preset", "M", "--size", "32x32")


def model_directory(folder, model, objects=None):
    hip = {f"hip/{name}.hsaco": code for name, code in (objects or {}).items()}
    return write_tree(folder, {"hipnet.bin": model_bytes(model)} | hip)


def test_both_presets_pass_on_the_simulator(d4r_run):
    reply = d4r_run("selftest", "--backend", "sim", "--json").json
    assert (reply["ok"], reply["gpu_tested"], reply["findings"]) == (True, False, [])
    summary = [(each["preset"], len(each["layers"]), each["launches"]) for each in reply["presets"]]
    assert summary == [("K", 11, 1), ("M", 10, 1)]
    assert all(0 < layer["overall"] < 0.065 for each in reply["presets"] for layer in each["layers"])
    assert all(each["handover"] for each in reply["presets"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--gfx gfx1201", "--gfx gfx1201 --accuracy --preset M --phases 2 --rounds 1"]
)
def test_other_sets_pass_on_the_simulator(d4r_run, flags):
    assert "Self-test passed" in d4r_run("selftest", "--backend", "sim", *flags.split()).out


def test_with_no_radeon_the_reference_runs_and_no_gpu_is_claimed(game):
    before = snapshot(game)
    reply = self_test(game, gfx="gfx1101", preset="K")
    assert reply.ok
    assert (reply.data["backend"], reply.data["gpu_tested"]) == ("cpu", False)
    assert "11 of 11 layer results match" in reply.text
    assert "the cpu back end does not run it" in reply.text
    assert reply.text.endswith("no GPU was tested.")
    assert snapshot(game) == before


def test_a_set_that_no_target_selects_is_not_passed_off_as_checked(d4r_run, game):
    (note,) = d4r_run("selftest", "--game", game, *SMALL_M, "--json").json["notes"]
    assert note.startswith("No kernel set was checked")


def test_a_game_s_selected_set_is_what_runs(d4r_run, game, monkeypatch):
    monkeypatch.setenv("D4R_HIP_REPEAT_CHECK", "1")
    ran = d4r_run("selftest", "--game", game, "--backend", "sim", "--phases", "8", *SMALL_M)
    assert f"bundled fast kernels, from {game / 'd4r/runtime/kernels/gfx1101'}" in ran.out
    assert "20 of 20 layer results match" in ran.out
    assert "2 of 2 repeat launches are identical" in ran.out
    assert "repeat check: 0 of 8 launches differed" in ran.err


def test_a_release_s_kernels_and_ours_are_timed_side_by_side_and_the_result_is_kept(d4r_run, game):
    write_tree(game, dict.fromkeys(("d4r/nvngx.dll", "d4r/zluda/libcuda.so"), b""))
    shutil.copytree(game / "d4r/runtime/kernels", game / "d4r/kernels")
    assert last_result(game) is None
    command = ("selftest", "--game", game, "--backend", "sim", *SMALL_M)
    out = d4r_run(*command).out
    times = last_result(game)["presets"][0]["times"]
    ours, theirs = times["bundled"]["milliseconds"], times["release"]["milliseconds"]
    assert f"d4r-suite's kernels (fast): {ours:.3f} ms, {ours / theirs:.2f} times the release's" in out
    assert [len(each["layers"]) for each in times.values()] == [10, 10]

    (game / "d4r/runtime/kernels/gfx1101/rrlite_enc2_4x4.hsaco").unlink()
    assert "Time of d4r-suite's kernels: not measured" in d4r_run(*command).out
    assert last_result(game)["ok"]


def test_a_release_s_kernels_are_not_passed_off_as_simulated(d4r_run, game):
    (game / "d4r/runtime/kernels/gfx1101/rrlite_enc2_4x4.hsaco").write_bytes(gpu_object("gfx1101"))
    ran = d4r_run("selftest", "--game", game, "--backend", "sim", *SMALL_M, code=1)
    assert "not d4r-suite's own" in ran.err


@pytest.mark.parametrize("file", ["", "hipnet.bin"])
def test_a_model_directory_gives_the_preset_the_weights_and_the_kernels(d4r_run, tmp_path, file):
    folder = model_directory(tmp_path / "model", synthetic_model("M", 3), code_objects(GFX1101, "M", "fast"))
    ran = d4r_run("selftest", "--model", folder / file, "--backend", "sim", "--size", "32x32", "--json")
    (result,) = ran.json["presets"]
    assert (result["preset"], result["origin"], result["directory"]) == ("M", "model", str(folder / "hip"))
    assert "holds preset M, not K" in d4r_run("selftest", "--model", folder, "--preset", "k", code=2).err


def test_a_layer_that_gives_nan_is_a_finding_that_names_it(d4r_run, tmp_path):
    blobs = [entry.blob for entry in synthetic_model("K").entries]
    blobs[1] = b"\xff" * len(blobs[1])
    folder = model_directory(tmp_path / "model", model_from_blobs("K", blobs))
    ran = d4r_run("selftest", "--model", folder, code=1)
    assert ran.out.count("Problem: ") == 1
    assert "Problem: K layer 1 (enc1) is wrong in phase 0: values that are not finite" in ran.out
    assert "Self-test FAILED" in ran.out
    assert "driver" not in ran.out


def test_a_damaged_model_is_a_clear_error(d4r_run, tmp_path):
    folder = write_tree(tmp_path / "model", {"hipnet.bin": model_bytes(synthetic_model("M"))[:700]})
    assert "hipnet.bin" in d4r_run("selftest", "--model", folder, "--json", code=1).json["error"]


def test_with_a_radeon_a_missing_hip_library_is_a_failure_and_no_reason_to_use_the_cpu(game, monkeypatch):
    plug_in("gfx1101")
    monkeypatch.setenv("D4R_HIP_LIBRARY", str(game / "absent"))
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "12.0.1")
    reply = self_test(game)
    assert (reply.ok, reply.data["backend"], reply.data["gpu_tested"]) == (False, "hip", False)
    assert reply.text.count("The HIP library cannot be used") == 1
    assert "HSA_OVERRIDE_GFX_VERSION" in reply.data["notes"][0]
    assert reply.text.endswith("FAILED: the network did not run.")


@pytest.mark.skipif(os.name == "nt", reason="RocmDir is a Linux option")
@pytest.mark.parametrize(("ini", "folder"), [("", "game/d4r/rocm"), ("[Paths]\nRocmDir = {}/own\n", "own")])
def test_the_hip_library_is_the_one_that_the_game_would_load(game, tmp_path, ini, folder):
    release = dict.fromkeys(("d4r/nvngx.dll", "d4r/zluda/libcuda.so", "d4r/rocm/lib/libamdhip64.so.7"), b"")
    write_tree(game, release | {"d4r/d4r.ini": ini.format(tmp_path).encode()})
    write_tree(tmp_path, {"own/lib/libamdhip64.so.7": b""})
    plug_in("gfx1101")
    (finding,) = self_test(game, preset="M", kernels="bundled").data["findings"]
    assert f"{tmp_path / folder}/lib/libamdhip64.so.7 does not load" in finding


@pytest.mark.skipif(os.name == "nt", reason="the stand-in driver is an ELF library")
@pytest.mark.parametrize(
    ("on_load", "flags", "words"),
    [
        ("__builtin_trap();", (), "crashed with exit code -"),
        ("for (;;) pause();", ("--timeout", 1), "no answer in 1"),
    ],
    ids=["crash", "hang"],
)
def test_a_driver_that_crashes_or_hangs_becomes_a_finding(
    d4r_run, game, tmp_path, monkeypatch, on_load, flags, words
):
    source, driver = tmp_path / "driver.c", tmp_path / "driver.so"
    source.write_text(f"int pause(void); __attribute__((constructor)) void load(void) {{ {on_load} }}")
    zig("clang", "-fPIC", "-fno-stack-protector", "-c", source, "-o", tmp_path / "driver.o")
    zig("ld.lld", "-shared", tmp_path / "driver.o", "-o", driver)
    plug_in("gfx1101")
    monkeypatch.setenv("D4R_HIP_LIBRARY", str(driver))
    (finding,) = d4r_run("selftest", "--game", game, *SMALL_M, *flags, "--json", code=1).json["findings"]
    assert finding.startswith("The test of M did not finish")
    assert words in finding
