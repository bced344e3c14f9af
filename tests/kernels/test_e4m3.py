import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from d4r_runtime.driver.backends import open_device
from d4r_runtime.network.layers import LAYERS
from support.kernel_paths import copy_of_sources, offered, unit_on
from support.simulator import launch


@pytest.mark.parametrize("path", ["gfx1101", "gfx1201-fp8", "nvidia"])
def test_every_f16_value_converts_as_ml_dtypes_does(tmp_path, path):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = np.where(np.isnan(values), np.float16(0), values)
    expected = values.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn)
    unit = unit_on(path, LAYERS["M"]["enc1"], "accuracy")
    probe = Path(shutil.copy(Path(__file__).with_name("e4m3_probe.hip"), copy_of_sources(tmp_path)))

    with open_device("sim", unit.target) as device:
        outputs = (np.zeros(values.size, kind) for kind in (np.uint16, np.uint8, np.uint16))
        code = offered(device, unit, probe)
        _, rounded, codes, decoded = launch(
            device, code, "convert", values, *outputs, groups=values.size // 128
        )

    np.testing.assert_array_equal(codes, expected.view(np.uint8))
    for halves in (rounded, decoded):
        np.testing.assert_array_equal(halves, expected.astype(np.float16).view(np.uint16))
