"""Runs what `d4r-install` was asked, on one game or on all."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from d4r_base.errors import Cancelled, UsageError
from d4r_base.paths import find
from d4r_base.progress import Progress
from d4r_installer.actions import gates, launch_options, library, storage, table
from d4r_installer.actions.runner import Result, perform, recover
from d4r_installer.checks import check_game
from d4r_installer.cli import inventories, replies
from d4r_installer.cli.prompts import as_typed, at_terminal, hinting
from d4r_installer.desired.options import Options
from d4r_installer.games import ledger
from d4r_installer.games.game import Game
from d4r_installer.games.locate import GameLike, locate
from d4r_runtime.config import parse_assignment
from d4r_runtime.kinds import INI
from d4r_runtime.tools.console import Reply, use_one_blas_thread
from d4r_runtime.tools.progress_bars import show_progress

_CHANGES = {
    None: table.INSTALL,
    "repair": table.REPAIR,
    "off": table.OFF,
    "on": table.ON,
    "undo": table.UNDO,
    "uninstall": table.UNINSTALL,
    "hold": table.HOLD,
    "unhold": table.UNHOLD,
}


class Command:
    """One run of `d4r-install`."""

    def __init__(self, args: argparse.Namespace, progress: Progress) -> None:
        self.args, self.progress, self.options = args, progress, options_from(args)
        self.shown: list[str] = []
        self.player = library.asking_once(at_terminal(args.yes, self.shown, progress))


def act(args: argparse.Namespace) -> Reply:
    """The reply to parsed flags."""
    with show_progress() as progress:
        with hinting(Path(args.package_root) if args.package_root else None):
            gates.refuse_root()
            command = Command(args, progress)
            if args.action in _WITHOUT_GAME:
                return _WITHOUT_GAME[args.action](command)
            if args.package_root:
                return _as_upstream(command)
            if args.all:
                return _on_all(command)
            if len(args.games) > 1:
                return _on_each(args.games, command)
            game = locate(args.game, args.exe, command.player.choose)
        with hinting(game.folder):
            return _on_game(game, command)


def options_from(args: argparse.Namespace) -> Options:
    """A flag's destination is the name of its field. Upstream's flags are translated here."""
    settings: dict[str, str] = {}
    for key, value in map(parse_assignment, args.set):
        if settings.setdefault(key, value) != value:
            raise UsageError(f"--set gives {key} two values.", id="setting.two-values", remedy="Give one.")
    fields = {field.name for field in dataclasses.fields(Options)}
    given = {name: value for name, value in vars(args).items() if name in fields}
    given |= {name: Path(given[name]) for name in ("pins", "cache_root", "backup_root") if given[name]}
    given |= {"settings": settings, "imports": list(map(Path, args.imports))}
    if args.enable_fsr:
        given["rr_backend"] = "fsr"
    return Options(**given)


def _on_game(game: Game, command: Command) -> Reply:
    reply = _reply(game, command)
    return reply._replace(text=as_typed(reply.text, game.folder))


def _on_each(games: Sequence[GameLike], command: Command, warnings: Sequence[str] = ()) -> Reply:
    turns = library.on_each(games, lambda game: _on_game(game, command), command.player.choose)
    return replies.games_reply(turns, warnings)


def _reply(game: Game, command: Command) -> Reply:
    name, options = command.args.action, command.options
    if name not in _CHANGES:
        return _ON_GAME[name](game, command)
    result = perform(_CHANGES[name], game, options, command.player)
    if name == "repair":
        return replies.repair_reply(result, options.dry_run, command.shown)
    one_of_many = options.all or len(command.args.games) > 1
    reply = replies.result_reply(result, options.dry_run, command.shown, brief=one_of_many)
    if name in ("hold", "unhold") or options.hold:
        reply.data["held"] = name != "unhold"
    return reply


def _on_all(command: Command) -> Reply:
    folders, warnings = library.games_with_d4r(command.options.backup_root)
    if command.args.action == "uninstall" and folders and not command.options.dry_run:
        command.player.confirm("\n  ".join(["Uninstall d4r from every game:", *map(str, folders)]))
    return _on_each(folders, command, warnings)


def _as_upstream(command: Command) -> Reply:
    """Scripts read one JSON document from upstream's installer, with paths from the `d4r` folder."""
    args = command.args
    if not any(find(Path(args.package_root), ini) for ini in (INI, "d4r.ini")):
        remedy = "Name the folder that d4r was unpacked into."
        raise UsageError(f"{args.package_root} holds no {INI}.", id="options.package-root", remedy=remedy)
    try:
        reply = _on_game(locate(args.package_root, args.exe, command.player.choose), command)
    except Cancelled as declined:
        return Reply(str(declined), {"changed": 0})  # upstream's Windows installer exits with 0
    if args.json or args.action:
        return reply
    print(reply.text, file=sys.stderr)
    files = {
        path[4:]: digest for path, digest in reply.data["files"].items() if path.lower().startswith("d4r/")
    }
    document = {"changed": reply.data["changed"], "backup": reply.data["backup"], "files": files}
    return reply._replace(text=json.dumps(document, indent=2))


def _check(game: Game, command: Command) -> Reply:
    gfx, backup_root = command.options.gfx, command.options.backup_root
    return replies.findings_reply(
        check_game(
            game,
            gfx=gfx,
            backup_root=backup_root,
            cache_root=command.options.cache_root,
            progress=command.progress,
        )
    )


def _recover(game: Game, command: Command) -> Reply:
    advice = recover(game, command.options, progress=command.progress).advice
    text = "\n".join(advice) or f"{game.name}: nothing was interrupted."
    return Reply(text, {"recovered": bool(advice) and not command.options.dry_run, "advice": advice})


def _list(command: Command) -> Reply:
    reply = replies.list_reply(*library.overviews(command.options.backup_root), command.options)
    return replies.with_waiting(reply, ledger.waiting())


def _apply_waiting(command: Command) -> Reply:
    changes = launch_options.apply_waiting(command.player)
    made = [str(change) for change in changes if change.state != "waiting"]
    reply = Reply("\n".join(made) if changes else "No change to launch options waits.", {"advice": made})
    return replies.with_waiting(reply, [change for change in changes if change.state == "waiting"])


def _releases(command: Command) -> Reply:
    args = command.args
    game = locate(args.game, args.exe, command.player.choose) if args.game else None
    return inventories.releases_reply(library.releases(command.options, game))


def _disk_use(command: Command) -> Reply:
    return inventories.disk_use_reply(storage.disk_use(command.options))


def _clean(command: Command) -> Reply:
    forget = Path(command.args.game) if command.args.game else None
    freed = storage.clean(command.options, command.progress, forget=forget)
    return inventories.clean_reply(freed, storage.disk_use(command.options), command.options.dry_run)


# Each of these loads much that no other action needs.


def _purge(command: Command) -> Reply:
    from d4r_installer.actions.purge import purge

    dry_run, done = command.options.dry_run, purge(command.options, command.player)
    turns = [
        library.Turn(
            name, folder, replies.result_reply(outcome, dry_run) if isinstance(outcome, Result) else outcome
        )
        for name, folder, outcome in done.turns
    ]
    text, data, ok = replies.games_reply(turns, done.warnings)
    freed = f"{'It would free' if dry_run else 'Freed'} {done.freed / 1e6:,.0f} MB."
    return Reply(f"{text}\n{freed}", data | {"freed": done.freed}, ok)


def _report(game: Game, command: Command) -> Reply:
    from d4r_installer.report import ADVICE, write_report

    options = command.options
    path = write_report(
        game,
        progress=command.progress,
        gfx=options.gfx,
        backup_root=options.backup_root,
        cache_root=options.cache_root,
    )
    return Reply(f"Wrote {path}.\n{ADVICE}", {"report": path})


def _self_test(game: Game, command: Command) -> Reply:
    use_one_blas_thread()
    from d4r_runtime.tools.selftest import self_test

    return self_test(game.folder, gfx=command.options.gfx, progress=command.progress)


def _window(command: Command) -> Reply:
    from d4r_installer.window import open_window

    open_window(command.args.game, command.options)
    return Reply("The window was closed.", {})


def _self_update(command: Command) -> Reply:
    from d4r_installer.packaging.update import self_update

    archive = Path(command.args.game) if command.args.game else None
    update = self_update(archive, command.options, command.progress)
    before, after = update.before.version, update.after.version
    text = f"d4r-suite {before} is now {after}." if update.changed else f"d4r-suite {after} is the newest."
    return Reply(text, {"changed": update.changed, "version": after, "sequence": update.after.sequence})


def _demo(command: Command) -> Reply:
    from d4r_installer.actions.demo import run_demo

    folder = Path(command.args.game) if command.args.game else None
    return replies.demo_reply(run_demo(folder, command.options.gfx, command.progress))


_WITHOUT_GAME: dict[str, Callable[[Command], Reply]] = {
    "list": _list,
    "releases": _releases,
    "disk-use": _disk_use,
    "clean": _clean,
    "apply-waiting": _apply_waiting,
    "purge": _purge,
    "gui": _window,
    "demo": _demo,
    "self-update": _self_update,
}
_ON_GAME: dict[str, Callable[[Game, Command], Reply]] = {
    "check": _check,
    "recover": _recover,
    "report": _report,
    "self-test": _self_test,
}
