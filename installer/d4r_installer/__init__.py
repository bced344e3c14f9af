"""Installs d4r into games. The names in `__all__` are the public API; every submodule is private."""

from typing import TYPE_CHECKING

from d4r_base.errors import D4rError
from d4r_base.exports import on_first_use

if TYPE_CHECKING:
    from d4r_installer.actions.runner import Result, install_dependencies, recover, undo, uninstall
    from d4r_installer.checks import Finding, check_game
    from d4r_installer.desired.draft import Proposal
    from d4r_installer.desired.options import Options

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
        "Options": ".desired.options",
        "Proposal": ".desired.draft",
        **dict.fromkeys(("Finding", "check_game"), ".checks"),
        **dict.fromkeys(
            ("Result", "install_dependencies", "recover", "undo", "uninstall"), ".actions.runner"
        ),
    },
)
