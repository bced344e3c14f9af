"""Installs d4r into games. The names in `__all__` are the public API; every submodule is private."""

from typing import TYPE_CHECKING

from d4r_base.errors import D4rError
from d4r_base.exports import on_first_use

if TYPE_CHECKING:
    from d4r_installer.checks import Finding, check_game
    from d4r_installer.dependencies import install_dependencies
    from d4r_installer.history import recover, undo, uninstall
    from d4r_installer.planning.options import Options
    from d4r_installer.results import Proposal, Result

__all__ = [
    "D4rError",
    "Finding",
    "Options",
    "Proposal",
    "Result",
    "check_game",
    "install_dependencies",
    "recover",
    "undo",
    "uninstall",
]

__getattr__ = on_first_use(
    __name__,
    {
        "Finding": ".checks",
        "Options": ".planning.options",
        "Proposal": ".results",
        "Result": ".results",
        "check_game": ".checks",
        "install_dependencies": ".dependencies",
        "recover": ".history",
        "undo": ".history",
        "uninstall": ".history",
    },
)
