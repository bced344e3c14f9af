"""What PyInstaller is told to freeze. This runs inside PyInstaller's process, which `freeze` starts."""

import importlib.util
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ASSETS = Path(__file__).with_name("assets")
CHECKOUT = Path(__file__).parents[3]  # if we run from one
LISTING = "bundle.json"
PACKAGES = ("d4r_base", "d4r_kernels", "d4r_runtime", "d4r_installer")


class Start(NamedTuple):
    """A start-up script, the programs made from it, and which of our packages they hold."""

    script: str
    programs: tuple[str, ...]
    packages: tuple[str, ...] = ()
    runtime: bool = False
    imported_from_c: tuple[str, ...] = ()  # where PyInstaller cannot see it


class Piece(NamedTuple):
    """A file that the programs need."""

    path: str | None  # in the release; None for a module inside a program
    source: str
    executable: bool
    runtime: bool


# d4r-run is analysed apart, so that a game receives only what that one program loads.
_STARTS = (
    Start("start_installer.py", ("d4r-install",), PACKAGES, imported_from_c=("isal.igzip_lib",)),
    Start("start_runtime.py", ("d4r-run",), PACKAGES[:2], runtime=True),
    Start("start_forwarder.py", ("d4r-config", "d4r-release", "d4r-window")),
)

# Modules that our libraries can use but that we never make them use, and our own build tools.
_UNWANTED_MODULES = """
    ziglang PyInstaller torch skimage scipy matplotlib pytest hypothesis mypy setuptools pkg_resources
    distutils pip pygments markdown_it IPython readline curses
    numpy.f2py numpy.distutils numpy.testing PIL._avif PIL.AvifImagePlugin PIL.ImageQt
"""

_UNWANTED_FILES = re.compile(
    r"""
    # The GPU's driver loads these too, and needs the system's own, which may be newer.
      lib(stdc\+\+|gcc_s|z|expat|X11|Xau|Xdmcp|Xext|Xrender|xcb|bsd|md)\.so.*
    # Parts of the driver itself, which PyInstaller collects if it sees their names.
    | lib(vulkan|amdhip64|cuda)\.so.* | (vulkan-1|amdhip64.*|nvcuda)\.dll
    # The system's font configuration suits only its own libraries.
    | lib(fontconfig|freetype|png16|brotlidec|brotlicommon)\.so.*
    # Windows 10 has its own C runtime.
    | api-ms-win-.* | ucrtbase\.dll
    # These record how this machine installed a package.
    | .*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_cache\.json)
    | (ziglang|d4r_suite)-.*\.dist-info/.*
    # Tk's time zones, translations and samples.
    | _tcl_data/(tzdata|msgs)/.* | _tk_data/(images|demos)/.*
    """,
    re.VERBOSE | re.IGNORECASE,
)


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


def package_files(name: str) -> list[Path]:
    files = package_folder(name).rglob("*")
    return sorted(file for file in files if file.is_file() and "__pycache__" not in file.parts)


def bundle(work: Path) -> None:
    """Make the programs, and list in `work` all that they consist of."""
    (work / LISTING).write_text(json.dumps([piece for start in _STARTS for piece in _freeze(start)]))


def _freeze(start: Start) -> Iterator[Piece]:
    from PyInstaller.building.api import EXE, PYZ
    from PyInstaller.building.build_main import Analysis

    runtime = start.runtime
    modules, data = _own_files(start.packages)
    analysis = Analysis(
        [str(ASSETS / start.script)],
        hiddenimports=[*modules, *start.imported_from_c],
        datas=data,
        excludes=_UNWANTED_MODULES.split() + ["tkinter"] * runtime,
        runtime_hooks=[str(ASSETS / "restore_environment.py")],
    )
    archive = PYZ(analysis.pure)
    for name in start.programs:
        console = name != "d4r-window"
        made = Path(
            EXE(archive, analysis.scripts, name=name, console=console, exclude_binaries=True, upx=False).name
        )
        yield Piece(made.name, str(made), executable=True, runtime=runtime)
    for _, source, _ in analysis.pure:
        yield Piece(None, source, executable=False, runtime=runtime)
    for name, source, kind in (*analysis.binaries, *analysis.datas):
        path = Path(name).as_posix()
        # Links only repeat libraries that wheels already find by their own search paths.
        if kind != "SYMLINK" and not _UNWANTED_FILES.fullmatch(path):
            yield Piece(f"_internal/{path}", source, executable=kind != "DATA", runtime=runtime)


def _own_files(packages: tuple[str, ...]) -> tuple[list[str], list[tuple[str, str]]]:
    """Every module of ours, since some are imported by name, and every data file with its folder."""
    modules, data = [], []
    for name in packages:
        for file in package_files(name):
            relative = file.relative_to(package_folder(name).parent)
            if file.parent == ASSETS or file.name == "__main__.py":
                continue
            if file.suffix == ".py":
                modules.append(".".join(relative.with_suffix("").parts).removesuffix(".__init__"))
            else:
                data.append((str(file), str(relative.parent)))
    return modules, data
