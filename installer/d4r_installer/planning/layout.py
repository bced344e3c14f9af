"""Joins the planning steps: all that a game should hold, but for the DLLs that are yet to be fetched."""

from dataclasses import dataclass, replace

from d4r_base.progress import Progress
from d4r_installer.games.fixes import fixes_for
from d4r_installer.games.launch.options import LaunchPlan
from d4r_installer.games.model import Chooser
from d4r_installer.planning import inis, kernels, package, proxy, runtime, system, vendor
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.record import Record
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.models.plan import frame_generation_command
from d4r_installer.sources.releases.release import Release
from d4r_installer.sources.releases.shelf import origin_of
from d4r_installer.sources.releases.suite import Suite


@dataclass(frozen=True, slots=True)
class Layout:
    draft: Draft
    record: Record
    launch: LaunchPlan


def settle_proxy(site: Site, options: Options, choose: Chooser) -> Options:
    name = proxy.proxy_name(site, fixes_for(site.game, site.kind).proxy, options)
    return proxy.ask_about_rival(site, name, options, choose)


def lay_out(site: Site, suite: Suite | None, options: Options, progress: Progress) -> Layout:
    """Reads the game and changes nothing in it. Whatever can be refused is refused here."""
    options = _as_before(options, site.record)
    draft = Draft(summary=_heading(site), warnings=[*site.game.warnings])
    target = kernels.choose_gpu(site, options, draft)
    system.check_system(site, draft)

    fixes = fixes_for(site.game, site.kind)
    name = proxy.proxy_name(site, fixes.proxy, options)
    package.want_package(site, name, draft)
    moved = [*site.record.moved, *proxy.make_room(site, name, options, draft)]
    # A fix's settings are written once, and are the player's to change from then on.
    fixing = site.release is not None and not site.record.kind
    if fixing:
        draft.optiscaler |= fixes.optiscaler
        draft.advice += [*fixes.advice, *_frame_generation_hint(site, options)]
    if site.release:
        for old, new in fixes.renames.items():
            moved += proxy.rename_for_game(site, old, new, draft)
        draft.summary += fixes.lines()
        draft.warnings += [*site.release.notes, *filter(None, [fixes.failure])]

    ini = inis.plan_d4r_ini(site, fixes.settings if fixing else {}, options, draft)
    optiscaler_ini = inis.plan_optiscaler_ini(site, draft)
    kernels.check_release_kernels(site, target, ini, draft)
    pins = vendor.needed_pins(site, ini, options, draft)
    bundled = runtime.want_runtime(site, suite, target, options, draft, progress)
    launch = system.plan_launch_options(site, name, ini, optiscaler_ini, options)

    record = replace(
        site.record,
        prefix=site.prefix,
        proxy=name,
        target=target.name if target else None,
        runtime=bool(options.runtime),
        launch_options=bool(options.launch_options),
        bundled_kernels=bundled,
        shipped=inis.shipped_inis(site),
        pins=pins,
        moved=tuple(dict.fromkeys(moved)),
        launch=launch.record,
    )
    return Layout(draft, _with_release(record, site.release) if site.release else record, launch)


def _with_release(record: Record, release: Release) -> Record:
    # The same release from another place is no change, unless this is the first copy outside the game.
    known = release.fingerprint == record.origin.get("fingerprint") and record.origin["form"] != "unpacked"
    origin = record.origin if known else origin_of(release, Cache())
    return replace(record, kind=release.kind.tag, version=release.version, origin=origin)


def _as_before(options: Options, record: Record) -> Options:
    """What the player left out once stays out until they ask for it."""
    wants_runtime = record.runtime or options.runtime_only or options.kernels is not None
    return replace(
        options,
        runtime=wants_runtime if options.runtime is None else options.runtime,
        launch_options=record.launch_options if options.launch_options is None else options.launch_options,
    )


def _heading(site: Site) -> list[str]:
    game, release = site.game, site.release
    lines = [f"Game: {game.name}, in {game.folder}" + (f" ({game.reason})" if game.reason else "")]
    if release:
        how = "found in the game" if site.by_hand and release.form == "unpacked" else f"from {release.source}"
        checked = f"; verified by {', '.join(release.verified)}" if release.verified else ""
        lines.append(f"Release: d4r {release.version}, {release.kind.title}, {how}{checked}")
    return lines


def _frame_generation_hint(site: Site, options: Options) -> list[str]:
    """Setting it up stays with upstream's tool."""
    command = site.release and frame_generation_command(site.release, site.game.folder, site.root)
    return [f"For frame generation, run: {command}"] if command and options.frame_generation else []
