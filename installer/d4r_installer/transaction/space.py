"""Checks that a transaction fits, before its first write."""

import shutil
from collections import Counter
from pathlib import Path

from d4r_installer.transaction.disk import plain
from d4r_installer.transaction.plan import Backups, Plan

_BLOCK = 4096
_RECORD_BYTES_PER_FILE = 1024
_SPARE_BYTES = 64 * 1024


def shortage(plan: Plan, backups: Backups) -> str | None:
    """Says which volume lacks the room, if one does. The game and the store may share a volume."""
    store = plan.game.store
    staged = [change.after.size for change in plan.changes if change.after]
    saved = [content.size for digest, (_, content) in backups.items() if not store.holds(digest)]
    records = _SPARE_BYTES + _RECORD_BYTES_PER_FILE * (len(plan.files) + len(plan.changes))
    near_store = next(filter(Path.exists, (store.root, *store.root.parents)))
    needed: Counter[int] = Counter()
    for folder, sizes in ((plan.game.state.game, staged), (near_store, saved)):
        device = folder.stat().st_dev
        needed[device] += records + sum(sizes) + _BLOCK * len(sizes)
        total, _, free = shutil.disk_usage(folder)
        if total and needed[device] > free:  # some FUSE file systems report no sizes at all
            return (
                f"The drive of {plain(folder)} has {free / 1e6:.1f} MB free, and this change needs "
                f"{needed[device] / 1e6:.1f} MB. Nothing was changed. Free some space, then try again."
            )
    return None
