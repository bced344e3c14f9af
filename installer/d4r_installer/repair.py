"""Puts right what the checks find, in one transaction that touches nothing else."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from d4r_installer.applying import carry_out, managed, recovery_notes
from d4r_installer.checks import Finding, Inspection, run_checks
from d4r_installer.dependencies import Consent
from d4r_installer.downloads.cache import Cache
from d4r_installer.downloads.pin import describe_downloads
from d4r_installer.games.fixes import fixes_for
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.planning import runtime
from d4r_installer.planning.options import Options
from d4r_installer.planning.proxy import rename_for_game
from d4r_installer.planning.site import Draft, Site
from d4r_installer.planning.vendor import unfetched
from d4r_installer.releases import kept
from d4r_installer.releases.pins import known_pins, read_overrides
from d4r_installer.releases.release import Release, open_release
from d4r_installer.releases.suite import running_suite
from d4r_installer.results import Proposal, Result
from d4r_installer.settings.installation import FILES, File
from d4r_installer.transaction import (
    Adopt,
    Content,
    GameFolder,
    Notes,
    Put,
    Restore,
    edit,
    hash_bytes,
    hash_content,
    plan_amend,
)
from d4r_kernels.errors import Cancelled, D4rError
from d4r_kernels.progress import Progress, silent
from d4r_kernels.targets import TARGETS
from d4r_runtime import config
from d4r_runtime.kinds import RUNTIME
from d4r_runtime.paths import find

_DEFAULTS = Options()
_DAMAGE = (
    "file.missing",
    "file.changed",
    "file.case-clash",
    "d3d12.foreign",
    "pins.malformed",
    "pins.empty",
    "proxy.missing",
    "proxy.changed",
)
_DLL_DAMAGE = ("dll.missing", "dll.changed", "dll.no-denoiser")
_UPDATED_TOGETHER = ("d3d12.dll", "d3d12core.dll", "d4r/nvngx.dll")


@dataclass(frozen=True, slots=True)
class Repair:
    result: Result
    """Its summary says what was put right."""
    findings: list[Finding]
    """What a check finds afterwards. After a dry run, what it finds now."""


@dataclass
class _Job:
    install: Inspection
    findings: list[Finding]
    folder: GameFolder
    options: Options
    progress: Progress
    draft: Draft = field(default_factory=Draft)

    def files(self, *ids: str) -> list[str]:
        """The files that these findings are about."""
        return list(dict.fromkeys(found.file for found in self.findings if found.id in ids and found.file))

    def restore(self, name: str, content: Content, *, entry: bool = False) -> None:
        """What lies under a name that games use too becomes the original, which an uninstall restores."""
        only_ours = (
            self.install.package_path(name).lower().startswith(("d4r/", "d4r.", "d4r_", "optiscaler/"))
        )
        tracked = self.install.receipt and self.install.receipt.entry(name)
        live = find(self.install.folder, name)
        emptied = live is not None and live.is_file() and live.stat().st_size == 0  # no patch does that
        ours = emptied or (only_ours and not (tracked and tracked.original))
        self.draft.wanted[name] = Put(content, Adopt.ALWAYS if ours else Adopt.NEVER, entry=entry)


def repair_game(
    game: GameLike,
    release: str | os.PathLike[str] | None = None,
    options: Options = _DEFAULTS,
    *,
    consent: Consent = False,
    progress: Progress = silent,
) -> Repair:
    """Restore damaged files from the cache or the remembered release, and the INI keys that d4r needs.

    `release` names the release's zip where it has moved or was never seen. What has no source stays
    among the findings, and the rest is repaired all the same.
    """
    located = as_game(game)
    with managed(located.folder, options.backup_root, options.dry_run, progress) as folder:
        install = Inspection(located, progress, options.gfx)
        job = _Job(install, run_checks(install), folder, options, progress)
        with _open_source(job, Path(release) if release else None) as source:
            _release_files(job, source)
            _runtime(job)
            _vendor_dlls(job, consent)
            notes = _renames(job)
            for file in FILES:
                _ini(job, file, source)
            draft, result = job.draft, Result(located.folder)
            if draft.wanted:
                result = carry_out(
                    plan_amend(folder, draft.wanted, notes, progress), options.dry_run, progress
                )
        warnings = (*recovery_notes(folder), *draft.warnings, *result.warnings)
        untouched = options.dry_run or not result.changed
        findings = job.findings if untouched else run_checks(Inspection(located, progress, options.gfx))
    return Repair(replace(result, summary=tuple(draft.summary), warnings=warnings), findings)


def _damaged_release_files(job: _Job) -> list[str]:
    """Vendors' DLLs count, since a package may bundle them."""
    names = job.files(*_DAMAGE, *_DLL_DAMAGE)
    paths = {name: job.install.package_path(name) for name in names}
    return [
        name
        for name, path in paths.items()
        if not (path.lower().startswith(f"{RUNTIME}/") or path in job.install.model_files)
    ]


@contextlib.contextmanager
def _open_source(job: _Job, given: Path | None) -> Iterator[Release | None]:
    install, path = job.install, given
    if not given and install.record and _damaged_release_files(job):
        path = kept.find_again(install.record.origin, Cache(job.options.cache_root))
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


def _is_installed(source: Release, install: Inspection) -> bool:
    """Files of two releases must not be mixed."""
    if source.kind.tag != install.kind.tag:
        return False
    if install.record and install.managed:
        return source.version == install.record.version
    damaged = {damage.path for damage in install.survey.damage}
    witnesses = (name for name in ("d4r/package.json", "d4r/source/SOURCES.txt") if name not in damaged)
    return all(path.read_bytes() == source.read(name) for name in witnesses if (path := install.find(name)))


def _release_files(job: _Job, source: Release | None) -> None:
    install, names = job.install, _damaged_release_files(job)
    if not install.managed and any(name.lower() in _UPDATED_TOGETHER for name in names):
        names += [
            name for name in _UPDATED_TOGETHER if install.tag == "L" and name not in map(str.lower, names)
        ]
    proxies = job.files("proxy.missing", "proxy.changed")
    lost = []
    for name in names:
        path = install.package_path(name)
        if path.lower() in map(str.lower, FILES.values()):
            continue
        content = source and source.find(source.proxy or "" if name in proxies else path)
        wanted = install.survey.wanted.get(name.lower())
        if content and wanted in (None, content.digest or hash_content(content)):
            job.restore(name, content, entry=name in proxies or path == "d4r.asi")
            job.draft.summary.append(f"Restored {name}")
        elif name not in install.dll_paths.values():
            lost.append(name)
    if lost and not source and install.from_archive:
        job.draft.warnings.append(
            f"The release that {lost[0]} came from is no longer where it was. Name its zip with --release."
        )


def _runtime(job: _Job) -> None:
    """The runtime is replaced as a whole, since this installer may be newer than the one that deployed it."""
    install, record = job.install, job.install.record
    place = f"{install.relative(RUNTIME).lower()}/"
    if not (
        record and install.receipt and any(name.lower().startswith(place) for name in job.files(*_DAMAGE))
    ):
        return
    options = job.options
    suite = running_suite(
        trust_new_key=options.trust_new_key,
        allow_downgrade=options.allow_downgrade,
        remember=False,
        progress=job.progress,
    )
    files = runtime.runtime_files(suite)
    stale = [path for path in install.receipt.files if path.key.startswith(place)]
    if record.bundled_kernels and record.target:
        files |= runtime.bundled_kernel_files(TARGETS[record.target], suite, job.progress)
    job.draft.wanted |= dict.fromkeys(stale, Restore())
    job.draft.wanted |= {
        install.relative(path): Put(content, Adopt.ALWAYS) for path, content in files.items()
    }
    job.draft.summary.append("Restored the runtime")


def _vendor_dlls(job: _Job, consent: Consent) -> None:
    install, options = job.install, job.options
    damaged = [name for name in job.files(*_DLL_DAMAGE) if name not in job.draft.wanted]
    if not damaged:
        return
    known = install.pins_with(read_overrides(options.pins)) if options.pins else install.pins
    pins = {
        name: known[role] for role, name in install.dll_paths.items() if name in damaged and role in known
    }
    cache = Cache(options.cache_root)
    if options.dry_run:
        contents = {name: unfetched(pin) for name, pin in pins.items()}
    else:
        for path in options.imports:
            cache.import_file(path, [*known.values(), *known_pins()], job.progress)
        missing = cache.missing(pins)
        terms = describe_downloads(missing.values())
        if (
            missing
            and not options.offline
            and not (consent(Proposal((), (), (terms,))) if callable(consent) else consent)
        ):
            job.draft.warnings.append(f"{terms}\nPass --yes to agree.")
            pins = {name: pin for name, pin in pins.items() if name not in missing}
        contents = {}
        for name, pin in pins.items():
            try:
                contents |= cache.fetch({name: pin}, options.offline, job.progress)
            except Cancelled:
                raise
            except D4rError as error:
                job.draft.warnings.append(str(error))
    for name, content in contents.items():
        job.restore(name, content)
        job.draft.summary.append(f"Restored {name}")


def _renames(job: _Job) -> Notes | None:
    """Returns the receipt's new notes, which must list the renames for an upgrade to keep them."""
    install, record = job.install, job.install.record
    renames = fixes_for(install.game, install.package).renames if job.files("game.rename") else {}
    moved = list(record.moved) if record else []
    for old, new in renames.items():
        if find(install.folder, old):
            moved += rename_for_game(Site(install.game, install.receipt, None), old, new, job.draft)
            job.draft.summary.append(f"Renamed {old} to {new}")
    return replace(record, moved=tuple(dict.fromkeys(moved))).to_notes() if record and renames else None


def _ini(job: _Job, file: File, source: Release | None) -> None:
    install = job.install
    path = install.file_path(file)
    name = install.name_of(path)
    if name.lower() not in map(str.lower, job.files("file.missing", "ini.encoding", "optiscaler.routing")):
        return
    current = install.read(file)
    data = _replacement(job, file, name, source) if current is None else config.as_utf8(current)
    if data is None or not install.is_inside(path):
        return
    if data != current:
        job.draft.summary.append(f"Restored {name}" if current is None else f"Converted {name} to UTF-8")
    if file == "optiscaler":
        faults = config.routing_faults(data, install.kind, install.root, install.shipped(file))
        data = config.set_values(data, faults)
        job.draft.summary += [f"Set {key}={value} in {name}" for key, value in faults.items()]
    entry = install.receipt.entry(name) if install.receipt else None
    # Undoing the only edit makes the file ours again.
    pristine = (
        entry is not None and not entry.edited and (current is None or hash_bytes(data) == entry.digest)
    )
    job.draft.wanted[name] = edit(data, current, edited=not pristine and data != install.shipped(file))


def _replacement(job: _Job, file: File, name: str, source: Release | None) -> bytes | None:
    """A lost INI file as we last wrote it, with the options of the install; else as it was released."""
    entry = job.install.receipt.entry(name) if job.install.receipt else None
    backup = job.folder.store.find(entry.digest) if entry and entry.digest else None
    if backup and hash_bytes(data := backup.read()) == backup.digest:
        return data
    released = job.install.shipped(file) or (source and source.read(FILES[file]))
    return released or (config.default_ini(job.install.dialect) if file == "d4r" else None)
