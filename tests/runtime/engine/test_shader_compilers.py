"""The temporal shaders under other compilers than that of the installed lavapipe."""

import os
import re
import sys
from pathlib import Path

import pytest

from support.commands import run_program
from support.needs import need

COMPILE = r"""
import re
from contextlib import ExitStack
from d4r_runtime.engine.vulkan import context, images, memory, pipelines

context.Context.at_exit = pipelines._descriptor_set = lambda *_: None
device = context.Context(ExitStack(), None, halves=True)
KINDS = {"buffer": memory.Storage(None, 0), "sampler2D": images.View(None, 1), "image2D": images.View(None)}
for source in (pipelines.SHADERS / "temporal").glob("*put_k.comp"):
    kinds = re.findall(rf"^layout\(binding.*?({'|'.join(KINDS)}) ", source.read_text(), re.MULTILINE)
    for hdr in (True, False):
        pipelines.dispatches(device, f"temporal/{source.stem}", [[KINDS[k] for k in kinds]], (), switch=hdr)
"""


@pytest.mark.parametrize("family", ["navi21", "gfx1100"])
def test_no_stage_spills_or_takes_more_than_32_kib_of_shared_memory(family):
    """With no card, Mesa's Radeon driver can compile, and do no more."""
    drivers = Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")
    variables = {
        "VK_ICD_FILENAMES": need(os.pathsep.join(map(str, drivers)), "Mesa's Radeon driver"),
        "RADV_FORCE_FAMILY": family,
        "RADV_DEBUG": "shaderstats,nocache",
    }
    said = run_program(sys.executable, "-c", COMPILE, env=os.environ | variables).err
    assert re.findall(r"Scratch size: (\d+)", said) == ["0"] * 4
    assert max(map(int, re.findall(r"LDS size: (\d+)", said))) <= 32768


@pytest.mark.slow
def test_the_stages_keep_their_roundings_under_a_recent_mesa():
    """Its optimiser, which Radeons share, folds conversions that older ones leave."""
    (driver,) = Path(need(os.environ.get("D4R_TEST_MESA"), "D4R_TEST_MESA")).rglob("lvp_icd*.json")
    tests = (Path(__file__).with_name("test_temporal_stages.py"), "-k", "frame_by_frame or vulkan")
    variables = os.environ | {"VK_ICD_FILENAMES": str(driver)}
    assert " passed" in run_program(sys.executable, "-m", "pytest", "-q", *tests, env=variables).out
