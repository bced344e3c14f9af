import hashlib
import json
import shutil
from dataclasses import replace
from importlib import metadata, util
from pathlib import Path

import pytest

from d4r_base.errors import Cancelled, UsageError
from d4r_base.userdirs import kernel_cache_dir
from d4r_installer.cli.release import main
from d4r_kernels import toolchain
from d4r_kernels.build import build_sets, cached_sets, check_object, compile_unit, set_units
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import kernel_names
from d4r_kernels.targets import TARGETS
from d4r_kernels.units import Tiling, Unit, unit_of
from support.errors import refused
from support.kernel_paths import copy_of_sources

GFX1101 = TARGETS["gfx1101"]
ENC0 = Unit("K", "enc0", GFX1101, "fast")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Call it to leave the shared cache for a new one."""
    return lambda: monkeypatch.setenv("D4R_KERNEL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def _compiler_looked_up_again():
    toolchain._zig_program.cache_clear()
    yield
    toolchain._zig_program.cache_clear()


def files_of(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_the_command_writes_both_sets_with_a_marker_and_a_true_manifest(tmp_path, capsys):
    assert main(["kernels", "--targets", " GFX1101,gfx1101,", "--out", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sets"] == ["gfx1101", "accuracy/gfx1101"]
    files = files_of(tmp_path)
    sets = json.loads(files.pop("manifest.json"))["sets"]
    listed = {f"{folder}/{name}": sha for folder in sets for name, sha in sets[folder]["files"].items()}
    assert listed == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert files.pop("accuracy/gfx1101/d4r-accuracy.txt") == b"1\n"
    for folder, mode in (("gfx1101", "fast"), ("accuracy/gfx1101", "accuracy")):
        assert sets[folder]["toolchain"]["package"] == f"ziglang {metadata.version('ziglang')}"
        for name in kernel_names(GFX1101):
            code = read_code_object(files.pop(f"{folder}/{name}.hsaco"), name)
            assert (code.target, code.mode) == (GFX1101, mode)
    assert not files


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--targets", "gfx9999"], 2, "not a Radeon target"),
        (["--targets", ","], 2, "names no target"),
        (["--targets", "gfx1101", "--jobs", "0"], 2, "at least 1"),
        (["--targets", "gfx1100,gfx1154"], 1, "cannot build for gfx1154"),
    ],
)
def test_a_bad_request_is_refused_with_nothing_written(tmp_path, capsys, words, status, message):
    assert main(["kernels", "--out", str(tmp_path / "out"), *words]) == status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_pinned_compiler_is_the_declared_one_and_really_lacks_gfx1154():
    assert f"clang version {toolchain.CLANG_VERSION}" in toolchain.zig("clang", "--version")
    with refused("kernels.compiler-failed", "gfx1154"):
        toolchain.compile_source(ENC0.source, replace(TARGETS["gfx1154"], buildable=True), ENC0.defines)


def test_rdna2_has_only_k_and_rdna4_has_fp8_sets():
    assert {unit.preset for units in set_units(TARGETS["gfx1030"]).values() for unit in units} == {"K"}
    sets = set_units(TARGETS["gfx1201"])
    assert list(sets) == ["gfx1201", "gfx1201-fp8", "accuracy/gfx1201", "accuracy/gfx1201-fp8"]
    assert [sum(unit.fp8 for unit in units) for units in sets.values()] == [0, 5, 0, 5]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gfx1030", "gfx1201"])
def test_a_second_target_joins_the_first_in_the_manifest(tmp_path, name):
    folders = build_sets([GFX1101], tmp_path) + build_sets([TARGETS[name]], tmp_path)
    assert sorted(json.loads((tmp_path / "manifest.json").read_text())["sets"]) == sorted(folders)


def test_the_bytes_depend_on_neither_folders_nor_line_ends(tmp_path, empty_cache):
    expected = compile_unit(ENC0)
    empty_cache()
    sources = copy_of_sources(tmp_path / "another folder")
    for path in sources.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert toolchain.compile_source(sources / ENC0.source.name, GFX1101, ENC0.defines) == expected


def test_a_changed_header_is_compiled_again(tmp_path):
    compile_unit(ENC0)
    sources = copy_of_sources(tmp_path)
    (sources / "tile.h").write_text("#error changed")
    with refused("kernels.compiler-failed", r"(?s)compiler failed.*changed"):
        toolchain.compile_source(sources / ENC0.source.name, GFX1101, ENC0.defines)


@pytest.mark.usefixtures("_compiler_looked_up_again")
def test_only_a_cache_miss_needs_the_compiler(monkeypatch, empty_cache):
    expected = compile_unit(ENC0)
    toolchain._zig_program.cache_clear()
    find_spec = util.find_spec
    monkeypatch.setattr(util, "find_spec", lambda name: None if name == "ziglang" else find_spec(name))
    assert not toolchain.compiler_available()
    assert compile_unit(ENC0) == expected
    empty_cache()
    with refused("kernels.no-compiler"):
        compile_unit(ENC0)


@pytest.mark.usefixtures("_compiler_looked_up_again")
def test_another_version_of_the_compiler_is_refused(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "0.1")
    with refused("kernels.wrong-compiler", r"0\.1 is installed"):
        toolchain.zig("version")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": TARGETS["gfx1100"]}, "is built for gfx1101"),
        ({"layer": "dec0"}, "entry points"),
        ({"mode": "accuracy"}, "another mode"),
        ({"tiling": Tiling(2, 1)}, "another mode or tiling"),
    ],
)
def test_an_object_is_checked_against_its_unit(changes, message):
    with refused("kernels.cache-damaged", message):
        check_object(compile_unit(ENC0), replace(ENC0, **changes))


def test_a_damaged_cache_entry_names_the_cache():
    with refused("kernels.cache-damaged", "is damaged") as raised:
        check_object(compile_unit(ENC0)[:5000], ENC0)
    assert str(kernel_cache_dir()) in str(raised.value)


def test_an_object_says_what_it_was_built_from():
    unit = Unit("M", "dec1", TARGETS["gfx1201"], "fast", fp8=True)
    assert unit_of(read_code_object(compile_unit(unit), unit.name)).defines == unit.defines


@pytest.mark.parametrize(
    ("changes", "id", "message"),
    [
        ({"layer": "enc9"}, "usage.layer", "no layer 'enc9'"),
        (
            {"preset": "M", "layer": "enc1", "target": TARGETS["gfx1030"]},
            "kernels.no-matrix-units",
            "needs matrix instructions",
        ),
        ({"fp8": True}, "kernels.no-fp8", "no FP8 kernels for gfx1101"),
        ({"tiling": Tiling(3, 1)}, "usage.tiling", "no tiling 3x1"),
    ],
)
def test_a_unit_that_cannot_exist_is_refused(changes, id, message):
    with refused(id, message):
        replace(ENC0, **changes)


@pytest.mark.parametrize("text", ["", "2", "x1", "2x", "-2x1", "2x1x1", "1x4/"])
def test_a_malformed_tiling_is_refused(text):
    with refused("usage.tiling", kind=UsageError):
        Tiling.parse(text)


@pytest.mark.parametrize(
    ("content", "id", "message"),
    [
        ('{"name": "a web app"}', "kernels.manifest-foreign", "not a kernel manifest"),
        ("[", "kernels.manifest-foreign", "not a kernel manifest"),
        ('{"format": "d4r-suite kernels", "version": 2}', "format.newer", "newer"),
    ],
)
def test_a_manifest_that_is_not_ours_to_change_is_left_alone(tmp_path, content, id, message):
    (tmp_path / "manifest.json").write_text(content)
    with refused(id, message):
        build_sets([GFX1101], tmp_path)
    assert files_of(tmp_path) == {"manifest.json": content.encode()}


def test_an_accuracy_folder_that_could_not_be_finished_has_no_marker(tmp_path):
    build_sets([GFX1101], tmp_path)
    blocked = tmp_path / "accuracy/gfx1101/rrlite_dec1_4x4.hsaco"
    blocked.unlink()
    blocked.mkdir()
    with pytest.raises(OSError, match="rrlite_dec1"):
        build_sets([GFX1101], tmp_path)
    assert {path.suffix for path in blocked.parent.iterdir()} == {".hsaco"}


def test_progress_counts_every_object_and_can_cancel(tmp_path):
    steps = []
    build_sets([GFX1101], tmp_path / "whole", progress=steps.append)
    assert [(step.done, step.total) for step in steps] == [(done, 32) for done in range(33)]

    def cancel(step):
        if step.done:
            raise Cancelled("Stopped.")

    with pytest.raises(Cancelled):
        build_sets([GFX1101], tmp_path / "cancelled", progress=cancel)
    assert not (tmp_path / "cancelled").exists()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["gone", "emptied"])
def test_cached_sets_are_reused_and_mended(tmp_path, empty_cache, damage):
    shared = cached_sets(GFX1101)
    empty_cache()
    copies = kernel_cache_dir() / shared.parent.name
    copies.mkdir(parents=True)
    for path in shared.parent.glob("*.hsaco"):
        shutil.copy(path, copies)
    root = cached_sets(GFX1101)
    steps = []
    assert (cached_sets(GFX1101, steps.append), steps) == (root, [])
    damage(root / "gfx1101/dltss_pwin_enc0_layer.hsaco")
    assert files_of(cached_sets(GFX1101)) == files_of(shared)
