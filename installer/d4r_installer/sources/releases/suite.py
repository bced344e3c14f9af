"""The release of ours that a frozen installer runs from, and what it offers an install."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.sources.releases.signing import PublicKey
from d4r_installer.sources.releases.suite_manifest import (
    DEFAULT_INI,
    KERNELS,
    PAYLOAD,
    Manifest,
    verify_files,
)
from d4r_installer.sources.releases.suite_trust import check_trust
from d4r_installer.transaction.content import Content, from_file

_LITTER = ("thumbs.db", "desktop.ini", ".directory", ".ds_store")  # what file managers leave behind


@dataclass(frozen=True, slots=True)
class Suite:
    """An unpacked release that has been verified and admitted. Only `open_suite` makes one."""

    root: Path
    manifest: Manifest
    signer: PublicKey | None
    summary: str

    @property
    def payload(self) -> Path | None:
        """The upstream package that was folded in."""
        return self.root / PAYLOAD if PAYLOAD in self.manifest.files else None

    @property
    def kernel_root(self) -> Path:
        return self.root / KERNELS

    @property
    def default_ini(self) -> Path:
        return self.root / DEFAULT_INI

    def runtime_files(self) -> dict[str, Content]:
        """The frozen `d4r-run` and all that it loads, by path within a game's runtime folder."""
        return {path: self._content(path) for path, entry in self.manifest.files.items() if entry.runtime}

    def kernel_files(self) -> dict[str, Content]:
        prefix = f"{KERNELS}/"
        paths = [path for path in self.manifest.files if path.startswith(prefix)]
        return {path.removeprefix(prefix): self._content(path) for path in paths}

    def _content(self, path: str) -> Content:
        # Modes come from the manifest, because some unpackers and file systems lose them.
        entry = self.manifest.files[path]
        return replace(from_file(self.root / path, entry.sha256), mode=0o755 if entry.executable else 0o644)


def own_root() -> Path | None:
    """The folder of the release that this program belongs to. None when it runs from source."""
    return Path(sys.executable).resolve().parent if getattr(sys, "frozen", False) else None


def running_suite(
    *,
    trust_new_key: bool = False,
    allow_downgrade: bool = False,
    remember: bool = True,
    progress: Progress = silent,
) -> Suite | None:
    """`open_suite` on this program's own release, if it has one."""
    root = own_root()
    if root is None:
        return None
    return open_suite(
        root,
        trust_new_key=trust_new_key,
        allow_downgrade=allow_downgrade,
        remember=remember,
        progress=progress,
    )


def open_suite(
    root: Path,
    *,
    trust_new_key: bool = False,
    allow_downgrade: bool = False,
    remember: bool = True,
    progress: Progress = silent,
) -> Suite:
    """Verify an unpacked release, and refuse a changed signer or a downgrade unless told otherwise."""
    files = {path: file for path, file in folder_files(root).items() if not path.lower().endswith(_LITTER)}
    try:
        # Players keep downloads and reports beside the installer. No unlisted file is ever deployed.
        release = verify_files(files, allow_loose=True, progress=progress)
    except D4rError as error:
        raise D4rError(f"{root}: {error} Unpack the zip again, into an empty folder.") from None
    check_trust(release, trust_new_key=trust_new_key, allow_downgrade=allow_downgrade, remember=remember)
    return Suite(root, release.manifest, release.signer, release.summary)


def folder_files(root: Path) -> dict[str, Content]:
    return {path.relative_to(root).as_posix(): from_file(path) for path in root.rglob("*") if path.is_file()}
