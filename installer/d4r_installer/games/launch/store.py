"""One game's launch options in one Steam account's file."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from d4r_base.userdirs import data_dir
from d4r_installer.games.launchers.reading import read_bytes
from d4r_installer.games.launchers.shortcuts import shortcuts_in
from d4r_installer.games.launchers.steam import config_folders
from d4r_installer.games.model import SHORTCUT, Entry
from d4r_installer.games.vdf import binary, text
from d4r_installer.games.vdf.tree import Node, VdfError
from d4r_installer.transaction.disk import replace_file

KEPT_BACKUPS = 10

_APPS = ("UserLocalConfigStore", "Software", "Valve", "Steam", "apps")
_KEY = "LaunchOptions"


@dataclass(frozen=True, slots=True)
class Store:
    file: Path
    entry: Entry

    @property
    def account(self) -> str:
        return self.file.parents[1].name

    def read(self) -> tuple[str, int]:
        """The options, and how many keys of the path to them do not exist yet."""
        return self._value(read_bytes(self.file))

    def write(self, old: str, new: str, created: int) -> Path:
        """Replace `old` and return the backup. Emptied options go, with the `created` keys that held them."""
        with _locked():
            data = read_bytes(self.file)
            if self._value(data)[0] != old:
                raise VdfError("another program has just changed these launch options")
            edited = self._edited(data, new, created)
            if self._value(edited)[0] != new:
                raise VdfError("the edit does not read back")
            backup = _back_up(f"{self.account}-{self.file.name}", data)
            _replace(self.file, edited)
        return backup

    def _value(self, data: bytes) -> tuple[str, int]:
        document, keys = self._open(data)
        return document.text(*keys), len(document.descend(keys)[1])

    def _edited(self, data: bytes, new: str, created: int) -> bytes:
        codec = binary if self.entry.launcher == SHORTCUT else text
        keys = self._open(data)[1]
        if new or not created:
            edited: bytes = codec.put(data, keys, new)
            return edited
        for depth in range(len(keys), max(len(keys) - created, 1), -1):
            node = codec.parse(data).find(*keys[:depth])
            if node and node.children:  # Steam has since put something of its own here
                break
            data = codec.delete(data, node) if node else data
        return data

    def _open(self, data: bytes) -> tuple[Node, tuple[str, ...]]:
        if self.entry.launcher != SHORTCUT:
            document = text.parse(data)
            if document.find(_APPS[0]) is None:
                raise VdfError("it does not hold Steam's settings")
            return document, (*_APPS, self.entry.id, _KEY)
        document = binary.parse(data)
        for shortcut in shortcuts_in(document):
            if (shortcut.id, shortcut.exe) == (self.entry.id, self.entry.target):
                return document, ("shortcuts", shortcut.key, _KEY)
        raise VdfError("it no longer has this shortcut")


def stores(entry: Entry | None) -> list[Store]:
    """The files that hold this game's options, the account in use first. None unless Steam starts it."""
    root = entry.settings if entry and entry.launcher in ("steam", SHORTCUT) else None
    if entry is None or root is None:
        return []
    name = "shortcuts.vdf" if entry.launcher == SHORTCUT else "localconfig.vdf"
    found = [Store(config / name, entry) for config in config_folders(root)]
    return [store for store in found if _knows_game(store)]


def _knows_game(store: Store) -> bool:
    """Every account can have options for a Steam game, but a shortcut belongs to one."""
    if store.entry.launcher != SHORTCUT:
        return True
    try:
        store.read()
    except (OSError, VdfError):
        return False
    return True


def _backups() -> Path:
    folder = data_dir() / "steam-backups"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # localconfig.vdf holds login tickets
    return folder


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    """Installs into two games edit the same file."""
    import filelock

    with filelock.FileLock(_backups() / "lock", timeout=30):
        yield


def _back_up(name: str, data: bytes) -> Path:
    backup = _backups() / f"{hashlib.sha256(data).hexdigest()[:12]}-{name}"
    replace_file(backup, data)
    for old in sorted(backup.parent.glob(f"*-{name}"), key=os.path.getmtime)[:-KEPT_BACKUPS]:
        old.unlink()
    return backup


def _replace(path: Path, data: bytes) -> None:
    before = path.stat()
    replace_file(path, data)
    if sys.platform != "win32" and path.stat().st_uid != before.st_uid:
        os.chown(path, before.st_uid, before.st_gid)  # under sudo, or Steam could no longer write it
