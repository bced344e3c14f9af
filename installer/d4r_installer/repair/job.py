"""One repair: what the checks found, and the changes that are gathered for it."""

from dataclasses import dataclass, field

from d4r_base.paths import find
from d4r_base.progress import Progress
from d4r_installer.checks import Finding, Inspection
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft
from d4r_installer.record import Record
from d4r_installer.transaction import Adopt, Content, GameFolder, Put

DAMAGE = (
    "file.missing",
    "file.changed",
    "file.case-clash",
    "d3d12.foreign",
    "pins.malformed",
    "pins.empty",
    "proxy.missing",
    "proxy.changed",
)
DLL_DAMAGE = ("dll.missing", "dll.changed", "dll.no-denoiser")


@dataclass
class Job:
    install: Inspection
    findings: list[Finding]
    folder: GameFolder
    options: Options
    progress: Progress
    record: Record | None  # as the receipt will have it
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
        self.draft.summary.append(f"Restored {name}")
