"""The games that a player added to Steam as non-Steam shortcuts."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from d4r_installer.games.launchers import steam
from d4r_installer.games.launchers.accounts import config_folders
from d4r_installer.games.launchers.reading import Scan, as_path, read_bytes
from d4r_installer.games.model import SHORTCUT, Entry
from d4r_installer.games.roots import root_of
from d4r_installer.games.vdf import binary
from d4r_installer.games.vdf.tree import Node, encode

# Programs that start a game which lies somewhere else.
_GO_BETWEEN = re.compile(
    r"(?i)powershell|pwsh|cmd|explorer|uwphook|amazon games|epicgameslauncher|galaxyclient|heroic|legendary"
    r"|battle\.net( launcher)?|eadesktop|ealauncher|ubisoftconnect|upc|playnite\..*"
)


class Shortcut(NamedTuple):
    key: str  # its place in the file, which changes when an earlier one is deleted
    id: str
    name: str
    exe: Path


def read(scan: Scan) -> None:
    for root in steam.roots():
        for config in config_folders(scan, root):
            file = config / "shortcuts.vdf"
            with scan.reading(file):
                for _, app_id, name, exe in shortcuts_in(binary.parse(read_bytes(file))):
                    if exe.suffix.lower() == ".exe" and not _GO_BETWEEN.fullmatch(exe.stem):
                        prefix = root / "steamapps" / "compatdata" / app_id / "pfx"
                        scan.add(
                            Entry(
                                name, SHORTCUT, app_id, root_of(exe.parent), exe, settings=root, prefix=prefix
                            )
                        )


def shortcuts_in(document: Node) -> Iterator[Shortcut]:
    block = document.find("shortcuts")
    for node in block.children if block else ():
        name, exe = node.text("AppName"), node.text("Exe")
        app_id = node.text("appid")
        if app_id in ("", "0"):  # Steam derives the id of a shortcut that stores none
            app_id = str(zlib.crc32(encode(exe + name)) | 0x80000000)
        program = exe.split('"')[1] if exe.startswith('"') else exe
        start = as_path(node.text("StartDir").strip('"'))
        path = as_path(program)
        yield Shortcut(node.key, app_id, name, start / path if program and len(path.parts) == 1 else path)
