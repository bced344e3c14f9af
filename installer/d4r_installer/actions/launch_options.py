"""Brings a launcher's settings in step with a game, once the game's own files have changed."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.desired.draft import Draft, Player
from d4r_installer.games import ledger
from d4r_installer.games.game import Game
from d4r_installer.games.launch import processes
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.launch.needs import Needs, needed_by_files
from d4r_installer.games.ledger import InstallNeeds
from d4r_installer.games.locate import as_game
from d4r_installer.installation import Installation
from d4r_runtime.kinds import BOOT_DLL, HOST_SYSTEM, INI, OPTISCALER_INI


def note_words(draft: Draft) -> None:
    """Have the receipt say which words are ours, so that they can leave even if the ledger is lost."""
    if draft.active and _allowed(draft):
        draft.choices.launch = ledger.note_for(
            InstallNeeds(draft.game, _needs_ahead(draft), draft.have.choices.launch)
        )


def follow(draft: Draft, needed: Needs, after: Installation) -> list[LaunchChange]:
    """Make the edits, or preview them in a dry run. `needed` is what the game needed before."""
    needs = None
    if _allowed(draft):
        needs = Needs()
        if draft.active and draft.choices.kind:
            needs = _needs_ahead(draft) if draft.options.dry_run else after.launch_needs
    request = InstallNeeds(draft.game, needs, draft.have.choices.launch)
    if draft.options.dry_run:
        changes = ledger.preview(request, _other_installs(draft.game))
    else:
        changes = ledger.update(
            request, [*_other_installs(draft.game), *_waiting_installs(draft.game.folder)]
        )
        changes = _after_closing_steam(changes, draft)
    is_news = needs != needed or (draft.release and draft.active)
    draft.advice += [str(change) for change in changes if change.state != "by hand" or is_news]
    return changes


def apply_waiting(player: Player | None = None) -> list[LaunchChange]:
    """Make the edits that wait, as far as they now can be. `player` may agree to close Steam first."""
    if player and _agrees_to_close_steam(player, ledger.waiting()):
        processes.close_steam()
    return ledger.apply_waiting(list(_waiting_installs()))


def _allowed(draft: Draft) -> bool:
    """A remembered no keeps our words out, but does not keep them in when d4r leaves."""
    return draft.options.launch_options is not False and (draft.choices.launch_options or not draft.active)


def _agrees_to_close_steam(player: Player, changes: list[LaunchChange]) -> bool:
    would_help = any(change.waits_for_steam for change in changes)
    return bool(
        player.may_close_steam and would_help and processes.can_close_steam() and player.may_close_steam()
    )


def _after_closing_steam(changes: list[LaunchChange], draft: Draft) -> list[LaunchChange]:
    if not _agrees_to_close_steam(draft.player, changes):
        return changes
    try:
        processes.close_steam()
    except D4rError as error:
        draft.warnings.append(str(error))
        return changes
    return [change for change in changes if change.state != "waiting"] + apply_waiting()


def _other_installs(game: Game) -> Iterator[InstallNeeds]:
    for folder in game.other_installs:
        with contextlib.suppress(D4rError, OSError):  # what the ledger has of it then holds
            yield _request_of(replace(game, folder=folder))


def _waiting_installs(besides: Path | None = None) -> Iterator[InstallNeeds]:
    for folder in ledger.waiting_folders() - {besides}:
        with contextlib.suppress(D4rError, OSError):
            yield _request_of(as_game(folder))


def _request_of(game: Game) -> InstallNeeds:
    have = Installation(game)
    if not have.managed:
        return InstallNeeds(game, Needs())
    return InstallNeeds(game, have.launch_needs if have.choices.launch_options else None, have.choices.launch)


def _needs_ahead(draft: Draft) -> Needs:
    have = draft.have
    if not draft.kind or HOST_SYSTEM != "linux":
        return Needs()
    promised = draft.options.dry_run and draft.choices.frame_generation == "dlssg"
    return needed_by_files(
        draft.game,
        draft.kind,
        boots=bool(draft.release.find(BOOT_DLL) if draft.release else have.entry(have.name(BOOT_DLL))),
        proxy=draft.choices.proxy or have.proxy_name,
        ini=draft.inis.get(INI) or have.ini(INI) or b"",
        optiscaler=draft.text(OPTISCALER_INI),
        dlss_frames=bool(draft.choices.frame_kernels or promised),
    )
