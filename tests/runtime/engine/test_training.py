"""The training script and the benchmarks' PyTorch peer, against the NumPy reference."""

import importlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from d4r_runtime.engine.still import stages
from d4r_runtime.engine.still.models import read_open_model
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.reference import run_network
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model
from d4r_runtime.network.tolerance import distance
from d4r_runtime.network.wiring import OUTPUT
from support.needs import need

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def _torch():
    need(find_spec("torch"), "PyTorch")


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module


@pytest.mark.parametrize(("preset", "allowed"), [("K", 0.003), ("M", 0.07)])
def test_the_peer_computes_the_references_network(load, preset, allowed):
    peer, model = load("benchmarks.torch_peer"), synthetic_model(preset)
    plan = plan_for_grid(model, 64, 32)
    tokens = synthetic_buffer(plan.tokens)
    output = peer.make_peer(model, plan, tokens, load("torch").device("cpu"), compiled=False)()
    expected = run_network(model, plan, tokens, 0, "fast")[OUTPUT]
    assert distance(expected, peer.as_buffer(plan, output)).overall < allowed


def test_exported_weights_compute_what_was_trained(load):
    torch = load("torch")
    cpu = torch.device("cpu")
    parameters = load("training.parameters").Parameters(cpu, 0)
    parameters.vector.data += 0.02 * torch.randn(
        len(parameters.vector), generator=torch.Generator().manual_seed(0)
    )
    plan = plan_for_grid(parameters.model(), 32, 32)
    frame = np.random.default_rng(0).integers(100, 140, (64, 64, 3), np.uint8)
    tokens = stages.features(torch.from_numpy(frame) / 255, torch).flatten(0, 1)[None]
    trained = load("training.torch_network").Network(plan.phases[5], cpu)(
        parameters.tensors(torch.float32), tokens
    )
    exported = run_network(parameters.model(), plan, stages.front(frame, plan.tokens), 5)[OUTPUT]
    assert distance(exported, trained.detach().half().view(32, 32, 40).numpy()).overall < 0.005


def test_training_on_the_cpu_follows_its_seed(load, tmp_path):
    training = load("training.train")

    def train(name, steps):
        small = ["--steps", str(steps), "--frames", "2", "--side", "1", "--out", str(tmp_path / name)]
        training.train(training.arguments().parse_args(small))
        return read_open_model(tmp_path / name)

    assert train("first", 2) == train("again", 2) != train("untrained", 1)
