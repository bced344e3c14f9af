"""Each action: how it changes a game's choices, the steps that make the game match, and its words."""

from collections.abc import Callable
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.wording import first_few
from d4r_installer.actions import launch_options
from d4r_installer.choices import Choices
from d4r_installer.desired import (
    dlls,
    frame_generation,
    inis,
    mods,
    package,
    proxy,
    release,
    removal,
    runtime,
)
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.options import Options
from d4r_installer.desired.release import LeftAlone
from d4r_installer.installation import Installation
from d4r_installer.transaction import (
    Plan,
    Wanted,
    next_undo,
    plan_amend,
    plan_install,
    plan_switch,
    plan_undo,
    plan_uninstall,
)
from d4r_installer.transaction.records import parking_place
from d4r_runtime.config import merge
from d4r_runtime.kinds import INIS

DraftStep = Callable[[Draft], None]


def _match(draft: Draft, files: Wanted, label: str) -> Plan:
    first = draft.recorded and not draft.have.tracked
    if not first and not (draft.recorded and draft.choices != draft.have.choices):
        return plan_amend(draft.folder, files, None, draft.progress, label=label)
    launch_options.note_words(draft)
    planner = plan_install if first else plan_amend
    return planner(draft.folder, files, draft.choices.to_notes(), draft.progress, label=label)


class Action(NamedTuple):
    """A row of the table."""

    decide: DraftStep  # changes the choices. The gates judge them before any other step runs
    steps: tuple[DraftStep, ...]
    done: Callable[[Draft], str]  # what happened, in a player's words. An undo quotes them
    idle: str  # the same where nothing had to change
    plan: Callable[[Draft, Wanted, str], Plan] = _match

    def suited(self, have: Installation, options: Options) -> "Action":
        """Among all games, one that has only the runtime gets no release unless one is asked for."""
        stays_so = options.all and have.tracked and not (have.managed or options.release or options.latest)
        return INSTALL_RUNTIME if self is INSTALL and (options.runtime_only or stays_so) else self


def _install(draft: Draft) -> None:
    game, choices, options = draft.game, draft.choices, draft.options
    if not options.hold:
        _pass_over_held(draft)
    draft.recorded = True
    choices.held |= options.hold
    _take_extras(draft)
    if game.entry:
        choices.app = f"{game.launcher}:{game.id}"
    draft.facts.append(f"Game: {game.name}, in {game.folder}" + (f" ({game.reason})" if game.reason else ""))
    draft.warnings += game.warnings
    if draft.have.off:
        draft.advice.append("d4r stays off in this game until you switch it on.")
    if not (draft.have.present or options.runtime_only or options.dry_run):
        draft.advice.append("Now start the game, and choose DLSS in its graphics settings.")
    if not (game.has_upscaler or draft.have.present or options.runtime_only):
        draft.warnings.append(f"{game.name} seems to have no DLSS, FSR or XeSS for d4r to work through.")


def _take_extras(draft: Draft) -> None:
    """Whether the game gets the runtime, and launch options. A repair's no to those is for that run."""
    choices, options = draft.choices, draft.options
    if options.runtime is not None or options.runtime_only or options.kernels:
        choices.runtime = options.runtime is not False
    if options.launch_options or (options.launch_options is False and not draft.repairs):
        choices.launch_options = options.launch_options


def _installed(draft: Draft) -> str:
    old, new = draft.have.choices.version, draft.choices.version
    held = ", and held" if draft.options.hold else ""
    if old != new:
        return f"d4r {old} to {new}{held}" if old else f"d4r {new} installed{held}"
    if draft.choices.held != draft.have.choices.held:
        return f"held at d4r {new}"
    if draft.values:
        return inis.describe(draft.values)
    if draft.options.runtime_only:
        return "the runtime installed"
    if draft.options.engine_only and not draft.unmet:
        return "models built"
    return f"d4r {new or 'runtime'} brought up to date"


def _repair(draft: Draft) -> None:
    _require_d4r(draft)
    draft.repairs = True
    _take_extras(draft)


def _repaired(draft: Draft) -> str:
    return _installed(draft) if draft.release else "d4r repaired"


def _configure(draft: Draft) -> None:
    draft.active &= draft.have.present


def _hold(held: bool) -> Action:
    def decide(draft: Draft) -> None:
        if not draft.have.managed:
            message = f"d4r-suite has put no release into {draft.game.folder}."
            raise D4rError(message, id="install.none", remedy="Install one first.")
        draft.choices.held = held

    if held:
        return Action(decide, (), lambda draft: f"held at d4r {draft.choices.version}", "already held")
    return Action(decide, (), lambda draft: "no longer held", "not held")


def _require_switchable(draft: Draft) -> None:
    """A switch moves the files of the receipt, so that must list all that is there."""
    have = draft.have
    _require_d4r(draft)
    if not have.managed or have.by_hand:
        message = (
            f"{draft.game.name} has no release that d4r-suite installed, or has another unpacked over it."
        )
        raise D4rError(message, id="install.by-hand", remedy="Install, which adopts it, and try again.")
    if have.renamed_proxy:
        message = f"OptiScaler in {draft.game.name} has been renamed to {have.renamed_proxy}."
        raise D4rError(
            message, id="proxy.renamed", remedy="Repair the game, which records that, and try again."
        )


def _off(draft: Draft) -> None:
    _require_switchable(draft)
    draft.active = False
    _warn_of_parked_files(draft)


def _warn_of_parked_files(draft: Draft) -> None:
    if draft.game.anti_cheat:
        draft.warnings.append("Anti-cheat may still find d4r's parked files. Only an uninstall is safe.")


def _on(draft: Draft) -> None:
    _require_switchable(draft)
    draft.active = True


def _plan_switch(draft: Draft, files: Wanted, label: str) -> Plan:
    have, notes = draft.have, draft.choices.to_notes()
    plan = plan_switch(draft.folder, not draft.active, notes, draft.progress, label=label, also=files)
    if have.off and draft.active:
        lost = [have.ini_name(ini) for ini in INIS if have.entry(have.ini_name(ini)) and have.wiped(ini)]
        for name, entry in plan.files.items():
            parked = plan.survey.state(parking_place(name))  # the plan has read it already
            whole = parked and (entry.editable or parked.digest == entry.digest)
            if entry.digest and not whole and name not in have.choices.moved:
                lost.append(name)
        _not_whole(draft, lost)
    return plan


def _not_whole(draft: Draft, names: list[str]) -> None:
    """The change is made, but it is no success."""
    if names:
        message = f"{first_few(names, 3)} had been damaged or replaced, so d4r is not whole."
        draft.unmet = [D4rError(message, id="install.needs-repair", remedy="Repair the game.")]


def _uninstall(draft: Draft) -> None:
    draft.active = False


def _uninstalled(draft: Draft) -> str:
    if draft.have.package and not draft.have.tracked:
        return "d4r uninstalled"
    return f"d4r {draft.have.choices.version or 'runtime'} uninstalled"


def _plan_uninstall(draft: Draft, files: Wanted, label: str) -> Plan:
    return plan_uninstall(draft.folder, draft.progress, files, label=label)


def _undo(draft: Draft) -> None:
    _pass_over_held(draft)
    step = next_undo(draft.folder)
    earlier = Choices.from_notes(step.notes if step else None)
    draft.choices = earlier or Choices()
    draft.active = bool(step and not step.off and (earlier or not draft.have.tracked))
    if step and draft.have.choices.frame_files:
        frame_generation.leftovers(draft)
    if not step or draft.active:
        return
    entries = draft.have.receipt.files.values() if draft.have.receipt else ()
    if earlier:
        removal.leftovers(draft)  # the undo switches d4r off
        _warn_of_parked_files(draft)
    elif not any(entry.adopted for entry in entries):
        removal.leftovers(draft)
        removal.inis_edited_by_hand(draft)


def _plan_undo(draft: Draft, files: Wanted, label: str) -> Plan:
    plan = plan_undo(draft.folder, merge, draft.progress, also=files)
    if draft.active and draft.choices.allowed_anti_cheat:
        plan.notes = draft.choices.to_notes()
    if draft.active:
        ours = {name for name, entry in plan.files.items() if entry.digest and not entry.editable}
        _not_whole(draft, sorted(ours.intersection(plan.kept).difference(draft.choices.moved)))
    return plan


def _undone(draft: Draft) -> str:
    step = next_undo(draft.folder)
    return f'undid "{step.label}"' if step and step.label else "undid the last change"


def _require_d4r(draft: Draft) -> None:
    if not draft.have.present:
        message = f"d4r is not installed in {draft.game.folder}."
        raise D4rError(message, id="install.none", remedy="Install it first.")


def _pass_over_held(draft: Draft) -> None:
    if draft.options.all and draft.have.choices.held:
        message = f"{draft.game.name} is held at d4r {draft.have.choices.version}."
        raise LeftAlone(message, id="install.held", remedy="End the hold to change it with the others.")


_MATCH: tuple[DraftStep, ...] = (
    dlls.ask_about_denoiser,
    package.choose_folder,
    proxy.choose_name,
    package.place,
    mods.make_room,
    proxy.place,
    proxy.apply_fixes,
    inis.renew,
    inis.route,
    inis.add_favourites,
    inis.set_options,
    package.check_kernels,
    dlls.place,
    dlls.build_models,
    frame_generation.place,
    runtime.place,
    package.require_whole,
)

INSTALL = Action(_install, (package.choose_gpu, release.choose, *_MATCH), _installed, "nothing had to change")
REPAIR = Action(_repair, (package.choose_gpu, release.keep, *_MATCH), _repaired, "nothing was repaired")
INSTALL_RUNTIME = INSTALL._replace(
    steps=(package.choose_gpu, inis.renew, inis.add_favourites, inis.set_options, runtime.place)
)
CONFIGURE = Action(
    _configure,
    (inis.set_options, frame_generation.configure),
    lambda draft: inis.describe(draft.values),
    "the settings are the same",
)
HOLD, UNHOLD = _hold(True), _hold(False)
OFF = Action(_off, (removal.leftovers,), lambda draft: "d4r switched off", "d4r is already off", _plan_switch)
ON = Action(_on, (), lambda draft: "d4r switched on", "d4r is already on", _plan_switch)
UNINSTALL = Action(
    _uninstall,
    (
        removal.unrecorded,
        removal.leftovers,
        removal.set_up_by_hand,
        frame_generation.leftovers,
        removal.edited_inis,
        removal.ask_about_lost_originals,
    ),
    _uninstalled,
    "nothing was uninstalled",
    _plan_uninstall,
)
UNDO = Action(_undo, (), _undone, "nothing was undone", _plan_undo)
