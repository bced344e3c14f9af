"""`d4r-release kernels`: compile the fast and accuracy sets."""

import argparse
from pathlib import Path

from d4r_base.errors import UsageError
from d4r_kernels.targets import TARGETS, Target, target_named
from d4r_runtime.tools.console import Parser, Reply
from d4r_runtime.tools.progress_bars import show_progress


def add_parser(subparsers: "argparse._SubParsersAction[Parser]") -> None:
    summary = "compile the fast and accuracy kernel sets"
    parser = subparsers.add_parser("kernels", help=summary, description=summary)
    parser.add_argument(
        "--targets",
        default="all",
        metavar="T,T",
        help="such as gfx1101,gfx1201 (default: all that can be built)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the kernel root to write")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="compilers to run at once (default: one per core)"
    )
    parser.set_defaults(act=act)


def parse_targets(text: str) -> list[Target]:
    """The targets of a comma-separated list, or every buildable one for `all`."""
    if text.strip().lower() == "all":
        return [target for target in TARGETS.values() if target.buildable]
    targets = [target_named(name) for name in text.replace(",", " ").split()]
    if not targets:
        raise UsageError("--targets names no target. Give a list such as gfx1101,gfx1201, or `all`.")
    return list(dict.fromkeys(targets))


def act(args: argparse.Namespace) -> Reply:
    from d4r_kernels.build import MANIFEST, build_sets

    targets = parse_targets(args.targets)
    with show_progress() as progress:
        folders = build_sets(targets, args.out, args.jobs, progress)
    lines = [f"Built {len(folders)} kernel sets in {args.out}:", *(f"  {folder}" for folder in folders)]
    data = {
        "directory": args.out,
        "targets": [target.name for target in targets],
        "sets": folders,
        "manifest": args.out / MANIFEST,
    }
    return Reply("\n".join(lines), data)
