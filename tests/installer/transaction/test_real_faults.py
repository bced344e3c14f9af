"""The same promises on real things: signals and errors injected into system calls, and mounted volumes."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from d4r_installer.transaction import NoAccess, Put, drift, from_bytes, interrupted, probe_write, read_receipt
from support import crashes
from support.commands import d4r_install, make_game, run_program
from support.errors import refused
from support.machines import plug_in
from support.needs import need, need_program
from support.packages import make_package
from support.power_cuts import UnsyncedDisk, capture, materialise
from support.transactions import HookedDisk, amend, install, switch, undo, uninstall
from support.trees import read_tree, snapshot, write_tree

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

# strace counts calls per thread, so the child keeps to one.
CHILD = """
import sys
from pathlib import Path
from d4r_installer.transaction import NoAccess, probe_write, disk, threads
from d4r_runtime.tools.console import explain
from support import crashes
threads.MAX_WORKERS = disk.SYNC_WORKERS = 1
try:
    print(*crashes.run_step(Path(sys.argv[1]), sys.argv[2]).warnings)
except Exception as error:
    sys.exit(explain(error))
"""


@pytest.fixture
def _no_wait_for_the_drive():
    """Replaces the usual fixture: these tests are about real syncs."""


def prepare(root, step):
    """Bring a game to just before `step`. Returns its image, and what it looks like before and after."""
    crashes.make_game(root)
    for earlier in crashes.steps_before(step):
        crashes.run_step(root, earlier)
    start, old = capture(root), crashes.observe(root)
    crashes.run_step(root, step)
    sides = {"old": old, "new": crashes.observe(root)}
    materialise(root, start)
    return start, sides


@pytest.mark.parametrize(
    ("step", "calls", "fault"),
    [
        ("install", "renameat2", "signal=KILL"),
        ("upgrade", "renameat2", "signal=KILL"),
        ("upgrade", "renameat2", "signal=INT"),
        ("undo", "renameat2", "error=EACCES"),
        ("uninstall", "?unlink,unlinkat", "signal=KILL"),
        ("upgrade", "write", "error=ENOSPC"),
        ("upgrade", "fsync", "error=EIO"),
    ],
)
def test_a_fault_in_any_system_call_leaves_the_game_old_or_new(tmp_path, step, calls, fault):
    root, trace = tmp_path / "volume", tmp_path / "trace"
    start, sides = prepare(root, step)

    def run(*injection):
        materialise(root, start)
        strace = [need_program("strace"), "-qq", "-y", "-o", trace, "-e", f"trace={calls}", *injection]
        environment = {**os.environ, "PYTHONPATH": str(Path(crashes.__file__).parents[1])}
        command = [*strace, sys.executable, "-B", "-c", CHILD, root, step]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert run().returncode == 0
    counts, targets = Counter(), []
    for line in trace.read_text().splitlines():
        counts[call := line.partition("(")[0]] += 1
        if re.search(r"/volume/(game|data/store/\w+(/|>))", line) and ".lock" not in line:
            targets.append((call, counts[call]))
    assert len(targets) > 3
    for call, number in targets:
        result = run("-e", f"inject={call}:{fault}:when={number}")
        if fault != "signal=KILL":
            assert not interrupted(root / "game") or "ecover the game" in result.stdout
        side = crashes.recover_and_judge(root, sides, UnsyncedDisk())
        if fault == "signal=KILL":
            assert result.returncode == -9
        else:
            assert side == ("old" if result.returncode else "new")
            assert re.search(
                "Interrupt|No space left|Input/output|Permission denied", result.stdout + result.stderr
            )


@pytest.mark.parametrize(("signal", "code"), [("KILL", -9), ("INT", 130)])
def test_the_command_stopped_in_mid_upgrade_leaves_the_old_release(tmp_path, vendor, signal, code):
    plug_in("gfx1101")
    game = make_game(tmp_path / "game")

    def words(version):
        release = make_package(tmp_path / f"d4r-{version}.zip", "L", version, vendor)
        return [game, "--release", release, "--yes", "--no-runtime"]

    d4r_install(*words("0.1.4"))
    installed = snapshot(game)
    strace = [need_program("strace"), "-o", os.devnull, "-e", f"inject=renameat2:signal={signal}:when=6"]
    run_program(*strace, sys.executable, "-m", "d4r_installer", *words("0.1.5"), code=code)
    if signal == "KILL":
        assert not (game / "dxgi.dll").exists()
        assert "--recover" in d4r_install("--check", game, code=1).out
        assert "An interrupted change was rolled back." in d4r_install("--recover", game).out
    assert snapshot(game) == installed


@pytest.fixture
def mounts():
    """Mounts a volume until the test ends, or until the stack that is passed closes."""
    need(os.geteuid() == 0 and os.path.exists("/dev/loop-control"), "root and loop devices")
    with ExitStack() as whole_test:

        def mount(command, folder, stack=whole_test):
            folder.mkdir(exist_ok=True)
            call(*command, folder)
            stack.callback(call, "umount", folder)
            return folder

        mount.stack = whole_test
        yield mount


def call(program, *arguments):
    return subprocess.run(
        [need_program(program), *arguments], check=True, capture_output=True, text=True
    ).stdout


def make_image(path, mkfs, *options):
    with path.open("wb") as image:
        image.truncate(16 * 2**20)
    call(mkfs, *options, path)
    return path


@pytest.mark.parametrize("step", crashes.STEPS)
def test_a_copy_of_a_mounted_ext4_image_recovers_from_any_moment(tmp_path, mounts, step):
    """The image holds only what has reached the device, just as a disk would after a power cut."""
    image, root, cuts = make_image(tmp_path / "image", "mkfs.ext4", "-q", "-m0"), tmp_path / "volume", []

    def cut_power(*_):
        cuts.append(tmp_path / f"cut-{len(cuts)}")
        call("cp", "--sparse=always", image, cuts[-1])

    with ExitStack() as running:
        # No timed commit may run while the image is being copied, or stand in for a missing sync.
        mounts(["mount", "-o", "loop,commit=600,noauto_da_alloc,noinit_itable", image], root, running)
        _, sides = prepare(root, step)
        call("sync", "-f", root)
        crashes.run_step(
            root, step, disk=HookedDisk(lambda name, *_: name.startswith("sync") and cut_power())
        )
        cut_power()
    found = []
    for cut in cuts:
        with ExitStack() as rebooted:
            mounts(["mount", "-o", "loop", cut], root, rebooted)
            found.append(crashes.recover_and_judge(root, sides, UnsyncedDisk()))
        cut.unlink()
    assert (found[0], found[-1]) == ("old", "new")


@pytest.fixture
def small_game(tmp_path, mounts):
    volume = mounts(["mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=30", "small"], tmp_path / "volume")
    return write_tree(volume / "game", {"own.dll": b"own"})


def test_a_volume_that_is_too_small_is_refused_before_the_first_write(small_game):
    start = snapshot(small_game)
    with refused("disk.full", r"has 1\.0 MB free, and this change needs 2\.1 MB"):
        install(small_game, {"own.dll": bytes(2_000_000)})
    assert snapshot(small_game) == start


@pytest.mark.parametrize("moment", ["0", "journal", "receipt-1"])
def test_a_volume_that_fills_up_in_mid_install_is_rolled_back(small_game, moment):
    def fill(operation, path, *_):
        if operation == "write" and path.name == moment:
            (small_game.parent / "filler").write_bytes(bytes(shutil.disk_usage(small_game).free))

    start = snapshot(small_game)
    with refused("transaction.failed", r"No space left on device\. Nothing was changed"):
        install(small_game, {"own.dll": b"ours"}, disk=HookedDisk(fill))
    assert snapshot(small_game) == start


def test_a_real_write_finds_a_volume_that_is_read_only(small_game):
    start = snapshot(small_game)
    probe_write(small_game)
    call("mount", "-o", "remount,ro", small_game.parent)
    with pytest.raises(NoAccess, match="Read-only file system"):
        probe_write(small_game)
    assert snapshot(small_game) == start


def test_running_out_of_inodes_is_rolled_back(small_game):
    start = snapshot(small_game)
    with refused("transaction.failed", "No space left"):
        install(small_game, {f"{number}.bin": b"data" for number in range(40)})
    assert snapshot(small_game) == start


def test_a_game_moved_to_another_volume_restores(game, small_game):
    start = snapshot(game)
    install(game, {"d3d12core.dll": b"core", "mod/a.bin": b"a"})
    moved = shutil.move(game, small_game.parent / "moved")
    uninstall(moved)
    assert snapshot(moved) == start


def test_exfat_has_no_modes_and_ignores_case_and_everything_still_works(tmp_path, mounts):
    device = call("losetup", "-f", "--show", make_image(tmp_path / "image", "mkfs.exfat")).strip()
    mounts.stack.callback(call, "losetup", "-d", device)
    card = mounts(["mount.exfat-fuse", device], tmp_path / "card")
    game = write_tree(card / "game", {"D3D12Core.dll": b"own core", "MOD/own": b"own"})
    start, options = read_tree(game), {"store": card / "backups"}
    first = {"dxgi.dll": b"proxy", "d3d12core.dll": b"core", "mod/run.sh": Put(from_bytes(b"#!", 0o755))}

    assert install(game, first, **options).files == ("D3D12Core.dll", "MOD/run.sh", "dxgi.dll")
    assert install(game, first).changed == 0
    assert install(game, {**first, "d3d12core.dll": b"core 2"}).changed == 1
    undo(game)
    assert read_tree(game)["D3D12Core.dll"] == b"core"

    # exFAT has no journal, so a power cut can garble what was synced. That is found and put right.
    write_tree(game, {"dxgi.dll": b"\0" * 5, ".d4r/receipt-3": b"\0" * 100})
    assert amend(game, {"dxgi.dll": b"proxy"}, **options).files == ("dxgi.dll",)
    assert drift(game, read_receipt(game)) == []

    # It has no second names either, so here off and on copy.
    installed = read_tree(game)
    switch(game, True)
    assert read_tree(game) == start
    switch(game, False)
    assert read_tree(game) == installed
    uninstall(game)
    assert read_tree(game) == start
