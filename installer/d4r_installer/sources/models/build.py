"""Turns planned builders into files and settings for a second transaction."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, Step, silent
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.models import store
from d4r_installer.sources.models.plan import RR_FOLDER, Builder
from d4r_installer.sources.models.workshop import Workshop, inputs, lay_out
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction.content import Content, hash_content
from d4r_runtime.kinds import Role

_RECIPE = ("d4r/tools/", f"{RR_FOLDER}/", "d4r/engine/", "d4r/kernels/rr-hip/")
"""With the DLLs, these decide a model's bytes. A release that changes only its runtime keeps its models."""


@dataclass(frozen=True, slots=True)
class Models:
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
        log = cache.root / "logs" / f"{builder.name}.log"
        try:
            with cache.reserve("models", progress) as scratch:
                log.unlink(missing_ok=True)
                files = _obtain(
                    builder, release, inputs(builder, release, dlls), cache, scratch, log, progress
                )
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            models.failures.append(_failure(builder, error, log))
            continue
        models.files.update({name: replace(file, mode=0o644, mtime=None) for name, file in files.items()})
        if builder.select:
            folder = next(iter(files)).removeprefix("d4r/").rpartition("/")[0]
            models.settings.update(
                {"RayReconstruction.Backend": "native", "RayReconstruction.ModelDir": folder}
            )
    return models


def _obtain(
    builder: Builder,
    release: Release,
    files: Mapping[str, Content],
    cache: Cache,
    scratch: Path,
    log: Path,
    progress: Progress,
) -> dict[str, Content]:
    key = _key(builder, release, files)
    if not builder.rebuild and (cached := store.load(cache, key)):
        return cached
    label = f"Building the {builder.product}"

    def tick() -> None:
        """No builder says how far it is, so the count of lines in its log shows that it is alive."""
        progress(Step(label, log.read_bytes().count(b"\n"), None))

    log.parent.mkdir(exist_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with log.open("ab", buffering=0) as output:
            tick()
            lay_out(scratch, files)
            return store.save(cache, key, Workshop(scratch, output, tick).build(builder, release))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        progress(Step(label, 1, 1))


def _key(builder: Builder, release: Release, files: Mapping[str, Content]) -> str:
    dlls = (release.kind.destinations["dlss"], release.kind.destinations["dlssd"])
    recipe = sorted(
        (name, hash_content(content))
        for name, content in files.items()
        if name.startswith(_RECIPE) or name in dlls or "-swin-hip/" in name
    )
    return hashlib.sha256(ascii((builder.script, builder.arguments, recipe)).encode()).hexdigest()[:16]


def _failure(builder: Builder, error: Exception, log: Path) -> str:
    output = log.read_text("utf-8", "replace").splitlines() if log.is_file() else []
    said = [line.strip() for line in output if line.strip() and not line.startswith("> ")]
    details = f' Its last words were "{said[-1][:200]}"; see {log}.' if said else ""
    return (
        f"The {builder.product} could not be built: {str(error).rstrip('. ')}.{details} "
        "The install works all the same. To try again, repeat the command with --engine-only."
    )
