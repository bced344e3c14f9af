"""Times the real `d4r-install` beside shell tools that do the same work, and measures its memory. Linux only.

python benchmarks/install.py [install] [check] [switch] [help] [files] [bytes] [--runs 5] [--work DIR]

The release holds slices of the kernel compiler's executable, so it compresses as real libraries do. `bytes`
needs 15 GB in the work folder. Exits with 1 if a target is missed.
"""

import argparse
import hashlib
import importlib.util
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.machines import plug_in
from support.packages import make_package
from support.vendor import Vendor

COMMAND = (sys.executable, "-m", "d4r_installer")
FILES, MEGABYTES = 1000, 500
# As in a real release, a few libraries make up most of the bytes.
LARGE_SHARES = (0.28, 0.2, 0.12, 0.08, 0.06, 0.04, 0.02)
CHUNK = 2**20


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Figure(NamedTuple):
    text: str
    met: bool | None = None


class Bench:
    def __init__(self, work: Path, vendor: Vendor, runs: int) -> None:
        self.work, self.vendor, self.runs = work, vendor, runs
        self.game = work / "game"

    def release(self, files: int, megabytes: int, level: int = 6) -> Path:
        """A zip that is made once per work folder, with the checksums of its members beside it."""
        path = self.work / f"release-{files}-{megabytes}.zip"
        if not path.with_suffix(".sums").exists():
            make_package(path, "L")
            with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
                add_libraries(archive, files - len(archive.namelist()), megabytes * 10**6)
            with zipfile.ZipFile(path) as archive:
                digests = {n: hashlib.file_digest(archive.open(n), "sha256") for n in archive.namelist()}
            lines = (
                f"{digest.hexdigest()}  {name}\n" for name, digest in digests.items() if ".ini" not in name
            )
            path.with_suffix(".sums").write_text("".join(lines))
        return path

    def in_new_game(self, *command: object) -> Cost:
        for folder in (self.game, self.work / "home" / "data"):
            shutil.rmtree(folder, ignore_errors=True)
        self.game.mkdir()
        (self.game / "Game.exe").write_bytes(b"MZ")
        cost("sync", "-f", self.game)
        return cost(*command, cwd=self.game)

    def install(self, release: Path) -> Cost:
        pins = self.vendor.pins_file(self.work)
        return self.in_new_game(*COMMAND, self.game, "--release", release, "--pins", pins, "--yes")

    def medians(self, *contestants: Callable[[], Cost]) -> list[Cost]:
        """They take turns, so that a busy moment costs them alike. The first round only warms the caches."""
        rounds = [[contestant() for contestant in contestants] for _ in range(self.runs + 1)][1:]
        return [
            Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
            for costs in zip(*rounds, strict=True)
        ]


def add_libraries(archive: zipfile.ZipFile, count: int, total: int) -> None:
    chance = random.Random(0)
    weights = [chance.lognormvariate(0, 1.5) for _ in range(count - len(LARGE_SHARES))]
    scale = (1 - sum(LARGE_SHARES)) / sum(weights)
    compiler = Path(importlib.util.find_spec("ziglang").origin).with_name("zig")
    with compiler.open("rb") as code:
        for number, share in enumerate([*LARGE_SHARES, *(weight * scale for weight in weights)]):
            size = int(share * total)
            with archive.open(f"d4r/rocm/share/{number % 20}/part-{number}.bin", "w") as member:
                for done in range(0, size, CHUNK):
                    code.seek(chance.randrange(compiler.stat().st_size - CHUNK))
                    member.write(code.read(min(CHUNK, size - done)))


def cost(*command: object, cwd: Path | None = None) -> Cost:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=cwd
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, status
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def versus(name: str, peer: Cost, ours: Cost, target: float | None = None) -> Figure:
    ratio = peer.seconds / ours.seconds
    text = f"  {name}: {peer.seconds:.2f} s, {ratio:.2f}x ours"
    return Figure(f"{text} (target: {target}x)", ratio >= target) if target else Figure(text)


def time_install(bench: Bench) -> Iterator[Figure]:
    release, unpacked = bench.release(FILES, MEGABYTES), bench.work / "unpacked"
    cost("unzip", "-qo", release, "-d", unpacked)

    def shell(script: str) -> Callable[[], Cost]:
        return lambda: bench.in_new_game(
            "sh", "-ec", script, "sh", release, release.with_suffix(".sums"), unpacked
        )

    ours, unzip, tar, copy = bench.medians(
        lambda: bench.install(release),
        shell('unzip -q "$1"; sha256sum --quiet -c "$2"; sync -f .'),
        shell('bsdtar -xf "$1"; find . -type f -exec openssl dgst -sha256 {} +; sync -f .'),
        shell('cp -r "$3/." .; sync -f .'),
    )
    zipped = release.stat().st_size / 1e6
    yield Figure(f"install {FILES} files, {MEGABYTES} MB ({zipped:.0f} MB zipped): {ours.seconds:.2f} s")
    yield versus("unzip, sha256sum, sync", unzip, ours, 4.5)
    yield versus("bsdtar, openssl dgst, sync", tar, ours)
    yield versus("cp -r, sync", copy, ours)
    yield Figure(f"  peak memory: {ours.megabytes:.0f} MB (target: under 150)", ours.megabytes < 150)


def time_check(bench: Bench) -> Iterator[Figure]:
    release = bench.release(FILES, MEGABYTES)
    bench.install(release)
    ours, peer = bench.medians(
        lambda: cost(*COMMAND, "--check", bench.game),
        lambda: cost("sha256sum", "--quiet", "-c", release.with_suffix(".sums"), cwd=bench.game),
    )
    yield Figure(f"--check: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")
    yield versus("sha256sum -c", peer, ours, 3)


def time_switch(bench: Bench) -> Iterator[Figure]:
    release = bench.release(FILES, MEGABYTES)
    install, *switches = bench.medians(
        lambda: bench.install(release),
        lambda: cost(*COMMAND, "--off", bench.game),
        lambda: cost(*COMMAND, "--on", bench.game),
    )
    for flag, switch in zip(("--off", "--on"), switches, strict=True):
        share = switch.seconds / install.seconds
        yield Figure(
            f"{flag}: {switch.seconds:.2f} s, {share:.2f}x an install (target: under 0.5x)", share < 0.5
        )


def time_help(bench: Bench) -> Iterator[Figure]:
    ours, bare = bench.medians(lambda: cost(*COMMAND, "--help"), lambda: cost(sys.executable, "-c", "pass"))
    ratio = ours.seconds / bare.seconds
    yield Figure(
        f"--help: {ours.seconds * 1e3:.0f} ms, {ratio:.1f}x a bare Python (target: under 5x)", ratio < 5
    )


def scale_files(bench: Bench) -> Iterator[Figure]:
    """Small files, so that the time goes by their number."""
    releases = [bench.release(FILES * factor, 10 * factor) for factor in (1, 10)]
    few, many = bench.medians(*(lambda release=release: bench.install(release) for release in releases))
    ratio = many.seconds / few.seconds
    times = f"{few.seconds:.2f} s to {many.seconds:.2f} s, {ratio:.1f}x (target: at most 10x)"
    yield Figure(f"10x the files: {times}; {many.megabytes:.0f} MB", ratio <= 10)


def scale_bytes(bench: Bench) -> Iterator[Figure]:
    small = bench.install(bench.release(FILES, MEGABYTES))
    large = bench.install(bench.release(FILES, 10 * MEGABYTES, level=1))
    text = f"10x the bytes: {small.megabytes:.0f} MB to {large.megabytes:.0f} MB (target: under 1.5x)"
    yield Figure(text, large.megabytes < 1.5 * small.megabytes)


PARTS = {
    "install": time_install,
    "check": time_check,
    "switch": time_switch,
    "help": time_help,
    "files": scale_files,
    "bytes": scale_bytes,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, help="keeps the zips between runs; choose a real disk")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    missed = False
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, Vendor() as vendor:
        work = (args.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        os.environ.update(HOME=scratch, D4R_SUITE_HOME=str(work / "home"), D4R_SYSFS=f"{scratch}/sys")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        plug_in("gfx1101")
        for part in args.parts or PARTS:
            for figure in PARTS[part](Bench(work, vendor, args.runs)):
                print(figure.text + {None: "", True: ": met", False: ": MISSED"}[figure.met], flush=True)
                missed |= figure.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
