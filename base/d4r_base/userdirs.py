"""Where the suite keeps files outside games. `D4R_SUITE_HOME` moves them all under one folder."""

import os
from pathlib import Path

import platformdirs

_APP = "d4r-suite"


def cache_dir() -> Path:
    """What can be fetched or built again."""
    home = os.environ.get("D4R_SUITE_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path(_APP, appauthor=False)


def data_dir() -> Path:
    """What cannot: backups, locks and remembered signers. Cache cleaners leave this alone."""
    home = os.environ.get("D4R_SUITE_HOME")
    return Path(home, "data") if home else platformdirs.user_data_path(_APP, appauthor=False)


def kernel_cache_dir() -> Path:
    """Compiler products. `D4R_KERNEL_CACHE` lets several users or builds share them."""
    return Path(os.environ.get("D4R_KERNEL_CACHE") or cache_dir() / "kernels")
