"""What a release holds besides the frozen programs."""

import json
import os
import string
import textwrap
import time
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.version import __version__
from d4r_installer.packaging.archive import TIMESTAMP, member_info
from d4r_installer.packaging.bundle import ASSETS
from d4r_installer.sources.releases.release import Release, open_release
from d4r_installer.sources.releases.suite_manifest import DEFAULT_INI, KERNELS, digest_of
from d4r_installer.transaction.content import Content, from_bytes, from_file
from d4r_kernels import build as kernel_build
from d4r_kernels.sets import set_folder
from d4r_kernels.targets import MODES, Target
from d4r_runtime import config
from d4r_runtime.gpu.selection import root_at, select_kernels

_ONLY_AN_EXAMPLE = (
    b"; This copy is only an example. Do not edit it: the installer would no longer trust its own files.\n"
    b"; Change a game's settings in the window, or with d4r-config.\n\n"
)


def text_files(windows: bool, targets: Sequence[Target], payload: str | None) -> dict[str, Content]:
    """The script, the guide and `d4r.ini`, with the right line ends and modes whatever git made of them."""
    script = "install.bat" if windows else "install.sh"
    here = ".\\" if windows else "./"
    package = (
        f"d4r {payload} is included."
        if payload
        else "The newest d4r release is downloaded, unless --release names one."
    )
    guide = string.Template((ASSETS / "README.txt").read_text()).substitute(
        version=__version__,
        window="d4r-window.exe" if windows else "d4r-window",
        install=here + script,
        release=here + "d4r-release",
        package=package,
        targets=textwrap.fill(", ".join(target.name for target in targets), 60, subsequent_indent="  "),
    )
    line_end = "\r\n" if windows else "\n"
    return {
        script: from_bytes((ASSETS / script).read_text().replace("\n", line_end).encode(), 0o755),
        "README.txt": from_bytes(guide.replace("\n", line_end).encode()),
        DEFAULT_INI: from_bytes(_ONLY_AN_EXAMPLE + config.default_ini()),
    }


def kernel_files(folder: Path, targets: Sequence[Target]) -> tuple[dict[str, Content], dict[str, str]]:
    """Every set of these targets from a root that `d4r-release kernels` wrote, and what compiled them."""
    root = root_at(folder, "folder")
    files: dict[str, Content] = {}
    toolchain: dict[str, str] = {}
    try:
        listed = json.loads(root.files[kernel_build.MANIFEST]())["sets"]
        for target in targets:
            for mode in MODES:
                for fp8 in sorted({False, target.has_fp8}):
                    select_kernels(root, target, mode == "accuracy", fp8)
                    place = set_folder(target, mode, fp8)
                    toolchain |= {f"kernel {name}": text for name, text in listed[place]["toolchain"].items()}
                    for name, digest in listed[place]["files"].items():
                        content = from_bytes(root.files[f"{place}/{name}"]())
                        if content.digest != digest:
                            raise ValueError(f"{place}/{name}")
                        files[f"{KERNELS}/{place}/{name}"] = content
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise D4rError(
            f"The kernels in {folder} are incomplete or altered ({error}).",
            id="build.kernels",
            remedy="Run `d4r-release kernels` again.",
        ) from None
    return files, toolchain


def payload_zip(source: Path, scratch: Path) -> tuple[Content, Release]:
    """An upstream release as a zip, which keeps the modes and dates that unpacking ours might lose."""
    with open_release(source) as release:
        for path, content in release.files.items():
            if content.digest and digest_of(content) != content.digest:
                raise D4rError(
                    f"{path} in {source} differs from its manifest.",
                    id="release.damaged",
                    remedy="Get a fresh copy.",
                )
        if release.form != "zip":
            source = scratch / "payload.zip"
            with zipfile.ZipFile(source, "w") as archive:
                for path, content in sorted(release.files.items()):
                    info = member_info(
                        path, _with_mode(path, content), time.localtime(content.mtime or TIMESTAMP)
                    )
                    with archive.open(info, "w") as member:
                        member.writelines(content.chunks())
    return replace(from_file(source), mode=0o644), release


def _with_mode(path: str, content: Content) -> Content:
    """Windows keeps no modes, so there we judge by name and content whether Linux must run a file."""
    if os.name != "nt":
        return content
    runs = path.endswith(".sh") or next(content.chunks(), b"").startswith((b"#!", b"\x7fELF"))
    return replace(content, mode=0o755 if runs else 0o644)
