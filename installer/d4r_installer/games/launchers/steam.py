"""Steam's own games, in every library of every Steam on the machine."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from d4r_base.paths import find
from d4r_installer.games.anticheat import VAC_APPS
from d4r_installer.games.folders import lower_names_in
from d4r_installer.games.formats.appinfo import SteamApp, read_apps
from d4r_installer.games.formats.vdf import Node, encode
from d4r_installer.games.game import STEAM, LauncherEntry
from d4r_installer.games.launchers.reading import (
    Scan,
    as_path,
    encoding_advice,
    files_in,
    read_bytes,
    read_vdf,
    unmarked,
    xdg_home,
)
from d4r_installer.games.launchers.windows import Host

REGISTRY_VALUES = (
    (r"HKCU\Software\Valve\Steam", "steampath"),
    (r"HKLM\SOFTWARE\WOW6432Node\Valve\Steam", "installpath"),
)
# The links in `.steam` come first: they name the Steam in use, and other roots may be leftovers.
_BELOW_HOME = (
    ".steam/root",
    ".steam/steam",
    ".local/share/Steam",
    ".steam/debian-installation",
    ".var/app/com.valvesoftware.Steam/.local/share/Steam",
    ".var/app/com.valvesoftware.Steam/data/Steam",
    "snap/steam/common/.local/share/Steam",
    ".snap/data/steam/common/.local/share/Steam",
)
_TOOL = re.compile(
    r"Proton( (\d|Experimental|Hotfix|Next|.* Runtime).*)?|Steam Linux Runtime.*|Steamworks Common.*"
)
_KIT = re.compile(
    r"(?i).*\b(\w*kit|sdk|editor|(mod(ding)?|authoring) tools?|dedicated server|redmod|benchmark)\b"
)
_GAME_TYPES = ("game", "demo", "beta", "mod")
_MANIFEST_KEYS = ("AppState", "appid", "name", "installdir", "buildid", "StateFlags")
_FULLY_INSTALLED = 4
_REMOVED = 1 | 2048  # uninstalled, or being so
_ACCOUNT_BITS = 0xFFFFFFFF


def roots() -> list[Path]:
    """Every Steam on the machine, the one that was used last first."""
    places = [as_path(path) for key, name in REGISTRY_VALUES if (path := Host().values(key).get(name))]
    places += [Path.home() / relative for relative in _BELOW_HOME]
    places.append(xdg_home("data") / "Steam")
    found = list(dict.fromkeys(place.resolve() for place in places if os.path.isdir(place)))
    if len(found) > 1:
        found.sort(key=lambda root: max(_last_uses(root).values(), default=()), reverse=True)
    return found


def config_folders(root: Path) -> list[Path]:
    """Each account's `config` folder, the account in use first."""
    uses = _last_uses(root)
    return sorted(uses, key=uses.__getitem__, reverse=True)


def read(scan: Scan) -> None:
    """Add the games of every library."""
    for library, root in libraries(scan).items():
        _read_library(scan, library, root)


def game_folder(folder: Path) -> Path | None:
    """The folder in `steamapps/common` that holds this one."""
    for step in (folder, *folder.parents):
        if [part.lower() for part in step.parts[-3:-1]] == ["steamapps", "common"]:
            return step
    return None


def owners(folder: Path) -> list[LauncherEntry]:
    """The apps for a folder under `steamapps/common`, from the manifests of that one library."""
    game = game_folder(folder)
    if game is None:
        return []
    scan, library = Scan(), game.parents[2]
    _read_library(scan, library, libraries(scan).get(library), mentioning=game.name)
    return [entry for entry in scan.entries if entry.root == game]


def app_info(scan: Scan, entries: Iterable[LauncherEntry]) -> dict[str, SteamApp]:
    """What Steam's cache says of its apps among these, by id."""
    ids = {int(entry.id) for entry in entries if entry.launcher == STEAM and entry.id.isdecimal()}
    found: dict[int, SteamApp] = {}
    for root in roots() if ids else ():
        path = root / "appcache" / "appinfo.vdf"
        if os.path.isfile(path) and ids - found.keys():
            with scan.reading(path), path.open("rb", buffering=1 << 16) as file:
                found.update(read_apps(file, ids - found.keys()))
    return {str(app_id): app for app_id, app in found.items()}


def with_vac(scan: Scan, entries: Iterable[LauncherEntry]) -> set[str]:
    """The ids of Steam's apps among these that have Valve Anti-Cheat."""
    own = [entry for entry in entries if entry.launcher == STEAM]
    listed = {app_id for app_id, app in app_info(scan, own).items() if app.vac}
    return listed | {entry.id for entry in own if entry.id in VAC_APPS}


def without_tools(entries: list[LauncherEntry]) -> list[LauncherEntry]:
    """Of the apps in one folder, those that are games, by age. All of them if none is."""
    if len(entries) < 2:
        return entries
    apps = app_info(Scan(), entries)

    def is_game(entry: LauncherEntry) -> bool:
        return apps[entry.id].type in _GAME_TYPES if entry.id in apps else not _KIT.match(entry.name)

    return sorted(list(filter(is_game, entries)) or entries, key=lambda entry: _number(entry.id))


def libraries(scan: Scan) -> dict[Path, Path]:
    """Each library that is there, with the root of the Steam that uses it."""
    found: dict[Path, Path] = {}
    for root in roots():
        found.setdefault(root, root)
        drives: set[str] = set()
        for path, content_id in listed_libraries(scan, root):
            if not os.path.isdir(root / path):
                advice = encoding_advice(path) or "If it is on a card or drive, connect that."
                scan.warn(f"The Steam library {path} is unavailable. {advice}")
            elif content_id not in drives:  # Windows can show one drive under two letters
                found.setdefault((root / path).resolve(), root)
                drives |= {content_id} - {"", "0"}
    return found


def listed_libraries(scan: Scan, root: Path) -> list[tuple[Path, str]]:
    """The paths and content ids in `libraryfolders.vdf`, in its old form or its new one."""
    listed = []
    for folder in ("steamapps", "config"):
        if file := find(root, f"{folder}/libraryfolders.vdf"):
            with scan.reading(file):
                block = read_vdf(file).find("libraryfolders")
                if block is None:
                    raise ValueError("it is not a list of libraries")
                for node in block.children:
                    if node.key.isdecimal() and (path := node.value or node.text("path")):
                        listed.append((as_path(path), node.text("contentid")))
    return list(dict.fromkeys(listed))


def _last_uses(root: Path) -> dict[Path, tuple[float, ...]]:
    """By each account's `config` folder: its last login, whether that is the latest, and its last save."""
    logins = {}
    file = root / "config" / "loginusers.vdf"
    with Scan().reading(file):
        users = read_vdf(file).find("users")
        for user in users.children if users else ():
            account = str(_number(user.key) & _ACCOUNT_BITS)
            logins[account] = (_number(user.text("Timestamp")), _number(user.text("MostRecent")))
    uses: dict[Path, tuple[float, ...]] = {}
    for account in sorted(filter(_number, lower_names_in(root / "userdata"))):
        settings = root / "userdata" / account / "config" / "localconfig.vdf"
        saved = os.path.getmtime(settings) if os.path.isfile(settings) else 0
        uses[settings.parent] = (*logins.get(account, (0, 0)), saved)
    return uses


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _read_library(scan: Scan, library: Path, root: Path | None, mentioning: str = "") -> None:
    apps = find(library, "steamapps") or library / "steamapps"
    common = find(apps, "common") or apps / "common"
    # `bytes.lower` knows only ASCII, on both sides alike.
    word = encode(mentioning).lower()
    with scan.reading(apps):
        for manifest in files_in(apps, "appmanifest_", ".acf"):
            with scan.reading(manifest):
                if not word or word in unmarked(read_bytes(manifest)).lower():
                    _read_manifest(scan, manifest, common, root)


def _read_manifest(scan: Scan, manifest: Path, common: Path, root: Path | None) -> None:
    fields = _manifest_fields(read_vdf(manifest, _MANIFEST_KEYS))
    if not fields.keys() >= {"name", "installdir"}:  # an old manifest may keep them in any block
        fields = _manifest_fields(read_vdf(manifest))
    name = fields.get("name", "")
    directory = fields.get("installdir", name)
    if not directory.strip("./\\"):
        raise ValueError("it names no folder")
    folder = find(common, directory)
    flags = fields.get("stateflags", "")
    not_downloaded = folder is None and flags.isdecimal() and not int(flags) & _FULLY_INSTALLED
    if not_downloaded or _number(flags) & _REMOVED or _TOOL.fullmatch(name):
        return
    app_id = fields.get("appid") or manifest.stem.partition("_")[2]
    prefix = common.parent / f"compatdata/{app_id}/pfx"
    folder = folder or common / directory
    scan.add(LauncherEntry(name, STEAM, app_id, folder, None, fields.get("buildid", ""), root, prefix))


def _manifest_fields(document: Node) -> dict[str, str]:
    """By lower-case key. Those of inner blocks count only where the manifest itself has none."""
    app = document.find("AppState")
    if app is None:
        raise ValueError("it is not an app manifest")
    nodes = [*app.children, *(node for block in app.children for node in block.children)]
    return {node.key.lower(): node.value for node in reversed(nodes) if node.value}
