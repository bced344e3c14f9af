"""The temporal model that we ship, and the renderer, twin and trainer that made it."""

import importlib
import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from d4r_runtime import Engine
from d4r_runtime.engine.temporal.frames import History, Layout, completed
from d4r_runtime.engine.temporal.models import default_model, read_temporal_model
from d4r_runtime.engine.temporal.reference.geometry import bilinear
from d4r_runtime.engine.temporal.reference.input import input_stage
from d4r_runtime.engine.temporal.reference.output import output_stage
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.reference import run_network
from d4r_runtime.network.tolerance import distance
from d4r_runtime.network.wiring import OUTPUT
from support.needs import need
from support.temporal import small_grid  # noqa: F401

pytestmark = pytest.mark.slow

SIZE = (128, 128)
SHOTS = ({"seed": 2, "exposure": 2}, {"seed": 9, "ratio": 1.5, "ldr": True}, {"seed": 12, "ratio": 3})


@pytest.fixture(scope="module")
def load():
    need(find_spec("torch"), "PyTorch")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3])
        yield importlib.import_module


@pytest.fixture(scope="module")
def torch(load):
    return load("torch")


@pytest.fixture(scope="module")
def twin(load):
    return load("training.temporal.twin")


@pytest.fixture(scope="module")
def filters(load):
    return load("training.temporal.filters")


@pytest.fixture(scope="module")
def shots(load):
    return [load("training.temporal.sequences").Shot(**shot) for shot in SHOTS]


@pytest.fixture(scope="module")
def sequence(load, torch, shots):
    """Four frames of all the shots at once."""
    studio = load("training.temporal.sequences").Studio(shots, SIZE, 1, torch.device("cpu"), 0)
    return [studio.inputs(studio.views(torch.arange(len(shots)), time)) for time in torch.arange(4)]


@pytest.fixture(scope="module")
def films(load, shots):
    return load("benchmarks.temporal_model").film(shots, SIZE, frames=10, scored=2, textures=2)


@pytest.fixture
def settings(torch, filters):
    """Random controls for each frame, and random coefficients for the tables."""
    generator, coefficients = torch.Generator().manual_seed(0), filters.initial_coefficients()
    controls = torch.randn(4, len(SHOTS), 32, 32, 40, generator=generator)
    controls[..., 9::10] = 2 * controls[..., 9::10] - 3
    return controls.half().float(), coefficients + 0.1 * torch.randn(coefficients.shape, generator=generator)


def first_shot(frames):
    return frames._make(image[:1] for image in frames)


def test_the_twin_computes_the_references_stages(torch, twin, filters, sequence, settings):
    tables, state = filters.tables(settings[1]), twin.empty_state(len(SHOTS), SIZE, torch.device("cpu"))
    for frames, controls in zip(sequence, settings[0], strict=True):
        frames = frames._replace(colour=frames.colour.half().float(), motion=frames.motion.half().float())
        before = twin.State(*(image.half().float() for image in state))
        tokens = twin.input_stage(frames, before)
        pictures, state = twin.output_stage(frames, before, controls, tables)
        for index, shot in enumerate(SHOTS):
            layout = Layout(SIZE, (32, 32), SIZE, hdr="ldr" not in shot)
            frame = completed(frames.for_engine(index), layout)
            given = frame, frame.exposure, History(*(image[index].half().numpy() for image in before))
            picture, history = output_stage(
                *given, controls[index].half().numpy(), filters.tabulate(tables), layout
            )
            expected = (input_stage(*given, layout), picture[..., :3], *history)
            for found, wanted in zip((tokens, pictures, *state), expected, strict=True):
                assert np.isclose(found[index].numpy(), wanted, rtol=3e-3, atol=2e-3).mean() > 0.998


@pytest.mark.parametrize(
    ("channels", "step", "allowed"),
    [([9], 0.005, 0.02), ([3, 7], 0.005, 0.02), ([0, 1], 0.2, 0.25), ([], 0.001, 0.05)],
    ids=["gate", "feature", "cell", "tables"],
)
def test_the_twins_gradients_predict_a_small_step(
    torch, twin, filters, sequence, settings, channels, step, allowed
):
    def loss(controls, coefficients):
        tables, state = filters.tables(coefficients), twin.empty_state(1, SIZE, torch.device("cpu"))
        for frames, chosen in zip(map(first_shot, sequence[:3]), controls[:3, :1], strict=True):
            features = twin.input_stage(frames, state)[..., 2::4]
            picture, state = twin.output_stage(frames, state, chosen, tables)
        return picture.double().square().sum() + features.double().square().sum()

    controls, coefficients = (part.requires_grad_() for part in settings)
    by_controls, by_coefficients = torch.autograd.grad(loss(*settings), settings)
    moved = step * by_controls.sign() * torch.isin(torch.arange(40) % 10, torch.tensor(channels))
    changed = step * by_coefficients.sign() * (not channels)
    rise = loss(controls + moved, coefficients + changed) - loss(controls - moved, coefficients - changed)
    predicted = (by_controls * moved).sum() + (by_coefficients * changed).sum()
    assert rise.item() / 2 == pytest.approx(predicted.item(), rel=allowed)
    assert predicted > 0


def test_any_coefficients_give_tables_that_the_shaders_can_run(torch, filters, settings):
    tables = filters.tabulate(filters.tables(50 * settings[1]))
    assert np.abs(tables["slope"]).max() <= 1
    assert all(np.isfinite(tables[name]).all() for name in tables.dtype.names)
    assert max(tables["along"].max(), tables["across"].max()) < 0


def test_rendered_jitter_and_motion_have_the_engines_signs(load, films):
    enlarge = load("benchmarks.temporal_model").enlarge
    film = films[0]
    *_, earlier, frame = film.frames

    def error(picture):
        return np.abs(picture - film.truths[-1].numpy())[8:-8, 8:-8, :3].mean()

    def carried(sign):
        motion = enlarge(replace(frame, colour=frame.motion), SIZE)
        return bilinear(enlarge(earlier, SIZE).astype("f2"), np.indices(SIZE).T + 0.5 + 2 * sign * motion)

    turned = replace(frame, jitter=tuple(-np.array(frame.jitter)))
    assert error(enlarge(frame, SIZE)) < 0.9 * error(enlarge(turned, SIZE))
    assert error(carried(1)) < 0.6 * min(error(carried(0)), error(carried(-1)))


def test_the_exported_model_computes_what_was_trained(load, torch, twin, sequence):
    cpu = torch.device("cpu")
    upscaler = load("training.temporal.upscaler").Upscaler(1, cpu, 0)
    upscaler.parameters.tensors(torch.float32)[-1]["bh"].detach().zero_()
    frames = first_shot(sequence[1])
    state, model = twin.empty_state(1, SIZE, cpu), upscaler.model().network
    plan = plan_for_grid(model, 32, 32)
    trained = upscaler.controls(load("training.torch_network").Network(plan.phases[0], cpu), frames, state)
    exported = run_network(model, plan, twin.input_stage(frames, state)[0].half().numpy())[OUTPUT]
    assert distance(exported, trained[0].detach().half().numpy()).overall < 0.01


def test_training_goes_on_from_its_checkpoint(load, monkeypatch, tmp_path):
    train = load("training.temporal.train")
    for name, value in {"_RATIOS": (2,), "_FRAMES": 6, "_SCORED": 2}.items():
        monkeypatch.setattr(f"training.temporal.validation.{name}", value)
    small = ["--out", str(tmp_path), "--tile", "128", "--side", "1", "--groups", "1", "--textures", "1"]

    def run(seed):
        train.train(train.arguments().parse_args([*small, "--seed", seed, "--seconds", "0"]))
        tensors = load("torch").load(tmp_path / train.CHECKPOINT)["parameters"]
        return tensors[0], json.loads((tmp_path / "model.json").read_text())["training"]["steps"]

    (first, one), (second, two) = run("0"), run("1")
    assert (one, two) == (1, 2)
    assert 0 < (second - first).abs().max() < 0.01  # another seed's own weights would be far away
    assert not read_temporal_model(tmp_path / "ldr").hdr


@pytest.mark.usefixtures("small_grid")
def test_our_model_beats_the_fixed_controls(load, films):
    fixed = load("training.temporal.upscaler").fixed_controls()
    for film in films:
        scores = []
        for model in (default_model(hdr=not film.ldr), replace(fixed, hdr=not film.ldr)):
            with Engine(model, *SIZE) as engine:
                scores.append(film.score(map(engine.render, film.frames)))
        ours, theirs = scores
        assert ours.picture > theirs.picture + 0.7
        assert ours.steadiness > theirs.steadiness
