"""NVIDIA's and AMD's DLLs, and the private models that a release's builders make from them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from d4r_base.errors import D4rError, UsageError
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.options import Options
from d4r_installer.desired.release import BUILDERS, licensed, overrides
from d4r_installer.sources.downloads.pin import Pin, describe_downloads
from d4r_installer.sources.frame_generation import pins_for
from d4r_installer.sources.models.plan import Builder, ModelOptions, plan_models, runnable
from d4r_installer.sources.releases.pins import known_pins
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction import Adopt, Put, hash_file
from d4r_runtime import config
from d4r_runtime.kinds import INI, Dialect, Kind, Role

_FSR = {"AMD's FSR denoiser (14 MB more to download)": {"rr_backend": "fsr"}}
_RR_ANSWERS: dict[Dialect, dict[str, dict[str, Any]]] = {
    "shim": {"NVIDIA's denoiser": {"rr_backend": "dlss"}, **_FSR, "None": {"rr_backend": "off"}},
    "hip": {
        "None": {"rr_backend": "off"},
        **_FSR,
        "NVIDIA's model D, built on this PC": {"rr_preset": "D", "enable_rr": True},
        "NVIDIA's model E, built on this PC": {"rr_preset": "E", "enable_rr": True},
    },
}


def ask_about_denoiser(draft: Draft) -> None:
    """The question of a double-clicked installer. An upgrade keeps the player's answer."""
    release, choose = draft.release, draft.player.choose
    if not (draft.options.ask_rr_backend and choose and release) or draft.have.managed:
        return
    ways = _RR_ANSWERS[draft.dialect].items()
    answers = {text: way for text, way in ways if _would_work(draft, release, replace(draft.options, **way))}
    if len(answers) > 1:
        answer = choose("Which Ray Reconstruction backend do you want?", list(answers))
        draft.options = replace(draft.options, **list(answers.values())[answer])


def has_denoisers(draft: Draft) -> bool:
    """False for a release that is older than Ray Reconstruction."""
    if draft.release:
        return draft.release.offers("denoiser")
    return not draft.kind or "denoiser" in draft.have.pins()


def no_denoisers() -> UsageError:
    """The error for asking such a release for one."""
    message = "This release is older than Ray Reconstruction."
    return UsageError(message, id="setting.too-new", remedy="Install a newer one for that.")


def place(draft: Draft) -> None:
    """Each pinned DLL that the settings call for and the game lacks."""
    kind = draft.kind
    if not kind:
        return
    pins = draft.choices.pins = _needed(draft, kind)
    names = {draft.name(kind.destinations[role]): pin for role, pin in pins.items()}
    if not draft.release:
        names = {name: pin for name, pin in names.items() if not _will_do(draft, name, pin)}
        draft.summary += [f"Restored {name}" for name in names if draft.have.expected(name) or draft.repairs]
    provide(draft, names)


def provide(draft: Draft, files: Mapping[str, Pin]) -> None:
    """Have the game hold these pinned files, by name. Those that must be downloaded need consent."""
    options, cache = draft.options, draft.cache
    for path in () if options.dry_run else options.imports:
        own = pins_for(draft.source).values() if draft.source else ()
        cache.import_file(path, [*files.values(), *own, *known_pins()], draft.progress)
    supplied = set(map(hash_file, options.imports)) if options.dry_run else set()
    downloads = {
        name: pin
        for name, pin in cache.missing(files).items()
        if supplied.isdisjoint((pin.sha256, pin.download_sha256, *pin.also))
    }

    def fetch(pins: Mapping[str, Pin]) -> None:
        for name, content in cache.fetch(pins, options.offline, draft.progress).items():
            draft.put(name, content)

    draft.promise(files)
    if downloads:
        asks = options.dry_run or not options.offline  # a dry run lists what --offline would lack
        terms = describe_downloads(downloads.values()) if asks else ""
        draft.later(partial(fetch, downloads), terms, map(licensed, downloads.values()))
    if at_hand := {name: pin for name, pin in files.items() if name not in downloads}:
        draft.later(partial(fetch, at_hand))


def build_models(draft: Draft) -> None:
    """Unless the game has this release's. A failed build is only a warning, unless it was asked for."""
    have, options, source = draft.have, draft.options, draft.source
    asked = options.models != ModelOptions(options.engine) or options.engine_only
    damaged = any(have.digest(name) != have.expected(name) for name in have.models)
    if not source:
        if asked:
            message = "Models are built by a release's tools, and none is at hand."
            raise D4rError(message, id="release.lost", remedy="Name the release's zip.")
        return
    current = bool(have.models) and source.fingerprint == have.choices.origin.get("fingerprint")
    if not (asked or damaged) and (current or draft.repairs):
        return
    builders, warnings = runnable(plan_models(source, options.models, draft.target))
    _not_built(draft, warnings, asked=asked and not builders)
    if builders:
        lines = ["Programs of the release that will run, on a scratch copy:", *(b.title for b in builders)]
        draft.later(partial(_build, draft, source, builders, asked), "\n  ".join(lines), [BUILDERS])


def _build(draft: Draft, source: Release, builders: list[Builder], asked: bool) -> None:
    from d4r_installer.sources.models.build import build_models  # most runs build nothing

    dlls = draft.cache.fetch(draft.choices.pins, offline=True, progress=draft.progress)
    models = build_models(builders, source, dlls, draft.cache, draft.progress)
    for path, content in models.files.items():
        draft.want(draft.name(path), Put(content, Adopt.ALWAYS))
    if models.settings:
        draft.inis[INI] = config.edit_settings(draft.inis[INI], draft.dialect, models.settings.items()).data
    _not_built(draft, models.failures, asked=asked)


def _not_built(draft: Draft, causes: list[str], *, asked: bool) -> None:
    if asked:
        draft.unmet += [
            D4rError(cause, id="model.not-built", remedy="Put that right, then try again.")
            for cause in causes
        ]
    else:
        draft.warnings += causes


def _would_work(draft: Draft, release: Release, options: Options) -> bool:
    if options.rr_preset:
        try:
            return bool(runnable(plan_models(release, options.models, draft.target))[0])
        except D4rError:
            return False
    if options.rr_backend == "fsr":
        # Some builds have no such back end, and then their d4r.ini does not speak of it.
        offered = b"fsrdenoiser" in (release.read(INI) or b"").lower()
        return offered and has_denoisers(draft) and not _lacks_fsr_payload(release)
    if options.rr_backend == "dlss":
        return release.offers("dlssd")
    return True


def _needed(draft: Draft, kind: Kind) -> dict[Role, Pin]:
    have, release, options = draft.have, draft.release, draft.options
    known = dict(release.pins) if release else have.pins(overrides(draft))
    roles = set(known if release or not have.managed else have.choices.pins) - {"denoiser"}
    chosen = config.rr_backend(draft.inis[INI], draft.dialect)
    brings_dlss = release and release.find(kind.destinations["dlss"])
    if brings_dlss and "dlssd" not in have.choices.pins:
        roles.discard("dlssd")  # such a package is meant to need no download
    if options.rr_backend == "dlss" or (chosen == "dlss" and config.RR_BACKEND in draft.values):
        roles.add("dlssd")
    asked = options.install_fsr or (chosen == "fsr" and config.RR_BACKEND in draft.values)
    if options.install_fsr and not has_denoisers(draft):
        raise no_denoisers()
    if asked or chosen == "fsr" or "denoiser" in have.choices.pins:
        roles.add("denoiser")
        _check_fsr_payload(draft, kind, asked)
    return {role: pin for role, pin in known.items() if role in roles}


def _check_fsr_payload(draft: Draft, kind: Kind, asked: bool) -> None:
    if draft.release and _lacks_fsr_payload(draft.release):
        error = UsageError(
            f"FSR's denoiser needs {' and '.join(kind.fsr_payload)}, which this release lacks.",
            id="dll.no-fsr-payload",
            remedy="Get a release that has them, or choose another backend.",
        )
        if asked:
            raise error
        draft.warnings.append(str(error))


def _lacks_fsr_payload(release: Release) -> bool:
    """A package that is for RDNA4 alone needs none."""
    older = any(re.match(r"gfx1[01]", path.lower()) for path in release.under(release.kind.kernel_root))
    return older and not all(map(release.find, release.kind.fsr_payload))


def _will_do(draft: Draft, name: str, pin: Pin) -> bool:
    """Without a receipt, a package that loads any version may have one of the player's choice."""
    have = draft.have
    if draft.wants(name) or have.entry(name):
        return draft.wants(name) or not have.damaged(name)
    if have.managed or not have.digest(name):
        return False
    return have.digest(name) in (pin.sha256, *pin.also) or (have.dialect == "shim" and have.is_library(name))
