from pathlib import Path

import pytest

from d4r_kernels.targets import TARGETS
from d4r_runtime.gpu.selection import KernelRoot, KernelSetInvalid, KernelSetMissing, root_at, select_kernels
from d4r_runtime.kinds import KINDS
from support.elf import code_object
from support.machines import kernel_set

ALL_GFX1201 = {
    path: data
    for mode in ("fast", "accuracy")
    for fp8 in (False, True)
    for path, data in kernel_set("gfx1201", mode, fp8).items()
}
ENC0 = "dltss_pwin_enc0_layer.hsaco"


def select(files, gfx, accuracy=False, fp8=False, kind=None):
    readers = {path: lambda data=data: data for path, data in files.items()}
    return select_kernels(
        KernelRoot(Path("root"), readers, "release", KINDS.get(kind)), TARGETS[gfx], accuracy, fp8
    )


@pytest.mark.parametrize(
    ("accuracy", "fp8", "folder"),
    [
        (False, False, "gfx1201"),
        (False, True, "gfx1201-fp8"),
        (True, False, "accuracy/gfx1201"),
        (True, True, "accuracy/gfx1201-fp8"),
    ],
)
def test_the_options_pick_the_folder(accuracy, fp8, folder):
    chosen = select(ALL_GFX1201, "gfx1201", accuracy, fp8)
    assert (chosen.directory, chosen.fp8) == (Path("root", folder), fp8)
    assert chosen.mode == ("accuracy" if accuracy else "fast")
    assert len(chosen.objects) == 16


def test_fp8_is_a_preference_and_only_for_rdna4():
    assert not select(kernel_set("gfx1201"), "gfx1201", fp8=True).fp8
    assert not select(kernel_set("gfx1101") | kernel_set("gfx1101", fp8=True), "gfx1101", fp8=True).fp8


def test_rdna2_needs_only_k():
    assert len(select(kernel_set("gfx1033"), "gfx1033").objects) == 11


def test_a_folder_with_a_manifest_comes_first_as_in_the_game():
    chosen = select(ALL_GFX1201 | {"gfx1201/d4r-kernels.txt": b""}, "gfx1201", fp8=True)
    assert chosen.directory.name == "gfx1201"


def test_a_neighbouring_target_is_never_used():
    with pytest.raises(KernelSetMissing, match=r"no fast kernels for gfx1200 \(only for gfx1201\)"):
        select(ALL_GFX1201, "gfx1200")


def test_accuracy_never_gets_fast_kernels():
    with pytest.raises(KernelSetMissing, match="turn PreferAccuracy off"):
        select(kernel_set("gfx1101"), "gfx1101", accuracy=True)


@pytest.mark.parametrize("marker", [b"", b"1", b"0\n", b"\xef\xbb\xbf1\n", b"1\r\n"])
def test_accuracy_needs_a_marker_that_the_game_accepts(marker):
    files = kernel_set("gfx1101", "accuracy") | {"accuracy/gfx1101/d4r-accuracy.txt": marker}
    with pytest.raises(KernelSetMissing, match=r"no valid d4r-accuracy\.txt"):
        select(files, "gfx1101", accuracy=True, kind="L")


def test_windows_accepts_a_crlf_marker():
    files = kernel_set("gfx1101", "accuracy") | {"accuracy/gfx1101/d4r-accuracy.txt": b"1\r\n"}
    assert select(files, "gfx1101", accuracy=True, kind="WN").mode == "accuracy"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({f"gfx1101/{ENC0}": code_object("gfx1100")}, f"{ENC0} is built for gfx1100"),
        ({"gfx1101/stray.hsaco": code_object("gfx1201")}, "stray.hsaco is built for gfx1201"),
        ({f"gfx1101/{ENC0}": b"\x7fELF"}, f"{ENC0} is damaged"),
        ({f"gfx1101/{ENC0}": None}, "lacks dltss_pwin_enc0_layer"),
        ({"gfx1101/d4r-accuracy.txt": b"1\n"}, "uses accuracy arithmetic, not fast"),
    ],
)
def test_an_unfit_set_is_refused_with_the_cause(change, cause):
    files = {path: data for path, data in (kernel_set("gfx1101") | change).items() if data}
    with pytest.raises(KernelSetInvalid, match=cause):
        select(files, "gfx1101")


def test_the_windows_hip_package_marks_fp8_inside_the_set():
    files = kernel_set("gfx1201")
    with pytest.raises(KernelSetMissing, match="DLSS would turn off"):
        select(files, "gfx1201", fp8=True, kind="WH")
    files["gfx1201/d4r-native-fp8.txt"] = (
        b"D4R_NATIVE_FP8 1\narchitecture=gfx1201\nfamily=M\ntokenLanes=true\n"
    )
    assert select(files, "gfx1201", fp8=True, kind="WH").fp8


def test_a_bare_set_on_disk_is_read_in_any_letter_case(tmp_path):
    for path, data in kernel_set("gfx1101", "accuracy").items():
        (tmp_path / Path(path).name.upper()).write_bytes(data)
    chosen = select_kernels(root_at(tmp_path, "folder"), TARGETS["gfx1101"], True, False)
    assert chosen.directory == tmp_path
    assert chosen.objects["rrlite_enc1_4x4"].is_file()
