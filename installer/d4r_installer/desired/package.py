"""The release's own files: where they go, whether they can run here, and how damaged ones come back."""

import contextlib
import os
import re
from functools import partial
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find, spellings
from d4r_base.wording import first_few
from d4r_installer.desired.draft import Draft
from d4r_installer.games.proxies import find_optiscaler
from d4r_installer.installation import holds_word
from d4r_installer.sources.releases.membership import WINE_DIRECT3D_WORDS
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction import Content, Remove, Restore, from_file, hash_content
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import TARGETS, Target, target_named
from d4r_runtime import config
from d4r_runtime.game import plugin_folder
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.gpu.selection import KernelRoot, KernelSetMissing, select_kernels
from d4r_runtime.kinds import DIRECT3D, HOST_SYSTEM, INI, is_ini


def choose_gpu(draft: Draft) -> None:
    """The one that was named, else the last install's while it is there, else the best."""
    detection, named = draft.have.detection, draft.options.gfx
    target = draft.target = target_named(named) if named else detection.target_after(draft.choices.target)
    if draft.repairs:
        return
    draft.choices.target = target.name if target else None
    draft.warnings += detection.notes
    draft.warnings += [override.message for override in environment_warnings(detection.gpus, os.environ)]
    if target and (named or target != detection.target):
        how = "as asked" if named else "as in the last install"
        draft.facts.append(f"GPU: {target.name} ({target.products}), {how}")
    else:
        draft.facts.append(f"GPU: {detection.describe()}")


def choose_folder(draft: Draft) -> None:
    """A package goes beside the exe, and an add-on into OptiScaler's plugin folder."""
    have, release = draft.have, draft.release
    if not release:
        return
    root = have.folder
    if release.kind.addon:
        root = have.root if have.tag == release.kind.tag else _plugin_folder(draft)
    if release.kind.addon and have.better_root and have.better_root.is_relative_to(have.folder):
        root = have.better_root
        draft.summary.append(f"The add-on moves to {have.name(root)}, where OptiScaler looks for it")
    if not root.is_relative_to(have.folder):
        raise D4rError(
            f"OptiScaler's plugin folder, {root}, is outside {have.folder}.",
            id="addon.outside",
            remedy="Make sure that it exists, and name it as the game.",
        )
    draft.choices.prefix = "".join(f"{name}/" for name in root.relative_to(have.folder).parts)
    _check_system(draft, release)


def place(draft: Draft) -> None:
    """A new release replaces all but the models and the renamed files. One that stays is mended."""
    have, release = draft.have, draft.release
    if not release:
        _mend(draft)
        return
    staying = {name.lower() for name in (*have.choices.moved, *have.models)}
    for name in have.tracked:
        if name.lower() not in staying:
            draft.want(name, Restore())
    for name in draft.taken_over.values():
        draft.want(name, Restore(discard=True) if have.entry(name) else Remove(adopt=True))
    if draft.name("") != have.prefix:
        _change_root(draft)
    for path, content in release.files.items():
        if not is_ini(path):
            draft.put(draft.name((path == release.proxy and draft.choices.proxy) or path), content)
    if not (release.proxy or release.kind.addon or release.form == "unpacked"):
        draft.warnings.append("This release has no dxgi.dll, so only an OptiScaler of your own can load it.")


def check_kernels(draft: Draft) -> None:
    """A missing set is a warning where the game can translate instead, and a refusal where it cannot."""
    release, target = draft.release, draft.target
    if not release:
        return
    if not target:
        draft.warnings.append("No supported Radeon was found, so no kernel set was selected.")
        for path, content in release.files.items():  # each object must at least be what its folder says
            named = re.search(r"[/_](gfx1\d{3})\b.*\.hsaco$", path.lower())
            if named and named[1] in TARGETS:
                _refuse_other_target(release, path, next(content.chunks(), b""), TARGETS[named[1]])
        return
    kind, choice = release.kind, config.kernel_choice(draft.inis[INI], draft.dialect)
    if choice.root or not choice.enabled:
        return  # the player has turned the release's kernels off
    readers = {
        path: partial(_read, release, f"{kind.kernel_root}/{path}")
        for path in release.under(kind.kernel_root)
    }
    root = KernelRoot(release.source / kind.kernel_root, readers, "release", kind)
    try:
        draft.facts.append(
            f"Kernels: {select_kernels(root, target, choice.prefer_accuracy, choice.native_fp8)}"
        )
    except KernelSetMissing as missing:
        if not kind.translates:
            raise
        draft.warnings.append(
            f"{missing} Until then the game translates NVIDIA's kernels, which is much slower."
        )
    for path in (pattern.format(target.name) for pattern in kind.per_gpu):
        if path.endswith(".hsaco") and (data := release.read(path)):
            _refuse_other_target(release, path, data, target)


def require_whole(draft: Draft) -> None:
    """An install succeeds only if no damage is left, whatever became of the downloads and the builds."""
    have = draft.have

    def check() -> None:
        names = have.models if draft.release else have.damage
        damaged = [
            name for name in names if have.digest(name) != have.expected(name) and not draft.wants(name)
        ]
        if left := [name for name in damaged if not is_ini(have.package_path(name))]:
            message = f"{first_few(left, 3)} in {draft.game.name} cannot be restored."
            raise D4rError(message, id="install.damaged", remedy="Uninstall d4r, then install it again.")

    if not draft.repairs:  # a repair ends with a whole check
        draft.later(check)


def _change_root(draft: Draft) -> None:
    """The package's root changes. The settings follow as they are merged, and the models are carried over."""
    have = draft.have
    if have.entry(have.name(INI)):
        draft.want(have.name(INI), Restore(discard=True))
    for name in have.models:
        draft.want(name, Restore())
        if (path := have.find(have.package_path(name))) and not have.damaged(name):
            draft.put(draft.name(have.package_path(name)), from_file(path, have.expected(name)))


def _mend(draft: Draft) -> None:
    have = draft.have
    if not have.package:
        return
    names = [name for name in have.damage if have.is_released(name)] + have.foreign_direct3d
    if not have.managed and {name.lower() for name in names} & set(have.kind.matched):
        names += have.kind.matched
    names += [name for name in DIRECT3D if have.entry(name) and len(spellings(have.folder, name)) > 1]
    for name in have.unpacked if have.managed and not have.off else ():
        if not have.entry(name):  # a release that was unpacked over ours brought it
            draft.want(name, Remove(adopt=True))
    proxy, lost = have.proxy_name.lower(), []
    for name in dict.fromkeys(names):
        if name.lower() == proxy:
            continue  # the proxy's step knows who else may have that name
        content = released(draft, name)
        if content:
            draft.put(name, content)
            draft.summary.append(f"Restored {name}")
        elif name not in have.dlls.values():
            lost.append(name)
    if lost:
        draft.cannot(no_source(lost))


def released(draft: Draft, name: str) -> Content | None:
    """The file that was installed under a name, if the release at hand has that very file."""
    have, source = draft.have, draft.source
    if not source:
        return None
    is_proxy = name.lower() == have.proxy_name.lower()
    content = source.find((is_proxy and source.proxy) or have.package_path(name))
    return content if content and have.expected(name) in (None, hash_content(content)) else None


def no_source(names: list[str]) -> D4rError:
    """The error for damaged files that no release at hand has."""
    return D4rError(
        f"No release at hand has the game's {first_few(names, 3)}, which must be restored.",
        id="release.lost",
        remedy="Name the zip that it was installed from, or install another release.",
    )


def _plugin_folder(draft: Draft) -> Path:
    with contextlib.suppress(D4rError):  # the plan warns of it
        return find_optiscaler(draft.game).plugins
    # A folder with no exe is taken for the plugin folder itself.
    return plugin_folder(draft.game.folder) if draft.game.exe else draft.game.folder


def _check_system(draft: Draft, release: Release) -> None:
    have, kind = draft.have, release.kind
    if kind.system != HOST_SYSTEM:
        misfit = f"This release is for {kind.system.title()}, and this is {HOST_SYSTEM.title()}."
        draft.warnings.append(misfit)
        if have.package and have.package.system == HOST_SYSTEM and not draft.options.dry_run:
            draft.player.confirm(f"{misfit} It would replace the one that works here.")
    if kind.addon and have.choices.proxy:
        draft.warnings.append(
            f"The add-on brings no OptiScaler, and the last release's {have.choices.proxy} goes. "
            "Make sure that the game has an OptiScaler of its own."
        )
    elif kind.addon and draft.game.exe:
        try:
            find_optiscaler(draft.game)
        except D4rError as missing:  # not a refusal: Proton may bring one that cannot be seen from here
            draft.warnings.append(str(missing))
    d3d12 = find(have.folder, "d3d12.dll")
    goes = have.entry("d3d12.dll") or "d3d12.dll" in draft.taken_over
    if kind.system == "windows" and d3d12 and not goes and holds_word(d3d12, *WINE_DIRECT3D_WORDS):
        error = D4rError(
            f"d3d12.dll in {have.folder} is made for Linux, and keeps DLSS from starting.",
            id="d3d12.from-linux",
            remedy="Move it and d3d12core.dll out of the game.",
        )
        if not kind.translates:
            raise error
        draft.warnings.append(str(error))


def _read(release: Release, path: str) -> bytes:
    return release.read(path) or b""


def _refuse_other_target(release: Release, path: str, start: bytes, target: Target) -> None:
    code = read_code_object(start, f"{path} in {release.source}")
    if code.target != target:
        remedy = f"Get a release that is built for {target.name}."
        raise D4rError(
            f"{code.name} is built for {code.built_for}.", id="kernels.other-target", remedy=remedy
        )
