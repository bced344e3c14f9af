"""The release of ours that a frozen installer runs from, what it offers, and whether we trust it."""

import json
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from d4r_base.atomic import file_lock, write_atomically
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.userdirs import data_dir
from d4r_installer.sources.releases.signing import PublicKey
from d4r_installer.sources.releases.suite_manifest import (
    KERNELS,
    PAYLOAD,
    SuiteManifest,
    Verified,
    verify_files,
)
from d4r_installer.transaction.content import Content, Digest, from_file

TRUST_FORMAT = 1
UPDATE = ".update"
"""How the names of the folders start that a self-update works in."""

_LITTER = ("thumbs.db", "desktop.ini", ".directory", ".ds_store")  # what file managers leave behind


@dataclass(frozen=True, slots=True)
class Suite:
    """An unpacked release that has been verified and admitted. Only `open_suite` makes one."""

    root: Path
    manifest: SuiteManifest
    signer: PublicKey | None
    summary: str

    @property
    def payload(self) -> Path | None:
        """The upstream package that was folded in."""
        return self.root / PAYLOAD if PAYLOAD in self.manifest.files else None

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


def open_suite(
    root: Path,
    *,
    trust_new_key: bool = False,
    allow_downgrade: bool = False,
    remember: bool = True,
    progress: Progress = silent,
) -> Suite:
    """Verify an unpacked release, and refuse a changed signer or a downgrade unless told otherwise."""
    files = {
        path: file
        for path, file in folder_files(root).items()
        if not (path.lower().endswith(_LITTER) or path.startswith(UPDATE))
    }
    try:
        # Players keep downloads and reports beside the installer. No unlisted file is ever deployed.
        release = verify_files(files, allow_loose=True, progress=progress)
    except D4rError as error:
        raise D4rError(
            f"{root}: {error.message}", id=error.id, remedy="Unpack the zip again, into an empty folder."
        ) from None
    check_trust(release, trust_new_key=trust_new_key, allow_downgrade=allow_downgrade, remember=remember)
    return Suite(root, release.manifest, release.signer, release.summary)


def folder_files(root: Path) -> dict[str, Content]:
    """Every file under a folder, by its path from there."""
    return {path.relative_to(root).as_posix(): from_file(path) for path in root.rglob("*") if path.is_file()}


@dataclass(frozen=True, slots=True)
class Trust:
    """What we remember of earlier signed releases: who signed them, and how new they were."""

    signer: PublicKey | None = None
    newest: dict[str, tuple[int, Digest]] = field(default_factory=dict)  # by platform and channel


def admit(known: Trust, release: Verified, *, trust_new_key: bool, allow_downgrade: bool) -> Trust:
    """What to remember after using this release. Raises if it must not be used."""
    if known.signer and release.signer != known.signer and not trust_new_key:
        state = f"signed by {release.signer.text}" if release.signer else "unsigned"
        raise D4rError(
            f"This release is {state}, but earlier ones were signed by {known.signer.text}.",
            id="suite.other-signer",
            remedy="If its publisher confirms the change, add --trust-new-key.",
        )
    if release.signer is None:
        return known  # anyone can write an unsigned sequence number

    manifest = release.manifest
    line = f"{manifest.platform}/{manifest.channel}"
    newest = known.newest if release.signer == known.signer else {}
    offered = (manifest.sequence, release.digest)
    seen = newest.get(line, offered)
    if offered == seen or manifest.sequence > seen[0]:
        return Trust(release.signer, {**newest, line: offered})
    if allow_downgrade:
        return known  # the floor never sinks
    relation = "is older than" if manifest.sequence < seen[0] else "differs from"
    raise D4rError(
        f"This release (sequence {manifest.sequence}) {relation} one used before (sequence {seen[0]}).",
        id="suite.downgrade",
        remedy="Use a newer release, or add --allow-downgrade.",
    )


def check_trust(release: Verified, *, trust_new_key: bool, allow_downgrade: bool, remember: bool) -> None:
    """Admit a release against the user's record, which outlives every undo and uninstall."""
    path = data_dir() / "signer.json"

    def decide() -> Trust | None:
        known = _load(path)
        trust = admit(known, release, trust_new_key=trust_new_key, allow_downgrade=allow_downgrade)
        return None if trust == known else trust

    if decide() is None or not remember:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(path.with_suffix(".lock")):
        # Again, in case another installer has just raised the floor.
        if trust := decide():
            _save(path, trust)


def _load(path: Path) -> Trust:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > TRUST_FORMAT:
            raise D4rError(
                f"{path} was written by a newer d4r-suite.", id="format.newer", remedy="Use that one."
            )
        newest = {line: (int(row["sequence"]), row["manifest"]) for line, row in fields["newest"].items()}
        return Trust(PublicKey.parse(fields["signer"].encode(), f"The signer in {path}"), newest)
    except FileNotFoundError:
        return Trust()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise D4rError(
            f"{path} is damaged.",
            id="suite.trust-damaged",
            remedy="Delete it to forget who signed earlier releases.",
        ) from None


def _save(path: Path, trust: Trust) -> None:
    newest = {
        line: {"sequence": number, "manifest": digest} for line, (number, digest) in trust.newest.items()
    }
    fields = {"format": TRUST_FORMAT, "signer": trust.signer and trust.signer.text, "newest": newest}
    write_atomically(path, json.dumps(fields, indent=2).encode())
