"""A release's zip: written so that equal input gives equal bytes, sealed, and verified."""

import hashlib
import os
import stat
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_installer.sources.releases import signing
from d4r_installer.sources.releases.archive import UNIX, open_zip
from d4r_installer.sources.releases.suite import folder_files
from d4r_installer.sources.releases.suite_manifest import (
    MANIFEST,
    PAYLOAD,
    PRODUCT,
    SuiteFile,
    Verified,
    altered,
    exact_signature,
    verify_files,
)
from d4r_installer.transaction.content import CHUNK, Content

TIMESTAMP = 1_767_225_600
"""The date of every member, 1 January 2026: the clock must not reach a release's bytes."""

_LENGTH_SIZE = 2  # a zip ends with its comment, which follows the comment's length


def add_files(
    archive: Path, files: Mapping[str, Content], progress: Progress = silent
) -> dict[str, SuiteFile]:
    """Append files under the top folder, in order of name, and return their manifest entries."""
    advance = counter(progress, "Packing", sum(content.size for content in files.values()), in_bytes=True)
    entries = {}
    with zipfile.ZipFile(archive, "a") as target:
        for path, content in sorted(files.items()):
            info = member_info(f"{PRODUCT}/{path}", content, time.gmtime(TIMESTAMP))
            digest = hashlib.sha256()
            with target.open(info, "w") as member:
                for chunk in content.chunks():
                    digest.update(chunk)
                    advance(member.write(chunk))
            entries[path] = SuiteFile(
                info.file_size, digest.hexdigest(), executable=bool(content.mode & 0o100)
            )
    return entries


def member_info(name: str, content: Content, date: time.struct_time) -> zipfile.ZipInfo:
    """A member's header, the same on every system and under every umask."""
    info = zipfile.ZipInfo(name, max(date[:6], (1980, 1, 1, 0, 0, 0)))
    info.create_system = UNIX
    info.external_attr = (stat.S_IFREG | (0o755 if content.mode & 0o100 else 0o644)) << 16
    info.compress_type = zipfile.ZIP_STORED if name.endswith(PAYLOAD) else zipfile.ZIP_DEFLATED
    info.file_size = content.size
    return info


def seal(archive: Path, key: signing.SecretKey) -> None:
    """Sign the zip itself, in its comment. The manifest covers the files, but not their modes or headers."""
    comment = signing.sign(key, _body(archive, b""), f"{PRODUCT} archive").encode()
    with archive.open("r+b") as file:
        file.seek(-_LENGTH_SIZE, os.SEEK_END)
        file.write(_ending(comment))


def verify_release(
    path: Path, required: signing.PublicKey | None = None, progress: Progress = silent
) -> Verified:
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
            _check_seal(path, release.signer)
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
            raise altered(f"{name} lies outside {PRODUCT}/, where all of a {PRODUCT} release belongs.")
        if path in files:
            raise altered(f"{path} is in the zip twice.")
        files[path] = content
    return files


def _check_seal(archive: Path, key: signing.PublicKey) -> None:
    """Raise unless every byte of the zip is as this key signed it."""
    with zipfile.ZipFile(archive) as opened:
        comment = opened.comment
    with archive.open("rb") as file:
        file.seek(-len(_ending(comment)), os.SEEK_END)
        if not comment or file.read() != _ending(comment):
            raise altered("The zip was altered or repacked after it was signed.")
    signing.verify(key, exact_signature(comment, "The zip's comment"), _body(archive, comment), "The zip")


def _ending(comment: bytes) -> bytes:
    return len(comment).to_bytes(_LENGTH_SIZE, "little") + comment


def _body(archive: Path, comment: bytes) -> Iterator[bytes]:
    size = archive.stat().st_size - len(_ending(comment))
    with archive.open("rb") as file:
        while chunk := file.read(min(CHUNK, size - file.tell())):
            yield chunk
