"""The Windows that a store is installed in: this machine's, or a Wine prefix."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

from d4r_base.paths import find
from d4r_installer.games.formats import wine_registry
from d4r_installer.games.launchers.reading import Scan, as_path, read_bytes, unmarked

Values = dict[str, str]
"""A registry key's values, by lower-case name."""


class Windows(Protocol):
    """What the stores' readers ask of it. Keys start with `HKLM` or `HKCU`."""

    def subkeys(self, key: str) -> Iterator[tuple[str, Values]]:
        """The name and values of each key right below this one."""

    def path(self, written: str) -> Path:
        """Where one of its paths is on this machine."""

    def program_data(self, relative: str) -> Path | None:
        """A file or folder in `ProgramData`, if it is there."""


class Host:
    """This machine. Elsewhere than on Windows, its registry is empty."""

    def subkeys(self, key: str) -> Iterator[tuple[str, Values]]:
        for name in _subkey_names(key):
            yield name, self.values(rf"{key}\{name}")

    def values(self, key: str) -> Values:
        """One key's values."""
        return _values(key)

    def path(self, written: str) -> Path:
        return as_path(written.strip('"'))

    def program_data(self, relative: str) -> Path | None:
        folder = os.environ.get("PROGRAMDATA")
        return find(Path(folder), relative) if folder else None


def prefix_proper(folder: Path) -> Path:
    """Proton keeps the prefix in `pfx`, below the folder that Heroic and Lutris name."""
    return folder / "pfx" if os.path.isdir(folder / "pfx") else folder


class Prefix:
    """A Wine prefix, read from its files. Wine need not run."""

    def __init__(self, scan: Scan, folder: Path) -> None:
        self._scan = scan
        self.folder = prefix_proper(folder)

    def subkeys(self, key: str) -> Iterator[tuple[str, Values]]:
        hive, _, rest = key.partition("\\")
        return wine_registry.subkeys(self._hives.get(hive, b""), rest)

    def path(self, written: str) -> Path:
        written = written.strip('"')
        if sys.platform == "win32" or not re.match(r"[A-Za-z]:[\\/]", written):
            return as_path(written)
        drive, rest = written[:2].lower(), as_path(written[3:]).as_posix()
        top = self.folder / "dosdevices" / drive
        if not os.path.lexists(top):
            top = {"c:": self.folder / "drive_c", "z:": Path("/")}.get(drive, top)
        top = Path(os.path.realpath(top))
        return find(top, rest) or top / rest

    def program_data(self, relative: str) -> Path | None:
        return find(self.folder, f"drive_c/ProgramData/{relative}")

    @cached_property
    def _hives(self) -> dict[str, bytes]:
        hives = {}
        for hive, name in (("HKLM", "system.reg"), ("HKCU", "user.reg")):
            with self._scan.reading(self.folder / name):
                hives[hive] = unmarked(read_bytes(self.folder / name))
        return hives


if sys.platform == "win32":
    import winreg

    def _open(path: str) -> winreg.HKEYType:
        hive, _, rest = path.partition("\\")
        return winreg.OpenKey(
            {"HKCU": winreg.HKEY_CURRENT_USER, "HKLM": winreg.HKEY_LOCAL_MACHINE}[hive], rest
        )

    def _values(path: str) -> Values:
        try:
            with _open(path) as key:
                found = [winreg.EnumValue(key, index) for index in range(winreg.QueryInfoKey(key)[1])]
        except OSError:
            return {}
        return {name.lower(): str(value or "") for name, value, _ in found}

    def _subkey_names(path: str) -> list[str]:
        try:
            with _open(path) as key:
                return [winreg.EnumKey(key, index) for index in range(winreg.QueryInfoKey(key)[0])]
        except OSError:
            return []

else:

    def _values(path: str) -> Values:
        return {}

    def _subkey_names(path: str) -> list[str]:
        return []
