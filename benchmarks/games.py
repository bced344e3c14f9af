"""Times the listing of a large library, the search for an exe beside `find`, and Steam's largest files.

python benchmarks/games.py [--games 500] [--files 100000] [--runs 9]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from d4r_installer.games import ledger
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.locate import locate
from support.launchers import APPS, Steam, app_info, nested, text_vdf
from support.pe import pe_file, unreal_stub

EXE = "Demo/Binaries/Win64/Demo-Win64-Shipping.exe"
GAME = {
    "Demo.exe": unreal_stub(EXE),
    EXE: pe_file(imports=["d3d12.dll"]),
    "Engine/Binaries/Win64/CrashReportClient.exe": pe_file(imports=["d3d11.dll"]),
    "Engine/Plugins/DLSS/nvngx_dlss.dll": b"",
}
FILES_PER_FOLDER = 100


def content(count: int) -> dict[str, bytes]:
    return {
        f"Demo/Content/{index // FILES_PER_FOLDER**2}/{index // FILES_PER_FOLDER}/Asset_{index}.uasset": b""
        for index in range(count)
    }


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(runs: int, *works: Callable[[], object]) -> list[float]:
    """The contestants take turns, so that a busy moment costs them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def time_listing(steam: Steam, games: int, runs: int) -> None:
    files = GAME | content(200)
    for number in range(games):
        steam.add_game(number + 10, f"Game {number}", files, InstalledDepots=depots(number))
    command = [sys.executable, "-m", "d4r_installer", "--list", "--json"]

    def listing() -> None:
        listed = json.loads(subprocess.check_output(command))["games"]
        if sum(Path(game["exe"]).match(EXE) for game in listed) != games:
            raise SystemExit("the listing is wrong")

    first = seconds(listing)
    [warm] = medians(runs, listing)
    print(f"list {games} games, whole command: {warm:.2f} s warm, {first:.2f} s at first")


def depots(number: int) -> dict[str, dict[str, int]]:
    """Gives a manifest the size of a real one."""
    return {str(number + depot): {"manifest": 2**62 + depot, "size": 2**32} for depot in range(12)}


def time_search(steam: Steam, files: int, runs: int) -> None:
    root = steam.add_game(1, "Large", GAME | content(files))

    def search() -> None:
        if locate(str(root)).exe != root / EXE:
            raise SystemExit("the search is wrong")

    first = seconds(search)
    ours, find = medians(runs, search, partial(subprocess.check_output, ["find", root, "-iname", "*.exe"]))
    print(f"find the exe among {files} files: {ours:.3f} s ({first:.3f} s with the first imports)")
    print(f"find -iname '*.exe': {find:.3f} s; ratio {ours / find:.2f} ({first / find:.2f})")


def time_app_info(steam: Steam, megabytes: int, runs: int) -> None:
    """The game is the last of the file's entries, which have 2 kB each."""
    count = megabytes * 500
    apps = {number: {"type": "Game", "name": "x" * 1870} for number in range(1, count)}
    file = steam.root / "appcache/appinfo.vdf"
    file.parent.mkdir()
    file.write_bytes(app_info(apps | {count: {"category": {"category_8": 1}}}))
    root = steam.add_game(count, "Last")

    def search() -> None:
        if not locate(str(root)).anti_cheat:
            raise SystemExit("Valve Anti-Cheat was missed")

    ours, read = medians(runs, search, file.read_bytes)
    print(f"locate a game through {file.stat().st_size / 1e6:.0f} MB of appinfo.vdf: {ours:.3f} s")
    print(f"read that file: {read:.3f} s; ratio {ours / read:.2f}")


def time_launch_options(steam: Steam, mebibytes: int, runs: int) -> None:
    app = {"LastPlayed": 1700000000, "Playtime": 5, "cloud": {"last_sync_state": "synchronized"}}
    steam.localconfig.write_bytes(text_vdf(nested(APPS, dict.fromkeys(range(mebibytes * 6900), app))))
    game, needs = locate(str(steam.add_game(10**7, "Last"))), Needs({"A": "1"})

    def change(wanted: Needs) -> None:
        if [len(step(ledger.InstallNeeds(game, wanted))) for step in (ledger.preview, ledger.update)] != [
            1,
            1,
        ]:
            raise SystemExit("the launch options were not written")

    setting, clearing = medians(runs, partial(change, needs), partial(change, Needs()))
    size = steam.localconfig.stat().st_size / 2**20
    print(
        f"{size:.1f} MiB of localconfig.vdf: {setting:.2f} s to set an option, {clearing:.2f} s to clear it"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=500)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    measures = {
        time_listing: args.games,
        time_search: args.files,
        time_app_info: 300,
        time_launch_options: 10,
    }
    for measure, size in measures.items():
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(HOME=home, D4R_SUITE_HOME=home, XDG_DATA_HOME=home, XDG_CONFIG_HOME=home)
            measure(Steam(Path(home)), size, args.runs)


if __name__ == "__main__":
    main()
