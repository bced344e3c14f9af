import numpy as np
import pytest

from d4r_runtime.network.formats import from_e4m3, quantise, to_e4m3
from d4r_runtime.network.layers import LAYERS
from d4r_runtime.network.layouts import blob_size, offsets
from d4r_runtime.network.synthetic import synthetic_blob
from d4r_runtime.network.weights import pack, shapes, unpack
from support.layers import EVERY_LAYER


def test_blobs_have_upstreams_sizes():
    k = [67264, 148608, 165056, 378624, 625024, 805376, 592896, 379136, 165376, 148992, 69472]
    assert [blob_size(layer) for layer in LAYERS["K"].values()] == k
    assert [blob_size(layer) for layer in LAYERS["M"].values()] == [71872, 163584, 184320, 164096, 72192]


@pytest.mark.parametrize(
    ("preset", "name", "some"),
    [
        ("K", "enc0", {"be": 0, "We": 64, "g1": 1088, "T": 13440, "W2": 42560, "bm": 67136}),
        ("K", "dec0", {"bx": 16384, "Wo": 45440, "b2": 49600, "bh": 66304, "Wh": 66400}),
        ("M", "dec2", {"g1": 49920, "Wv": 53184, "bo": 89024, "b1": 92480, "b2": 95616}),
    ],
)
def test_tensors_start_at_upstreams_offsets(preset, name, some):
    assert some.items() <= offsets(LAYERS[preset][name]).items()


@pytest.mark.parametrize(
    ("preset", "name", "tensor", "element", "byte"),
    [
        ("K", "enc1", "W1", (27, 21), 49664 + 512 * 5 + 64 * 5 + 16 + 4 + 2),
        ("K", "enc2", "T", (1, 9, 18), 24704 + 8192 + 512 * 4 + 64 + 16 + 4),
        ("K", "enc4", "bm", (40,), 624640 + 2 * 48),
        ("M", "enc1", "g1", (2,), 2 * 16),
        ("M", "enc1", "Wq", (53, 2), 128 + 512 * 3 + 16 + 4 + 1),
        ("M", "enc1", "Wm", (33, 6), 47104 + 512 * 9 + 64 * 2 + 1),
    ],
)
def test_an_element_lands_in_its_tile(preset, name, tensor, element, byte):
    layer = LAYERS[preset][name]
    weights = {key: np.zeros(shape) for key, shape in shapes(layer).items()}
    weights[tensor][element] = 1.125  # both of its f16 bytes are non-zero
    assert np.flatnonzero(np.frombuffer(pack(layer, weights), np.uint8))[0] == byte


@pytest.mark.parametrize("layer", EVERY_LAYER)
def test_no_two_weights_share_a_byte(layer):
    weights = unpack(layer, synthetic_blob(layer))
    blobs = [np.frombuffer(pack(layer, weights, filler), np.uint8) for filler in (0, 1)]
    is_e4m3 = {name: layer.preset == "M" and name.startswith("W") for name in weights}
    assert np.sum(blobs[0] == blobs[1]) == sum(
        w.size * (1 if is_e4m3[name] else 2) for name, w in weights.items()
    )
    assert all(
        np.array_equal(again, weights[name]) for name, again in unpack(layer, blobs[1].tobytes()).items()
    )


def test_a_tensor_of_another_shape_is_not_broadcast():
    layer = LAYERS["K"]["enc1"]
    with pytest.raises(ValueError, match="needs g1 as"):
        pack(layer, unpack(layer, synthetic_blob(layer)) | {"g1": np.ones(1)})


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (448, 0x7E),
        (1e9, 0x7E),
        (-np.inf, 0xFE),
        (-0.0, 0x80),
        (2**-9, 0x01),
        (2**-10, 0x00),
        (1.0625, 0x38),
        (1.1875, 0x3A),
        (1.0626, 0x38),  # f16 makes it a tie first
        (6.28125, 0x4D),
    ],
)
def test_e4m3_saturates_and_rounds_through_f16_to_even(value, code):
    assert to_e4m3(np.array([value])).item() == code


def test_every_e4m3_value_is_its_own_nearest():
    values = from_e4m3(np.arange(256, dtype=np.uint8))
    assert np.flatnonzero(np.isnan(values)).tolist() == [0x7F, 0xFF]
    assert np.array_equal(quantise(values), values, equal_nan=True)
