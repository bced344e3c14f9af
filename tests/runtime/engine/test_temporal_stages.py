"""The shaders and their NumPy reference: against golden vectors, each other, and what must hold of both."""

import math
import sys
from dataclasses import replace

import numpy as np
import pytest

from d4r_runtime import Engine, Exposure, Frame, GameExposure, open_device
from d4r_runtime.engine.temporal.agreement import EXACT_FILTERING, disagreements, picture_psnr, results
from d4r_runtime.engine.temporal.frames import History
from d4r_runtime.engine.temporal.halves import nearest, truncate
from d4r_runtime.engine.temporal.models import TemporalModel
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.engine.temporal.tables import ENTRIES, FILTER, table_number
from d4r_runtime.engine.temporal.verification import verify_frames
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.network.wiring import TOKENS
from support.errors import refused
from support.needs import reference_data
from support.temporal import (
    fix_controls,
    model_directory,
    noisy_frame,
    scores_against_numpy,
    small_grid,  # noqa: F401
    smooth_tables,
)
from support.vulkan import validated  # noqa: F401

pytestmark = pytest.mark.usefixtures("validated")

both_stages = pytest.mark.parametrize("stages", ["vulkan", "numpy"])
HDR = TemporalModel("seeded", synthetic_model("K"), np.frombuffer(smooth_tables(), FILTER).reshape(16, -1))
LDR = replace(HDR, hdr=False)


@pytest.fixture
def random_controls(monkeypatch, small_grid):  # noqa: F811
    fix_controls(monkeypatch, lambda shape: 2 * np.random.default_rng(1).standard_normal(shape) - 1)


def grey(level, **settings):
    return Frame(
        np.full((128, 128, 4), level, "f2"),
        np.zeros((128, 128), "f4"),
        np.zeros((128, 128, 2), "f2"),
        **settings,
    )


@both_stages
@pytest.mark.parametrize(
    "name", ["hdr-1.5x-exposure-regular-depth", "hdr-2x-highlights", "hdr-3x-reset", "ldr-1x-display-motion"]
)
def test_the_golden_vectors_are_met(name, stages, monkeypatch):
    vector = dict(np.load(reference_data("engine-vectors") / f"{name}.npz"))
    settings = ("jitter", "motion_scale", "motion_offset", "reset", "regular_depth", "display_motion")
    frame = Frame(
        *(vector[plane] for plane in ("colour", "depth", "motion")),
        exposure=Exposure(*vector["E_rho_N"].tolist()),
        **{key: vector[key].tolist() for key in settings},
    )
    tables = np.zeros((16, 2048), FILTER)
    tables[vector["table_number"]] = vector["table"].view(FILTER)
    fix_controls(monkeypatch, lambda _: vector["network_output"])
    model = replace(HDR, tables=tables, hdr=not vector["ldr"])
    with Engine(model, *vector["output_size"].tolist(), stages=stages) as engine:
        engine.frames, engine.stages.history = 1, History(vector["HC"], vector["HL"], vector["HF"])
        picture = engine.render(frame)
        found = results(engine.stages.network.read(TOKENS), picture, engine.stages.history)
    history = History(vector["want_HC"], vector["want_HL"], vector["want_HF"])
    assert not disagreements(
        found, results(vector["want_tokens"], vector["want_picture"], history), EXACT_FILTERING
    )


SEQUENCES = {
    "a changing size": [
        noisy_frame(n, size) for n, size in enumerate([(87, 86), (259, 257), (1, 1), (173, 200)])
    ],
    "ties between texels": [
        noisy_frame(n, (87, 257), jitter=jitter) for n, jitter in enumerate([(0, 0), (-1 / 6, 0.5)])
    ],
    "the most texels under a workgroup": [
        noisy_frame(n, (259, 257), jitter=jitter)
        for n, jitter in enumerate([(0, 0), (-0.5, -1.5), (0.5, 0.49)])
    ],
    "both conventions": [
        noisy_frame(0, regular_depth=True),
        noisy_frame(1, regular_depth=True, motion_scale=(-3, 0.5), motion_offset=(0.2, -0.1)),
        noisy_frame(2, motion_size=(259, 257), display_motion=True),
    ],
    "each exposure": [
        noisy_frame(0, exposure=GameExposure(pre_exposure=2, scale=0.5)),
        noisy_frame(1, exposure=GameExposure(1.2003, pre_exposure=0.5)),
        noisy_frame(2, exposure=GameExposure()),
        noisy_frame(3, exposure=Exposure(0.3, 1.5, 2)),
    ],
}


@pytest.mark.usefixtures("random_controls")
@pytest.mark.parametrize(
    ("sequence", "model"), [*((name, HDR) for name in SEQUENCES), ("both conventions", LDR)], ids=str
)
def test_the_shaders_match_the_reference_frame_by_frame(sequence, model):
    with Engine(model, 259, 257) as engine:
        assert not any(list(verify_frames(engine, SEQUENCES[sequence], EXACT_FILTERING)))


@pytest.mark.usefixtures("random_controls")
@both_stages
def test_origins_select_the_frame_and_nothing_around_it_is_read(stages):
    def placed(plane, x, y):
        margins = [(y, 9), (x, 4)] + [(0, 0)] * (plane.ndim - 2)
        return np.pad(plane, margins, constant_values=1000)

    with (
        Engine(HDR, 256, 256, stages=stages) as plain,
        Engine(HDR, 256, 256, stages=stages, texture_size=(300, 290)) as offset,
    ):
        for frame in (noisy_frame(seed, exposure=GameExposure()) for seed in range(2)):
            origins = {"colour": (160, 3), "depth": (1, 140), "motion": (7, 20)}
            moved = replace(
                frame,
                render=(128, 128),
                output_origin=(31, 17),
                **{name: placed(getattr(frame, name), *origin) for name, origin in origins.items()},
                **{f"{name}_origin": origin for name, origin in origins.items()},
            )
            assert np.array_equal(offset.render(moved), plain.render(frame))


@pytest.mark.usefixtures("random_controls")
@both_stages
def test_exposure_is_measured_every_other_frame_and_on_a_reset_or_is_the_games(stages):
    metered = 0.18 / 0.82
    steps = [
        (grey(2, exposure=GameExposure()), metered / 2, 1),
        (grey(8, exposure=GameExposure()), metered / 2, 1),
        (grey(8, exposure=GameExposure(pre_exposure=2, scale=3)), 3 * metered / 8, 0.5),
        (grey(1, exposure=GameExposure(), reset=True), metered, 1),
        (grey(1, exposure=GameExposure(4, pre_exposure=8)), 0.5, 4 / metered),
        (grey(1, exposure=GameExposure(0)), 1, 0.25),
        (grey(1, exposure=GameExposure(math.nan)), 1, 1),
    ]
    with Engine(HDR, 256, 256, stages=stages) as engine:
        for frame, value, ratio in steps:
            engine.render(frame)
            assert (engine.exposure.value, engine.exposure.ratio) == pytest.approx((value, ratio), rel=2e-3)


@pytest.mark.usefixtures("small_grid")
@both_stages
@pytest.mark.parametrize("model", [HDR, LDR], ids=["hdr", "ldr"])
def test_values_that_are_not_finite_never_stay_in_the_history(stages, model, monkeypatch):
    random = np.random.default_rng(0)

    def spoiled(values, extremes=(65504, -65504)):
        poison = random.choice([np.nan, np.inf, -np.inf, *extremes], values.shape)
        return np.where(random.random(values.shape) < 0.01, poison, values).astype(values.dtype)

    fix_controls(monkeypatch, lambda shape: spoiled(random.standard_normal(shape)))
    frame = noisy_frame(0, exposure=GameExposure())
    bad = replace(
        frame, colour=spoiled(frame.colour), depth=spoiled(frame.depth), motion=spoiled(frame.motion)
    )
    with Engine(model, 256, 256, stages=stages) as engine:
        engine.render(bad)
        assert all(np.isfinite(image).all() for image in engine.stages.history)
        engine.stages.history = History(*(spoiled(image, ()) for image in engine.stages.history))
        for each in (bad, frame):
            picture = engine.render(each)
            assert all(np.isfinite(image).all() for image in engine.stages.history)
            assert np.isfinite(engine.stages.network.read(TOKENS)).all()
    assert np.isfinite(picture).all()


@pytest.mark.usefixtures("random_controls")
@both_stages
def test_a_reset_forgets_all_that_came_before(stages):
    with Engine(HDR, 256, 256, stages=stages) as engine:
        first, _, again, later = (engine.render(noisy_frame(n % 2, reset=n == 2)) for n in (0, 1, 2, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, later)


@pytest.mark.usefixtures("small_grid")
def test_frames_add_up_to_more_detail_unless_the_jitter_or_the_motion_is_turned_round(monkeypatch):
    fix_controls(monkeypatch, lambda shape: np.full(shape, -1))
    truth = (
        generated_frame(11, (1024, 1024))
        .colour.reshape(256, 4, 256, 4, 4)
        .mean((1, 3), dtype="f4")
        .astype("f2")
    )
    frames = [generated_frame(number, (128, 128)) for number in range(12)]

    round_filter = np.zeros((1, ENTRIES), FILTER)
    round_filter["along"], round_filter["across"], round_filter["gain"] = -8, -8, 1

    def score(change):
        with Engine(replace(HDR, tables=round_filter), 256, 256) as engine:
            *_, last = (engine.render(change(frame)) for frame in frames)
        return picture_psnr(last.clip(0, 1), truth.clip(0, 1))

    right = score(lambda frame: frame)
    assert right > score(lambda frame: replace(frame, reset=True)) + 1
    assert right > score(lambda frame: replace(frame, jitter=tuple(-np.array(frame.jitter)))) + 0.5
    assert right > score(lambda frame: replace(frame, motion=-frame.motion)) + 1


@pytest.mark.usefixtures("small_grid")
@pytest.mark.parametrize("target", ["gfx1101", "gfx1201"])
def test_a_players_directory_gives_the_numpy_paths_pictures_on_the_simulator(target, tmp_path):
    with open_device("sim", target) as device:
        assert min(scores_against_numpy(model_directory(tmp_path), device)) > 50


@pytest.mark.usefixtures("random_controls")
def test_a_frame_creates_nothing_even_at_a_new_size():
    called = set()
    with Engine(HDR, 256, 256) as engine:
        sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
        try:
            engine.render(noisy_frame(0))
            engine.render(noisy_frame(1, (200, 99), exposure=GameExposure()))
        finally:
            sys.setprofile(None)
    assert "vkQueueSubmit" in called
    assert not [name for name in called if name.startswith(("vkCreate", "vkAllocate", "vkMap"))]


@pytest.mark.parametrize(
    ("render", "table"), [(1000, 4), (770, 8), (667, 10), (580, 12), (528, 14), (100, 14)]
)
def test_the_ratio_picks_the_table_unless_there_is_only_one(render, table):
    assert table_number((render, render), (1000, 1000), HDR.tables) == table
    assert table_number((render, render), (1000, 1000), HDR.tables[:1]) == 0


@np.errstate(all="ignore")
def test_the_quick_rounding_is_numpys_own():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[1:] + halves[:-1]) / 2, np.float32(65520))
    edges = np.concatenate(
        [halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e30, np.inf, np.nan]]
    )
    values = np.concatenate([edges, -edges], dtype=np.float32)
    assert np.array_equal(nearest(values), values.astype(np.float16), equal_nan=True)


def test_wide_values_are_cut_toward_zero_and_stay_finite():
    wide = np.float32([1.0009, -1.0009, 1e9, -1e9, 1e-9, np.inf, 0.5])
    assert truncate(wide).tolist() == [1, -1, 65504, -65504, 0, np.inf, 0.5]


@pytest.mark.usefixtures("random_controls")
def test_a_frame_that_cannot_be_right_is_refused_and_changes_nothing():
    frame = noisy_frame(0)
    cases = [
        ("frame.plane", replace(frame, colour=frame.colour[..., :3])),
        ("frame.plane", replace(frame, depth=frame.depth.astype(int))),
        ("frame.plane", replace(frame, motion=frame.motion[:100])),
        ("frame.plane", replace(frame, display_motion=True)),
        ("frame.plane", replace(frame, output_origin=(1, 0))),
        ("frame.size", noisy_frame(0, (257, 128))),
        ("frame.number", replace(frame, jitter=(0, math.nan))),
        ("frame.number", replace(frame, exposure=Exposure(0))),
    ]
    with Engine(HDR, 256, 256, stages="numpy") as engine:
        for id, bad in cases:
            with refused(id):
                engine.render(bad)
    assert engine.frames == 0
    with refused("engine.closed"):
        engine.render(frame)
