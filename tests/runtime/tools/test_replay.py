"""`d4r-run replay`, and the other tools that run the whole engine."""

import json
import os
import tracemalloc
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from d4r_runtime import D4rError, Engine, Exposure, GameExposure
from d4r_runtime.engine.temporal import parameters
from d4r_runtime.engine.temporal.frame_lists import write_frame_list
from d4r_runtime.engine.temporal.models import default_model
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.tools.engines import read_sequence
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.selftest import check_engine
from support.temporal import fix_controls, model_directory, noisy_frame, small_grid, write_capture  # noqa: F401
from support.trees import write_tree
from support.vulkan import need_vulkan

pytestmark = pytest.mark.usefixtures("small_grid")

FRAMES = [noisy_frame(seed) for seed in range(2)]


@pytest.fixture
def replay(d4r_run):
    """From a folder with the frame list `in` and the capture `capture`."""
    need_vulkan()
    write_frame_list(Path("in"), (256, 256), FRAMES)
    write_capture(Path("capture"), FRAMES)
    return lambda words, code=0: d4r_run("replay", *words.split(), "--json", code=code).json


def raw(path):
    return np.fromfile(path, "<f2").reshape(256, 256, 4)


def edit_list(**changes):
    listed = json.loads(Path("in/frames.json").read_text())
    listed["frames"][-1] |= changes
    Path("in/frames.json").write_text(json.dumps(listed))


def described(sequence):
    return [(frame.number, repr(frame.settings), frame.planes) for frame in sequence.frames]


def test_a_frame_list_gives_the_engines_pictures_as_raw_frames_or_as_png(replay):
    edit_list(color_exposure=0.5, history_exposure_ratio=0.5, sharpness=1, motion_scale=[1, -1])
    last = replace(FRAMES[1], exposure=Exposure(0.5, 0.5), sharpness=1, motion_scale=(1, -1))
    reply = replay("in/frames.json -o out --format raw")
    assert (reply["frames"], reply["engine"], reply["backend"]) == (2, "vulkan", "cpu")
    assert reply["model"] == default_model(hdr=True).name
    with Engine(None, 256, 256) as engine:
        for number, frame in enumerate((FRAMES[0], last)):
            assert np.array_equal(raw(f"out/frame-00000{number}.rgba16f"), engine.render(frame))
    with Image.open(replay("in -o out")["files"][1]) as shown:
        exposed = 0.5 * raw("out/frame-000001.rgba16f")[..., :3].astype(float).clip(0, 2)
        assert np.abs(np.asarray(shown) / 255 - exposed ** (1 / 2.2)).mean() < 0.01


def test_wide_planes_give_the_same_pictures(replay):
    replay("in -o narrow --format raw")
    for name in ("in/color-000001", "in/motion-000001"):
        (np.fromfile(name, "<f2") * np.float32(1.0004)).tofile(name)
    edit_list(bits=32)
    assert replay("in -o wide --against narrow")["psnr"] == [None, None]


def test_against_scores_each_frame_of_a_capture_under_its_own_number(replay):
    write_capture(Path("late"), FRAMES, first=12, flags=0xA)
    reply = replay("late -o dump --format raw")
    assert [Path(path).name for path in reply["files"]] == ["frame-000012.rgba16f", "frame-000013.rgba16f"]
    assert "starts at frame 12" in reply["notes"][0]
    (raw("dump/frame-000013.rgba16f") - np.float16(0.1)).tofile("dump/frame-000013.rgba16f")
    assert replay("late -o out --against dump")["psnr"] == [None, pytest.approx(20, abs=0.05)]


def test_a_captures_flags_and_arguments_become_the_frames_settings(tmp_path):
    def second(flags, **lines):
        frames = [
            noisy_frame(0, motion_size=None if flags & 2 else (256, 256), jitter=(n / 4, -n / 8))
            for n in (1, 2)
        ]
        sequence = read_sequence(write_capture(tmp_path, frames, flags=flags, **lines))
        return sequence, sequence.frames[1].read()

    sequence, frame = second(0x4B, mv_scale=(-128, 64), pre_exposure=(0,), exposure_scale=(2,))
    assert (sequence.hdr, frame.regular_depth, frame.display_motion) == (True, False, False)
    assert (frame.motion_scale, frame.motion_offset, frame.exposure) == (
        (-256, 128),
        (0, 0),
        GameExposure(None, 1, 2),
    )
    sequence, frame = second(0x4, mv_scale=(2, -1))
    assert (sequence.hdr, frame.regular_depth, frame.display_motion) == (False, True, True)
    assert (frame.motion_scale, frame.motion_offset) == ((2, -1), (0.125, 0.125))
    for number in (1, 2):
        np.float32([1.5 * number, 9]).tofile(tmp_path / f"frame-00000{number}-exposure.r32f")
    assert second(0x3, has_exposure=(1,), exposure_size=(2, 1))[1].exposure == GameExposure(3)
    assert second(0x43, has_exposure=(1,))[1].exposure == GameExposure()
    sequence, frame = second(0xB, render=(100, 90), color_base=(3, 4), output_base=(8, 0))
    assert (frame.render, frame.colour_origin, frame.colour.shape) == ((100, 90), (3, 4), (128, 128, 4))
    assert sequence.texture_size == (264, 256)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_again_by_windows_read_the_same(replay, encoding):
    before = [described(read_sequence(Path(name))) for name in ("in", "capture")]
    listed = Path("in/frames.json").read_text().replace('"color-', '".\\\\color-').replace("128", "128.0")
    Path("in/frames.json").write_text(listed.replace('"jitter"', '"Jitter"'), encoding, newline="\r\n")
    for path in Path("capture").glob("*.txt"):
        path.write_text(path.read_text().upper().replace(" ", " \t") + "\n", encoding, newline="\r\n")
    assert [described(read_sequence(Path(name))) for name in ("in", "capture")] == before


def test_a_mistyped_setting_is_named(replay):
    edit_list(jiter=[0.1, 0.2])
    assert 'Did you mean "jitter"?' in read_sequence(Path("in")).notes[0]


def cut(name):
    return lambda: os.truncate(name, 100)


def rewrite(name, old, new):
    return lambda: Path(name).write_text(Path(name).read_text().replace(old, new))


PARAMS = "capture/frame-000002-params.txt"
BAD_INPUT = [
    ("nowhere", lambda: None, "sequence.absent", "nowhere"),
    ("in", lambda: os.remove("in/depth-000001"), "sequence.plane", "depth-000001"),
    ("in", cut("in/motion-000001"), "sequence.plane", "motion-000001"),
    ("in", cut("in/frames.json"), "sequence.invalid", "frames.json"),
    ("in", lambda: edit_list(render=[257, 128]), "frame.size", "frames.json, frame 1"),
    ("in", lambda: edit_list(jitter=[float("nan"), 0]), "frame.number", "frames.json, frame 1"),
    ("in", lambda: edit_list(reset="false"), "sequence.invalid", '"reset"'),
    ("in", rewrite("in/frames.json", "256", "255"), "frame.size", "frames.json"),
    ("in --against capture", lambda: None, "sequence.plane", "frame-000000.rgba16f"),
    ("capture", lambda: write_capture(Path("capture"), FRAMES, first=4), "sequence.gap", "frame-000003"),
    ("capture", lambda: os.remove(PARAMS), "sequence.plane", "frame-000002-params.txt"),
    ("capture", cut("capture/frame-000002-color.rgba16f"), "sequence.plane", "frame-000002-color"),
    ("capture", rewrite(PARAMS, ".", ","), "sequence.invalid", "frame-000002-params.txt"),
    ("capture", rewrite(PARAMS, "256 256", "512 512"), "sequence.changed", "frame-000002-params.txt"),
    ("capture --model k", lambda: model_directory(Path("k"), "ldr"), "model.variant", "engine/k"),
    *(
        ("in --model k", lambda changed=changed: model_directory(Path("k"), changed=changed), id, named)
        for changed, id, named in [
            ({"lut.bin": bytes(1000)}, "model.damaged", "lut.bin has 1000 bytes"),
            ({"lut.bin": bytes(32768)}, "model.damaged", "lut.bin is not the file"),
            ({"hipnet.bin": None}, "model.incomplete", "--hip"),
            ({"model.json": b"[]"}, "model.damaged", "model.json"),
            ({"hipnet.bin": None, "offsets.bin": b"D4RL0002"}, "model.preset", "preset L"),
            ({"hipnet.bin": model_bytes(synthetic_model("M"))}, "model.preset", "preset M"),
        ]
    ),
]


@pytest.mark.parametrize(("words", "spoil", "id", "named"), BAD_INPUT, ids=[row[3] for row in BAD_INPUT])
def test_bad_input_is_named_before_the_first_frame(replay, words, spoil, id, named):
    spoil()
    reply = replay(f"{words} -o out", 1)
    assert (reply["error_id"], named in reply["error"]) == (id, True), reply
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("words", "name", "advice"),
    [
        ("in", "in/color-000001", '"bits"'),
        ("capture", "capture/frame-000002-color.rgba16f", "frame list"),
        ("in --against dump", "dump/frame-000000.rgba16f", "output size"),
    ],
)
def test_a_whole_plane_of_another_size_gets_advice_that_suits_its_source(replay, words, name, advice):
    write_tree(Path(), {name: bytes(130 * 128 * 16)})
    reply = replay(f"{words} -o out", 1)
    assert (reply["error_id"], advice in reply["remedy"]) == ("sequence.plane", True), reply


@settings(max_examples=150)
@given(
    st.sampled_from(["in/frames.json", PARAMS]),
    st.integers(0, 400),
    st.text('0123456789-.e"[]{},:nx \n\0', max_size=12),
)
def test_a_damaged_description_gives_frames_or_a_clear_error(replay, name, offset, noise):
    path = Path(name)
    whole = path.read_text()
    path.write_text(whole[:offset] + noise + whole[offset + 2 :])
    try:
        outcome = all(frame.read().colour.size for frame in read_sequence(path).frames)
    except D4rError as error:
        outcome = path.parent.name in error.message and error.remedy
    path.write_text(whole)
    assert outcome


@pytest.mark.parametrize(("form", "suffix"), [("raw", "rgba16f"), ("png", "png")])
def test_only_our_own_results_are_replaced(replay, form, suffix):
    words, result = f"in -o out --format {form}", Path(f"out/frame-000001.{suffix}")
    replay(words)
    replay(words)
    Image.new("RGB", (4, 4)).save(result, "PNG")
    theirs = result.read_bytes()
    assert replay(words, 1)["error_id"] == "output.foreign"
    assert result.read_bytes() == theirs
    replay(f"{words} --overwrite")
    assert result.read_bytes() != theirs


def test_no_flag_lets_a_run_write_over_its_input(replay):
    os.rename("in/color-000001", "in/frame-000000.rgba16f")
    edit_list(color="frame-000000.rgba16f")
    assert replay("in -o in --format raw --overwrite", 2)["error_id"] == "output.is-input"
    replay("in -o dump --format raw")
    assert replay("in -o dump --format raw --against dump", 2)["error_id"] == "output.is-input"


def test_the_games_model_runs_by_default_and_an_unusable_one_is_passed_over(replay, tmp_path):
    game = write_tree(tmp_path / "game", {"d4r/d4r.ini": b""})
    hdr, ldr = model_directory(game / "d4r/engine/k"), model_directory(game / "d4r/engine/K-LDR", "ldr")
    write_capture(Path("ldr"), FRAMES[:1], flags=0xA)
    assert replay(f"capture -o out --game {game}")["model"] == str(hdr)
    assert replay(f"ldr -o out --game {game}")["model"] == str(ldr)
    (game / "d4r/d4r.ini").write_text("[Engine]\nModelDir = mine\n")
    model_directory(game / "d4r/mine", changed={"hipnet.bin": None})
    reply = replay(f"capture -o out --game {game}")
    assert reply["model"] == default_model(hdr=True).name
    assert "holds no hipnet.bin" in reply["notes"][0]


def test_a_long_sequence_takes_no_more_memory_than_a_short_one(replay, monkeypatch):
    fix_controls(monkeypatch, np.zeros)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)

    def peak(count):
        listed = json.loads(Path("in/frames.json").read_text())
        Path("in/frames.json").write_text(json.dumps(listed | {"frames": listed["frames"][:1] * count}))
        tracemalloc.start()
        replay("in -o out --format raw")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(3) + (1 << 20) > peak(24)


def test_compare_tells_what_accuracy_mode_costs_and_changes(replay, d4r_run):
    model_directory(Path("k"))
    reply = d4r_run("compare", "in", "--backend", "sim", "--model", "k", "--accuracy", "--json").json
    assert [reply[side]["mode"] for side in ("first", "second")] == ["fast", "accuracy"]
    assert 0 < reply["second"]["network_ms"] < reply["second"]["frame_ms"]
    assert (reply["frames"], reply["psnr"]) == (2, min(reply["frame_psnr"]))
    assert 40 < reply["psnr"] < 100


def test_the_reference_follows_accuracy_mode_too(replay):
    replay("in -o fast --format raw --backend cpu")
    _, second = replay("in -o exact --format raw --backend cpu --accuracy --against fast")["psnr"]
    assert 40 < second < 120


def test_bench_times_a_whole_frame_by_stage(replay, d4r_run):
    reply = d4r_run("bench", "--whole-frame", "--repeats", 1, "--json").json
    stages = [reply[f"{stage}_ms"]["median"] for stage in ("exposure", "input", "network", "output")]
    assert 0 < min(stages) < sum(stages) <= reply["frame_ms"]["median"]


def test_the_self_test_runs_the_games_model_and_names_a_wrong_stage(tmp_path, monkeypatch):
    need_vulkan()
    game = write_tree(tmp_path / "game", {"d4r/d4r.ini": b""})
    model, fields = model_directory(game / "d4r/engine/k"), asdict(Options(game=str(game)))
    assert check_engine(fields) == {"engine": {"model": str(model), "frames": 2, "notes": []}, "findings": []}
    right = parameters.output_block
    monkeypatch.setattr(
        parameters, "output_block", lambda frame, *rest: right(replace(frame, jitter=(0, 0)), *rest)
    )
    [finding] = check_engine(fields)["findings"]
    assert "output stage is wrong in frame 0" in finding
