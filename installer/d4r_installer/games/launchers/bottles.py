"""The programs that a player added to Bottles, and the games of the stores in each bottle."""

from dataclasses import replace
from pathlib import Path

from d4r_installer.games.folders import root_of
from d4r_installer.games.game import BOTTLES, LauncherEntry
from d4r_installer.games.launchers import stores
from d4r_installer.games.launchers.reading import Scan, as_path, files_in, member, read_yaml, string, xdg_home
from d4r_installer.games.launchers.windows import Prefix


def read(scan: Scan) -> None:
    """Add the games of every bottle, native or Flatpak."""
    for data in (xdg_home("data"), Path.home() / ".var/app/com.usebottles.bottles/data"):
        folders = [data / "bottles/bottles"]
        with scan.reading(data / "bottles/data.yml"):
            if moved := string(read_yaml(data / "bottles/data.yml"), "custom_bottles_path"):
                folders.append(as_path(moved))
        for folder in folders:
            with scan.reading(folder):
                for bottle in files_in(folder, "", ""):
                    with scan.reading(bottle / "bottle.yml"):
                        _read_bottle(scan, bottle / "bottle.yml")


def _read_bottle(scan: Scan, file: Path) -> None:
    settings, folder = read_yaml(file), file.parent
    bottle = LauncherEntry(
        string(settings, "Name"), BOTTLES, folder.name, folder, settings=file, prefix=folder
    )
    programs = member(settings, "External_Programs")
    for program_id, program in programs.items() if isinstance(programs, dict) else ():
        exe = Prefix(scan, folder).path(string(program, "path"))
        if exe.suffix.lower() == ".exe" and not stores.is_go_between(exe) and not member(program, "removed"):
            name = string(program, "name")
            scan.add(replace(bottle, name=name, id=str(program_id), root=root_of(exe.parent), target=exe))
    for game in stores.games_in_prefix(scan, folder):
        scan.add(replace(game, via=bottle))
