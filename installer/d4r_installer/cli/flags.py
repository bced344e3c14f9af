"""The flags of `d4r-install`, as `Options`."""

import argparse
from pathlib import Path

from d4r_base.errors import UsageError
from d4r_installer.planning.options import Options
from d4r_runtime.config import parse_assignment


def options_from(args: argparse.Namespace) -> Options:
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
        runtime=args.runtime,
        runtime_only=args.runtime_only,
        proxy_name=args.proxy_name,
        other_proxy=args.other_proxy,
        install_fsr=args.install_fsr,
        launch_options=args.launch_options,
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
