"""`install_dependencies`: a release, its pinned downloads and the options become one transaction."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.paths import from_windows
from d4r_base.progress import Progress, silent
from d4r_installer.applying import carry_out, managed, recovery_notes, with_launch_options
from d4r_installer.games.anticheat import describe, refuse_anti_cheat
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.games.model import Chooser, Game
from d4r_installer.planning.downloads import downloads_for, open_cache
from d4r_installer.planning.layout import Layout, lay_out, settle_proxy
from d4r_installer.planning.options import DEFAULTS, Options, refuse_roots_inside
from d4r_installer.planning.rr_question import settle_rr_backend
from d4r_installer.planning.site import Site
from d4r_installer.planning.sources import choose_release, own_suite, refuse_unasked_change
from d4r_installer.planning.vendor import unfetched, vendor_files
from d4r_installer.private_models import add_models, builders_for, describe_builders
from d4r_installer.results import Consent, Proposal, Result
from d4r_installer.sources.downloads.pin import Pin, describe_downloads
from d4r_installer.sources.models.plan import Builder
from d4r_installer.sources.releases import shelf
from d4r_installer.sources.releases.suite import Suite
from d4r_installer.transaction import Content, plan_amend, plan_install, refuse_running
from d4r_runtime.kinds import Role


def install_dependencies(
    game: GameLike,
    release: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
    *,
    consent: Consent = False,
    choose: Chooser | None = None,
    progress: Progress = silent,
) -> Result:
    """Install or upgrade d4r in a game, with the vendors' DLLs, the options and our runtime.

    `game` is a folder, a Steam app id or a name, and `release` a zip or a folder. `consent` is True to
    accept the licences of the downloads, or a function that is shown the `Proposal` and says whether
    to go on. `choose` settles a choice between several ways; without it such a choice is an error.

    Raises `D4rError`, and then the game is as it was.
    """
    located, given = as_game(game, choose), Path(release) if release else None
    _refuse_unsafe(located, options)
    suite = own_suite(options, progress, remember=not options.dry_run)
    with managed(located.folder, options.backup_root, options.dry_run, progress) as found:
        site, recovered = Site(located, found.receipt, None), recovery_notes(found)
    with choose_release(site, given, suite, options, progress) as opened:
        site = Site(located, site.receipt, opened)
        refuse_unasked_change(site, given, options)
        if choose:
            options = settle_proxy(site, settle_rr_backend(site, options, choose), choose)
        result = _install(site, suite, options, consent, progress)
    return replace(result, warnings=(*recovered, *result.warnings))


def _install(
    site: Site, suite: Suite | None, options: Options, consent: Consent, progress: Progress
) -> Result:
    layout = lay_out(site, suite, options, progress)
    builders = builders_for(site, options)
    pins = {} if options.runtime_only else layout.record.pins
    places = site.kind.destinations.values() if site.kind else ()
    cache = open_cache(pins.values(), options, progress, [from_windows(site.root, place) for place in places])
    downloads = downloads_for(pins, cache, options).values()

    def dry_run() -> Result:
        dlls = {role: unfetched(pin) for role, pin in pins.items()}
        return _commit(site, suite, dlls, replace(options, dry_run=True), progress)

    proposal = replace(_propose(site, layout, downloads, builders), preview=lambda: dry_run().actions)
    if options.dry_run:
        result = dry_run()
        result = replace(result, advice=(*result.advice, *proposal.terms))
    else:
        _ask(proposal, consent)
        dlls = cache.fetch(pins, options.offline, progress)
        result = _commit(site, suite, dlls, options, progress)
        if site.release:
            shelf.keep(site.release, cache, site.game.folder)
        result = add_models(result, site, builders, dlls, cache, options, progress)
    return replace(result, summary=proposal.summary, warnings=(*proposal.warnings, *result.warnings))


def _commit(
    site: Site, suite: Suite | None, dlls: Mapping[Role, Content], options: Options, progress: Progress
) -> Result:
    with managed(site.game.folder, options.backup_root, options.dry_run, progress) as game:
        if options.engine_only and site.record.kind:
            return carry_out(plan_amend(game, {}), options.dry_run, progress)
        # No lock was held while the player read and the files came, so the game is looked at again.
        site = Site(site.game, game.receipt, site.release)
        layout = lay_out(site, suite, options, progress)
        wanted = layout.draft.wishes(vendor_files(site, dlls))
        result = carry_out(
            plan_install(game, wanted, layout.record.to_notes(), progress), options.dry_run, progress
        )
    result = replace(result, advice=(*result.advice, *layout.draft.advice))
    return with_launch_options(result, layout.launch, options.dry_run)


def _propose(site: Site, layout: Layout, downloads: Collection[Pin], builders: Sequence[Builder]) -> Proposal:
    markers = site.game.anti_cheat
    risk = [f"This game has {describe(markers)}. Playing it online with d4r risks a ban."] if markers else []
    terms = [describe_downloads(downloads)] if downloads else []
    terms += [describe_builders(builders)] if builders else []
    draft = layout.draft
    return Proposal(tuple(draft.summary), (*risk, *draft.warnings), (*terms, *draft.questions))


def _refuse_unsafe(game: Game, options: Options) -> None:
    if not options.allow_anti_cheat:
        refuse_anti_cheat(game)
    refuse_roots_inside(game.folder, options)
    if not options.dry_run:
        refuse_running(game.folder)


def _ask(proposal: Proposal, consent: Consent) -> None:
    if callable(consent):
        if not consent(proposal):
            raise Cancelled("Cancelled. Nothing was changed.")
    elif proposal.terms and not consent:
        raise D4rError(
            "\n".join(["This install needs your consent.", *proposal.terms, "Pass --yes to agree."])
        )
