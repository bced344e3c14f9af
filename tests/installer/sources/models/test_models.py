"""The release's own builders, played by stand-ins."""

import contextlib
import json
import os
import re
import time
from pathlib import Path

import psutil
import pytest

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.sources import workshop
from d4r_installer.sources.models import products, store
from d4r_installer.sources.models.build import build_models
from d4r_installer.sources.models.plan import (
    ModelOptions,
    model_paths,
    plan_models,
    runnable,
)
from d4r_installer.sources.releases.release import open_release
from d4r_installer.transaction import from_bytes
from d4r_kernels.targets import TARGETS
from support.errors import refused
from support.packages import make_package
from support.trees import read_tree, write_tree
from support.vendor import DLLS, sha256

posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
once = pytest.mark.skipif(os.name == "nt", reason="the same on every system, and slow under Wine")
RR_MODELS, SR_MODELS = {"rr-d", "rr-e", "rr-f"}, {"k", "k-ldr", "m", "m-ldr", "l", "l-ldr"}


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Gives the arguments of each run of a builder so far."""
    (tmp_path / "runs").touch()
    monkeypatch.setenv("STAND_IN_RUNS", str(tmp_path / "runs"))
    return lambda: [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]


@pytest.fixture
def build(tmp_path, cache):
    def build(kind="WN", dlls=DLLS, progress=lambda step: None, package=(), gpu="gfx1101", **options):
        path = make_package(
            tmp_path / "r.zip", kind, **{"builders": True, "targets": ["gfx1101"], **dict(package)}
        )
        with open_release(path) as release:
            contents = {role: from_bytes(data) for role, data in dlls.items()}
            return build_models(
                plan_models(release, ModelOptions(**options), TARGETS[gpu]),
                release,
                contents,
                cache,
                progress,
            )

    return build


def names(models):
    return {path.split("/")[2] for path in models.files}


def contents(models):
    return {path: content.read() for path, content in models.files.items()}


@pytest.mark.parametrize("kind", [pytest.param("L", marks=posix), pytest.param("A", marks=posix), "WN"])
def test_engine_models_are_built_in_a_scratch_copy_and_cached(build, runs, cache, kind):
    steps = []
    models = build(kind, progress=steps.append)
    assert (names(models), models.settings, models.failures) == (RR_MODELS | SR_MODELS, {}, [])
    assert all(Path(run[place]).is_relative_to(cache.root) for run in runs() for place in (0, -1))
    assert not any((cache.root / "partial").iterdir())
    assert "building k-ldr" in workshop.log_of("engine-sr").read_text()
    assert steps[-1].done == steps[-1].total
    assert contents(build(kind, package={"version": "0.1.6"})) == contents(models)
    assert len(runs()) == 2


@posix
def test_whatever_decides_a_models_bytes_builds_it_again(build, runs, cache):
    first = contents(build("L"))
    assert contents(build("L", exact=True)) != first
    assert contents(build("L", dlls=DLLS | {"dlss": b"newer"})) != first
    assert contents(build("L", package={"files": {"d4r/tools/models/new.py": b""}})) == first
    assert contents(build("L", rebuild=True)) == first
    assert len(runs()) == 10
    for weights in cache.root.glob("models/*/d4r/engine/k/weights.bin"):
        weights.write_bytes(b"damaged")
    assert contents(build("L")) == first
    assert len(runs()) == 11


@once
def test_models_are_cached_by_the_gpu_and_by_its_kernels_alone(build, runs):
    def with_kernel(folder):
        return build(package={"files": {f"d4r/kernels/{folder}/new.hsaco": b""}})

    first = contents(build())
    assert contents(with_kernel("gfx1100")) == first
    assert len(runs()) == 2
    assert contents(build(gpu="gfx1100")) != first
    for count, folder in enumerate(("accuracy/gfx1101", "gfx1101-swin-hip", "rr-hip/gfx1101"), 3):
        with_kernel(folder)
        assert len(runs()) == 2 * count


def test_the_store_deletes_only_its_own_entries_those_of_version_0_1_0_included(cache, monkeypatch):
    def entry(key):
        index = json.dumps({"products": {"d4r/engine/k/model.json": sha256(b"{}")}}).encode()
        return {f"models/{key}/index-1.json": index, f"models/{key}/d4r/engine/k/model.json": b"{}"}

    players = {f"models/{name}/mine.blend": b"mine" for name in ("x", "car", "c" * 16, "b" * 16)}
    players |= entry("b" * 16) | {"logs/engine-sr.log": b"mine"}
    write_tree(cache.root, players | entry("a" * 16))
    assert store.load(cache, "a" * 16)["d4r/engine/k/model.json"].read() == b"{}"
    monkeypatch.setattr(store, "MAX_KEPT", 1)
    for key in ("1" * 16, "2" * 16):
        store.save(cache, key, {"d4r/engine/k/model.json": from_bytes(b"[]")})
    assert players.items() <= read_tree(cache.root).items()
    assert sorted(os.listdir(cache.root / "models")) == sorted(["2" * 16, "b" * 16, "c" * 16, "car", "x"])


def test_rdna2_gets_only_the_models_that_it_can_run(build):
    assert names(build(gpu="gfx1030")) == {"k", "k-ldr"}


@posix
def test_a_builder_that_cannot_run_here_is_known_before_anything_runs(tmp_path, home, monkeypatch):
    def judge(gpu="gfx1101"):
        with open_release(make_package(tmp_path / "r.zip", "L", builders=True)) as release:
            ready, warnings = runnable(plan_models(release, ModelOptions(), TARGETS.get(gpu)))
        return [builder.name for builder in ready], " ".join(warnings)

    monkeypatch.delenv("D4R_PROTON", raising=False)
    assert judge()[0] == ["engine-rr"]
    assert "needs a Proton" in judge()[1]
    write_tree(home, {".steam/root/compatibilitytools.d/GE-Proton11-3/proton": b""})
    assert judge() == (["engine-rr", "engine-sr"], "")
    assert "no supported Radeon" in judge(gpu=None)[1]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert judge()[1].count("needs bash") == 2


def test_a_builder_gets_numpy_zstd_and_an_interpreter_that_starts_again(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_LIKE_THE_REAL_ONE", "1")
    assert build("WN" if os.name == "nt" else "L", gpu="gfx1030").failures == []


def test_a_failed_build_keeps_its_steps_logs_and_none_of_the_weights_that_it_captured(
    build, cache, home, monkeypatch
):
    monkeypatch.setenv("STAND_IN_FAULT", "fail")
    build(gpu="gfx1030")
    assert "the step's own words" in workshop.log_of("engine-sr").read_text()
    assert [*home.rglob("weights.bin"), *cache.root.rglob("weights.bin")] == []


def test_a_machine_that_cannot_render_still_gets_the_other_models(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "no-proton")
    models = build()
    assert names(models) == RR_MODELS
    [failure] = models.failures
    assert re.search(r'upscaling models .*exit code 1.*"no Proton found".*engine-sr\.log', failure)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("fail", 'said "the stand-in gave up"'),
        ("nothing", "made no model"),
        ("corrupt", "listed hash"),
        ("invalid", "model_tools.py"),
    ],
)
def test_a_failed_build_is_reported_and_leaves_nothing(build, cache, monkeypatch, fault, cause):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    models = build()
    assert not models.files
    assert [cause in failure for failure in models.failures] == [True, True]
    assert not list(cache.root.rglob("weights.bin"))


def test_the_time_limit_stops_a_builder(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "hang")
    monkeypatch.setattr(workshop, "TIME_LIMIT", 0.01)
    assert "stopped after 0.01 seconds" in build().failures[0]


@pytest.mark.parametrize("interruption", [Cancelled("Stopped."), KeyboardInterrupt()])
def test_cancelling_ends_a_step_that_has_its_own_process_group(build, cache, monkeypatch, interruption):
    steps = []

    def cancel_once_started(step):
        said = workshop.log_of("engine-rr").read_text().split()
        if step.total is None and said[-2:-1] == ["child"]:
            steps.append(psutil.Process(int(said[-1])))
            raise interruption

    monkeypatch.setenv("STAND_IN_FAULT", "hang")
    with pytest.raises(type(interruption)):
        build(progress=cancel_once_started)
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while steps[0].is_running() and steps[0].status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@posix
@pytest.mark.parametrize("enable", [False, True])
def test_the_rr_model_gets_a_versioned_name_and_can_be_selected(build, enable):
    models = build("WH", rr_preset="e", enable_rr=enable)
    [name] = names(models)
    files = {path.rpartition("/")[2]: data for path, data in contents(models).items()}
    marker = json.loads(files.pop("d4r-private-rr.json"))
    assert name == f"rr-e-{marker['cacheSha256'][:12]}"
    assert marker["products"] == {product: sha256(data) for product, data in files.items()}
    selection = {"RayReconstruction.Backend": "native", "RayReconstruction.ModelDir": f"engine/{name}"}
    assert models.settings == (selection if enable else {})
    assert model_paths([*models.files, "d4r/engine/k/README.txt", "d4r/d4r.ini"]) == set(models.files)


@posix
def test_a_bad_rr_model_is_not_selected(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "corrupt")
    models = build("WH", rr_preset="D", enable_rr=True)
    assert (models.files, models.settings) == ({}, {})
    assert "enc0.args does not have its listed hash" in models.failures[0]


def test_an_altered_tool_is_never_run(build, runs):
    tamper = {"d4r/model-tools/recipe/engine/rr/native_kernels.txt": b"altered"}
    assert "does not have the hash" in build("WH", package={"tamper": tamper}, rr_preset="D").failures[0]
    assert not runs()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("D4RR0001", "D4RR0002", "does not start"),
        ("preset 4", "preset 5", "preset 4"),
        ("gfx11", "gfx12", "arithmetic gfx11"),
        ("stage dec4", "stage dec3", "12 stages"),
        ("hkpn a 1 b", "hkpn a", "12 stages"),
        ("hkpn a 1 b", "hkpn a 1 c", "needs c"),
    ],
)
def test_an_rr_description_must_be_whole(old, new, cause):
    stages = "enc0 enc1 enc2 enc3 enc4 enc5 dec0 dec1 dec2 dec3 dec4 hkpn"
    text = "D4RR0001\r\npreset 4\r\narithmetic gfx11\r\n" + "".join(
        f"stage {s} a 1 b\r\n" for s in stages.split()
    )
    products.check_rr_description(text.encode(), {"a": "", "b": ""}, "D")
    with refused("model.unsound", cause):
        products.check_rr_description(text.replace(old, new).encode(), {"a": "", "b": ""}, "D")


@pytest.mark.parametrize(
    ("listed", "id", "cause"),
    [
        ({"model.json": sha256(b"")}, "model.unsound", "does not list"),
        (
            {"weights.bin": sha256(b""), "model.json": sha256(b""), "../x": sha256(b"")},
            "path.unsafe",
            "leads out",
        ),
        (
            {"weights.bin": sha256(b""), "model.json": sha256(b""), "gone": sha256(b"")},
            "model.unsound",
            "missing",
        ),
        ({"model.json": 1}, "model.unsound", "not a list"),
    ],
)
def test_an_engine_models_list_must_equal_its_folder(tmp_path, listed, id, cause):
    for name, text in {"model.json": "", "weights.bin": "", "files.sha256.json": json.dumps(listed)}.items():
        (tmp_path / name).write_text(text)
    with refused(id, cause):
        products.engine_model(tmp_path)


@pytest.mark.parametrize(
    ("kind", "package", "options"),
    [("L", {}, {"engine": False}), ("L", {"builders": False}, {}), ("WH", {}, {})],
)
def test_nothing_runs_unless_it_is_wanted_and_there(build, cache, kind, package, options):
    assert not build(kind, package=package, **options).files
    assert not cache.root.exists()


@pytest.mark.parametrize(
    ("kind", "package", "options", "error"),
    [
        ("WH", {}, {"enable_rr": True}, "model.no-preset"),
        ("WH", {}, {"rr_preset": "F"}, "model.unknown-preset"),
        ("WH", {}, {"rr_preset": "D", "engine": False}, "model.contradiction"),
        ("WN", {}, {"exact": True}, "model.no-exact"),
        ("L", {}, {"rr_preset": "D"}, "model.other-package"),
        ("WH", {"builders": False}, {"rr_preset": "D"}, "model.no-tools"),
        ("WH", {"targets": ["gfx1101", "gfx1201"]}, {"rr_preset": "D"}, "model.other-gpu"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(build, kind, package, options, error):
    with pytest.raises(D4rError) as refusal:
        build(kind, package=package, **options)
    assert refusal.value.id == error
