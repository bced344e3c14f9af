"""`d4r-release`: build, sign, verify and audit our releases."""

import argparse
import getpass
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from d4r_base.errors import D4rError, UsageError
from d4r_base.version import __version__
from d4r_installer.packaging import keys
from d4r_installer.sources.releases.signing import PasswordNeeded, SecretKey
from d4r_installer.sources.releases.suite_manifest import Verified
from d4r_kernels.targets import TARGETS, Target, target_named
from d4r_runtime.tools import console
from d4r_runtime.tools.console import Parser, Reply
from d4r_runtime.tools.progress_bars import show_progress

_PASSWORD = "D4R_KEY_PASSWORD"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    return console.run(_parser(), lambda args: args.act(args), argv)


def _parser() -> Parser:
    parser = Parser(prog="d4r-release", description="Build, sign, verify and audit d4r-suite releases.")
    parser.add_argument("--version", action="version", version=f"d4r-suite {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, act: Callable[[argparse.Namespace], Reply], summary: str) -> Parser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(act=act)
        return added

    kernels = command("kernels", _kernels, "compile the fast and accuracy kernel sets")
    kernels.add_argument("--out", type=Path, required=True, metavar="DIR", help="the kernel root to write")

    build = command("build", _build, "make the zip for this system")
    add = build.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="where the zip goes")
    add("--kernels", type=Path, metavar="DIR", help="take the sets that `d4r-release kernels` wrote here")
    add("--payload", type=Path, metavar="ZIP", help="a d4r release to include, as a zip or a folder")
    add("--key", type=Path, metavar="FILE", help="the minisign secret key to sign with")
    add("--channel", default="stable", metavar="NAME", help="the series that it belongs to (default: stable)")
    add("--sequence", type=int, metavar="N", help="its place in the series (default: the last commit's time)")
    add("--update-url", default="", metavar="URL", help="where you will publish DIR, for --self-update")
    for add in (kernels.add_argument, build.add_argument):
        add("--targets", metavar="T,T", help="such as gfx1101,gfx1201 (default: all that can be built)")
        add("--jobs", type=int, metavar="N", help="compilers to run at once (default: one per core)")

    verify = command("verify", _verify, "check every file of a release, and its signature")
    verify.add_argument("path", type=Path, metavar="ZIP", help="the zip, or its unpacked folder")
    verify.add_argument("--pubkey", type=Path, metavar="FILE", help="require a signature by this key")

    audit = command("audit", _audit, "look for anything that must not be published")
    audit.add_argument("path", type=Path, metavar="PATH", help="a folder, an archive or a file")
    for auditing in (build, audit):
        text = "let kernels through that were derived from NVIDIA's PTX"
        auditing.add_argument("--allow-derived-kernels", action="store_true", help=text)

    keygen = command("keygen", _keygen, f"make a key pair, encrypted if {_PASSWORD} is set")
    text = "the secret key; the public one goes beside it as .pub (default: d4r-suite.key)"
    keygen.add_argument("--out", type=Path, default=Path("d4r-suite.key"), metavar="FILE", help=text)
    return parser


def parse_targets(text: str | None) -> list[Target]:
    """The targets of a comma-separated list, or every buildable one for `all`."""
    if text is None or text.strip().lower() == "all":
        return [target for target in TARGETS.values() if target.buildable]
    targets = [target_named(name) for name in text.replace(",", " ").split()]
    if not targets:
        raise UsageError(
            "--targets names no target.",
            id="build.targets",
            remedy="Give a list such as gfx1101,gfx1201, or `all`.",
        )
    return list(dict.fromkeys(targets))


def _kernels(args: argparse.Namespace) -> Reply:
    from d4r_kernels.build import MANIFEST, build_sets
    from d4r_kernels.sets import MODE_SYMBOL

    targets = parse_targets(args.targets)
    for path in (path for target in targets for path in args.out.glob(f"**/{target.name}*/*.hsaco")):
        if MODE_SYMBOL.encode() not in path.read_bytes():
            raise D4rError(
                f"{path} is not one of our kernels, and a build here could replace it.",
                id="kernels.foreign",
                remedy="Build into another folder.",
            )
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


def _build(args: argparse.Namespace) -> Reply:
    from d4r_installer.packaging.build import Recipe, build_release

    targets = parse_targets(args.targets)
    if args.kernels and args.targets is None:
        targets = [target for target in targets if (args.kernels / target.name).is_dir()]
        if not targets:
            raise UsageError(
                f"{args.kernels} holds no kernel sets.",
                id="build.kernels",
                remedy="Fill it with `d4r-release kernels`.",
            )
    recipe = Recipe(
        targets=targets,
        kernels=args.kernels,
        payload=args.payload,
        key=args.key and _secret_key(args.key),
        channel=args.channel,
        sequence=args.sequence,
        allow_derived_kernels=args.allow_derived_kernels,
        jobs=args.jobs,
        update_url=args.update_url,
    )
    with show_progress() as progress:
        built = build_release(recipe, args.out, progress)
    for warning in built.warnings:
        console.warn(warning)
    size = built.path.stat().st_size
    data = {"path": built.path, "size": size, "sha256": built.sha256, "warnings": built.warnings}
    return Reply(
        f"Built {built.path} ({size / 1e6:.1f} MB): {built.release.summary}.", data | _facts(built.release)
    )


def _verify(args: argparse.Namespace) -> Reply:
    from d4r_installer.packaging.archive import verify_release

    required = args.pubkey and keys.read_public_key(args.pubkey)
    with show_progress() as progress:
        release = verify_release(args.path, required, progress)
    lines = [f"{release.summary}. All {len(release.manifest.files)} files match its manifest."]
    if not release.signer:
        lines.append("That shows that it is undamaged, but not who made it.")
    elif not required:
        lines.append(
            "The key came with the release, so it does not show who made it. Name one with --pubkey."
        )
    return Reply("\n".join(lines), {"path": args.path, "authenticated": bool(required), **_facts(release)})


def _audit(args: argparse.Namespace) -> Reply:
    from d4r_installer.packaging.audit import audit

    with show_progress() as progress:
        count, objections = audit(
            args.path, allow_derived_kernels=args.allow_derived_kernels, progress=progress
        )
    verdict = "must not be published" if objections else "passes the audit"
    lines = [*map(str, objections), f"{args.path} {verdict}. Files inspected: {count}."]
    data = {"files": count, "findings": [objection._asdict() for objection in objections]}
    return Reply("\n".join(lines), data, ok=not objections)


def _keygen(args: argparse.Namespace) -> Reply:
    key, public = keys.create_key_pair(args.out, os.environ.get(_PASSWORD))
    text = (
        f"Secret key: {args.out}. Keep it private, and keep a copy.\n"
        f"Public key: {public} ({key.text}). Publish it apart from the zips."
    )
    return Reply(text, {"secret_key": args.out, "public_key": public, "id": key.label, "key": key.text})


def _secret_key(path: Path) -> SecretKey:
    try:
        return keys.read_secret_key(path, os.environ.get(_PASSWORD))
    except PasswordNeeded:
        if not console.interactive():
            raise
    return keys.read_secret_key(path, getpass.getpass(f"Password for {path}: "))


def _facts(release: Verified) -> dict[str, object]:
    manifest = release.manifest
    return {
        "version": manifest.version,
        "platform": manifest.platform,
        "channel": manifest.channel,
        "sequence": manifest.sequence,
        "targets": manifest.targets,
        "files": len(manifest.files),
        "signed": release.signer is not None,
        "signer": release.signer and release.signer.text,
    }


if __name__ == "__main__":
    sys.exit(main())
