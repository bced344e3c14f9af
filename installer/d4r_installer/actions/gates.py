"""What every action must pass before it downloads or writes anything."""

import os
import sys
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.actions.elevation import require_access
from d4r_installer.desired.draft import Draft, Proposal, no_consent
from d4r_installer.desired.options import Options
from d4r_installer.desired.release import LeftAlone
from d4r_installer.games.anticheat import describe
from d4r_installer.transaction import refuse_running

_ELEVATORS = ("SUDO_UID", "PKEXEC_UID", "DOAS_USER")


def refuse_root(folder: Path | None = None) -> None:
    """Files that root makes in a player's game or home are files that the player can never change."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return
    elevated = any(os.environ.get(name, "0") not in ("0", "root") for name in _ELEVATORS)
    if elevated or (folder and folder.exists() and folder.stat().st_uid != 0):
        raise D4rError(
            "This runs as root, whose files you could not change or remove later.",
            id="user.root",
            remedy="Run it as the user who plays the game, without sudo.",
        )


def refuse_unfit_roots(folder: Path, options: Options) -> None:
    """The cache and the backups need a folder, and a patch could wipe one that lies in the game."""
    for root in filter(None, (options.cache_root, options.backup_root)):
        place = Path(os.path.realpath(root))
        nearest = next(filter(os.path.lexists, (place, *place.parents)), None)
        if nearest and not nearest.is_dir():
            raise D4rError(f"{nearest} is not a folder.", id="root.no-folder", remedy="Choose another one.")
        if place.is_relative_to(folder.resolve()):
            message = f"{root} is inside the game, where a patch could wipe it."
            raise D4rError(message, id="root.inside-game", remedy="Choose a folder outside.")


def admit(draft: Draft) -> None:
    """Refuse a game that may not get d4r, or that cannot be changed now."""
    game, options = draft.game, draft.options
    if options.all and not draft.have.present:
        raise LeftAlone(f"{game.name} no longer has d4r.", id="install.none", remedy="Install it by name.")
    if draft.active and game.unfit:
        if options.all and game.unfit.id == "game.removed":
            raise LeftAlone(game.unfit.message, id=game.unfit.id, remedy=game.unfit.remedy)
        raise game.unfit
    if draft.active:
        _refuse_anti_cheat(draft)
    if not options.dry_run:
        refuse_running(game.folder)
        require_access(game.folder, draft.player.choose)


def ask(draft: Draft, proposal: Proposal) -> None:
    """Get the player's yes. Where nobody can be asked, a repair still does what needs none."""
    if not draft.player.agrees(proposal):
        error = no_consent(proposal.terms)
        if draft.questions:
            raise error
        draft.cannot(error)
        draft.tasks = [task for task in draft.tasks if not task.terms]


def _refuse_anti_cheat(draft: Draft) -> None:
    """A player's yes holds for the systems that the game had when they gave it."""
    game, choices = draft.game, draft.choices
    systems = {marker.system for marker in game.anti_cheat}
    allowed = {*choices.allowed_anti_cheat, *draft.have.choices.allowed_anti_cheat}
    if not (systems <= allowed or draft.options.allow_anti_cheat):
        way_out = "Uninstall d4r from" if draft.have.present else "Keep d4r out of"
        raise D4rError(
            f"{game.name} has anti-cheat: {describe(game.anti_cheat)}. With d4r the game may refuse to "
            "start, or your account may be banned, so nothing was changed.",
            id="game.anti-cheat",
            remedy=f"{way_out} this game, unless you play with anti-cheat off and accept that risk.",
        )
    if systems:
        choices.allowed_anti_cheat = sorted(allowed | systems)
        draft.warnings.append(
            f"This game has {describe(game.anti_cheat)}. Playing it online with d4r risks a ban."
        )
