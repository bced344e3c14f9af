"""Turns planned builders into the files and settings that a game gets."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.programs import installed
from d4r_installer.sources.models import products, store
from d4r_installer.sources.models.plan import RR_FOLDER, RR_PYTHON, Builder
from d4r_installer.sources.releases.manifests import RR_TOOLS, read_manifests
from d4r_installer.sources.releases.release import Release
from d4r_installer.sources.workshop import Workshop, log_of, open_workshop, python
from d4r_installer.transaction.content import Content, hash_bytes, hash_content
from d4r_runtime.config import RR_BACKEND
from d4r_runtime.kinds import Role

_RECIPE = ("d4r/tools/", f"{RR_FOLDER}/", "d4r/engine/")
"""With the DLLs and the GPU's kernels, these decide a model's bytes."""

_VALIDATOR = "d4r/tools/models/model_tools.py"
_STEP_LOG_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Models:
    """What the builders made, and a warning for each that failed."""

    files: dict[str, Content] = field(default_factory=dict)  # by path from the package root
    settings: dict[str, str] = field(default_factory=dict)  # for d4r.ini
    failures: list[str] = field(default_factory=list)


def build_models(
    builders: Iterable[Builder],
    release: Release,
    dlls: Mapping[Role, Content],
    cache: Cache,
    progress: Progress = silent,
) -> Models:
    """Each builder's models, from the cache where it has them. A failure is reported, not raised."""
    models = Models()
    for builder in builders:
        try:
            files = _obtain(builder, release, _inputs(builder, release, dlls), cache, progress)
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            cause = error.message if isinstance(error, D4rError) else str(error)
            models.failures.append(
                f"The {builder.product} could not be built: {cause.rstrip('.')}. The log is "
                f"{log_of(builder.name)}. d4r works without them, and the next install tries again."
            )
            continue
        models.files.update({name: replace(file, mode=0o644, mtime=None) for name, file in files.items()})
        if builder.select:
            folder = posixpath.dirname(next(iter(files)))
            models.settings[RR_BACKEND] = "native"
            models.settings["RayReconstruction.ModelDir"] = folder.removeprefix("d4r/")
    return models


def _inputs(builder: Builder, release: Release, dlls: Mapping[Role, Content]) -> dict[str, Content]:
    """What the builder is given, by path from the package root."""
    destinations = release.kind.destinations
    fetched = {destinations[role]: content for role, content in dlls.items()}
    if builder.rr_preset:
        tools = read_manifests(release.read, str(release.source))[RR_TOOLS].digests
        wanted = {name: fetched.get(name) or release.find(name) for name in (*tools, destinations["dlssd"])}
        return {name: content for name, content in wanted.items() if content}
    # Upscaling models are captured from a rendered frame, which takes the whole runtime.
    unneeded = ("optiscaler", (release.proxy or "optiscaler").lower())
    return {
        name: file for name, file in release.files.items() if not name.lower().startswith(unneeded)
    } | fetched


def _obtain(
    builder: Builder, release: Release, inputs: Mapping[str, Content], cache: Cache, progress: Progress
) -> dict[str, Content]:
    key = _key(builder, release, inputs)
    if not builder.rebuild and (cached := store.load(cache, key)):
        return cached
    with open_workshop(cache, builder.name, f"Building the {builder.product}", inputs, progress) as workshop:
        build = _build_rr_model if builder.rr_preset else _build_engine_models
        return store.save(cache, key, build(builder, release, workshop))


def _key(builder: Builder, release: Release, inputs: Mapping[str, Content]) -> str:
    """A release that changes only its runtime, or another GPU's kernels, keeps its models."""
    dlls = (release.kind.destinations["dlss"], release.kind.destinations["dlssd"])
    gpu = builder.target.name if builder.target else ""
    kernels = [
        name for name in inputs if name.startswith(f"{release.kind.kernel_root}/") and f"/{gpu}" in name
    ]
    names = {*kernels, *(name for name in inputs if name.startswith(_RECIPE) or name in dlls)}
    recipe = sorted((name, hash_content(inputs[name])) for name in names)
    return hash_bytes(ascii((builder.script + gpu, builder.arguments, recipe)).encode())[:16]


def _build_rr_model(builder: Builder, release: Release, workshop: Workshop) -> dict[str, Content]:
    """This builder brings a Python of its own."""
    root = workshop.root
    output = root / RR_FOLDER / "recipe" / "build" / builder.name
    places: list[str | Path] = ["--dll", root / release.kind.destinations["dlssd"], "--output", output]
    workshop.run([root / RR_PYTHON, root / builder.script, *builder.arguments, *places, "--reuse"], {})
    return products.rr_model(output, builder.rr_preset or "")


def _build_engine_models(builder: Builder, release: Release, workshop: Workshop) -> dict[str, Content]:
    root = workshop.root
    # A failed build leaves captured weights and a Proton prefix beside its logs. Here they go with the copy.
    steps = root / "model-builds"
    variables = {"D4R_MODEL_LOG_DIR": str(steps)}
    if builder.target:
        variables["D4R_GPU_ARCH"] = builder.target.name
    interpreter = (installed("bash") or "bash") if builder.script.endswith(".sh") else python()
    try:
        workshop.run([interpreter, root / builder.script, *builder.arguments, root / "d4r"], variables)
    finally:
        _keep_logs(steps, workshop.log)
    engine = root / products.ENGINE
    models = sorted(listing.parent for listing in engine.glob(f"*/{products.ENGINE_LISTING}"))
    if not models:
        raise D4rError("The builder made no model.", id="model.none", remedy="Try another release.")
    files = {name: content for model in models for name, content in products.engine_model(model).items()}
    if release.find(_VALIDATOR):
        workshop.run([python(), root / _VALIDATOR, "validate", engine, *(model.name for model in models)], {})
    return files


def _keep_logs(steps: Path, log: Path) -> None:
    """Add the end of each step's log to ours. Deeper folders are a Proton prefix's."""
    with log.open("ab") as kept:
        for step in sorted([*steps.glob("*.log"), *steps.glob("*/*.log"), *steps.glob("*/*/*.log")]):
            kept.write(f"\n> {step.name}\n".encode() + step.read_bytes()[-_STEP_LOG_BYTES:])
