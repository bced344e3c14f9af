"""Makes sure, before any change, that the game will find kernels for its GPU."""

import os
import re
from functools import partial

from d4r_base.errors import D4rError
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.releases.release import Release
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import TARGETS, Target, target_named
from d4r_runtime.config import kernel_choice
from d4r_runtime.game import Install
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.gpu.selection import KernelRoot, KernelSetMissing, select_kernels


def choose_gpu(site: Site, options: Options, draft: Draft) -> Target | None:
    detection = detect_gpus()
    draft.warnings += detection.notes
    draft.warnings += [override.message for override in environment_warnings(detection.gpus, os.environ)]
    target = target_named(options.gfx) if options.gfx else detection.target_after(site.record.target)
    if target and (options.gfx or target != detection.target):
        how = "from --gfx" if options.gfx else "as in the last install"
        draft.summary.append(f"GPU: {target.name} ({target.products}), {how}")
    else:
        draft.summary.append(f"GPU: {detection.describe()}")
    return target


def check_release_kernels(site: Site, target: Target | None, ini: bytes, draft: Draft) -> None:
    """A missing set is a warning where the game can translate instead, and a refusal where it cannot."""
    kind, release = site.kind, site.release
    if not kind:
        return
    if not target:
        draft.warnings.append(
            "No supported Radeon was found, so no kernel set was selected. --gfx names one."
        )
        if release:
            _refuse_mislabelled(release)
        return
    choice = kernel_choice(ini, kind.dialect)
    if choice.root or not choice.enabled:
        return  # the player has turned the release's kernels off
    root = _root_in(site, release) if release else Install(site.game.folder, site.root, kind).kernel_root()
    try:
        draft.summary.append(
            f"Kernels: {select_kernels(root, target, choice.prefer_accuracy, choice.native_fp8)}"
        )
    except KernelSetMissing as missing:
        if not kind.translates:
            raise
        draft.warnings.append(
            f"{missing} Until then the game translates NVIDIA's kernels, which is much slower."
        )
    converter = f"d4r/pixel_convert_{target.name}.hsaco"
    if release and (data := release.read(converter)):
        _refuse_other_target(release, converter, data, target)


def _root_in(site: Site, release: Release) -> KernelRoot:
    folder = release.kind.kernel_root
    readers = {path: partial(_read, release, f"{folder}/{path}") for path in release.under(folder)}
    return KernelRoot(release.source / folder, readers, "release", site.kind)


def _read(release: Release, path: str) -> bytes:
    return release.read(path) or b""


def _refuse_mislabelled(release: Release) -> None:
    """With no GPU to select for, each object must at least be what its folder says."""
    for path, content in release.files.items():
        named = re.search(r"[/_](gfx1\d{3})\b.*\.hsaco$", path.lower())
        if named and named[1] in TARGETS:
            _refuse_other_target(release, path, next(content.chunks(), b""), TARGETS[named[1]])


def _refuse_other_target(release: Release, path: str, start: bytes, target: Target) -> None:
    code = read_code_object(start, f"{path} in {release.source}")
    if code.target != target:
        raise D4rError(
            f"{code.name} is built for {code.built_for}. Get a release that is built for {target.name}."
        )
