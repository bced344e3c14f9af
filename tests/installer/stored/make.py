"""Runs a released version of the suite, and packs all that it stored: `python make.py COMMIT VERSION`.

It needs Linux and git. The commands and the stand-ins are that commit's own.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path("/tmp/d4r-stored")
HERE = Path(__file__).parent
OWN_FILES = {"d3d12.dll": b"the game's own"}


def main(commit, version):
    ROOT.mkdir()
    try:
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[2])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            packages = (f"{source}/{name}" for name in ("base", "installer", "runtime", "kernels", "tests"))
            environment = {
                "PATH": os.environ["PATH"],
                "PYTHONPATH": os.pathsep.join(packages),
                "HOME": f"{ROOT}/home",
                "D4R_SUITE_HOME": f"{ROOT}/home/d4r-suite",
                "D4R_SYSFS": f"{source}/sys",
            }
            subprocess.run([sys.executable, "-P", __file__], env=environment, check=True)
        with tarfile.open(HERE / f"{version}.tar.xz", "w:xz") as packed:
            packed.add(ROOT, ".")
    finally:
        shutil.rmtree(ROOT)


def play():
    """A player's first week, in the released version."""
    import d4r_installer
    from d4r_installer.transaction.disk import PosixDisk
    from support.commands import GAME_FILES, d4r_config, d4r_install, make_game
    from support.launchers import Steam
    from support.machines import plug_in
    from support.packages import make_package
    from support.vendor import DLLS, Vendor

    assert not Path(d4r_installer.__file__).is_relative_to(HERE.parents[2])
    plug_in("gfx1101")
    DLLS.update({role: data[:200] for role, data in DLLS.items()})
    with Vendor() as vendor:
        os.environ["D4R_RELEASES_URL"] = vendor.releases_url

        def install(game, version, *words):
            release = ROOT / f"downloads/d4r-{version}.zip"
            if not release.exists():
                make_package(release, "L", version, vendor, targets=["gfx1101"])
            d4r_install(game, "--release", release, "--yes", "--no-runtime", *words)

        steam = Steam(ROOT / "home")
        upgraded = steam.add_game(10010, "Upgraded", GAME_FILES | OWN_FILES)
        steam.set_options(10010, "%command% -windowed")
        install(upgraded, "0.1.3")
        install(upgraded, "0.1.5")
        d4r_config(upgraded, "set", "DLSS.Model", "M")

        games = {
            name: make_game(ROOT / name, files=OWN_FILES) for name in ("custom", "uninstalled", "interrupted")
        }
        install(games["custom"], "0.1.5", "--backup-root", ROOT / "backups")
        install(games["uninstalled"], "0.1.5")
        d4r_install(games["uninstalled"], "--uninstall")
        install(games["interrupted"], "0.1.3")
        shutil.rmtree(ROOT / "downloads")

        move = PosixDisk.move

        def die_halfway(disk, source, target):
            if target.name == "nvngx.dll":
                os._exit(0)
            move(disk, source, target)

        PosixDisk.move = die_halfway
        install(games["interrupted"], "0.1.4")
        raise AssertionError("the upgrade was not interrupted")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else play()
