"""The manifest of one of our own releases, and the one check of a release against it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter, silent
from d4r_base.wording import first_few
from d4r_installer.sources.releases import signing
from d4r_installer.sources.releases.signing import DOWNLOAD_AGAIN, PublicKey, SecretKey, Signature
from d4r_installer.transaction.content import Content, Digest, hash_bytes, hash_content
from d4r_installer.transaction.threads import parallel

FORMAT = 1
PRODUCT = "d4r-suite"
"""Also the name of a release's top folder."""

MANIFEST, SIGNATURE, SIGNER = "manifest.json", "manifest.json.minisig", "signer.pub"
PAYLOAD, KERNELS, DEFAULT_INI = "payload.zip", "kernels", "d4r.ini"

_MAX_SIZE = 8 * 1024 * 1024
_PLAIN_NAME = re.compile(r'[^\x00-\x1f\\:*?"<>|]*[^\x00-\x1f\\:*?"<>|. ]')


@dataclass(frozen=True, slots=True)
class SuiteFile:
    size: int
    sha256: Digest
    executable: bool = False
    runtime: bool = False  # part of the d4r-run that goes into games


@dataclass(frozen=True, slots=True)
class SuiteManifest:
    version: str
    platform: str
    channel: str
    sequence: int  # rises from release to release within a platform and channel
    targets: list[str]
    toolchain: dict[str, str]
    files: dict[str, SuiteFile]
    update_url: str = ""  # the folder on a server that names its successors

    def encode(self) -> bytes:
        fields = asdict(self) | {"files": {path: asdict(self.files[path]) for path in sorted(self.files)}}
        return json.dumps({"format": FORMAT, "product": PRODUCT, **fields}, indent=1).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if _field(fields, "format", int) > FORMAT:
                raise D4rError(
                    f"{MANIFEST} has a newer format than this program reads.",
                    id="format.newer",
                    remedy="Use a newer one.",
                )
            if fields["product"] != PRODUCT:
                raise ValueError("it describes another product")
            return cls(
                version=_field(fields, "version", str),
                platform=_field(fields, "platform", str),
                channel=_field(fields, "channel", str),
                sequence=_field(fields, "sequence", int),
                targets=[str(name) for name in _field(fields, "targets", list)],
                toolchain=_field(fields, "toolchain", dict),
                files={path: _entry(path, row) for path, row in _field(fields, "files", dict).items()},
                update_url=_field({"update_url": ""} | fields, "update_url", str),
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise altered(f"{MANIFEST} is damaged ({error}).") from None


class Verified(NamedTuple):
    """A release whose every file matches its manifest, which `signer` signed if there is one."""

    manifest: SuiteManifest
    digest: Digest  # of the manifest's bytes
    signer: PublicKey | None

    @property
    def summary(self) -> str:
        state = f"signed by key {self.signer.label}" if self.signer else "unsigned"
        return f"{PRODUCT} {self.manifest.version} for {self.manifest.platform}, {state}"


def manifest_files(manifest: SuiteManifest, key: SecretKey | None) -> dict[str, bytes]:
    """The files that describe a release. The manifest cannot list them."""
    data = manifest.encode()
    if key is None:
        return {MANIFEST: data}
    comment = f"{PRODUCT} {manifest.version} {manifest.platform} {manifest.channel} {manifest.sequence}"
    return {
        MANIFEST: data,
        SIGNATURE: signing.sign(key, [data], comment).encode(),
        SIGNER: key.public.encode(),
    }


def verify_files(
    files: Mapping[str, Content],
    required: PublicKey | None = None,
    *,
    allow_loose: bool = False,
    progress: Progress = silent,
) -> Verified:
    """Check a release's signature, then its files. `allow_loose` lets unlisted ones lie in the top folder."""
    data = _read(files, MANIFEST, _MAX_SIZE)
    signer = _signer(files, data)
    if required and signer != required:
        state = f"signed by another key ({signer.text})" if signer else "unsigned"
        raise D4rError(
            f"The release is {state}, but key {required.label} is required.",
            id="suite.other-signer",
            remedy=DOWNLOAD_AGAIN,
        )
    manifest = SuiteManifest.parse(data)

    unlisted = files.keys() - manifest.files.keys() - {MANIFEST, SIGNATURE, SIGNER}
    problems = [f"{path} is not listed" for path in sorted(unlisted) if "/" in path or not allow_loose]
    problems += [f"{path} is missing" for path in manifest.files if path not in files]
    present = [path for path in manifest.files if path in files]
    advance = counter(progress, f"Verifying {PRODUCT}", len(present))

    def matches(path: str) -> bool:
        content, entry = files[path], manifest.files[path]
        same = content.size == entry.size and digest_of(content) == entry.sha256
        advance(1)
        return same

    results = zip(present, parallel(matches, present, lambda path: files[path].size), strict=True)
    problems += [f"{path} was altered" for path, same in results if not same]
    if problems:
        raise altered(f"The files differ from {MANIFEST}: {first_few(problems, 10)}.")
    return Verified(manifest, hash_bytes(data), signer)


def digest_of(content: Content) -> Digest:
    """Hash what a stream really holds, whatever it promises."""
    return hash_content(replace(content, digest=None))


def exact_signature(data: bytes, name: str) -> Signature:
    """A signature that is spelled as we write it, so that not even its unsigned bytes can be altered."""
    signature = Signature.parse(data, name)
    if signature.encode() != data:
        raise altered(f"{name} was altered.")
    return signature


def _signer(files: Mapping[str, Content], manifest: bytes) -> PublicKey | None:
    if SIGNATURE not in files and SIGNER not in files:
        return None
    text = _read(files, SIGNER, signing.MAX_SIZE)
    key = PublicKey.parse(text, SIGNER)
    if key.encode() != text:
        raise altered(f"{SIGNER} was altered.")
    signature = exact_signature(_read(files, SIGNATURE, signing.MAX_SIZE), SIGNATURE)
    signing.verify(key, signature, [manifest], MANIFEST)
    return key


def _read(files: Mapping[str, Content], path: str, limit: int) -> bytes:
    if path not in files:
        raise altered(f"{path} is missing.")
    if files[path].size > limit:
        raise altered(f"{path} is larger than {limit:,} bytes.")
    return files[path].read()


def altered(message: str) -> D4rError:
    """The error for a suite that is not as it was built."""
    return D4rError(message, id="suite.altered", remedy=DOWNLOAD_AGAIN)


def _field(fields: Any, name: str, kind: type) -> Any:
    if type(fields[name]) is not kind:
        raise ValueError(f"{name} is not of type {kind.__name__}")
    return fields[name]


def _entry(path: str, row: Any) -> SuiteFile:
    if not all(map(_PLAIN_NAME.fullmatch, path.split("/"))):
        raise ValueError(f"{path!r} is not a plain relative path")
    return SuiteFile(
        size=_field(row, "size", int),
        sha256=_field(row, "sha256", str),
        executable=_field(row, "executable", bool),
        runtime=_field(row, "runtime", bool),
    )
