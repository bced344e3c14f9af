"""The last step of an install: the models that the release's own builders make from NVIDIA's DLLs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_installer.applying import carry_out, managed
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Site
from d4r_installer.results import Result
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.models.plan import Builder, ModelOptions, model_paths, plan_models
from d4r_installer.transaction import Adopt, Content, Put, Wish, edit, holds_edits, plan_amend
from d4r_runtime.config import apply_settings
from d4r_runtime.kinds import INI, Role


def builders_for(site: Site, options: Options) -> list[Builder]:
    """None when the game already has the models of this release, unless they are asked for."""
    wish = ModelOptions(
        options.engine, options.rebuild_engine, options.exact, options.rr_preset, options.enable_rr
    )
    asked = wish != ModelOptions(options.engine) or options.engine_only
    if not site.release:
        if asked:
            raise D4rError(
                "Models are built by a release's tools, and none is at hand. Name it with --release."
            )
        return []
    tracked = [path.removeprefix(site.prefix) for path in site.receipt.files] if site.receipt else []
    up_to_date = site.record.origin.get("fingerprint") == site.release.fingerprint and model_paths(tracked)
    return [] if up_to_date and not asked else plan_models(site.release, wish)


def describe_builders(builders: Sequence[Builder]) -> str:
    return "\n  ".join(
        ["Programs of the release that will run, on a scratch copy:", *(b.title for b in builders)]
    )


def add_models(
    installed: Result,
    site: Site,
    builders: Sequence[Builder],
    dlls: Mapping[Role, Content],
    cache: Cache,
    options: Options,
    progress: Progress,
) -> Result:
    """Build, then deploy in a second transaction, so that a failed build leaves a working install."""
    from d4r_installer.sources.models.build import build_models

    if not (builders and site.release):
        return installed
    models = build_models(builders, site.release, dlls, cache, progress)
    with managed(site.game.folder, options.backup_root, False, progress) as game:
        wanted: dict[str, Wish] = {
            site.prefix + p: Put(file, Adopt.ALWAYS) for p, file in models.files.items()
        }
        if models.settings and (ini := site.read(site.prefix + INI)) is not None:
            selected = apply_settings(ini, site.dialect, models.settings)
            wanted[site.prefix + INI] = edit(
                selected, ini, edited=holds_edits(game.receipt, site.prefix + INI, ini)
            )
        deployed = carry_out(plan_amend(game, wanted, progress=progress), False, progress)
    return replace(
        installed,
        actions={**deployed.actions, **installed.actions},
        files=deployed.files,
        backup=installed.backup or deployed.backup,
        warnings=(*installed.warnings, *deployed.warnings, *models.failures),
    )
