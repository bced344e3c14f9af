"""Builds game folders and the files that launchers keep. All of them are synthetic."""

import struct
from pathlib import Path

from d4r_installer.games.launch import running
from d4r_installer.games.vdf import text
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


def binary_vdf(document):
    data = b""
    for key, value in document.items():
        if isinstance(value, dict):
            data += b"\x00" + key.encode() + b"\0" + binary_vdf(value)
        elif isinstance(value, int):
            data += b"\x02" + key.encode() + b"\0" + struct.pack("<I", value)
        else:
            data += b"\x01" + key.encode() + b"\0" + value.encode() + b"\0"
    return data + b"\x08"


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
        self.localconfig.write_bytes(text.put(self.localconfig.read_bytes(), keys, options))

    def options(self, app_id):
        return text.parse(self.localconfig.read_bytes()).text(*APPS, str(app_id), "LaunchOptions")

    def set_proton(self, app_id, name):
        keys = ("InstallConfigStore", "Software", "Valve", "Steam", "CompatToolMapping", str(app_id), "name")
        write_tree(self.root, {"config/config.vdf": text_vdf(nested(keys, name))})

    def _list_libraries(self):
        listed = {str(n): {"path": path} for n, path in enumerate(self.libraries)}
        write_tree(self.root, {"steamapps/libraryfolders.vdf": text_vdf({"libraryfolders": listed})})


def fake_processes(monkeypatch, folder):
    """Hide the machine's processes from the search for Steam. Returns a function that starts a stand-in."""
    monkeypatch.setattr(running, "PROCESSES", write_tree(folder, {"1/stat": "1 (init) S 0"}))
    return lambda name="steam", state="S": write_tree(folder, {"4242/stat": f"4242 ({name}) {state} 1"})
