"""An install from a terminal, and its reply in our form or in upstream's."""

import argparse
import json
import sys

from d4r_base.errors import Cancelled
from d4r_base.progress import Progress
from d4r_installer.cli.changes import result_reply
from d4r_installer.cli.prompts import consent_from
from d4r_installer.dependencies import install_dependencies
from d4r_installer.games.model import Chooser, Game
from d4r_installer.planning.options import Options
from d4r_installer.results import Result
from d4r_runtime.tools.console import Reply


def install(
    game: Game, args: argparse.Namespace, options: Options, choose: Chooser | None, progress: Progress
) -> Reply:
    shown: list[str] = []
    consent = consent_from(args.yes, shown)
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


def _as_upstream(reply: Reply, result: Result) -> Reply:
    """Scripts read one JSON document from upstream's installer, with paths from the `d4r` folder."""
    print(reply.text, file=sys.stderr)
    files = {path[4:]: digest for path, digest in result.files.items() if path.lower().startswith("d4r/")}
    document = {"changed": result.changed, "backup": reply.data["backup"], "files": files}
    return reply._replace(text=json.dumps(document, indent=2))
