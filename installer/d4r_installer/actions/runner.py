"""Does an action to a game: one lock, one plan, one transaction."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_base.wording import first_few
from d4r_installer.actions import gates, launch_options
from d4r_installer.actions.storage import drop_old_zips
from d4r_installer.actions.table import INSTALL, UNDO, UNINSTALL, Action
from d4r_installer.checks import Finding, consequences, healthy, launch, run_checks, surroundings
from d4r_installer.desired import inis
from d4r_installer.desired.draft import Consent, Draft, Player, Proposal
from d4r_installer.desired.options import DEFAULTS, Options, look_at
from d4r_installer.desired.release import NotDownloaded
from d4r_installer.games.game import Chooser, Game
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.locate import GameLike, as_game
from d4r_installer.installation import Installation
from d4r_installer.sources.releases import shelf
from d4r_installer.transaction import (
    GameFolder,
    Outcome,
    Plan,
    Put,
    apply,
    interrupted,
    open_game,
    preview,
    refuse_running,
    view_game,
)

_NOBODY = Player()


@dataclass(frozen=True, slots=True)
class Result:
    """What happened to a game or, after a dry run, what would."""

    folder: Path
    """The folder of the game's exe. The paths below are relative to it."""
    headline: str = ""
    """Such as "Cyberpunk 2077: d4r 0.1.5 to 0.1.6."."""
    actions: Mapping[str, str] = field(default_factory=dict)
    """`add`, `replace` or `remove`, for each file that changed."""
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The SHA-256 of each file that d4r now has there. A dry run has None for some."""
    backup: Path | None = None
    """Where replaced files were saved, if any were."""
    values: Mapping[str, str | None] = field(default_factory=dict)
    """The settings that were asked for, as they are written."""
    summary: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    """What the player should know or do next."""
    unmet: tuple[D4rError, ...] = ()
    """What is still wrong, although the change was made."""
    launch: tuple[LaunchChange, ...] = ()
    """What became of each edit to a launcher's settings. `advice` has their words."""
    findings: tuple[Finding, ...] = ()
    """After a repair, what a check finds."""
    concerns: tuple[Finding, ...] = ()
    """What keeps the change from taking effect. `warnings` has their words."""

    @property
    def changed(self) -> int:
        return len(self.actions)

    @property
    def ok(self) -> bool:
        """Whether the game is now as it should be."""
        return not self.unmet and healthy(self.findings)


def perform(action: Action, game: Game, options: Options = DEFAULTS, player: Player = _NOBODY) -> Result:
    """Raises `D4rError`, and then the game is as it was."""
    with _open(game, options, player.progress) as folder:
        have = Installation(game, player.progress, backup_root=options.backup_root)
        have.receipt = folder.receipt  # read once, under the lock
        needed = have.launch_needs
        action = action.suited(have, options)
        with Draft(have, folder, options, player) as draft:
            draft.warnings += folder.recovered.describe() if folder.recovered else []
            action.decide(draft)
            gates.admit(draft)
            try:
                for step in action.steps:
                    step(draft)
            except NotDownloaded:
                return _result(draft, f"{game.name}: a release would be downloaded.")

            if options.dry_run:
                draft.advice += draft.terms
                plan = _plan(action, draft, ahead=True)
            else:
                gates.ask(draft, _proposal(action, draft))
                _run_tasks(draft)
                plan = _plan(action, draft, ahead=False)
            headline = f"{game.name}: {action.idle if plan.empty else action.done(draft)}."

            outcome = preview(plan) if options.dry_run else apply(plan, player.progress)
            return _aftermath(draft, headline, plan, outcome, needed)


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
    """
    options = replace(options, release=os.fspath(release)) if release else options
    return perform(INSTALL, as_game(game, choose), options, Player(consent, choose, progress))


def uninstall(
    game: GameLike, options: Options = DEFAULTS, *, consent: Consent = False, progress: Progress = silent
) -> Result:
    """Give the game its own files back. It needs `consent` only where a backup is lost."""
    return perform(UNINSTALL, as_game(game), options, Player(consent, None, progress))


def undo(game: GameLike, options: Options = DEFAULTS, *, progress: Progress = silent) -> Result:
    """Reverse the last action. INI edits made since stay."""
    return perform(UNDO, as_game(game), options, Player(progress=progress))


def recover(game: GameLike, options: Options = DEFAULTS, *, progress: Progress = silent) -> Result:
    """Finish or roll back an interrupted change, as every action does first."""
    game = as_game(game)
    if options.dry_run:
        advice = ["A change was interrupted here."] if interrupted(game.folder) else []
        return Result(game.folder, advice=tuple(advice))
    with _open(game, options, progress) as folder:
        return Result(game.folder, advice=tuple(folder.recovered.describe() if folder.recovered else ()))


@contextmanager
def _open(game: Game, options: Options, progress: Progress) -> Iterator[GameFolder]:
    """The game, locked and recovered. A dry run only looks."""
    gates.refuse_unfit_roots(game.folder, options)
    if options.dry_run:
        yield view_game(game.folder, options.backup_root)
        return
    gates.refuse_root(game.folder)
    if interrupted(game.folder):  # a recovery moves files too
        refuse_running(game.folder)
    with open_game(game.folder, options.backup_root, progress=progress) as folder:
        try:
            yield folder
        except D4rError as error:
            if folder.recovered:  # the journal is gone, so no later run could tell of it
                error.message = " ".join([*folder.recovered.describe(), error.message])
            raise


def _proposal(action: Action, draft: Draft) -> Proposal:
    return Proposal(
        _summary(draft),
        tuple(draft.warnings),
        draft.terms,
        lambda: _actions(_plan(action, draft, ahead=True)),
        draft.subjects,
    )


def _run_tasks(draft: Draft) -> None:
    for task in draft.tasks:
        try:
            task.run()
        except Cancelled:
            raise
        except D4rError as error:
            draft.cannot(error)


def _plan(action: Action, draft: Draft, *, ahead: bool) -> Plan:
    """`ahead` of the tasks, stand-ins take the place of what they bring."""
    inis.finish(draft)
    files = draft.files
    if ahead:
        promised = {name.lower() for name in draft.promised}
        files = {name: wish for name, wish in files.items() if name.lower() not in promised}
        files |= {name: Put(content, draft.adoption(name)) for name, content in draft.promised.items()}
    return action.plan(draft, files, action.done(draft))


def _aftermath(draft: Draft, headline: str, plan: Plan, outcome: Outcome, needed: Needs) -> Result:
    """All that follows the commit. The change stands, so whatever fails here is only a warning."""
    options, dry_run = draft.options, draft.options.dry_run
    after = look_at(draft.game, options, draft.progress)
    after.receipt = draft.folder.receipt
    launched: list[LaunchChange] = []
    concerns: list[Finding] = []
    findings: list[Finding] = []
    _tell(draft, plan, outcome)
    try:
        launched = launch_options.follow(draft, needed, after)
        if draft.source and draft.choices.kind and not dry_run:
            shelf.keep(draft.source, draft.cache, draft.game.folder)
            if draft.release:
                drop_old_zips(draft.cache, options.backup_root)
        if draft.active and not dry_run:
            concerns += consequences(after, draft.values)
            concerns += [*launch.conflicts(after), *surroundings(after)] if draft.release else []
        if draft.repairs:
            if plan.empty:
                after.damage = draft.have.damage  # nothing has changed since those files were read
            findings += run_checks(after)
    except (D4rError, OSError) as error:
        if dry_run:
            raise
        cause = "You stopped it" if isinstance(error, Cancelled) else str(error).rstrip(".")
        draft.warnings.append(
            f"The change was made, but what follows it did not finish. {cause}. Check the game."
        )
    draft.warnings += map(str, concerns)
    entries = after.receipt.files if after.receipt and not dry_run else plan.files
    return replace(
        _result(draft, headline),
        actions=_actions(plan),
        files={
            str(name): entry.digest or None for name, entry in entries.items() if entry.digest is not None
        },
        backup=outcome.backup,
        launch=tuple(launched),
        concerns=tuple(dict.fromkeys(concerns)),
        findings=tuple(findings),
    )


def _tell(draft: Draft, plan: Plan, outcome: Outcome) -> None:
    """Put the transaction's outcome into a player's words."""
    draft.warnings += _listing(
        "An update or a mod had replaced these, so an uninstall now restores its versions", outcome.patched
    )
    draft.warnings += _listing(
        "No backup was left of these. Let your launcher verify the game's files", outcome.lost
    )
    draft.warnings += outcome.warnings
    draft.advice += _listing("These have changed since d4r wrote them, and stay", outcome.kept)
    draft.advice += _listing("These are not d4r's, and stay", outcome.left)
    if outcome.adopted and plan.closes and not plan.undoes:
        draft.advice.append(
            "d4r was first unpacked here by hand, so any game file that it overwrote then has no backup. "
            "Let your launcher verify the game's files."
        )


def _result(draft: Draft, headline: str) -> Result:
    return Result(
        draft.game.folder,
        headline,
        values=draft.values,
        summary=_summary(draft),
        warnings=tuple(dict.fromkeys(draft.warnings)),
        advice=tuple(draft.advice),
        unmet=tuple(draft.unmet),
    )


def _summary(draft: Draft) -> tuple[str, ...]:
    return tuple(draft.summary if draft.repairs else (*draft.facts, *draft.summary))


def _actions(plan: Plan) -> dict[str, str]:
    """A switch changes a file in the game and its parked copy. The first is what the player sees."""
    changes = sorted(plan.changes, key=lambda change: not change.parked)
    return {str(change.path): change.action for change in changes}


def _listing(what: str, names: Iterable[str]) -> list[str]:
    names = list(names)
    return [f"{what}: {first_few(names, 8)}."] if names else []
