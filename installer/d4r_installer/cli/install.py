"""`d4r-install`: its flags. What they do is imported only once they have been parsed."""

import argparse
import sys
from collections.abc import Sequence

from d4r_base.errors import UsageError
from d4r_base.version import __version__
from d4r_runtime.tools.console import Parser, Reply, run

_EITHER = argparse.BooleanOptionalAction

_ACTIONS = {
    "check": "look for faults; only reads",
    "repair": "fix what --check finds",
    "undo": "reverse the last change",
    "uninstall": "give the game its own files back",
    "recover": "finish or roll back an interrupted change",
    "self-test": "run the network on this GPU, and compare it with the reference",
    "report": "write a zip for a bug report, without personal data",
    "hold": "keep the game at its version when --all updates",
    "unhold": "let --all update it again",
    "list": "list the games that your launchers know",
    "demo": "do the whole job in a scratch game (GAME is then a new folder to keep it in)",
    "gui": "open the window",
}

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
    ("engine_only", "rebuild_engine", "exact"): (),
    ("release", "imports"): ("repair", "gui"),
    ("dry_run",): ("check", "list", "repair", "undo", "uninstall", "recover", "hold", "unhold"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    parser.set_defaults(ask_rr_backend=not words)
    return run(parser, _act, words)


def _act(args: argparse.Namespace) -> Reply:
    given = vars(args)
    if empty := next((name for name, value in given.items() if value == ""), None):
        raise UsageError(
            f"{_flag(empty)} is empty.", id="options.empty", remedy="Give it a value, or leave it out."
        )
    for first, second in _EXCLUSIONS:
        if given[first] and given[second]:
            raise UsageError(
                f"{_flag(first)} and {_flag(second)} do not go together.",
                id="options.conflict",
                remedy="Give one of them.",
            )
    for names, actions in _TAKEN_BY.items():
        for name in names:
            is_given = given[name] is not None if name == "prefer_accuracy" else given[name]
            if is_given and args.action not in (None, *actions):
                raise UsageError(
                    f"{_flag(name)} has no effect with --{args.action}.",
                    id="options.conflict",
                    remedy="Leave it out.",
                )
    from d4r_installer.cli.dispatch import act

    return act(args)


def _flag(destination: str) -> str:
    return {"game": "GAME", "imports": "--import"}.get(destination, f"--{destination.replace('_', '-')}")


def _parser() -> Parser:
    parser = Parser(
        prog="d4r-install",
        usage="%(prog)s [GAME] [--release ZIP_OR_DIR] [--yes] [option ...]",
        description="Install or upgrade d4r (DLSS on Radeon GPUs) in a game. Every change can be undone.",
        epilog="Exit codes: 0 done, 1 failed or problems found, 2 wrong usage.",
    )
    add = parser.add_argument
    add(
        "game",
        nargs="?",
        metavar="GAME",
        help="a folder, Steam app id or name; by default, the game around here",
    )
    add("--all", action="store_true", help="act on every game that has d4r")
    add("--exe", metavar="FILE", help="the game's real exe, if the wrong one is chosen")
    add("--version", action="version", version=f"d4r-suite {__version__}")

    actions = parser.add_argument_group("instead of installing").add_mutually_exclusive_group()
    for name, text in _ACTIONS.items():
        actions.add_argument(f"--{name}", dest="action", action="store_const", const=name, help=text)

    for add_group in (_add_options, _add_deployment, _add_how, _add_upstreams):
        add_group(parser)
    return parser


def _add_options(parser: Parser) -> None:
    add = parser.add_argument_group("options written to d4r.ini").add_argument
    add("--set", action="append", default=[], metavar="Section.Key=VALUE", help="any option; may be repeated")
    add("--prefer-accuracy", action=_EITHER, help="slower kernels, closer to NVIDIA's image")
    add("--rr-backend", type=str.lower, choices=("off", "dlss", "native", "fsr"), help="Ray Reconstruction")


def _add_deployment(parser: Parser) -> None:
    add = parser.add_argument_group("what is deployed").add_argument
    add(
        "--release", metavar="ZIP_OR_DIR", help="by default the installer's, else the game's, else the newest"
    )
    add("--latest", action="store_true", help="take the newest published release")
    add("--gfx", metavar="TARGET", help="the GPU's target, such as gfx1101, in place of the detected one")
    add("--kernels", choices=("release", "bundled"), help="bundled also deploys our kernels, for d4r-run")
    add("--runtime-only", action="store_true", help="deploy only d4r-run; needs no release and no download")
    add("--runtime", action=_EITHER, help="whether to deploy d4r-run; the game remembers a no")
    add("--no-engine", dest="engine", action="store_false", help="build no private models")
    add("--proxy-name", metavar="DLL", help="load d4r under this name, in place of dxgi.dll")
    add("--other-proxy", choices=("chain", "replace"), help="what to do with another mod that has that name")
    add("--launch-options", action=_EITHER, help="whether to set them in Steam; the game remembers a no")


def _add_how(parser: Parser) -> None:
    add = parser.add_argument_group("how").add_argument
    add("-y", "--yes", action="store_true", help="accept the downloads' licences without being asked")
    add("--dry-run", action="store_true", help="show what would change, and change nothing")
    add("--offline", action="store_true", help="make no request")
    add(
        "--import", dest="imports", action="append", default=[], metavar="FILE", help="a pinned DLL or driver"
    )
    add("--pins", metavar="FILE", help="a JSON file that names a mirror for the pinned downloads")
    add("--cache-root", metavar="DIR", help="where downloads are kept")
    add("--backup-root", metavar="DIR", help="where the game's own files are kept")
    add("--allow-anti-cheat", action="store_true", help="install although the game may ban you for it")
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
    add("--no-fg", dest="frame_generation", action="store_false", help="set up no frame generation")
