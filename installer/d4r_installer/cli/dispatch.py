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
from d4r_installer.checks import run_checks
from d4r_installer.cli import replies
from d4r_installer.cli.prompts import HINTS, UPDATE_HINTS, as_runnable, at_terminal, hinting
from d4r_installer.cli.replies import HEADING, UNNAMED, GameReply
from d4r_installer.desired.options import Options, look_at
from d4r_installer.games import ledger
from d4r_installer.games.game import Game
from d4r_installer.games.locate import GameLike, locate, refuse_split_name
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
        self.path = Path(args.game) if args.game else None  # for the actions whose GAME is no game
        self.shown: list[str] = []
        self.player = library.asking_once(at_terminal(args.yes, self.shown, progress))


def act(args: argparse.Namespace) -> Reply:
    """The reply to parsed flags."""
    with show_progress() as progress:
        hints = UPDATE_HINTS if args.action == "self-update" else HINTS
        with hinting(Path(args.package_root) if args.package_root else None, hints):
            gates.refuse_root()
            command = Command(args, progress)
            if args.action in _WITHOUT_GAME:
                return _WITHOUT_GAME[args.action](command)
            if args.package_root:
                return _as_upstream(command)
            if args.all:
                return _on_all(command)
            if len(args.games) > 1:
                refuse_split_name(args.games)
                return _on_each(args.games, command)
            game = locate(args.game, args.exe, command.player.choose)
        with hinting(game.folder):
            return _on_game(game, command).reply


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


def _on_game(game: Game, command: Command) -> GameReply:
    reply, verdict, lead = _ON_GAME.get(command.args.action, _change)(game, command)
    return GameReply(reply._replace(text=as_runnable(reply.text, game.folder)), verdict, lead)


def _on_each(games: Sequence[GameLike], command: Command, warnings: Sequence[str] = ()) -> Reply:
    turns = library.on_each(games, lambda game: _on_game(game, command), command.player.choose)
    return replies.games_reply(turns, warnings)


def _change(game: Game, command: Command) -> GameReply:
    name, options = command.args.action, command.options
    result = perform(_CHANGES[name], game, options, command.player)
    if name == "repair":
        return replies.repair_reply(result, options.dry_run, command.shown)
    one_of_many = options.all or len(command.args.games) > 1
    told = replies.result_reply(result, options.dry_run, command.shown, brief=one_of_many)
    if name in ("hold", "unhold") or options.hold:
        told.reply.data["held"] = name != "unhold"
    return told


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
        reply = _on_game(locate(args.package_root, args.exe, command.player.choose), command).reply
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


def _check(game: Game, command: Command) -> GameReply:
    findings = run_checks(look_at(game, command.options, command.progress))
    return GameReply(replies.findings_reply(findings), "fine", HEADING)


def _recover(game: Game, command: Command) -> GameReply:
    advice = recover(game, command.options, progress=command.progress).advice
    data = {"recovered": bool(advice) and not command.options.dry_run, "advice": advice}
    if not advice:
        return GameReply(Reply(f"{game.name}: nothing was interrupted.", data), lead=UNNAMED)
    return GameReply(Reply("\n".join(advice), data))


def _list(command: Command) -> Reply:
    options = command.options
    overviews, warnings = library.overviews(options.backup_root)
    games = [(game, library.update_for(game, options.release, options.cache_root)) for game in overviews]
    return replies.with_waiting(replies.list_reply(games, warnings), ledger.waiting())


def _apply_waiting(command: Command) -> Reply:
    changes = launch_options.apply_waiting(command.player)
    made = [str(change) for change in changes if change.state != "waiting"]
    reply = Reply("\n".join(made) if changes else "No change to launch options waits.", {"advice": made})
    return replies.with_waiting(reply, [change for change in changes if change.state == "waiting"])


def _releases(command: Command) -> Reply:
    args = command.args
    game = locate(args.game, args.exe, command.player.choose) if args.game else None
    return replies.releases_reply(library.releases(command.options, game))


def _disk_use(command: Command) -> Reply:
    return replies.disk_use_reply(storage.disk_use(command.options.roots))


def _clean(command: Command) -> Reply:
    roots, dry_run = command.options.roots, command.options.dry_run
    freed = storage.clean(roots, command.progress, dry_run=dry_run, forget=command.path)
    return replies.clean_reply(freed, storage.disk_use(roots), dry_run)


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


def _report(game: Game, command: Command) -> GameReply:
    from d4r_installer.report import ADVICE, write_report

    path = write_report(look_at(game, command.options, command.progress))
    return GameReply(Reply(f"Wrote {path}.\n{ADVICE}", {"report": path}))


def _self_test(game: Game, command: Command) -> GameReply:
    use_one_blas_thread()
    from d4r_runtime.tools.selftest import self_test

    return GameReply(
        self_test(game.folder, gfx=command.options.gfx, progress=command.progress), "fine", HEADING
    )


def _window(command: Command) -> Reply:
    from d4r_installer.window import open_window

    open_window(command.args.game, command.options)
    return Reply("The window was closed.", {})


def _self_update(command: Command) -> Reply:
    from d4r_installer.packaging.update import self_update

    update = self_update(command.path, command.options, command.progress)
    before, after = update.before.version, update.after.version
    if not update.changed:
        text = f"d4r-suite {after} is the newest."
    elif before == after:
        text = f"d4r-suite is now a later build of {after}."
    else:
        text = f"d4r-suite {before} is now {after}."
    return Reply(text, {"changed": update.changed, "version": after, "sequence": update.after.sequence})


def _demo(command: Command) -> Reply:
    from d4r_installer.actions.demo import run_demo

    return replies.demo_reply(run_demo(command.path, command.options.gfx, command.progress))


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
_ON_GAME: dict[str, Callable[[Game, Command], GameReply]] = {
    "check": _check,
    "recover": _recover,
    "report": _report,
    "self-test": _self_test,
}
