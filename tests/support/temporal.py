"""Models, frames and captures for the temporal engine, made from d4r's formats and not by our writers."""

import hashlib
import json
import struct

import numpy as np
import pytest

from d4r_runtime.engine.temporal import engine
from d4r_runtime.engine.temporal.agreement import picture_psnr
from d4r_runtime.engine.temporal.frames import Frame
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.network.wiring import OUTPUT, TOKENS
from support.trees import write_tree


def smooth_tables():
    """16 tables, whose filters turn and narrow gently with the controls and differ by class and ratio."""
    table, kind, first, second = np.mgrid[:16, :8, :16, :16].reshape(4, -1)
    along, across = -2 - first / 4 - table / 8, -3 - second / 4 - kind / 8
    halves = [
        along,
        across,
        (first - second) / 8,
        (first - 8) / 9,
        0 * kind,
        0.9 - kind / 40,
        kind / 40,
        0 * kind,
    ]
    entries = np.stack(halves, -1).astype("<f2").view("<u2")
    entries[:, 4] = second >= 12
    return entries.tobytes()


def model_directory(folder, variant="hdr", changed=None):
    """As d4r builds one, with seeded weights. A file that `changed` maps to None is left out."""
    files = {
        "hipnet.bin": model_bytes(synthetic_model("K")),
        "lut.bin": smooth_tables(),
        "weights.bin": bytes(64),
        "offsets.bin": struct.pack("<8s2I", b"D4RK0002", 11, 64).ljust(4768, b"\0"),
        "direct_origins.bin": b"D4RO0003",
        "input_k.spv": b"not ours to read",
        "hip/dltss_pwin_enc0_layer.hsaco": b"for the GPU that built it",
    }
    card = {"format": "d4r-k", "version": 2, "layers": 11, "variant": variant, "numerics": "folded-gains"}
    card["sha256"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    files |= {"model.json": json.dumps(card).encode()} | (changed or {})
    return write_tree(folder, {name: data for name, data in files.items() if data is not None})


def scores_against_numpy(directory, device, accuracy=False):
    """In dB, of three frames through the shaders and `device`. NumPy starts each from their state."""
    scores = []
    with (
        engine.Engine(directory, 256, 256, device=device, accuracy=accuracy) as ours,
        engine.Engine(directory, 256, 256, stages="numpy", accuracy=accuracy) as reference,
    ):
        for frame in (generated_frame(number, (128, 128)) for number in range(3)):
            reference.stages.history = ours.stages.history
            scores.append(picture_psnr(ours.render(frame), reference.render(frame)))
    return scores


def noisy_frame(seed, render=(128, 128), motion_size=None, **settings):
    """Patches of colour, depth and motion, with edges between them."""
    random = np.random.default_rng(seed)

    def patches(size, channels):
        coarse = random.random((size[1] // 6 + 1, size[0] // 6 + 1, channels))
        return coarse.repeat(6, 0).repeat(6, 1)[: size[1], : size[0]]

    colour = (patches(render, 4) * random.uniform(0.4, 0.6, (render[1], render[0], 1))).astype("f2")
    motion = (3 * patches(motion_size or render, 2) - 1.5).astype("f2")
    jitter = tuple(random.uniform(-0.5, 0.5, 2).tolist())
    return Frame(colour, patches(render, 1)[..., 0].astype("f4"), motion, **{"jitter": jitter} | settings)


def write_capture(folder, frames, first=1, flags=0x4B, output=(256, 256), **lines):
    """As the shim writes it. The default flags: HDR, render-size motion, inverted depth, auto exposure."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, first):
        render = frame.colour.shape[1::-1]
        parameters = {
            "jitter": frame.jitter,
            "mv_scale": (1, 1),
            "sharpness": (0,),
            "pre_exposure": (1,),
            "exposure_scale": (1,),
            "frame_time": (16.6,),
            "reset": (int(frame.reset),),
            "invert": (0, 0),
            "render": render,
            **{f"{plane}_base": (0, 0) for plane in ("color", "depth", "mv", "output")},
            "has_exposure": (0,),
            "exposure_size": (0, 0),
            "create": (*render, *output, 2, flags, 0, 11),
        } | lines
        text = "".join(f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in parameters.items())
        (folder / f"frame-{number:06}-params.txt").write_text(text)
        for name, plane in (
            ("color.rgba16f", frame.colour),
            ("depth.r32f", frame.depth),
            ("motion.rg16f", frame.motion),
        ):
            plane.tofile(folder / f"frame-{number:06}-{name}")
    return folder


def fix_controls(monkeypatch, controls):
    """In place of the NumPy network: `controls` maps the output's shape to its values."""

    def run_network(model, plan, tokens, *_):
        return {TOKENS: tokens, OUTPUT: np.asarray(controls(plan.output.shape), np.float16)}

    monkeypatch.setattr("d4r_runtime.network.cpu_network.run_network", run_network)


@pytest.fixture
def small_grid(monkeypatch):
    """Only the tokens that cover the picture. K's own grid has 16 times as many at 256 x 256."""

    def make_plan(model, *size):
        return plan_for_grid(model, *(-(-side // 128) * 32 for side in size))

    monkeypatch.setattr(engine, "make_plan", make_plan)
