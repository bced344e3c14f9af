"""What the launcher starts the game with: its launch options and its Proton."""

from collections.abc import Iterator

from d4r_installer.checks.findings import ActionName, Finding, OwnRemedy, finding
from d4r_installer.games import ledger
from d4r_installer.games.launch import proton
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.launch.environment import overwriting_wrappers, surely_lacks, variables_of
from d4r_installer.games.launch.merging import as_words, unmet
from d4r_installer.games.launch.slots import PrefixSlot, Slot
from d4r_installer.installation import Installation
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.kinds import HOST_SYSTEM


def launch_options(have: Installation) -> Iterator[Finding]:
    """They hold what the release needs, and nothing that works against it."""
    if not _under_proton(have):
        return
    needs, variables = have.launch_needs, variables_of(have.game)
    missing = unmet(needs, variables or {})
    changes = ledger.preview(ledger.InstallNeeds(have.game, needs, have.choices.launch)) if missing else []
    change = next((change for change in changes if not isinstance(change.slot, PrefixSlot)), None)
    if change and variables is None and not surely_lacks(have.game, needs):
        message = f"The game's launch options cannot be read from here. It needs {as_words(needs)}."
        yield finding("launch.unknown", message, remedy=change.remedy)
    elif change and change.state == "planned":
        message = f"The launch options lack {as_words(missing)}."
        yield finding("launch.missing", message, remedy=_how_to_write(have, change))
    elif change:
        message = f"The launch options lack {as_words(missing)}. {change.message}"
        yield finding("launch.missing", message, remedy=change.remedy)
    yield from waiting(have, besides=change.slot if change else None)
    yield from conflicts(have)


def waiting(have: Installation, besides: Slot | None = None) -> Iterator[Finding]:
    """The edits that the game can play without, such as taking our words out."""
    for change in ledger.waiting():
        if change.slot != besides and change.concerns(have.folder, have.game.entry):
            yield finding("launch.waiting", change.message, remedy=change.remedy)


def conflicts(have: Installation) -> Iterator[Finding]:
    """The launch options that work against d4r. We never take one out."""
    if not _under_proton(have):
        return
    variables = variables_of(have.game) or {}
    for clash in have.launch_needs.clashes(variables):
        yield finding("launch.conflict", clash)
    for script in overwriting_wrappers(have.game):
        message = f"{script} in the launch options conflicts with d4r: it overwrites d4r at each start."
        yield finding("launch.conflict", message)
    if any(name.startswith("HSA_") or name.endswith("_VISIBLE_DEVICES") for name in variables):
        for warning in environment_warnings(have.detection.gpus, variables):
            yield finding("launch.gpu-variable", f"In the launch options, {warning.message}")


def proton_version(have: Installation) -> Iterator[Finding]:
    """Whether it is as new as the one that d4r's makers test with."""
    name = proton.proton_of(have.game) if _under_proton(have) else None
    if name is None:
        return
    version, tested = proton.ge_version(name), proton.ge_version(proton.TESTED)
    if version and tested and version >= tested:
        yield finding("launch.proton", f"The game runs with {name}.", mild=True)
    else:
        runs_with = name or "the launcher's default"
        message = f"The game runs with {runs_with}; d4r's makers test with {proton.TESTED}."
        remedy = f"If DLSS is not offered, choose {proton.TESTED} or newer for it."
        yield finding("launch.proton", message, remedy=remedy)


def _under_proton(have: Installation) -> bool:
    return have.kind.system == HOST_SYSTEM == "linux"


def _how_to_write(have: Installation, change: LaunchChange) -> OwnRemedy:
    action: ActionName = "repair" if have.managed and have.choices.launch_options else "launch-options"
    return OwnRemedy(action, f"Run `d4r-install --{action}`. {change.remedy}")
