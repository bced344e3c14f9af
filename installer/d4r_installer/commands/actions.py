"""Runs the action of `d4r-install` on one game or on all. Each action imports only what it needs."""

import argparse
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from d4r_installer.games.locate import locate
from d4r_installer.games.model import Chooser, Game
from d4r_kernels.errors import D4rError, UsageError
from d4r_kernels.progress import Progress
from d4r_runtime.paths import find
from d4r_runtime.tools.console import Reply, explain, interactive, warn
from d4r_runtime.tools.progress_bars import show_progress

# Flags that would be silently lost on any other action than an install.
_INSTALL_ONLY = (
    "set",
    "rr_backend",
    "proxy_name",
    "kernels",
    "runtime_only",
    "latest",
    "rr_preset",
    "enable_fsr",
)

_WAYS_BACK = {
    "undo": ("Undone", "Undone"),
    "uninstall": ("Uninstalled", "Nothing is installed"),
}


def act(args: argparse.Namespace) -> Reply:
    if args.action and (
        args.prefer_accuracy is not None or any(getattr(args, name) for name in _INSTALL_ONLY)
    ):
        raise UsageError(
            f"--{args.action} installs nothing, so it takes no options for an install. Run it alone."
        )
    if args.action == "list":
        from d4r_installer.commands.listing import list_reply

        return list_reply()
    if args.action == "gui":
        from d4r_installer.commands.window import open_window

        return open_window(args.game)
    with show_progress() as progress:
        if args.action == "demo":
            from d4r_installer.commands.demo import demo_reply

            return demo_reply(args, progress)
        if args.all:
            return _on_all(args, progress)
        if args.package_root and not any(
            find(Path(args.package_root), ini) for ini in ("d4r/d4r.ini", "d4r.ini")
        ):
            raise UsageError(
                f"{args.package_root} holds no d4r/d4r.ini. Name the folder that d4r was unpacked into."
            )
        game = locate(args.package_root or args.game, args.exe, _chooser(args))
        return _ON_GAME[args.action](game, args, progress)


def _on_all(args: argparse.Namespace, progress: Progress) -> Reply:
    """One result for each game. A failure is that game's result, and the others still get theirs."""
    from d4r_installer.fleet import games_with_d4r

    fleet = games_with_d4r(_backup_root(args))
    for warning in fleet.warnings:
        warn(warning)
    texts, results = [], []
    for folder in fleet.folders:
        name = folder.name
        try:
            game = locate(str(folder))
            name = game.name
            reply = _ON_GAME[args.action](game, args, progress)
        except (D4rError, OSError) as error:
            reply = Reply(f"Failed: {explain(error)}", {"error": explain(error)}, ok=False)
        texts.append(f"{name}\n{textwrap.indent(reply.text, '  ')}")
        results.append({"name": name, "path": str(folder), "ok": reply.ok, **reply.data})
    failed = sum(not result["ok"] for result in results)
    texts.append(
        f"{len(results) - failed} of {len(results)} games are fine." if results else "No game has d4r."
    )
    return Reply("\n".join(texts), {"games": results, "warnings": fleet.warnings}, ok=not failed)


def _install(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.commands.installing import install

    return install(game, args, _chooser(args), progress)


def _check(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.checks import check_game
    from d4r_installer.commands.findings import findings_reply

    return findings_reply(check_game(game, gfx=args.gfx, progress=progress))


def _repair(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.commands.findings import repair_reply
    from d4r_installer.repair import repair_game

    return repair_reply(repair_game(game, progress=progress))


def _report(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.commands.findings import report_reply
    from d4r_installer.report import write_report

    return report_reply(write_report(game, None))


def _self_test(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_runtime.tools.selftest import self_test

    return self_test(game.folder, gfx=args.gfx, progress=progress)


def _go_back(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer import history
    from d4r_installer.commands.changes import result_reply

    way = history.undo if args.action == "undo" else history.uninstall
    return result_reply(way(game, **_how(args, progress)), *_WAYS_BACK[args.action], args.dry_run)


def _recover(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.history import recover

    advice = recover(game, **_how(args, progress)).advice
    return Reply(
        "\n".join(advice) or "Nothing was interrupted.", {"recovered": bool(advice), "advice": advice}
    )


def _hold(game: Game, args: argparse.Namespace, progress: Progress) -> Reply:
    from d4r_installer.fleet import hold

    held = args.action == "hold"
    return Reply("\n".join(hold(game, held, **_how(args, progress)).summary), {"held": held})


def _how(args: argparse.Namespace, progress: Progress) -> dict[str, Any]:
    return {"backup_root": _backup_root(args), "dry_run": args.dry_run, "progress": progress}


def _backup_root(args: argparse.Namespace) -> Path | None:
    return Path(args.backup_root) if args.backup_root else None


def _chooser(args: argparse.Namespace) -> Chooser | None:
    if args.yes or not interactive():
        return None
    from d4r_installer.commands.listing import choose

    return choose


_ON_GAME: dict[str | None, Callable[[Game, argparse.Namespace, Progress], Reply]] = {
    None: _install,
    "check": _check,
    "repair": _repair,
    "report": _report,
    "self-test": _self_test,
    "undo": _go_back,
    "uninstall": _go_back,
    "recover": _recover,
    "hold": _hold,
    "unhold": _hold,
}
