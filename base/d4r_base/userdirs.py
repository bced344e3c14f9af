"""Where the suite keeps files outside games. `D4R_SUITE_HOME` moves them all under one folder."""

import os
import subprocess
import sys
from pathlib import Path

import platformdirs

_APP = "d4r-suite"
_STORE_PYTHON = "PythonSoftwareFoundation.Python."


def cache_dir() -> Path:
    """What can be fetched or built again."""
    if home := os.environ.get("D4R_SUITE_HOME"):
        return Path(home, "cache")
    if sys.platform == "win32":
        return data_dir() / "Cache"
    return platformdirs.user_cache_path(_APP)


def data_dir() -> Path:
    """What cannot: backups, locks and remembered signers. Cache cleaners leave this alone."""
    if home := os.environ.get("D4R_SUITE_HOME"):
        return Path(home, "data")
    usual = platformdirs.user_data_path(_APP, appauthor=False)
    return _real_place(usual) if sys.platform == "win32" else usual


def kernel_cache_dir() -> Path:
    """Compiler products. `D4R_KERNEL_CACHE` lets several users or builds share them."""
    return Path(os.environ.get("D4R_KERNEL_CACHE") or cache_dir() / "kernels")


def _real_place(usual: Path) -> Path:
    """Where every program finds our folder.

    A folder that the Microsoft Store's Python makes in AppData lands in a private place, and only that
    Python sees it under the usual name.
    """
    if not usual.exists():
        if private := sorted(usual.parent.glob(f"Packages/{_STORE_PYTHON}*/LocalCache/Local/{_APP}")):
            return private[-1]
        if _STORE_PYTHON in sys.base_prefix:
            # The shell is not redirected, so a folder that it makes outlives that Python.
            subprocess.run(f"mkdir {_APP}", shell=True, cwd=usual.parent, capture_output=True)
    return usual.resolve() if _STORE_PYTHON in sys.base_prefix else usual
