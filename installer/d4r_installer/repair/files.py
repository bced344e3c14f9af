"""Restores the files of the release and of the runtime, and repeats a game fix's renames."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.checks import Inspection
from d4r_installer.games.fixes import fixes_for
from d4r_installer.planning import runtime
from d4r_installer.planning.proxy import rename_for_game
from d4r_installer.planning.site import Site
from d4r_installer.planning.sources import own_suite
from d4r_installer.repair.job import DAMAGE, DLL_DAMAGE, Job
from d4r_installer.settings.installation import FILES
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.pins import read_overrides
from d4r_installer.sources.releases.published import locate_again
from d4r_installer.sources.releases.release import Release, open_release
from d4r_installer.transaction import Adopt, Put, Restore, hash_content
from d4r_kernels.targets import TARGETS
from d4r_runtime.kinds import ADDON_ENTRY, RUNTIME, VERSION_FILES


@contextlib.contextmanager
def open_source(job: Job, given: Path | None) -> Iterator[Release | None]:
    install, path = job.install, given
    if not given and install.record and _damaged_release_files(job):
        found = locate_again(Cache(job.options.cache_root), install.record.origin, offline=True)
        path = found if isinstance(found, Path) else None
    if not (path and install.package):
        yield None
        return
    with open_release(path, read_overrides(job.options.pins) if job.options.pins else {}) as source:
        if not _is_installed(source, install):
            raise D4rError(
                f"{path} is d4r {source.version} ({source.kind.title}), not the release in this game. "
                "Give that one's zip, or leave out --repair to install this one."
            )
        yield source


def restore_release_files(job: Job, source: Release | None) -> None:
    install, names = job.install, _damaged_release_files(job)
    matched = install.package.matched if install.package and not install.managed else ()
    if any(name.lower() in matched for name in names):
        names += [name for name in matched if name not in map(str.lower, names)]
    proxies = job.files("proxy.missing", "proxy.changed")
    lost = []
    for name in names:
        path = install.package_path(name)
        if path.lower() in map(str.lower, FILES.values()):
            continue
        content = source and source.find(source.proxy or "" if name in proxies else path)
        wanted = install.survey.wanted.get(name.lower())
        if content and wanted in (None, hash_content(content)):
            job.restore(name, content, entry=name in proxies or path == ADDON_ENTRY)
        elif name not in install.dll_paths.values():
            lost.append(name)
    if lost and not source and install.from_archive:
        job.draft.warnings.append(
            f"The release that {lost[0]} came from is no longer where it was. Name its zip with --release."
        )


def restore_runtime(job: Job) -> None:
    """The runtime is replaced as a whole, since this installer may be newer than the one that deployed it."""
    install, record = job.install, job.install.record
    place = f"{install.relative(RUNTIME).lower()}/"
    if not (
        record and install.receipt and any(name.lower().startswith(place) for name in job.files(*DAMAGE))
    ):
        return
    suite = own_suite(job.options, job.progress, remember=False)
    files = runtime.runtime_files(suite)
    stale = [path for path in install.receipt.files if path.key.startswith(place)]
    if record.bundled_kernels and record.target:
        files |= runtime.bundled_kernel_files(TARGETS[record.target], suite, job.progress)
    job.draft.wanted |= dict.fromkeys(stale, Restore())
    job.draft.wanted |= {
        install.relative(path): Put(content, Adopt.ALWAYS) for path, content in files.items()
    }
    job.draft.summary.append("Restored the runtime")


def repeat_renames(job: Job) -> None:
    """The record must list the renames for an upgrade to keep them."""
    install = job.install
    renames = fixes_for(install.game, install.package).renames if job.files("game.rename") else {}
    for old, new in renames.items():
        if not find(install.folder, old):
            continue
        moved = rename_for_game(Site(install.game, install.receipt, None), old, new, job.draft)
        job.draft.summary.append(f"Renamed {old} to {new}")
        if job.record:
            job.record = replace(job.record, moved=tuple(dict.fromkeys([*job.record.moved, *moved])))


def _damaged_release_files(job: Job) -> list[str]:
    """Vendors' DLLs count, since a package may bundle them."""
    names = job.files(*DAMAGE, *DLL_DAMAGE)
    paths = {name: job.install.package_path(name) for name in names}
    return [
        name
        for name, path in paths.items()
        if not (path.lower().startswith(f"{RUNTIME}/") or path in job.install.model_files)
    ]


def _is_installed(source: Release, install: Inspection) -> bool:
    """Files of two releases must not be mixed."""
    if source.kind.tag != install.kind.tag:
        return False
    if install.record and install.managed:
        return source.version == install.record.version
    damaged = {damage.path for damage in install.survey.damage}
    witnesses = (name for name in VERSION_FILES if name not in damaged)
    return all(path.read_bytes() == source.read(name) for name in witnesses if (path := install.find(name)))
