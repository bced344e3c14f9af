import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from d4r_runtime.engine import OPEN_MODEL
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.pictures import Picture
from d4r_runtime.engine.still import stages
from d4r_runtime.engine.still.enlarging import bicubic, upscale_picture
from d4r_runtime.engine.still.models import CARD, read_open_model, write_open_model
from d4r_runtime.engine.still.scene import draw_scene
from d4r_runtime.engine.still.upscalers import NumpyUpscaler
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.network.formats import decode
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.reference import run_network
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.network.wiring import OUTPUT, TOKENS
from support.commands import run_program
from support.errors import refused
from support.needs import need

ROOT = Path(__file__).parents[3]
MODEL = read_open_model()
PLAN = plan_for_grid(MODEL, 32, 32)
ROWS, COLUMNS = np.mgrid[:64, :64][..., None]


def test_the_interpolation_keeps_averages_and_is_exact_for_quartics():
    x, y = np.mgrid[:24, :32][..., None] / 20
    truth = x**4 - 2 * x * y**3 + y
    frame = stages.group(truth).mean(-1, keepdims=True)
    doubled = stages.interpolate(frame)
    np.testing.assert_allclose(doubled[4:-4, 4:-4], truth[4:-4, 4:-4], atol=1e-12)
    np.testing.assert_allclose(stages.group(doubled).mean(-1, keepdims=True), frame, atol=1e-12)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (3, 200, 77)])
def test_a_flat_frame_stays_exactly_flat(colour):
    frame = np.full((64, 64, 3), colour, np.uint8)
    output = run_network(MODEL, PLAN, stages.front(frame, PLAN.tokens), 0, "accuracy")[OUTPUT]
    assert np.isfinite(output).all()
    assert (stages.back(frame, output) == colour).all()


@pytest.mark.parametrize(
    "pattern",
    [(ROWS + COLUMNS) % 2, COLUMNS % 2, ROWS // 2 % 2, np.random.default_rng(0).integers(0, 2, (64, 64, 3))],
    ids=["checks", "columns", "bands", "noise"],
)
def test_the_harshest_frames_stay_far_inside_f16(pattern):
    frame = np.broadcast_to(255 * pattern, (64, 64, 3)).astype(np.uint8)
    buffers = run_network(MODEL, PLAN, stages.front(frame, PLAN.tokens))
    for name in buffers.keys() - {TOKENS, OUTPUT}:
        lengths = np.linalg.norm(decode(buffers[name]), axis=-1)
        assert 1 / 32 < lengths.min() <= lengths.max() < 64, name  # their squares must fit f16


def test_it_beats_bicubic_in_all_eight_phases():
    truth = draw_scene(640, 360).crop((0, 0, 256, 128))
    small = truth.reduce(2)

    def error(picture):
        return np.mean(np.square(np.asarray(picture, float) - np.asarray(truth)))

    with NumpyUpscaler(Runner(MODEL), *small.size, plan_for_grid(MODEL, 64, 32)) as upscaler:
        errors = [error(upscale_picture(upscaler, Picture(np.asarray(small))).pixels) for _ in range(8)]
    assert len(set(errors)) > 1
    assert 10 * np.log10(error(bicubic(small)) / max(errors)) > 1.5


@pytest.mark.parametrize("flags", ["--backend cpu", pytest.param("--backend sim", marks=pytest.mark.slow)])
def test_it_gains_1_5_db_on_photographs(flags):
    need(find_spec("skimage"), "scikit-image, for its photographs")
    table = run_program(sys.executable, "-m", "training.evaluate", *flags.split(), cwd=ROOT).out
    gains = {row.split()[1]: float(row.split()[-2]) for row in table.splitlines()[4:]}
    assert len(gains) == 14
    assert gains["mean"] >= 1.5
    assert min(gains.values()) > 0.5


@pytest.mark.gpu
def test_a_thousand_changing_frames_are_right_and_leak_nothing(monkeypatch):
    monkeypatch.delenv("D4R_SYSFS")
    backend = "hip" if detect_gpus().target else "cuda"
    result = run_program(sys.executable, ROOT / "benchmarks/engine_frames.py", "--backend", backend).json
    print(result)
    assert (result["frames"], result["wrong"], result["stale_control_caught"]) == (1008, 0, True)
    growth = result["growth"]
    assert growth["files"] == 0
    assert growth["host_kib"] < 1024
    assert growth.get("gpu_mib", 0) <= 0


def test_a_model_that_was_trained_again_is_read(tmp_path):
    write_open_model(tmp_path, synthetic_model("K"), {"seed": 1})
    assert read_open_model(tmp_path) == read_open_model(tmp_path / "hipnet.bin") == synthetic_model("K")


@pytest.mark.parametrize(
    ("name", "content", "id", "cause"),
    [
        (CARD, b"[1]", "model.damaged", "not a model card"),
        (CARD, b"\xff{", "model.damaged", "not a model card"),
        (CARD, json.dumps({"version": 2}).encode(), "model.version", "has version 2"),
        ("hipnet.bin", model_bytes(synthetic_model("K")), "model.damaged", "another model's"),
        ("hipnet.bin", model_bytes(synthetic_model("M")), "model.temporal", "not an open model"),
    ],
    ids=["list", "binary", "newer", "other weights", "M"],
)
def test_a_card_that_does_not_vouch_for_the_weights_is_refused(tmp_path, name, content, id, cause):
    shutil.copytree(OPEN_MODEL, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with refused(id, cause):
        read_open_model(tmp_path)
