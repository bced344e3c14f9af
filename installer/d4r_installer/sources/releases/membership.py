"""Which files are the package's, when others lie among them.

An adopted file is deleted by an uninstall and has no backup, so a doubtful file is left out.
Patterns are matched against lower-case paths from the package root.
"""

import fnmatch
import re
from collections.abc import Collection, Mapping

from d4r_installer.transaction.content import Content

DEFAULT_PROXY = "dxgi.dll"
PROXY_NAMES = (
    DEFAULT_PROXY,
    "winmm.dll",
    "version.dll",
    "dbghelp.dll",
    "d3d12.dll",
    "wininet.dll",
    "winhttp.dll",
)
"""The names under which a game loads OptiScaler. Packages ship the first."""

# Words by which `mentions` knows a library that names no maker.
OPTISCALER_WORDS = (b"optiscaler", "optiscaler".encode("utf-16-le"))
WINE_DIRECT3D_WORDS = (b"vkd3d", b"wined3d")


def _patterns(text: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, text.split())))


# What archivers and file managers add.
_LITTER = re.compile(r"(.*/)?(__macosx(/.*)?|\._[^/]*|\.ds_store|thumbs\.db|desktop\.ini|\.directory)")

# What playing, upstream's installers and this one add.
_LEFTOVERS = _patterns(
    ".d4r/* d4r/runtime/* d4r-suite/* optiscaler*.log d4r/d4r_*.log d4r/fg/*.log d4r/installation-*.txt "
    "*.backup.?????? *.backup.???????? *.d4r-backup.* *.d4r-*-backup* "
    "d4r/d4r_dlssg_next.dll d4r/fg/*nvngx_dlssg.dll d4r/fg/dlssg/dlssg_host.ini optiscaler/streamline/*"
)

# Names that only a d4r package has.
_OWN = _patterns(
    "d4r.asi d4r_boot.dll d4r_readme.txt d4r_optiscaler_upgrade.txt install-dependencies.py install-dlss.ps1 "
    "d4r/nvngx.dll d4r/nvcuda.dll d4r/_nvngx.dll d4r/_nvngx_gfx*.dll d4r/d3d12.dll d4r/d4r12core.dll "
    "d4r/d4r.ini d4r/d4r-check.* d4r/d4r-features.py d4r/d4r-setup.exe d4r/d4r_*.dll d4r/d4r_*.exe "
    "d4r/install.sh d4r/uninstall.sh d4r/readme.txt d4r/ngx/readme.txt d4r/ngx/put?_nvngx.dll?here.txt "
    "d4r/dll-pins.txt d4r/gpu-targets.json d4r/pixel_convert_*.hsaco "
    "d4r/kernels/*.hsaco d4r/kernels/*/d4r-*.txt d4r/kernels/*/rr-hip.txt "
    "d4r/native/*.hsaco d4r/native/*/d4r-*.txt "
    "d4r/zluda/*.so d4r/zluda/*.dll d4r/rocm/lib/*.so* d4r/nvapi/*.dll d4r/hip/bin/* d4r/fsr/* "
    "d4r/tools/* d4r/fg/dlssg/* d4r/licenses/* d4r/source/*"
)

# OptiScaler's files, for a package that has no list of them.
_OPTISCALER = _patterns(
    "optiscaler.ini optiscaler/d3d12_optiscaler/d3d12core.dll optiscaler/streamlined_fetcher_windows.bat "
    "optiscaler/amd_fidelityfx_*.dll optiscaler/dlssg_to_fsr3_amd_is_better.dll optiscaler/libxe*.dll"
)

# Names that games and other mods use too, with words by which the package's own copy is known.
_SCRIPT = (b"d4r", b"dlss")
_SHARED: Mapping[str, tuple[bytes, ...]] = {
    DEFAULT_PROXY: OPTISCALER_WORDS,
    "d3d12.dll": (b"vkd3d",),
    "d3d12core.dll": (b"vkd3d",),
    # NVIDIA's, which early releases brought, and which players add to later ones.
    "d4r/nvngx_dlss.dll": (),
    "d4r/ngx/_nvngx.dll": (),
    "amd_fidelityfx_dx12.dll": (),
    "amd_fidelityfx_upscaler_dx12.dll": (),
    **dict.fromkeys(
        ("install.sh", "uninstall.sh", "install.cmd", "install.ps1", "install.bat", "windows_readme.txt"),
        _SCRIPT,
    ),
}

PACKAGE_FOLDERS = ("d4r", "optiscaler")
"""The only folders at a package's root."""


def is_litter(path: str) -> bool:
    """Whether an archiver or a file manager added it."""
    return bool(_LITTER.fullmatch(path.lower()))


def is_leftover(path: str) -> bool:
    """Whether playing or an installer added it."""
    return bool(_LEFTOVERS.fullmatch(path.lower()))


def is_own(path: str) -> bool:
    """Whether only a d4r package has this name."""
    return bool(_OWN.fullmatch(path.lower())) and "/__pycache__/" not in path


def is_optiscalers(path: str) -> bool:
    """Whether it is one of OptiScaler's files."""
    return bool(_OPTISCALER.fullmatch(path.lower()))


def is_shared(path: str) -> bool:
    """Whether games and other mods use this name too."""
    return path.lower() in _SHARED


def fits_a_package(path: str) -> bool:
    """The test for a folder that is no game, where at worst other downloads lie around."""
    loose_library = path.lower().endswith((".dll", ".asi"))
    return "/" in path or loose_library or is_own(path) or is_optiscalers(path) or is_shared(path)


def came_with_package(name: str, content: Content, package_time: float | None) -> bool:
    """Whether a file that the package would call `name` is the package's copy.

    All of a release's files have one timestamp, in whole seconds, which most unpackers keep.
    """
    if package_time is not None and package_time.is_integer() and content.mtime == package_time:
        return True
    return mentions(content, _SHARED[name.lower()])


def mentions(content: Content, words: Collection[bytes]) -> bool:
    """Whether a file holds any of these lower-case words, in any case."""
    tail = b""
    for chunk in content.chunks() if words else ():
        text = tail + chunk.lower()
        if any(word in text for word in words):
            return True
        tail = text[-max(map(len, words)) :]
    return False
