"""Installs d4r into games. The names in `__all__` are the public API; every submodule is private."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from d4r_installer.dependencies import install_dependencies
    from d4r_installer.history import recover, undo, uninstall
    from d4r_installer.planning.options import Options
    from d4r_installer.results import Proposal, Result
    from d4r_kernels.errors import D4rError

__all__ = [
    "D4rError",
    "Options",
    "Proposal",
    "Result",
    "install_dependencies",
    "recover",
    "undo",
    "uninstall",
]

_HOMES = (
    "d4r_kernels.errors",
    "d4r_installer.results",
    "d4r_installer.planning.options",
    "d4r_installer.history",
    "d4r_installer.dependencies",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `d4r-install --help` loads none of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return next(
        getattr(module, name) for module in map(importlib.import_module, _HOMES) if hasattr(module, name)
    )
