"""Runs the action of `d4r-install` on one game or on all. Each action imports only what it needs."""

import argparse
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import UsageError
from d4r_base.paths import find
from d4r_base.progress import Progress
from d4r_installer.cli.changes import result_reply
from d4r_installer.cli.flags import options_from
from d4r_installer.cli.prompts import chooser, consent_from
from d4r_installer.games.locate import locate
from d4r_installer.games.model import Chooser, Game
from d4r_installer.planning.options import Options
from d4r_runtime.kinds import INI
from d4r_runtime.tools.console import Reply, explain, use_one_blas_thread, warn
from d4r_runtime.tools.progress_bars import show_progress


class _Call(NamedTuple):
    args: argparse.Namespace
    options: Options
    progress: Progress

    @property
    def choose(self) -> Chooser | None:
        return None if self.args.yes else chooser()


def act(args: argparse.Namespace) -> Reply:
    if args.package_root and not any(find(Path(args.package_root), ini) for ini in (INI, "d4r.ini")):
        raise UsageError(f"{args.package_root} holds no {INI}. Name the folder that d4r was unpacked into.")
    with show_progress() as progress:
        call = _Call(args, options_from(args), progress)
        if args.action in _WITHOUT_GAME:
            return _WITHOUT_GAME[args.action](call)
        if args.all:
            return _on_all(call)
        return _ON_GAME[args.action](locate(args.package_root or args.game, args.exe, call.choose), call)


def _on_all(call: _Call) -> Reply:
    from d4r_installer import fleet
    from d4r_installer.planning.sources import NotAnUpdate

    def one(game: Game) -> Reply:
        if call.args.action in (None, "undo") and (notice := fleet.hold_notice(game)):
            return Reply(notice, {"changed": 0, "held": True})
        if call.args.action:
            return _ON_GAME[call.args.action](game, call)
        try:
            return _install(
                game, call._replace(options=fleet.updating(game, call.args.release, call.options))
            )
        except NotAnUpdate as reason:
            return Reply(f"Left alone. {reason}", {"changed": 0, "advice": [str(reason)]})

    folders, warnings = fleet.games_with_d4r(call.options.backup_root)
    for warning in warnings:
        warn(warning)
    texts, results = [], []
    for name, folder, outcome in fleet.on_each(folders, one):
        if isinstance(outcome, Exception):
            outcome = Reply(f"Failed: {explain(outcome)}", {"error": explain(outcome)}, ok=False)
        texts.append(f"{name}\n{textwrap.indent(outcome.text, '  ')}")
        results.append({"name": name, "path": str(folder), "ok": outcome.ok, **outcome.data})
    fine = sum(bool(result["ok"]) for result in results)
    texts.append(f"{fine} of {len(results)} games are fine." if results else "No game has d4r.")
    return Reply("\n".join(texts), {"games": results, "warnings": warnings}, ok=fine == len(results))


def _list(call: _Call) -> Reply:
    from d4r_installer.cli.listing import list_reply

    return list_reply(call.options.backup_root)


def _window(call: _Call) -> Reply:
    from d4r_installer.window import open_window

    return open_window(call.args.game, call.args.release, call.options)


def _demo(call: _Call) -> Reply:
    from d4r_installer.cli.demo import demo_reply
    from d4r_installer.demo import run_demo

    folder = Path(call.args.game) if call.args.game else None
    return demo_reply(run_demo(folder, call.options.gfx, call.progress))


def _install(game: Game, call: _Call) -> Reply:
    from d4r_installer.cli.installing import install

    return install(game, call.args, call.options, call.choose, call.progress)


def _check(game: Game, call: _Call) -> Reply:
    from d4r_installer.checks import check_game
    from d4r_installer.cli.findings import findings_reply

    gfx, backup_root = call.options.gfx, call.options.backup_root
    return findings_reply(check_game(game, gfx=gfx, backup_root=backup_root, progress=call.progress))


def _repair(game: Game, call: _Call) -> Reply:
    from d4r_installer.cli.findings import repair_reply
    from d4r_installer.repair import repair_game

    consent = consent_from(call.args.yes, [])
    repair = repair_game(game, call.args.release, call.options, consent=consent, progress=call.progress)
    return repair_reply(repair, call.options.dry_run)


def _report(game: Game, call: _Call) -> Reply:
    from d4r_installer.cli.findings import report_reply
    from d4r_installer.report import write_report

    return report_reply(write_report(game, progress=call.progress))


def _self_test(game: Game, call: _Call) -> Reply:
    use_one_blas_thread()
    from d4r_runtime.tools.selftest import self_test

    return self_test(game.folder, gfx=call.options.gfx, progress=call.progress)


def _undo(game: Game, call: _Call) -> Reply:
    from d4r_installer.history import undo

    result = undo(game, call.options, progress=call.progress)
    return result_reply(result, "Undone", "Undone", call.options.dry_run)


def _uninstall(game: Game, call: _Call) -> Reply:
    from d4r_installer.history import uninstall

    result = uninstall(game, call.options, progress=call.progress)
    return result_reply(result, "Uninstalled", "Nothing is installed", call.options.dry_run)


def _recover(game: Game, call: _Call) -> Reply:
    from d4r_installer.history import recover

    advice = recover(game, call.options, progress=call.progress).advice
    return Reply(
        "\n".join(advice) or "Nothing was interrupted.", {"recovered": bool(advice), "advice": advice}
    )


def _hold(game: Game, call: _Call) -> Reply:
    from d4r_installer.fleet import hold

    held = call.args.action == "hold"
    return Reply("\n".join(hold(game, held, call.options, call.progress).summary), {"held": held})


_WITHOUT_GAME: dict[str, Callable[[_Call], Reply]] = {"list": _list, "gui": _window, "demo": _demo}

_ON_GAME: dict[str | None, Callable[[Game, _Call], Reply]] = {
    None: _install,
    "check": _check,
    "repair": _repair,
    "report": _report,
    "self-test": _self_test,
    "undo": _undo,
    "uninstall": _uninstall,
    "recover": _recover,
    "hold": _hold,
    "unhold": _hold,
}
