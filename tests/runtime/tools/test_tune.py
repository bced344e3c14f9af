import json
from dataclasses import replace

import pytest

from d4r_kernels.build import compile_unit
from d4r_kernels.units import Unit, default_tiling, tilings
from d4r_runtime.network import tuning
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.synthetic import synthetic_case
from d4r_runtime.network.tuning import MAX_ENTRIES, Trial, recall, remember, try_variant, tuning_file
from d4r_runtime.network.verification import Build
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import open_session
from d4r_runtime.tools.workload import choose_workload
from support.errors import refused
from support.simulator import GFX1101
from support.trees import write_tree

TUNE = ("tune", "--backend", "sim", "--preset", "M", "--size", "32x32", "--layers", "ENC1")
OPTIONS = Options(backend="sim", preset="M", size=(32, 32))
OFFERED = tilings("M", "enc1", GFX1101)
UNUSUAL = next(tiling for tiling in OFFERED if tiling != default_tiling("M", "enc1", GFX1101))


def enc1_in_use(options):
    with open_session(options) as session:
        return session.kernels("M", choose_workload(options, False).plan)["rrlite_enc1_4x4"]


def enc1(tiling=None):
    return compile_unit(Unit("M", "enc1", GFX1101, "fast", tiling=tiling))


def test_every_variant_is_timed_and_the_fastest_is_kept(d4r_run):
    found = d4r_run(*TUNE, "--json").json["layers"]["enc1"]
    times = {name: variant["microseconds"] for name, variant in found["variants"].items()}
    assert list(times) == list(map(str, OFFERED))
    assert found["fastest"] == min(times, key=times.get)


def test_later_runs_of_that_size_use_the_fastest_variant_that_is_right(d4r_run, monkeypatch):
    def trial(_case, _device, code, *_):
        return {enc1(UNUSUAL): Trial(5.0), enc1(): Trial(None, "wrong result")}.get(code, Trial(9.0))

    monkeypatch.setattr("d4r_runtime.tools.tune.try_variant", trial)
    out = d4r_run(*TUNE).out
    assert f"enc1: keeps {UNUSUAL}" in out
    assert "rejected: wrong result" in out
    assert enc1_in_use(OPTIONS) == enc1(UNUSUAL)
    assert enc1_in_use(replace(OPTIONS, size=(64, 32))) == enc1()
    assert enc1_in_use(replace(OPTIONS, untuned=True)) == enc1()
    monkeypatch.setattr(tuning, "source_digest", lambda: "other source")
    assert enc1_in_use(OPTIONS) == enc1()


def test_a_variant_outside_its_mode_s_tolerance_is_rejected(simulated):
    case = synthetic_case(LAYERS["M"]["enc1"], BlockTiling(8, 8, 0, 0))
    assert try_variant(case, simulated, enc1(), Build("fast"), 1).microseconds > 0
    assert try_variant(case, simulated, enc1(), Build("accuracy"), 1).rejection.startswith("wrong result")


def test_with_no_right_variant_tune_fails(d4r_run, monkeypatch):
    monkeypatch.setattr("d4r_runtime.tools.tune.try_variant", lambda *_: Trial(None, "wrong result"))
    assert "NO VARIANT IS RIGHT" in d4r_run(*TUNE, code=1).out


def test_without_the_compiler_tune_says_so(d4r_run, monkeypatch):
    monkeypatch.setattr("d4r_runtime.tools.tune.compiler_available", lambda: False)
    assert "needs the kernel compiler" in d4r_run(*TUNE, code=1).err


def test_the_cache_is_bounded_and_drops_what_was_written_longest_ago():
    for key in (*range(MAX_ENTRIES), 0, "one more"):
        remember(str(key), {"enc1": UNUSUAL})
    assert len(json.loads(tuning_file().read_text())["entries"]) == MAX_ENTRIES
    assert [bool(recall(key, "M", GFX1101)) for key in ("0", "1", "2", "one more")] == [
        True,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"version": 1, "entries": {"key": 3}}',
        b'{"version": 1, "entries": {"key": {"enc1": "9x9", "x": "1x1"}}}',
    ],
    ids=range(6),
)
def test_a_damaged_cache_is_an_empty_one(content):
    write_tree(tuning_file().parent, {tuning_file().name: content})
    assert recall("key", "M", GFX1101) == {}
    remember("key", {"enc1": UNUSUAL})
    assert recall("key", "M", GFX1101) == {"enc1": UNUSUAL}


def test_a_newer_cache_is_refused_and_kept():
    write_tree(tuning_file().parent, {tuning_file().name: b'{"version": 2}'})
    with refused("format.newer"):
        remember("key", {})
    assert tuning_file().read_bytes() == b'{"version": 2}'
