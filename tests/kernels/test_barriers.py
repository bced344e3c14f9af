"""Each barrier is needed, and the simulator notices when one is gone."""

import pytest

from d4r_kernels import units
from d4r_runtime.driver.backends import open_device
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from d4r_runtime.network.tolerance import check_layer
from support.errors import refused
from support.kernel_paths import copy_of_sources, offered, unit_on


@pytest.mark.parametrize("hazard", ["may still be reading", "may not have written"])
def test_a_missing_barrier_is_reported_and_spoils_the_result(tmp_path, hazard):
    layer = LAYERS["K"]["enc0"]
    unit = unit_on("gfx1201", layer, "fast", units.Tiling(2, 1))  # with two waves
    case = synthetic_case(layer, BlockTiling(16, 16, 0, 0))
    sources = copy_of_sources(tmp_path)
    lines = (sources / "block.h").read_text().splitlines()
    (barrier,) = (line for line in lines if "barrier();" in line and hazard in line)
    (sources / "block.h").write_text("\n".join(line for line in lines if line != barrier))

    with open_device("sim", unit.target) as device:
        code = offered(device, unit, sources / unit.source.name)
        with refused("driver.call-failed", "race"):
            run_layer(case, device, code)
        device.configure(check_races=False)
        assert not check_layer(case, run_layer(case, device, code), "fast").ok
