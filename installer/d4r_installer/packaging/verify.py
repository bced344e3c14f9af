"""Checks one of our releases, zipped or unpacked, against its manifest and its signature."""

from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.packaging.archive import check_seal
from d4r_installer.sources.releases.archive import open_zip
from d4r_installer.sources.releases.signing import PublicKey
from d4r_installer.sources.releases.suite import folder_files
from d4r_installer.sources.releases.suite_manifest import MANIFEST, PRODUCT, Verified, verify_files
from d4r_installer.transaction.content import Content


def verify_release(path: Path, required: PublicKey | None = None, progress: Progress = silent) -> Verified:
    """Raise unless the release is whole, holds nothing extra, and is signed by any key that is required."""
    if not path.exists():
        raise D4rError(
            f"{path} does not exist.",
            id="suite.missing",
            remedy="Name a release's zip or its unpacked folder.",
        )
    try:
        if path.is_dir():
            root = path if (path / MANIFEST).exists() else path / PRODUCT
            return verify_files(folder_files(root), required, progress=progress)
        with open_zip(path) as members:
            release = verify_files(_under_top_folder(members), required, progress=progress)
        if release.signer:
            check_seal(path, release.signer)
    except D4rError as error:
        raise D4rError(
            f"Do not use {path.absolute().name}. {error.message}", id=error.id, remedy=error.remedy
        ) from None
    return release


def _under_top_folder(members: list[tuple[str, Content]]) -> dict[str, Content]:
    files = {}
    for name, content in members:
        top, _, path = name.partition("/")
        if top != PRODUCT:
            raise D4rError(
                f"{name} lies outside {PRODUCT}/, where all of a {PRODUCT} release belongs.",
                id="suite.altered",
                remedy="Download it again.",
            )
        if path in files:
            raise D4rError(f"{path} is in the zip twice.", id="suite.altered", remedy="Download it again.")
        files[path] = content
    return files
