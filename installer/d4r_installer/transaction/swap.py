"""The order in which files leave and enter a game, shared by a transaction and its rollback."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from d4r_installer.transaction.disk import Disk
from d4r_installer.transaction.names import parent_of
from d4r_installer.transaction.records import Journal
from d4r_installer.transaction.state import State


def swap(
    disk: Disk,
    state: State,
    journal: Journal,
    leaving: Mapping[int, Path],
    arriving: Mapping[int, Path],
    between: Callable[[], None] = lambda: None,
) -> None:
    """Move files out to `leaving`, then in from `arriving`. Both are keyed by the number of a change.

    An entry file is what makes a game load the others. It is out of the game for as long as they are a
    mix, even across a power cut, so a game that starts before the recovery simply runs without them.
    """
    changes = journal.changes
    folders = {parent_of(path) for path in (*(change.path for change in changes), *journal.new_folders)}

    def moves(ends: Mapping[int, Path], *, entry: bool) -> Iterable[tuple[Path, Path]]:
        return ((state.game / changes[i].path, end) for i, end in ends.items() if changes[i].entry == entry)

    def existing() -> Iterable[Path]:
        return filter(Path.is_dir, [state.old, *(state.game / folder for folder in sorted(folders))])

    for live, aside in moves(leaving, entry=True):
        disk.move(live, aside)
    disk.sync_folders(existing())
    for live, aside in moves(leaving, entry=False):
        disk.move(live, aside)
    between()
    for live, source in moves(arriving, entry=False):
        disk.move(source, live)
    disk.sync_folders(existing())
    for live, source in moves(arriving, entry=True):
        disk.move(source, live)
    disk.sync_folders(existing())
