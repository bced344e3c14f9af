"""Run with `tests/run -m gpu`: through HIP if the machine has a Radeon, and through CUDA if not."""

import sys

import pytest

from d4r_kernels.targets import MODES
from d4r_runtime import open_device
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.network.cases import read_case
from d4r_runtime.network.layers import BlockTiling
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from d4r_runtime.network.tolerance import check_layer
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import open_session
from support.commands import run_program
from support.layers import EVERY_LAYER
from support.needs import need_program, reference_data
from support.temporal import model_directory, scores_against_numpy

pytestmark = pytest.mark.gpu

ROUNDS = 300

# With no spare bytes, the first one that a kernel reaches too far is outside its allocation.
WITHOUT_SPARE_BYTES = """
from d4r_runtime.network import device_buffers
from d4r_runtime.tools.run import main
device_buffers.SPARE_BYTES = 0
raise SystemExit(main())
"""


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.delenv("D4R_SYSFS")
    return "hip" if detect_gpus().target else "cuda"


def skip_if_lacking(preset):
    if (target := detect_gpus().target) and preset not in target.presets:
        pytest.skip(f"{target.name} cannot run {preset}")


def verdict_on_gpu(backend, mode, case):
    layer = case.layer
    skip_if_lacking(layer.preset)
    with open_session(Options(backend=backend, accuracy=mode == "accuracy")) as session:
        code = session.code(layer.preset, [layer.name])
        results = run_layer(case, session.device, code.kernels[layer.kernel])
    return check_layer(case, results, mode, code.build.fp8, family=code.build.family)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layer", EVERY_LAYER)
def test_each_layer_passes_its_golden_vector_and_a_case_of_our_own(backend, layer, mode):
    own = verdict_on_gpu(backend, mode, synthetic_case(layer, BlockTiling(18, 10, 6, 2)))
    assert own.ok, own
    golden = read_case(reference_data("vectors") / f"{layer.preset.lower()}_{layer.name}.npz")
    verdict = verdict_on_gpu(backend, mode, golden)
    assert verdict.ok, verdict


@pytest.mark.parametrize("mode", ["--no-accuracy", "--accuracy"])
@pytest.mark.parametrize(("preset", "results"), [("K", 8 * 11), ("M", 2 * 10)])
def test_every_phase_is_right_and_300_rounds_show_no_mismatch(backend, preset, results, mode):
    skip_if_lacking(preset)
    words = ("selftest", "--backend", backend, "--preset", preset, mode, "--rounds", ROUNDS, "--json")
    reply = run_program(sys.executable, "-m", "d4r_runtime", *words).json
    (result,) = reply["presets"]
    print(result["workload"], result["ran_on"], result["handover"], sep="\n")
    assert reply["gpu_tested"]
    assert (len(result["layers"]), result["launches"], result["mismatches"]) == (results, 8 * ROUNDS, 0)


@pytest.mark.parametrize("mode", MODES)
def test_a_players_directory_gives_the_numpy_paths_pictures(backend, mode, tmp_path):
    with open_device(backend) as device:
        scores = scores_against_numpy(model_directory(tmp_path), device, accuracy=mode == "accuracy")
    print(scores)
    assert min(scores) > 50


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("mode", ["--no-accuracy", "--accuracy"])
@pytest.mark.parametrize(("preset", "size"), [("K", "256x256"), ("M", "96x64")])
def test_nvidia_s_sanitizer_finds_nothing(backend, preset, size, mode, tool):
    if backend != "cuda":
        pytest.skip("compute-sanitizer is NVIDIA's")
    sanitizer = (need_program("compute-sanitizer"), "--tool", tool, "--error-exitcode", 1)
    words = (
        "compare",
        "--backend",
        "cuda",
        "--other-backend",
        "cpu",
        "--preset",
        preset,
        "--size",
        size,
        mode,
    )
    ran = run_program(*sanitizer, sys.executable, "-c", WITHOUT_SPARE_BYTES, *words, "--other-mode", "fast")
    assert "PSNR" in ran.out
    assert "0 errors" in ran.out
