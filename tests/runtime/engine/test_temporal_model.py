"""The temporal model that we ship, as files and at the ends of its range."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from d4r_base.errors import D4rError
from d4r_runtime import Engine
from d4r_runtime.engine import TEMPORAL_MODEL
from d4r_runtime.engine.temporal.models import default_model, read_temporal_model
from d4r_runtime.network.formats import load
from support.temporal import noisy_frame, small_grid, smooth_tables  # noqa: F401


def test_both_variants_share_the_weights_and_a_table_for_every_ratio():
    hdr, ldr = default_model(hdr=True), default_model(hdr=False)
    assert (hdr.hdr, ldr.hdr) == (True, False)
    assert hdr.network == ldr.network
    assert len({table.tobytes() for table in ldr.tables[4::2]}) == 6
    assert np.abs(hdr.tables["slope"]).max() <= 1


def test_the_ldr_card_is_refused_under_another_models_files(tmp_path):
    shutil.copytree(TEMPORAL_MODEL, tmp_path, dirs_exist_ok=True)
    assert not read_temporal_model(tmp_path / "ldr/model.json").hdr
    (tmp_path / "lut.bin").write_bytes(smooth_tables())
    with pytest.raises(D4rError) as refusal:
        read_temporal_model(tmp_path / "ldr")
    assert refusal.value.id == "model.damaged"


@pytest.mark.usefixtures("small_grid")
@pytest.mark.parametrize(("hdr", "white"), [(True, 5000), (False, 1)])
def test_harsh_frames_stay_far_inside_f16(hdr, white):
    frame = noisy_frame(0, (64, 64))
    noise = np.random.default_rng(0).integers(0, 2, (2, 64, 64, 1)).repeat(4, -1)
    with Engine(default_model(hdr), 128, 128, stages="numpy") as engine:
        for colour in (0 * noise[0], 0 * noise[0] + 1, 0 * noise[0], *noise, 1 - noise[1]):
            picture = engine.render(replace(frame, colour=(white * colour).astype("f2")))
            network = engine.stages.network
            lengths = [
                np.linalg.norm(load(network.read(name)), axis=-1).max() for name in network.plan.intermediates
            ]
            assert np.isfinite(picture).all()
            assert np.max(lengths) < 128  # a layer sums a token's squares in f16, which overflows at 256
