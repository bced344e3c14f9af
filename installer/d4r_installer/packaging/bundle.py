"""What PyInstaller is told to freeze. This runs inside PyInstaller's process, which `freeze` starts."""

import importlib.util
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.version import __version__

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
    unseen: tuple[str, ...] = ()  # modules that it needs, and that no import statement of ours names
    whole: tuple[str, ...] = ()  # the same, with all their submodules
    without: tuple[str, ...] = ()


class Piece(NamedTuple):
    """A file that the programs need."""

    path: str | None  # in the release; None for a module inside a program
    source: str
    executable: bool
    runtime: bool


# Python's own tests, toys and package tools are of no use to a model builder.
_STANDARD_LIBRARY = sys.stdlib_module_names - {
    *("antigravity", "this", "turtle", "turtledemo", "idlelib", "tkinter", "_tkinter", "pydoc_data"),
    *("lib2to3", "ensurepip", "venv", "distutils", "curses", "_curses", "_curses_panel", "readline", "nis"),
}

_FROM_C = ("isal.igzip_lib",)

# d4r-run is analysed apart, so that its copy for games holds only what that one program loads.
_STARTS = (
    Start("start_installer.py", ("d4r-install",), PACKAGES, unseen=_FROM_C),
    Start(
        "start_runtime.py", ("d4r-run",), PACKAGES[:-1], runtime=True, unseen=_FROM_C, without=("tkinter",)
    ),
    Start("start_forwarder.py", ("d4r-config", "d4r-release", "d4r-window")),
    Start(
        "start_python.py",
        ("d4r-python",),
        unseen=("numpy", "zstandard.backend_c"),
        whole=tuple(sorted(_STANDARD_LIBRARY)),
        without=("tkinter", "cffi", "yaml", "psutil", "charset_normalizer"),
    ),
)

_DESCRIPTIONS = {
    "d4r-install": "Installs d4r into games",
    "d4r-config": "Changes d4r's settings",
    "d4r-release": "Verifies d4r-suite releases",
    "d4r-window": "Opens the d4r-suite window",
    "d4r-run": "Runs and checks d4r's networks",
    "d4r-python": "Runs a d4r release's model builders",
}

# Modules that our libraries can use but that we never make them use, and our own build tools.
_UNWANTED_MODULES = """
    ziglang PyInstaller torch skimage scipy matplotlib pytest hypothesis mypy setuptools pkg_resources
    distutils pip pygments markdown_it IPython readline curses
    numpy.f2py numpy.distutils numpy.testing PIL._avif PIL.AvifImagePlugin PIL.ImageQt
    zstandard._cffi zstandard.backend_cffi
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
    """Where a package's source lies."""
    spec = importlib.util.find_spec(name)
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


def package_files(name: str) -> list[Path]:
    """A package's modules and data files."""
    files = package_folder(name).rglob("*")
    return sorted(file for file in files if file.is_file() and "__pycache__" not in file.parts)


def bundle(work: Path, libraries: str) -> None:
    """Make programs that load from the folder `libraries`, and list in `work` all that they consist of."""
    (work / LISTING).write_text(
        json.dumps([piece for start in _STARTS for piece in _freeze(start, libraries)])
    )


def _freeze(start: Start, libraries: str) -> Iterator[Piece]:
    from PyInstaller.building.api import EXE, PYZ
    from PyInstaller.building.build_main import Analysis

    runtime = start.runtime
    modules, data = _own_files(start.packages)
    analysis = Analysis(
        [str(ASSETS / start.script)],
        hiddenimports=[*modules, *start.unseen, *_with_submodules(start.whole)],
        datas=data,
        excludes=[*_UNWANTED_MODULES.split(), *start.without],
        runtime_hooks=[str(ASSETS / "restore_environment.py")],
    )
    archive = PYZ(analysis.pure)
    for name in start.programs:
        options: dict[str, object] = {"console": name != "d4r-window", "exclude_binaries": True, "upx": False}
        options["contents_directory"] = libraries
        made = Path(
            EXE(archive, analysis.scripts, name=name, version=_version_resource(name), **options).name
        )
        yield Piece(made.name, str(made), executable=True, runtime=runtime)
    for _, source, _ in analysis.pure:
        yield Piece(None, source, executable=False, runtime=runtime)
    for name, source, kind in (*analysis.binaries, *analysis.datas):
        path = Path(name).as_posix()
        # Links only repeat libraries that wheels already find by their own search paths.
        if kind != "SYMLINK" and not _UNWANTED_FILES.fullmatch(path):
            yield Piece(f"{libraries}/{path}", source, executable=kind != "DATA", runtime=runtime)


def _with_submodules(names: tuple[str, ...]) -> Iterator[str]:
    """Those of these modules that this system has, and all that lies in their folders."""
    for spec in filter(None, map(importlib.util.find_spec, names)):
        yield spec.name
        for folder in map(Path, spec.submodule_search_locations or ()):
            for file in sorted(folder.rglob("*.py")):
                parts = file.relative_to(folder.parent).with_suffix("").parts
                if "test" not in parts:
                    yield ".".join(parts).removesuffix(".__init__")


def _version_resource(program: str) -> Any:
    """What Explorer and SmartScreen show of a program. Virus scanners distrust one that has none."""
    if sys.platform != "win32":
        return None
    from PyInstaller.utils.win32 import versioninfo as resource

    numbers = (*map(int, re.findall(r"\d+", __version__)[:3]), 0)
    texts = {
        "FileDescription": _DESCRIPTIONS[program],
        "FileVersion": __version__,
        "InternalName": program,
        "LegalCopyright": "GNU General Public License, version 3",
        "OriginalFilename": f"{program}.exe",
        "ProductName": "d4r-suite",
        "ProductVersion": __version__,
    }
    table = resource.StringTable("040904B0", [resource.StringStruct(*text) for text in texts.items()])
    english_in_unicode = resource.VarFileInfo([resource.VarStruct("Translation", [0x409, 0x4B0])])
    return resource.VSVersionInfo(
        resource.FixedFileInfo(numbers, numbers), [resource.StringFileInfo([table]), english_in_unicode]
    )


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
