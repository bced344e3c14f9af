import dataclasses
import os
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_runtime.network.hipnet import Model, model_bytes, parse_model, read_model
from d4r_runtime.network.synthetic import synthetic_model
from support.errors import refused

PRESETS = st.sampled_from("KM")
SHIFTS = st.tuples(*[st.sampled_from([0, 2, 4, 6])] * 2)


def patched(preset, offset, layout, *values):
    data = bytearray(model_bytes(synthetic_model(preset)))
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


@pytest.mark.parametrize(
    ("preset", "header", "first", "second_offset"),
    [
        ("K", b"D4RKHIP1\x0b\0\0\0\0\0\0\0", (b"dltss_pwin_enc0_layer", 4, 4, 1, 0, 720, 67264), 67984),
        ("M", b"D4RMHIP1\x0a\0\0\0\0\0\0\0", (b"rrlite_enc1_4x4", 2, 2, 1, 0, 656, 71872), 72528),
    ],
)
def test_the_writer_lays_the_file_out_as_upstream_does(preset, header, first, second_offset):
    data = model_bytes(synthetic_model(preset))
    assert data[:16] == header
    assert struct.unpack_from("<32siiIIQQ", data, 16) == (first[0].ljust(32, b"\0"), *first[1:])
    assert struct.unpack_from("<Q", data, 16 + 64 + 48) == (second_offset,)
    assert len(data) % 64 == 16


@settings(max_examples=25)
@given(PRESETS, st.lists(st.tuples(SHIFTS, st.binary(max_size=130)), min_size=11, max_size=11))
def test_a_model_survives_the_file_and_loses_only_what_follows_each_layout(preset, changes):
    pairs = list(zip(synthetic_model(preset).entries, changes, strict=False))
    wanted = Model(preset, tuple(dataclasses.replace(entry, shift=shift) for entry, (shift, _) in pairs))
    longer = [
        dataclasses.replace(entry, shift=shift, blob=entry.blob + tail) for entry, (shift, tail) in pairs
    ]
    assert parse_model(model_bytes(Model(preset, tuple(longer))), "m") == wanted


@settings(max_examples=150)
@given(PRESETS, st.integers(0, 650), st.binary(min_size=1, max_size=6), st.none() | st.integers(0, 4000))
def test_a_damaged_table_gives_a_whole_model_or_a_clear_error(preset, offset, noise, cut):
    data = patched(preset, offset, f"{len(noise)}s", noise)[:cut]
    try:
        model = parse_model(data, "m")
    except D4rError as error:
        outcome = str(error).startswith("m is not a usable model: ")
    else:
        sizes = [[len(entry.blob) for entry in each.entries] for each in (model, synthetic_model(preset))]
        outcome = sizes[0] == sizes[1]
    assert outcome


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("K", 0, "8s", b"PK\3\4"), "does not start as"),
        (("K", 7, "c", b"2"), "its format is 'D4RKHIP2'"),
        (("K", 8, "<I", 2**32 - 1), "lists 4294967295 layers"),
        (("M", 16, "32s", b"../../evil"), "'../../evil' where rrlite_enc1_4x4 belongs"),
        (("K", 16, "32s", b"dltss_pwin_enc1_layer"), "where dltss_pwin_enc0_layer belongs"),
        (("K", 56, "<I", 0), "divisor 0"),
        (("M", 56, "<I", 2), "divisor 2, not 1"),
        (("M", 48, "<i", 3), r"shift \(3, 2\)"),
        (("M", 52, "<i", -2), r"shift \(2, -2\)"),
        (("K", 64, "<Q", 2**64 - 1), "past the end"),
        (("K", 72, "<Q", 67263), "67263 bytes of weights, and needs 67264"),
    ],
)
def test_each_fault_is_named(change, cause):
    with refused("model.damaged", cause):
        parse_model(patched(*change), "m")


@pytest.mark.parametrize(
    ("length", "cause"), [(0, "only 0 bytes"), (100, "inside its layer table"), (-64, "past")]
)
def test_a_truncated_file_is_refused(length, cause):
    with refused("model.damaged", cause):
        parse_model(model_bytes(synthetic_model("K"))[:length], "m")


def test_a_directory_gives_its_file_in_any_letter_case(tmp_path):
    with refused("model.no-network", "with --hip"):
        read_model(tmp_path)
    with refused("model.absent", "does not exist"):
        read_model(tmp_path / "absent")
    (tmp_path / "HipNet.BIN").write_bytes(model_bytes(synthetic_model("M")))
    assert read_model(tmp_path) == synthetic_model("M")


@pytest.mark.skipif(os.name == "nt", reason="needs a FIFO")
def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "hipnet.bin")
    with refused("model.absent", "not an ordinary file"):
        read_model(tmp_path)
