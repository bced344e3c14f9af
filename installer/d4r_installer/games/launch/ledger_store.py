"""The ledger's file, and the copies that are kept of each file before an edit."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.atomic import file_lock, replacing, write_atomically
from d4r_base.userdirs import data_dir
from d4r_installer.games.launch.environment import SLOTS
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import Slot
from d4r_installer.transaction.content import hash_bytes

VERSION = 1
KEPT_BACKUPS = 10

MALFORMED = (AttributeError, KeyError, RecursionError, TypeError, ValueError)

_LOCK_SECONDS = 30
_PLAIN = re.compile(r"\w+", re.ASCII)


class Merge(NamedTuple):
    """One addition of our words to a line. It is recorded before it is made, so it may not have been."""

    before: str
    after: str
    made: tuple[str, ...] = ()  # the blocks that had to be made for it


@dataclass(slots=True)
class SlotRecord:
    """All that the ledger knows of one slot."""

    game: str  # its name, for messages
    needs: dict[Path, Needs] = field(default_factory=dict)  # by the folder of each install
    merges: list[Merge] = field(default_factory=list)
    waiting: bool = False


Ledger = dict[Slot, SlotRecord]


def ledger_file() -> Path:
    """Where the ledger is."""
    return data_dir() / "launch-options" / "ledger.json"


@contextlib.contextmanager
def opened() -> Iterator[Ledger]:
    """The ledger, saved as the block ends. It is locked: installs into two games edit the same files."""
    with file_lock(_private(ledger_file().parent) / "lock", timeout=_LOCK_SECONDS):
        ledger = read_ledger()
        yield ledger
        write_ledger(ledger)


def read_ledger() -> Ledger:
    """The ledger. A damaged one is read from its twin, and with both gone it is empty.

    Raises OSError, or ValueError for a newer version's.
    """
    for file in _twins():
        try:
            document = json.loads(file.read_bytes())
            if document["version"] == VERSION:
                return dict(map(_slot_from, document["slots"]))
            newer = document["version"] > VERSION
        except (FileNotFoundError, *MALFORMED):
            continue
        if newer:
            raise ValueError("a newer d4r-suite wrote it")
    return {}


def write_ledger(ledger: Ledger) -> None:
    """Save the ledger. The caller holds the lock."""
    stored = [
        {
            "kind": slot.kind,
            "file": str(slot.file),
            "key": slot.key,
            "game": record.game,
            "needs": {str(folder): needs_as_json(needs) for folder, needs in record.needs.items()},
            "merges": [merge._asdict() for merge in record.merges],
            "waiting": record.waiting,
        }
        for slot, record in ledger.items()
        if record.needs or record.merges
    ]
    data = json.dumps({"version": VERSION, "slots": stored}, indent=1).encode()
    for path in _twins():
        if not path.is_file() or path.read_bytes() != data:
            write_atomically(path, data)


def needs_as_json(needs: Needs) -> dict[str, Any]:
    """What `needs_from` reads."""
    return {
        "variables": dict(needs.variables),
        "overrides": list(needs.overrides),
        "gpu_scheduling": needs.gpu_scheduling,
    }


def needs_from(stored: dict[str, Any]) -> Needs:
    """Needs as the ledger or a receipt has them. Raises one of `MALFORMED`."""
    needs = Needs(
        dict(stored["variables"]), tuple(stored["overrides"]), (), bool(stored.get("gpu_scheduling"))
    )
    if not all(map(_PLAIN.fullmatch, (*needs.variables, *needs.variables.values(), *needs.overrides))):
        raise ValueError("these words would go into a shell command unquoted")
    return needs


def rewrite_slot(slot: Slot, old: bytes, new: bytes) -> None:
    """Back the slot's file up, then give it new bytes under its own mode. No bytes means no file."""
    path = slot.file.resolve()
    if old and not os.access(path, os.W_OK):
        raise PermissionError("it is read-only")
    if old:
        _back_up(slot, old)
    if not new:  # we made it, and it holds nothing else
        path.unlink()
        return
    with replacing(path) as file:
        if old and sys.platform != "win32":
            os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
        file.write(new)


def _twins() -> tuple[Path, Path]:
    return ledger_file(), ledger_file().with_suffix(".copy.json")


def _slot_from(stored: dict[str, Any]) -> tuple[Slot, SlotRecord]:
    slot = SLOTS[stored["kind"]](Path(stored["file"]), str(stored["key"]))
    needs = {Path(folder): needs_from(each) for folder, each in stored["needs"].items()}
    merges = [
        Merge(str(each["before"]), str(each["after"]), tuple(each["made"])) for each in stored["merges"]
    ]
    return slot, SlotRecord(str(stored["game"]), needs, merges, bool(stored["waiting"]))


def _back_up(slot: Slot, data: bytes) -> None:
    folder = _private(data_dir() / f"{slot.owner.lower()}-backups")
    backup = folder / f"{_short_hash(data)}-{slot.backup_name}"
    write_atomically(backup, data)
    copies = [path for path in folder.iterdir() if path.name[12:] == backup.name[12:] and path != backup]
    for old in sorted(copies, key=os.path.getmtime, reverse=True)[KEPT_BACKUPS - 1 :]:
        if old.is_file() and old.name.startswith(_short_hash(old.read_bytes())):  # so it is one of ours
            old.unlink()


def _short_hash(data: bytes) -> str:
    return hash_bytes(data)[:12]


def _private(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # launchers' files hold login tickets
    return folder
