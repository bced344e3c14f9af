"""Steam's accounts. Each has its own shortcuts and launch options."""

import os
from pathlib import Path

from d4r_installer.games.launchers.reading import Scan, read_vdf
from d4r_installer.games.model import SHORTCUT, STEAM, Entry
from d4r_installer.games.roots import names_in

_ACCOUNT_BITS = 0xFFFFFFFF


def steam_root(entry: Entry) -> Path | None:
    """The Steam that starts this game, if one does."""
    return entry.settings if entry.launcher in (STEAM, SHORTCUT) else None


def config_folders(scan: Scan, root: Path) -> list[Path]:
    """Each account's `config` folder, the account in use first."""
    logins: dict[str, tuple[int, int]] = {}
    file = root / "config" / "loginusers.vdf"
    with scan.reading(file):
        users = read_vdf(file).find("users")
        for user in users.children if users else ():
            account = str(_number(user.key) & _ACCOUNT_BITS)
            logins[account] = (_number(user.text("Timestamp")), _number(user.text("MostRecent")))

    def recency(config: Path) -> tuple[tuple[int, int], float]:
        settings = config / "localconfig.vdf"
        saved = os.path.getmtime(settings) if os.path.isfile(settings) else 0
        return logins.get(config.parent.name, (0, 0)), saved

    accounts = sorted(name for name in names_in(root / "userdata") if _number(name))
    return sorted((root / "userdata" / account / "config" for account in accounts), key=recency, reverse=True)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0
