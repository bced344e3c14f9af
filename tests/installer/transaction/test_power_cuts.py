"""Every transaction, cut short at every operation by a kill and by a power cut, on a model of the disk."""

import errno
import os
import random
import re
from pathlib import Path

import pytest

from d4r_base.errors import D4rError
from d4r_installer import transaction
from d4r_installer.transaction.store import Store
from support import crashes
from support.errors import refused
from support.power_cuts import Operation, RecordingDisk, UnsyncedDisk, Volume, capture, materialise

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the model is of POSIX calls")

FAILED_COMMIT = "upgrade whose commit fails"
SCENARIOS = [*crashes.STEPS, FAILED_COMMIT]


class Scenario:
    """One recorded transaction. Each image that it can leave is recovered for real, once."""

    def __init__(self, root, name):
        self.root, self._verdicts = root, {}
        step = name.split()[0]
        crashes.make_game(root)
        for earlier in crashes.steps_before(step):
            crashes.run_step(root, earlier, disk=UnsyncedDisk())
        start, old, disk = capture(root), crashes.observe(root), RecordingDisk(root)
        crashes.run_step(root, step, disk=disk)
        self.start, self.sides, self.result = (
            Volume.holding(start),
            {"old": old, "new": crashes.observe(root)},
            "new",
        )
        if name == FAILED_COMMIT:
            materialise(root, start)
            disk, self.result = RecordingDisk(root, fail_to_sync_the_receipts_name()), "old"
            with refused("transaction.failed"):
                crashes.run_step(root, step, disk=disk)
        self.log = disk.log

    def recover(self, image):
        """The side that recovery ends on, and what it did to get there."""
        if image not in self._verdicts:
            materialise(self.root, image)
            disk = RecordingDisk(self.root)
            Store(self.root / "data" / "store", disk).collect()  # another game's run may come first
            self._verdicts[image] = crashes.recover_and_judge(self.root, self.sides, disk), disk.log
        return self._verdicts[image]

    def interrupt(self, volume, log, result, ignoring=None):
        """Cut `log` short everywhere. Returns the volumes that a next run could find."""
        volumes = list(volume.replay(log, ignoring))
        cuts = {image: None for state in volumes for image in state.power_cuts()}
        for image in (*cuts, *(state.image() for state in volumes)):
            self.recover(image)
        for image in volumes[-1].power_cuts():
            assert self.recover(image)[0] == result, "a result that was reported did not last"
            assert not has_a_journal(image), "the game would refuse to start"
        return volumes, list(cuts)

    def interrupt_transaction(self, ignoring=None):
        return self.interrupt(self.start, self.log, self.result, ignoring)

    def interrupt_recovery(self, volume, ignoring=None):
        side, log = self.recover(volume.image())
        return self.interrupt(volume, log, side, ignoring)


def fail_to_sync_the_receipts_name():
    written = []

    def hook(name, paths):
        if name == "write" and paths[0].name.startswith("receipt"):
            written.append(paths[0])
        elif name == "sync_folders" and written:
            written.clear()
            raise OSError(errno.EIO, "Input/output error")

    return hook


def has_a_journal(image):
    return "game/.d4r/journal" in dict(image)


def needs_a_backup(scenario, image):
    return any(op.name == "write" and "stage" in op.paths[0] for op in scenario.recover(image)[1])


@pytest.mark.parametrize("name", SCENARIOS)
def test_after_a_kill_or_a_power_cut_anywhere_the_game_is_all_old_or_all_new(tmp_path, name):
    scenario = Scenario(tmp_path, name)
    _, cuts = scenario.interrupt_transaction()
    assert {scenario.recover(image)[0] for image in cuts} == {"old", "new"}
    assert any(needs_a_backup(scenario, image) for image in cuts)


@pytest.mark.slow
@pytest.mark.parametrize("name", crashes.STEPS)
def test_recovery_can_itself_be_cut_short_anywhere(tmp_path, name):
    """A kill leaves unsynced changes behind, which a power cut during the recovery can still take back.

    D4R_TEST_EXHAUSTIVE=1 starts from every first interruption instead of a seeded sample.
    """
    scenario = Scenario(tmp_path, name)
    kills, cuts = scenario.interrupt_transaction()
    cuts = [Volume.holding(image) for image in cuts]
    if not os.environ.get("D4R_TEST_EXHAUSTIVE"):
        kills, cuts = kills[::9], random.Random(0).sample(cuts, 3)
    for volume in (*kills, *cuts):
        scenario.interrupt_recovery(volume)


@pytest.mark.slow
def test_removing_any_one_sync_is_caught(tmp_path_factory):
    scenarios = [
        Scenario(tmp_path_factory.mktemp("volume"), name) for name in ("install", "uninstall", FAILED_COMMIT)
    ]

    def search(site):
        for scenario in scenarios:
            kills, cuts = scenario.interrupt_transaction(site)
        torn = next(image for image in cuts if needs_a_backup(scenario, image))
        ending = [volume for volume in kills[len(kills) // 2 :] if not has_a_journal(volume.image())]
        for volume in (Volume.holding(torn), *ending[:3], *kills[-4:]):
            scenario.interrupt_recovery(volume, site)

    search(None)
    sites = [
        f"{path.name}:{number}"
        for path in Path(transaction.__file__).parent.glob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if re.search(r"disk\.sync_(files|folders)\(", line)
    ]
    assert len(sites) > 15
    unnoticed = []
    for site in sites:
        try:
            search(site)
        except (AssertionError, D4rError):
            continue
        unnoticed.append(site)
    assert not unnoticed, ", ".join(unnoticed)


def test_the_model_loses_what_was_not_synced_and_nothing_else():
    def cuts(*names):
        arguments = {
            "write": [("a",)],
            "sync_files": [("a",)],
            "sync_folders": [()],
            "move": [("a",), ("b",)],
        }
        log = [Operation(name, arguments[name], "", (b"data", 0o644, 0)) for name in names]
        *_, volume = Volume.holding(frozenset()).replay(log)
        return {tuple(sorted((name, file[0]) for name, file in image)) for image in volume.power_cuts()}

    a, b = ("a", b"data"), ("b", b"data")
    assert cuts("write", "sync_files") == {(), (a,)}
    assert (("a", b"da"),) in cuts("write", "sync_folders")
    assert cuts("write", "sync_files", "sync_folders") == {(a,)}
    assert cuts("write", "sync_files", "sync_folders", "move") == {(), (a,), (b,), (a, b)}
