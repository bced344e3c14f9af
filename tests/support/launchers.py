"""Builds game folders and the files that launchers keep. All of them are synthetic."""

import os
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from d4r_installer.games import ledger
from d4r_installer.games.formats import vdf
from d4r_installer.games.launch import processes
from support.trees import write_tree

ACCOUNT = "1001"
APPS = ("UserLocalConfigStore", "Software", "Valve", "Steam", "apps")


def text_vdf(document, depth=0):
    """Nested dictionaries in Steam's layout."""

    def quote(string):
        return b'"' + str(string).replace("\\", "\\\\").replace('"', '\\"').encode() + b'"'

    indent, lines = b"\t" * depth, []
    for key, value in document.items():
        if isinstance(value, dict):
            lines += [indent, quote(key), b"\n", indent, b"{\n", text_vdf(value, depth + 1), indent, b"}\n"]
        else:
            lines += [indent, quote(key), b"\t\t", quote(value), b"\n"]
    return b"".join(lines)


def binary_vdf(document, table=None):
    """With a `table`, which it fills, keys are written as their places in it."""
    data = b""
    for name, value in document.items():
        key = (
            name.encode() + b"\0" if table is None else struct.pack("<I", table.setdefault(name, len(table)))
        )
        if isinstance(value, dict):
            data += b"\x00" + key + binary_vdf(value, table)
        elif isinstance(value, int):
            data += b"\x02" + key + struct.pack("<I", value)
        else:
            data += b"\x01" + key + value.encode() + b"\0"
    return data + b"\x08"


def app_info(apps, version=0x29):
    """Steam's `appinfo.vdf`, from each app's `common` block by id."""
    table, entries = {} if version == 0x29 else None, []
    for app_id, common in apps.items():
        body = bytes(60) + binary_vdf({"appinfo": {"appid": app_id, "common": common, "depots": {}}}, table)
        entries.append(struct.pack("<II", app_id, len(body)) + body)
    head, listed = struct.pack("<II", 0x07564400 | version, 1), b"".join(entries) + bytes(4)
    if table is None:
        return head + listed
    keys = struct.pack("<I", len(table)) + b"".join(key.encode() + b"\0" for key in table)
    return head + struct.pack("<q", 16 + len(listed)) + listed + keys


def wine_reg(keys):
    """A prefix's `system.reg`, with text values. Wine escapes all but printable ASCII."""

    def escaped(string):
        units = struct.iter_unpack("<H", string.replace("\\", "\\\\").replace('"', '\\"').encode("utf-16-le"))
        return "".join(chr(unit) if 32 <= unit < 127 else f"\\x{unit:04x}" for (unit,) in units)

    lines = ["WINE REGISTRY Version 2", "", "#arch=win64"]
    for key, values in keys.items():
        lines += ["", f"[{escaped(key)}] 1700000000", "#time=1da17"]
        lines += [f'"{escaped(name)}"="{escaped(value)}"' for name, value in values.items()]
    return "\n".join([*lines, ""]).encode()


def proto(field, value):
    """One field of a Protocol Buffers message."""

    def varint(number):
        return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])

    if isinstance(value, int):
        return varint(field << 3) + varint(value)
    return varint(field << 3 | 2) + varint(len(value)) + value


def battle_net_product(uid, folder, installed):
    state = proto(4, proto(1, proto(1, installed) + proto(2, 1)))
    return proto(1, proto(1, uid.encode()) + proto(2, b"code") + proto(3, proto(1, folder.encode())) + state)


def add_lutris_game(home, name, settings, directory=""):
    """Returns the game's YAML file."""
    slug = name.lower().replace(" ", "-")
    folder = write_tree(home / ".local/share/lutris", {f"games/{slug}.yml": settings.encode()})
    with closing(sqlite3.connect(folder / "pga.db")) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS games (name, slug, runner, directory, installed, configpath)"
        )
        database.execute(
            "INSERT INTO games VALUES (?, ?, 'wine', ?, 1, ?)", (name, slug, str(directory), slug)
        )
    return folder / f"games/{slug}.yml"


def nested(keys, value):
    for key in reversed(keys):
        value = {key: value}
    return value


class Steam:
    """A Steam installation with one account, below a home folder."""

    def __init__(self, home, place=".local/share/Steam"):
        self.root = Path(home, place).resolve()
        self.libraries = [self.root]
        self.localconfig = self.add_account(ACCOUNT)
        self.shortcuts = self.localconfig.with_name("shortcuts.vdf")
        self._list_libraries()

    def add_account(self, account):
        relative = f"userdata/{account}/config/localconfig.vdf"
        return write_tree(self.root, {relative: text_vdf(nested(APPS, {"7": {"Playtime": "5"}}))}) / relative

    def add_library(self, path):
        self.libraries.append(path)
        self._list_libraries()
        return path

    def add_game(self, app_id, name, files=None, library=None, folder=None, **fields):
        folder = folder or "".join(char for char in name if char not in '<>:"/\\|?*').rstrip(".")
        state = {"appid": app_id, "name": name, "StateFlags": 4, "installdir": folder, "buildid": 1, **fields}
        apps = write_tree(
            (library or self.root) / "steamapps", {f"appmanifest_{app_id}.acf": text_vdf({"AppState": state})}
        )
        return write_tree(apps / "common" / folder, {"game.exe": b""} if files is None else files)

    def set_shortcuts(self, *shortcuts):
        self.shortcuts.write_bytes(
            binary_vdf({"shortcuts": {str(n): item for n, item in enumerate(shortcuts)}})
        )

    def set_options(self, app_id, options):
        keys = (*APPS, str(app_id), "LaunchOptions")
        self.localconfig.write_bytes(vdf.put(self.localconfig.read_bytes(), keys, options))

    def options(self, app_id):
        return vdf.parse(self.localconfig.read_bytes()).text(*APPS, str(app_id), "LaunchOptions")

    def set_proton(self, app_id, name):
        keys = ("InstallConfigStore", "Software", "Valve", "Steam", "CompatToolMapping", str(app_id), "name")
        write_tree(self.root, {"config/config.vdf": text_vdf(nested(keys, name))})

    def _list_libraries(self):
        listed = {str(n): {"path": path} for n, path in enumerate(self.libraries)}
        write_tree(self.root, {"steamapps/libraryfolders.vdf": text_vdf({"libraryfolders": listed})})


def update(*request):
    return ledger.update(ledger.InstallNeeds(*request))


def preview(*request):
    return ledger.preview(ledger.InstallNeeds(*request))


class Running(list):
    """Stands in for the machine's processes, which it hides."""

    def __init__(self, monkeypatch, folder):
        self._monkeypatch, self._asked = monkeypatch, folder / "asked to exit"
        monkeypatch.setattr(processes, "processes", self._named)

    def start(self, name, arguments=(), environment=None):
        self.append(processes.Process(name, arguments, environment or {}))

    def closable(self):
        """Put `steam` and `flatpak` on the path. Returns the file for their arguments; it ends them all."""
        script = f'#!/bin/sh\necho "$@" > "{self._asked}"\n'
        for program in write_tree(self._asked.parent / "bin", {"steam": script, "flatpak": script}).iterdir():
            program.chmod(0o755)
        self._monkeypatch.setenv("PATH", str(self._asked.parent / "bin"), prepend=os.pathsep)
        return self._asked

    def _named(self, *names):
        return [process for process in self if process.name in names and not self._asked.exists()]
