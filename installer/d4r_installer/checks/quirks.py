"""What the game itself brings: anti-cheat, and the need for a fix."""

from collections.abc import Iterator

from d4r_base.paths import find
from d4r_installer.checks.finding import REPAIR, Finding, note, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.games.anticheat import describe
from d4r_installer.games.fixes import fixes_for


def anti_cheat(install: Inspection) -> Iterator[Finding]:
    if markers := install.game.anti_cheat:
        message = f"The game has {describe(markers)}. Playing it with d4r risks a ban."
        yield note("game.anti-cheat", message, "Play with anti-cheat off, or run `d4r-install --uninstall`.")


def fixes(install: Inspection) -> Iterator[Finding]:
    """Settings are the player's to change, so only a file that crashes the game is a problem."""
    wanted = fixes_for(install.game, install.kind)
    if wanted.failure:
        yield note("game.known-failure", wanted.failure)
    for advice in wanted.advice:
        yield note("game.advice", advice)
    for old, new in wanted.renames.items():
        if found := find(install.folder, old):
            message = f"This game crashes with d4r unless {old} is renamed to {new}."
            yield problem("game.rename", message, REPAIR, install.name_of(found))
    if wanted.proxy and install.proxy and install.proxy.name.lower() != wanted.proxy:
        message = f"OptiScaler is {install.proxy.name}, but this game is known to load it as {wanted.proxy}."
        yield note(
            "game.proxy-name", message, f"Run `d4r-install --proxy-name {wanted.proxy}`.", install.proxy.name
        )
    for key, value in wanted.optiscaler.items():
        if install.optiscaler_ini is not None and install.optiscaler_value(key).lower() != value:
            yield _setting(key, value, install.optiscaler_name)
    for key, value in wanted.settings.items():
        if install.setting(key) != value:
            yield _setting(key, value, install.ini_name)


def _setting(key: str, value: str, file: str) -> Finding:
    return note("game.setting", f"This game is known to need {key}={value}.", f"Set it in {file}.", file)
