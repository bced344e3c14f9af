"""The default action of `d4r-install`: flags become options, and consent is asked on the terminal."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from d4r_installer.commands.changes import result_reply
from d4r_installer.dependencies import install_dependencies
from d4r_installer.games.model import Chooser, Game
from d4r_installer.planning.options import Options
from d4r_installer.record import read_record
from d4r_installer.results import Proposal, Result
from d4r_kernels.errors import Cancelled, UsageError
from d4r_kernels.progress import Progress
from d4r_runtime.config import parse_assignment
from d4r_runtime.tools.console import Reply, interactive


def install(game: Game, args: argparse.Namespace, choose: Chooser | None, progress: Progress) -> Reply:
    options = _options(args)
    if args.all:
        record = read_record(game.folder)
        if record and record.held:
            return Reply(f"Held at d4r {record.version}, and left alone.", {"changed": 0, "held": True})
        # With nothing else to do to them, all games are brought up to date.
        plain = not (
            args.release or args.offline or args.runtime_only or args.engine_only or _sets_options(options)
        )
        options = replace(options, latest=options.latest or (plain and not (record and not record.kind)))
    shown: list[str] = []

    def ask(proposal: Proposal) -> bool:
        if proposal.terms:
            shown.extend((*proposal.summary, *proposal.warnings))
            warnings = [f"warning: {warning}" for warning in proposal.warnings]
            print(*proposal.summary, *warnings, *proposal.terms, sep="\n", file=sys.stderr)
        return args.yes or not proposal.terms or _confirm()

    try:
        consent = ask if args.yes or interactive() else False
        result = install_dependencies(
            game, args.release, options, consent=consent, choose=choose, progress=progress
        )
    except Cancelled as declined:
        if not args.package_root:
            raise
        return Reply(str(declined), {"changed": 0})  # upstream's Windows installer exits with 0
    reply = result_reply(result, "Installed", "Already installed", args.dry_run, shown)
    return _as_upstream(reply, result) if args.package_root and not args.json else reply


def _options(args: argparse.Namespace) -> Options:
    settings: dict[str, str] = {}
    for key, value in map(parse_assignment, args.set):
        if settings.setdefault(key, value) != value:
            raise UsageError(f"--set gives {key} two values. Give one.")
    return Options(
        settings=settings,
        prefer_accuracy=args.prefer_accuracy,
        rr_backend="fsr" if args.enable_fsr else args.rr_backend,
        ask_rr_backend=args.bare,
        latest=args.latest,
        gfx=args.gfx,
        kernels=args.kernels,
        runtime=not args.no_runtime,
        runtime_only=args.runtime_only,
        proxy_name=args.proxy_name,
        other_proxy=args.other_proxy,
        install_fsr=args.install_fsr,
        launch_options=not args.no_launch_options,
        engine=not args.no_engine,
        engine_only=args.engine_only,
        rebuild_engine=args.rebuild_engine,
        exact=args.exact,
        rr_preset=args.rr_preset,
        enable_rr=args.enable_rr,
        frame_generation=not args.no_fg,
        offline=args.offline,
        imports=[Path(path) for path in args.imports],
        pins=Path(args.pins) if args.pins else None,
        cache_root=Path(args.cache_root) if args.cache_root else None,
        backup_root=Path(args.backup_root) if args.backup_root else None,
        dry_run=args.dry_run,
        allow_anti_cheat=args.allow_anti_cheat,
        allow_downgrade=args.allow_downgrade,
        trust_new_key=args.trust_new_key,
    )


def _sets_options(options: Options) -> bool:
    return bool(options.settings or options.rr_backend) or options.prefer_accuracy is not None


def _confirm() -> bool:
    print("Go on? [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")


def _as_upstream(reply: Reply, result: Result) -> Reply:
    """Scripts read one JSON document from upstream's installer, with paths from the `d4r` folder."""
    print(reply.text, file=sys.stderr)
    files = {path[4:]: digest for path, digest in result.files.items() if path.lower().startswith("d4r/")}
    document = {"changed": result.changed, "backup": reply.data["backup"], "files": files}
    return reply._replace(text=json.dumps(document, indent=2))
