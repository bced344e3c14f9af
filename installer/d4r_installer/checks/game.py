"""The install as a whole, and what the game itself brings: anti-cheat, and the need for a fix."""

from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.checks import launch
from d4r_installer.checks.findings import RECOVER, Finding, OwnRemedy, finding
from d4r_installer.games.anticheat import describe
from d4r_installer.games.known import fixes_for
from d4r_installer.installation import Installation
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.published import update_for
from d4r_installer.transaction import Busy, Damaged, interrupted, missing_backups, refuse_running
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.game import JOURNAL
from d4r_runtime.kinds import INI, OPTISCALER_INI


def obstacles(have: Installation) -> Iterator[Finding]:
    """Beside one of these, nothing else is worth saying."""
    if interrupted(have.folder):
        message = "A change to this game did not finish, so its files may be half old and half new."
        yield finding("transaction.unfinished", message, JOURNAL)
        return
    try:
        version = have.choices.version
    except D4rError as error:
        remedy = RECOVER if isinstance(error, Damaged) else error.remedy
        yield finding("transaction.unreadable", error.message, STATE_FOLDER, remedy=remedy)
        return
    if not have.present:
        yield finding("install.none", f"d4r is not installed in {have.folder}.")
        yield from launch.waiting(have)
    elif have.managed and have.by_hand:
        yield finding(
            "install.unpacked-over", f"d4r {have.by_hand.version} has been unpacked over {version}."
        )
        yield from anti_cheat(have)


def summary(have: Installation) -> Iterator[Finding]:
    """What is installed, and by whom."""
    if not have.package:
        yield finding("install.runtime-only", "Only the runtime is installed, so the game does not use d4r.")
    elif have.managed:
        yield finding("install.found", f"d4r {have.choices.version}, {have.kind.title}, in {have.folder}")
    else:
        message = f"d4r ({have.kind.title}) was put into {have.folder} by hand or by its own script."
        yield finding("install.by-hand", message)


def switched_off(have: Installation) -> Iterator[Finding]:
    """All that can be said of a game whose d4r is parked."""
    yield finding("install.off", f"d4r {have.choices.version} is switched off in {have.folder}.")
    yield from launch.waiting(have)
    for name, state in have.damage.items():
        yield finding(
            "file.missing" if state == "missing" else "file.changed", f"The parked {name} is {state}.", name
        )
    if markers := have.game.anti_cheat:
        message = f"The game has {describe(markers)}, which may find d4r's parked files."
        yield finding("game.anti-cheat", message, remedy="Only an uninstall is safe.", mild=True)


def update(have: Installation) -> Iterator[Finding]:
    """By the last list of releases that was fetched. A check never waits on the network."""
    choices = have.choices
    if not choices.held and (newer := update_for(Cache(have.cache_root), choices.origin, choices.target)):
        yield finding("install.update", f"d4r {newer} is available.")


def program(have: Installation) -> Iterator[Finding]:
    """Whether d4r lies beside the right exe, and whether that runs."""
    if unfit := have.game.unfit:
        yield finding("game.unfit", unfit.message, remedy=unfit.remedy)
    for warning in have.game.warnings:
        yield finding("game.program" if have.game.exe else "game.no-exe", warning)
    try:
        refuse_running(have.folder)
    except Busy as error:
        yield finding("game.running", error.message)


def backups(have: Installation) -> Iterator[Finding]:
    """Whether an uninstall would find the game's own files."""
    for name in missing_backups(have.folder, have.receipt, have.backup_root) if have.receipt else ():
        message = f"The backup of the game's own {name} is gone, so an uninstall cannot restore it."
        yield finding("backup.missing", message, name)


def anti_cheat(have: Installation) -> Iterator[Finding]:
    """A patch can bring anti-cheat into a game that had none."""
    if markers := have.game.anti_cheat:
        allowed = all(marker.system in have.choices.allowed_anti_cheat for marker in markers)
        message = f"The game has {describe(markers)}. Playing it with d4r risks a ban."
        remedy = "Play only with anti-cheat off." if allowed else ""
        yield finding("game.anti-cheat", message, remedy=remedy, mild=allowed)


def fixes(have: Installation) -> Iterator[Finding]:
    """Settings are the player's to change, so only a file that crashes the game is a problem."""
    known = fixes_for(have.game, have.kind)
    if known.failure:
        yield finding("game.known-failure", known.failure)
    for advice in known.advice:
        yield finding("game.advice", advice)
    for old, new in known.renames.items():
        if path := find(have.folder, old):
            message = f"This game crashes with d4r unless {old} is renamed to {new}."
            yield finding("game.rename", message, have.name(path))
    if known.proxy and have.proxy and have.proxy.name.lower() != known.proxy:
        message = f"OptiScaler is {have.proxy.name}, but this game is known to load it as {known.proxy}."
        remedy = OwnRemedy("proxy-name", f"Run `d4r-install --proxy-name {known.proxy}`.")
        yield finding("game.proxy-name", message, have.proxy.name, remedy=remedy)
    files = ((OPTISCALER_INI, known.optiscaler, have.optiscaler_value), (INI, known.settings, have.setting))
    for ini, values, read in files:
        for key, value in values.items():
            if have.ini(ini) is not None and read(key).lower() != value.lower():
                message, name = f"This game is known to need {key}={value}.", have.ini_name(ini)
                yield finding("game.setting", message, name, remedy=f"Set it in {name}.")
