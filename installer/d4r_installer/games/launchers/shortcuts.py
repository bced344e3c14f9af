"""The games that a player added to Steam as non-Steam shortcuts."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from d4r_installer.games.folders import root_of
from d4r_installer.games.formats import binary_vdf
from d4r_installer.games.formats.vdf import Node, encode
from d4r_installer.games.game import SHORTCUT, LauncherEntry
from d4r_installer.games.launchers import steam, stores
from d4r_installer.games.launchers.reading import Scan, as_path, read_bytes


class Shortcut(NamedTuple):
    """One item of `shortcuts.vdf`."""

    key: str  # its place in the file, which changes when an earlier one is deleted
    id: str
    name: str
    exe: Path
    options: str


def read(scan: Scan) -> None:
    """Add every account's shortcuts to Windows programs."""
    for root in steam.roots():
        for config in steam.config_folders(root):
            file = config / "shortcuts.vdf"
            with scan.reading(file):
                for shortcut in shortcuts_in(binary_vdf.parse(read_bytes(file))):
                    _add(scan, shortcut, root)


def shortcuts_in(document: Node) -> Iterator[Shortcut]:
    """The items of a parsed `shortcuts.vdf`."""
    block = document.find("shortcuts")
    for node in block.children if block else ():
        name, exe = node.text("AppName"), node.text("Exe")
        app_id = node.text("appid")
        if app_id in ("", "0"):  # Steam derives the id of a shortcut that stores none
            app_id = str(zlib.crc32(encode(exe + name)) | 0x80000000)
        path = as_path(exe.split('"')[1] if exe.startswith('"') else exe)
        if len(path.parts) == 1:
            path = as_path(node.text("StartDir").strip('"')) / path
        yield Shortcut(node.key, app_id, name, path, node.text("LaunchOptions"))


def _add(scan: Scan, shortcut: Shortcut, root: Path) -> None:
    exe = shortcut.exe
    if exe.suffix.lower() != ".exe":
        return
    prefix = root / "steamapps" / "compatdata" / shortcut.id / "pfx"
    entry = LauncherEntry(shortcut.name, SHORTCUT, shortcut.id, exe.parent, exe, settings=root, prefix=prefix)
    if not stores.is_go_between(exe):
        scan.add(replace(entry, root=root_of(exe.parent)))
    elif around := stores.prefix_around(exe):
        stores.add_through_store(scan, replace(entry, prefix=around), shortcut.options)
