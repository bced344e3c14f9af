import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import UsageError
from d4r_kernels.targets import TARGETS
from d4r_runtime.gpu.detection import choose_target, detect_gpus
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.gpu.windows import adapter_ids, reconcile
from support.errors import refused
from support.machines import plug_in
from support.needs import reference_data

NODES = "class/kfd/kfd/topology/nodes"
RX_6800 = r"PCI\VEN_1002&DEV_73BF&SUBSYS_0E3A1002&REV_C1\6&1"
RAPHAEL = r"PCI\VEN_1002&DEV_164E&SUBSYS_88771043&REV_C3\4&1"
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs colons in names, or builds a Linux library")

CAPTURED = {
    "rdna4-gfx1201-plus-igpu-gfx1036": (["gfx1201", "gfx1036"], "gfx1201"),
    "old-kernel-vega10": ([None, None], None),
    "rdna35-apu-gfx1152": (["gfx1152"], "gfx1152"),
    "rdna2-w6600m-gfx1032": (["gfx1032"], "gfx1032"),
    "rdna3-7900xtx-gfx1100": (["gfx1100"], "gfx1100"),
}


@pytest.fixture
def sysfs():
    return Path(os.environ["D4R_SYSFS"])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_every_captured_tree_is_read(sysfs):
    found = {}
    for tree in reference_data("kfd").iterdir():
        shutil.rmtree(sysfs, ignore_errors=True)
        shutil.copytree(tree / "nodes", sysfs / NODES, copy_function=shutil.copyfile)
        detection = detect_gpus()
        chosen = detection.chosen and detection.chosen.architecture
        found[tree.name] = ([gpu.architecture for gpu in detection.gpus], chosen)
    assert found == CAPTURED


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_is_detected(name):
    plug_in(name)
    assert choose_target(None).name == name
    assert detect_gpus().chosen.address == "0000:03:00.0"


def test_the_card_wins_over_a_built_in_gpu_that_is_listed_first():
    plug_in("gfx1036", "gfx1201")
    assert choose_target(None).name == "gfx1201"
    assert detect_gpus().describe().startswith("gfx1201 (RX 9070), chosen over gfx1036")
    assert choose_target("GFX1036").name == "gfx1036"


def test_no_gpu_and_an_unknown_name_say_what_to_do():
    with refused("gpu.unknown", r"no Radeon found.*--gfx"):
        choose_target(None)
    with refused("usage.target", "gfx1201", kind=UsageError):
        choose_target("rx9070")


@pytest.mark.parametrize(
    ("properties", "architecture"),
    [
        ("simd_count 96\ngfx_target_version 110005\ndevice_id 29792\n", "gfx1101"),
        ("simd_count 80\ndevice_id 29631\n", "gfx1030"),
        ("simd_count 440\r\ngfx_target_version  90010\r\n", "gfx90a"),
    ],
)
def test_odd_kfd_nodes(sysfs, properties, architecture):
    write(sysfs / NODES, {"1/properties": properties})
    assert [gpu.architecture for gpu in detect_gpus().gpus] == [architecture]


@given(st.binary(max_size=200), st.sampled_from([b"", b"\nsimd_count 8\ngfx_target_version "]))
def test_no_properties_file_ends_detection(sysfs, noise, start):
    (sysfs / NODES / "1").mkdir(parents=True, exist_ok=True)
    (sysfs / NODES / "1/properties").write_bytes(start + noise)
    detection = detect_gpus()
    assert len(detection.gpus) == bool(start)
    assert detection.describe()


@posix_only
def test_without_kfd_the_pci_id_or_the_graphics_ip_names_the_target(sysfs):
    devices, ip = sysfs / "bus/pci/devices", "ip_discovery/die/0/GC/0"
    amd = {"vendor": "0x1002\n", "class": "0x030000\n"}
    write(devices / "0000:03:00.0", amd | {"device": "0x7590\n"})
    write(devices / "0000:03:00.1", amd | {"device": "0xab30\n", "class": "0x040300\n"})
    write(devices / "0000:04:00.0", amd | {"device": "0x7fff\n"})
    write(devices / "0000:04:00.0" / ip, {"major": "11\n", "minor": "0\n", "revision": "3\n"})
    write(devices / "0000:05:00.0", amd | {"vendor": "0x10de\n", "device": "0x7590\n"})
    assert [gpu.architecture for gpu in detect_gpus().gpus] == ["gfx1200", "gfx1101"]


def test_an_override_does_not_change_the_detected_targets(monkeypatch):
    plug_in("gfx1151", "gfx1201")
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "12.0.1")
    [warning] = environment_warnings(detect_gpus().gpus, os.environ)
    assert warning.variable == "HSA_OVERRIDE_GFX_VERSION"
    assert "gfx1151" in warning.message
    assert "gfx1201" in warning.message


@pytest.mark.parametrize(
    ("environ", "hidden"),
    [
        ({"HIP_VISIBLE_DEVICES": "1"}, ["gfx1201"]),
        ({"CUDA_VISIBLE_DEVICES": "0"}, ["gfx1036"]),
        ({"HIP_VISIBLE_DEVICES": "0, 1", "CUDA_VISIBLE_DEVICES": "0"}, []),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, ["gfx1201", "gfx1036"]),
    ],
)
def test_a_device_filter_is_reported_by_what_it_hides(environ, hidden):
    plug_in("gfx1201", "gfx1036")
    warnings = environment_warnings(detect_gpus().gpus, environ)
    assert [warning.message.split()[2] for warning in warnings] == hidden


def hip_library(folder, count_body, names=("gfx1154:xnack-",), file="amdhip64.dll"):
    source = folder / "hip.c"
    source.write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
        f"static const char *names[] = {{{json.dumps(names)[1:-1]}}};\n"
        "static void hang(void) { sleep(600); }\n"
        f'int hipGetDeviceCount(int *n) {{ puts("driver chatter"); {count_body} }}\n'
        "int hipGetDeviceProperties(char *p, int d) { strcpy(p + 1160, names[d]); return 0; }\n"
    )
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / file], check=True)
    return [folder / file]


@posix_only
def test_hips_answer_counts_though_it_hangs_at_exit(tmp_path):
    gpus, notes = reconcile([RX_6800], hip_library(tmp_path, "atexit(hang); *n = 1; return 0;", ["gfx1030"]))
    assert ([gpu.listed_by for gpu in gpus], notes) == (["amdhip64.dll"], [])


@posix_only
@pytest.mark.parametrize(("shown", "hidden"), [("0", "gfx1030"), ("1", "gfx1036")])
def test_a_filter_is_judged_by_hips_own_order(tmp_path, monkeypatch, shown, hidden):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", shown)
    count = '*n = getenv("HIP_VISIBLE_DEVICES") ? 1 : 2; return 0;'
    gpus, notes = reconcile([RX_6800, RAPHAEL], hip_library(tmp_path, count, ["gfx1036", "gfx1030"]))
    [warning] = environment_warnings(gpus, os.environ)
    assert ([gpu.architecture for gpu in warning.hidden], notes) == ([hidden], [])


@posix_only
@pytest.mark.parametrize("seven", ["return 100;", "*n = 0; return 0;", "*n = 1; return 0;"])
def test_the_next_hip_library_is_asked_when_one_misses_the_card(tmp_path, seven):
    libraries = hip_library(tmp_path, seven, ["gfx1036"], "amdhip64_7.dll")
    libraries += hip_library(tmp_path, "*n = 2; return 0;", ["gfx1030", "gfx1036"], "amdhip64_6.dll")
    gpus, notes = reconcile([RAPHAEL, RX_6800], libraries)
    assert (gpus[0].architecture, gpus[0].listed_by, notes) == ("gfx1030", "amdhip64_6.dll", [])


@posix_only
@pytest.mark.parametrize(
    ("body", "cause"), [("return 100;", "error 100"), ("return *(volatile int *)0;", "crashed")]
)
def test_a_card_that_hip_cannot_use_is_still_there(tmp_path, body, cause):
    gpus, [note] = reconcile([r"PCI\VEN_8086&DEV_A780", RX_6800], hip_library(tmp_path, body))
    assert [gpu.architecture for gpu in gpus] == ["gfx1030"]
    assert "is there, but this HIP runtime cannot use it" in note
    assert cause in note


@posix_only
def test_hip_names_a_card_that_the_id_table_lacks(tmp_path):
    gpus, notes = reconcile([r"pci\ven_1002&dev_1fff"], hip_library(tmp_path, "*n = 1; return 0;"))
    assert ([(gpu.architecture, gpu.device_id) for gpu in gpus], notes) == ([("gfx1154", 0x1FFF)], [])


@pytest.mark.skipif(sys.platform != "win32", reason="asks Windows")
def test_the_adapter_list_holds_device_ids():
    assert all("\\" in name for name in adapter_ids())
    assert reconcile([RX_6800], [])[0][0].architecture == "gfx1030"
