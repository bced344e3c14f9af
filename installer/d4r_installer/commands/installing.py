"""Installing from a terminal, where consent is asked."""

import argparse
import json
import sys

from d4r_installer.commands.changes import result_reply
from d4r_installer.dependencies import install_dependencies
from d4r_installer.games.model import Chooser, Game
from d4r_installer.planning.options import Options
from d4r_installer.results import Consent, Proposal, Result
from d4r_kernels.errors import Cancelled
from d4r_kernels.progress import Progress
from d4r_runtime.tools.console import Reply, interactive


def install(
    game: Game, args: argparse.Namespace, options: Options, choose: Chooser | None, progress: Progress
) -> Reply:
    shown: list[str] = []
    consent = consent_from(args, shown)
    try:
        result = install_dependencies(
            game, args.release, options, consent=consent, choose=choose, progress=progress
        )
    except Cancelled as declined:
        if not args.package_root:
            raise
        return Reply(str(declined), {"changed": 0})  # upstream's Windows installer exits with 0
    reply = result_reply(result, "Installed", "Already installed", options.dry_run, shown)
    return _as_upstream(reply, result) if args.package_root and not args.json else reply


def consent_from(args: argparse.Namespace, shown: list[str]) -> Consent:
    """The terms are printed even under --yes. `shown` collects the lines that need no second showing."""

    def ask(proposal: Proposal) -> bool:
        if proposal.terms:
            shown.extend((*proposal.summary, *proposal.warnings))
            warnings = [f"warning: {warning}" for warning in proposal.warnings]
            print(*proposal.summary, *warnings, *proposal.terms, sep="\n", file=sys.stderr)
        return args.yes or not proposal.terms or _confirm()

    return ask if args.yes or interactive() else False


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
