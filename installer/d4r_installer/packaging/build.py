"""Makes the zip that a player downloads, for the system that it runs on."""

import contextlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import Progress, silent
from d4r_base.version import __version__
from d4r_installer.packaging import contents
from d4r_installer.packaging.archive import add_files, seal, verify_release
from d4r_installer.packaging.audit import audit
from d4r_installer.packaging.bundle import CHECKOUT
from d4r_installer.packaging.freeze import frozen_programs, require_tools
from d4r_installer.packaging.update import POINTER_FORMAT, pointer_name
from d4r_installer.sources.releases.signing import SecretKey
from d4r_installer.sources.releases.suite_manifest import (
    PAYLOAD,
    PRODUCT,
    SuiteManifest,
    Verified,
    manifest_files,
)
from d4r_installer.transaction.content import Digest, from_bytes, hash_file
from d4r_kernels.build import build_sets
from d4r_kernels.targets import Target

SYSTEM = "windows" if sys.platform == "win32" else sys.platform
PLATFORM = f"{SYSTEM}-{sysconfig.get_platform().rpartition('-')[2].replace('amd64', 'x86_64')}"

_MOST_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Recipe:
    """What goes into a release, and who signs it."""

    targets: Sequence[Target]
    kernels: Path | None = None  # prebuilt sets; without them, they are compiled
    payload: Path | None = None
    key: SecretKey | None = None
    channel: str = "stable"
    sequence: int | None = None
    allow_derived_kernels: bool = False
    jobs: int | None = None
    update_url: str = ""


class Built(NamedTuple):
    """A finished zip."""

    path: Path
    sha256: Digest
    release: Verified
    warnings: list[str]


def build_release(recipe: Recipe, out: Path, progress: Progress = silent) -> Built:
    """Write a release into `out`. It gets its name only after it has passed the audit and verification."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,31}", recipe.channel):
        raise UsageError(
            f"{recipe.channel!r} is not a channel's name.",
            id="build.channel",
            remedy="Use up to 32 of a-z, 0-9, . and -.",
        )
    if recipe.update_url and not (
        recipe.key and re.fullmatch(r"https://[^\s?#]+|http://127\.0\.0\.1[:/]\S*", recipe.update_url)
    ):
        raise UsageError(
            "Players' copies take only signed updates, from a folder's HTTPS address.",
            id="build.update-url",
            remedy="Give such an address, and a key.",
        )
    require_tools()
    sequence = _sequence(recipe)
    targets = sorted(set(recipe.targets), key=lambda target: target.name)
    out.mkdir(parents=True, exist_ok=True)
    final = out / f"{PRODUCT}-{__version__}-{PLATFORM}.zip"

    with tempfile.TemporaryDirectory(dir=out, prefix=".building-") as folder:
        scratch = Path(folder)
        # The steps that can refuse the input come before the slow ones.
        warnings: list[str] = []
        files, payload = {}, None
        if recipe.payload:
            files[PAYLOAD], package = contents.payload_zip(recipe.payload, scratch)
            _require_clean(recipe.payload if package.form == "zip" else scratch / PAYLOAD, recipe, progress)
            payload = f"{package.version} ({package.kind.title})"
            warnings += package.notes
            if package.kind.system != SYSTEM:
                warnings.append(f"The payload is for {package.kind.system}, but this zip is for {SYSTEM}.")
        if not recipe.kernels:
            build_sets(targets, scratch / "kernels", recipe.jobs, progress)
        kernels, compiler = contents.kernel_files(recipe.kernels or scratch / "kernels", targets)
        files |= kernels | contents.text_files(SYSTEM == "windows", targets, payload)

        programs = frozen_programs(scratch / final.name, progress)
        manifest = SuiteManifest(
            version=__version__,
            platform=PLATFORM,
            channel=recipe.channel,
            sequence=sequence,
            targets=[target.name for target in targets],
            toolchain=dict(sorted((programs.toolchain | compiler).items())),
            files=programs.files | add_files(programs.archive, files, progress),
            update_url=recipe.update_url,
        )
        described = manifest_files(manifest, recipe.key)
        add_files(programs.archive, {path: from_bytes(data) for path, data in described.items()})
        if recipe.key:
            seal(programs.archive, recipe.key)

        _require_clean(programs.archive, recipe, progress)
        release = verify_release(programs.archive, recipe.key.public if recipe.key else None, progress)
        programs.archive.replace(final)
    digest = hash_file(final)
    final.with_name(f"{final.name}.sha256").write_bytes(f"{digest}  {final.name}\n".encode())
    if recipe.update_url:
        pointer = {"format": POINTER_FORMAT, "sequence": sequence, "file": final.name, "sha256": digest}
        write_atomically(out / pointer_name(manifest), json.dumps(pointer, indent=1).encode())
    return Built(final, digest, release, [*programs.warnings, *warnings])


def _require_clean(archive: Path, recipe: Recipe, progress: Progress) -> None:
    found = audit(archive, allow_derived_kernels=recipe.allow_derived_kernels, progress=progress).objections
    if found:
        lines = [f"  {objection}" for objection in found[:_MOST_SHOWN]]
        if len(found) > _MOST_SHOWN:
            lines.append(f"  and {len(found) - _MOST_SHOWN} more, which `d4r-release audit` lists")
        raise D4rError(
            "\n".join(["The audit refuses this release, so no zip was written:", *lines, ""]),
            id="build.audit",
            remedy="Take those files out, then build again.",
        )


def _sequence(recipe: Recipe) -> int:
    """By default the date of the source, which rises with each release and repeats for the same input."""
    if recipe.sequence is not None:
        return recipe.sequence
    if stated := os.environ.get("SOURCE_DATE_EPOCH"):
        if not stated.isdecimal():
            raise UsageError(
                f"SOURCE_DATE_EPOCH is {stated!r}.",
                id="build.sequence",
                remedy="Set it to a whole number of seconds.",
            )
        return int(stated)
    if (CHECKOUT / ".git").exists():
        with contextlib.suppress(OSError, ValueError):
            command = ["git", "log", "-1", "--format=%ct"]
            return int(subprocess.run(command, cwd=CHECKOUT, capture_output=True).stdout)
    if recipe.key:
        raise UsageError(
            "This copy of d4r-suite has no commit whose date could order its releases, and players refuse a "
            "signed release whose sequence has not risen.",
            id="build.sequence",
            remedy=f"Give a higher one than the last release's, such as --sequence {int(time.time())}.",
        )
    return 0
