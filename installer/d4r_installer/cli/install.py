"""`d4r-install`: its flags. What they do is imported only once they have been parsed."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Any

from d4r_base.errors import UsageError
from d4r_base.version import __version__
from d4r_installer.flags import ONE_OF, WAYS, conflict, flag
from d4r_runtime.tools.console import Parser, Reply, run

_EITHER = argparse.BooleanOptionalAction

_EXAMPLES = """\
examples:
  d4r-install --list                        your games, and the state of each
  d4r-install cyberpunk                     install, or restore what is damaged
  d4r-install cyberpunk control --latest    the newest release, into two games
  d4r-install cyberpunk --off               play without d4r; --on brings it back
  d4r-install --all                         update every game that has d4r
  d4r-install cyberpunk --uninstall         give the game its own files back

Exit codes: 0 done, 1 failed or problems found, 2 wrong usage.
"""

_ACTIONS = {
    "everyday actions, instead of installing": {
        "list": "list your games",
        "gui": "open the window",
        "check": "look for faults; only reads",
        "repair": "fix what --check finds",
        "off": "take d4r out of the game's way, and keep everything",
        "on": "bring it back",
        "undo": "reverse the last change",
        "uninstall": "give the game its own files back",
    },
    "other actions": {
        "releases": "list the published and cached versions, with their notes",
        "hold": "keep the game at its version, or at --release, when --all updates",
        "unhold": "let --all update it again",
        "apply-waiting": "make the changes to launch options that had to wait",
        "recover": "finish or roll back an interrupted change",
        "self-test": "check that this GPU computes the network correctly",
        "report": "write a zip for a bug report, without personal data",
        "self-update": "replace this d4r-suite with the newest one (GAME is then a zip to take it from)",
        "disk-use": "show what d4r-suite stores, and for which games",
        "clean": "free what no game and no undo needs (GAME is then a deleted game to forget)",
        "purge": "uninstall from every game, and delete all that d4r-suite stores",
        "demo": "do the whole job in a scratch game (GAME is then a new folder to keep it in)",
    },
}
_FOR_ONE_GAME = ("gui", "demo", "releases", "clean", "self-update")

# Pairs of flags that contradict each other, by their destinations. `Options` knows the others.
_EXCLUSIONS = (
    ("game", "all"),
    ("game", "package_root"),
    ("all", "package_root"),
    ("all", "exe"),
    ("rr_preset", "enable_fsr"),
    ("rr_backend", "enable_fsr"),
)

# Flags that would be silently lost on another action, and the actions that do take them.
_TAKEN_BY: dict[tuple[str, ...], tuple[str, ...]] = {
    ("set", "prefer_accuracy", "rr_backend", "proxy_name", "other_proxy", "kernels"): (),
    ("runtime_only", "latest", "rr_preset", "enable_rr", "install_fsr", "enable_fsr"): (),
    ("engine_only", "rebuild_engine", "exact", "frame_generation"): (),
    ("release", "imports"): ("repair", "gui"),
    ("nightly",): ("releases", "gui"),
    ("dry_run",): (
        *("check", "list", "releases", "disk-use", "clean", "purge"),
        *("repair", "off", "on", "undo", "uninstall", "recover", "hold", "unhold"),
    ),
}


class _Parser(Parser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Games may stand before, between and after the flags."""
        return self.parse_intermixed_args(args, namespace)


class _OneAction(argparse.Action):
    def __call__(self, parser: Any, args: Any, values: Any, option_string: Any = None) -> None:
        if args.action not in (None, self.const):
            raise conflict(f"--{args.action}", f"--{self.const}")
        args.action = self.const


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours, and what it loads stays in use until it ends
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    parser.set_defaults(ask_rr_backend=not words)
    return run(parser, _act, words)


def _act(args: argparse.Namespace) -> Reply:
    args.game = args.games[0] if args.games else None
    if args.action == "hold" and (args.release or args.latest or args.nightly):
        args.action, args.hold = None, True  # an install that also holds
    given = vars(args)
    if empty := next((name for name, value in given.items() if value == ""), None):
        raise UsageError(
            f"{flag(empty)} is empty.", id="options.empty", remedy="Give it a value, or leave it out."
        )
    for first, second in _EXCLUSIONS:
        if given[first] and given[second]:
            raise conflict(flag(first), flag(second))
    for word in args.games[1:]:  # the first game would be installed into before this one was looked for
        if any(word in actions for actions in _ACTIONS.values()) and not os.path.exists(word):
            raise UsageError(
                f"{word!r} is no game.", id="options.no-dashes", remedy=f"Did you mean --{word}?"
            )
    if args.games and args.action == "purge":
        raise conflict("GAME", "--purge")
    if len(args.games) > 1 and (args.exe or args.action in _FOR_ONE_GAME):
        raise conflict("Several games", "--exe" if args.exe else f"--{args.action}")
    for names, actions in _TAKEN_BY.items():
        for name in names:
            if _is_given(name, given[name]) and args.action not in (None, *actions):
                raise UsageError(
                    f"{flag(name)} has no effect with --{args.action}.",
                    id="options.conflict",
                    remedy="Leave it out.",
                )
    from d4r_installer.cli.dispatch import act

    return act(args)


def _is_given(name: str, value: object) -> bool:
    if name == "frame_generation":
        return isinstance(value, str)
    return value is not None if name in ("prefer_accuracy", "nightly") else bool(value)


def _parser() -> Parser:
    parser = _Parser(
        prog="d4r-install",
        usage="%(prog)s [GAME ... | --all] [ACTION] [option ...]",
        description="Install or update d4r (DLSS on Radeon GPUs) in games. --undo reverses a change.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("games", nargs="*", metavar="GAME", help="a name, Steam app id or folder; by default, the game here")
    add("--all", action="store_true", help="every game that has d4r")
    add("-y", "--yes", action="store_true", help="accept the downloads' licences without being asked")
    add("--dry-run", action="store_true", help="show what would change, and change nothing")
    add("--version", action="version", version=f"d4r-suite {__version__}")
    everyday, other = _ACTIONS
    _add_actions(parser, everyday)
    _add_choices(parser)
    _add_actions(parser, other)
    for add_group in (_add_deployment, _add_downloads, _add_overrides, _add_upstreams):
        add_group(parser)
    return parser


def _add_actions(parser: Parser, title: str) -> None:
    add = parser.add_argument_group(title).add_argument
    for name, text in _ACTIONS[title].items():
        add(f"--{name}", dest="action", action=_OneAction, nargs=0, const=name, help=text)


def _add_choices(parser: Parser) -> None:
    group = parser.add_argument_group("everyday choices, which the game remembers")
    add = group.add_argument
    add(
        "--release",
        metavar="WHICH",
        help="a version, zip or folder; by default the game's own, or the newest",
    )
    add("--latest", action="store_true", help="take the newest published release")
    add("--nightly", action=_EITHER, help="take the newest nightly build, or go back to full releases")
    add("--set", action="append", default=[], metavar="Section.Key=VALUE", help="any option; may be repeated")
    add("--prefer-accuracy", action=_EITHER, help="slower kernels, closer to NVIDIA's image")
    frames = group.add_mutually_exclusive_group().add_argument
    frames(
        "--frame-generation", type=str.lower, choices=WAYS, default=True, help="NVIDIA's, AMD's or Intel's"
    )
    frames("--no-fg", dest="frame_generation", action="store_false", help="leave it as it is, and do not ask")
    add("--rr-backend", type=str.lower, choices=ONE_OF["rr_backend"], help="the ray tracing denoiser")


def _add_deployment(parser: Parser) -> None:
    add = parser.add_argument_group("what goes where").add_argument
    add("--exe", metavar="FILE", help="the game's real exe, if the wrong one is chosen")
    add("--gfx", metavar="TARGET", help="the GPU's target, such as gfx1101, in place of the detected one")
    add("--proxy-name", metavar="DLL", help="load d4r under this name, in place of dxgi.dll")
    add("--other-proxy", choices=ONE_OF["other_proxy"], help="what to do with another mod that has that name")
    add("--launch-options", action=_EITHER, help="whether to set them on Linux; the game remembers a no")
    add("--runtime", action=_EITHER, help="whether to deploy d4r-run; the game remembers a no")
    add("--runtime-only", action="store_true", help="deploy only d4r-run; needs no release and no download")
    add("--kernels", choices=ONE_OF["kernels"], help="bundled also deploys our kernels, for d4r-run")
    add("--no-engine", dest="engine", action="store_false", help="build no models from NVIDIA's DLLs")


def _add_downloads(parser: Parser) -> None:
    add = parser.add_argument_group("downloads and storage").add_argument
    add("--offline", action="store_true", help="do not use the network")
    add(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="FILE",
        help="a download that you have",
    )
    add("--pins", metavar="FILE", help="a JSON file that names a mirror for NVIDIA's and AMD's files")
    add("--cache-root", metavar="DIR", help="where downloads are kept")
    add("--backup-root", metavar="DIR", help="where the second copy of the game's own files is kept")


def _add_overrides(parser: Parser) -> None:
    add = parser.add_argument_group("at your own risk").add_argument
    add("--allow-anti-cheat", action="store_true", help="use d4r although the game may ban you for it")
    add("--allow-downgrade", action="store_true", help="accept an older release than the last")
    add("--trust-new-key", action="store_true", help="accept a d4r-suite release that another key signed")


def _add_upstreams(parser: Parser) -> None:
    add = parser.add_argument_group("as in upstream's installers").add_argument
    add(
        "--package-root",
        metavar="DIR",
        help="a folder that holds an unpacked release; prints upstream's JSON",
    )
    add("--rr-preset", type=str.upper, choices=("D", "E"), help="build this Ray Reconstruction model")
    add("--enable-rr", action="store_true", help="and select it")
    add("--install-fsr", action="store_true", help="fetch AMD's denoiser")
    add("--enable-fsr", action="store_true", help="and select it")
    add("--engine-only", action="store_true", help="only build the private models")
    add("--rebuild-engine", action="store_true", help="build them even if the cache has them")
    add("--exact", action="store_true", help="build them with NVIDIA's exact rounding")
