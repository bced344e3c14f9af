"""The `.d4r` folder. It lies in the game, so renames stay on one volume and the originals move with it."""

import os
import re
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.transaction.disk import names_in, plain, unlimited
from d4r_installer.transaction.errors import Damaged
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_installer.transaction.records import PARKED_FOLDER, Journal, Receipt, unseal
from d4r_installer.transaction.survey import Survey


class DamagedReceipt(Damaged):
    """A receipt that was committed, and no longer matches its checksum."""

    id = "receipt.damaged"

    def __init__(self, path: Path, sequence: int) -> None:
        super().__init__(
            f"The record of what is installed, {plain(path)}, is damaged.",
            remedy="Recover the game, which restores the record from a copy.",
        )
        self.sequence = sequence


class State:
    """The places in one game's `.d4r`, and the records that they hold."""

    def __init__(self, folder: Path) -> None:
        self.game = unlimited(folder)
        self.root = self.game / STATE_FOLDER
        self.journal = self.root / "journal"
        self.receipt_copy = self.root / "receipt-copy"
        self.stage = self.root / "stage"
        """New files, numbered like the journal's changes, until they move into the game."""
        self.old = self.root / "old"
        """The files that they replace, numbered alike, until the commit."""
        self.backups = self.root / "backups"
        """The backups that travel with the game, named by their digests."""
        self.parked = self.game / PARKED_FOLDER

    def receipt_path(self, sequence: int) -> Path:
        """The file of the receipt with this number."""
        return self.root / f"receipt-{sequence}"

    def sequences(self) -> list[int]:
        """The numbers of the receipt files, newest first."""
        matches = (re.fullmatch("receipt-([1-9][0-9]*)", name) for name in names_in(self.root))
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def refuse_links(self) -> None:
        """Make sure that nothing written to `.d4r` can land outside it."""
        survey = Survey(self.game)
        for folder in (self.stage, self.old, self.backups, self.parked):
            if obstacle := survey.obstacle(f"{STATE_FOLDER}/{folder.name}/0"):
                raise D4rError(
                    f"{obstacle}, in {plain(self.game)}.",
                    id="path.blocked",
                    remedy="Move it away, then try again.",
                )

    def read_journal(self) -> Journal | None:
        """The journal, if there is a whole one."""
        return unseal("journal", self.journal, Journal.from_json)

    def read_numbered(self, sequence: int) -> Receipt | None:
        """The receipt with this number, if it is whole."""
        return unseal("receipt", self.receipt_path(sequence), Receipt.from_json)

    def read_copy(self) -> Receipt | None:
        """The copy that stands in for a receipt that is damaged or deleted."""
        return unseal("receipt", self.receipt_copy, Receipt.from_json)

    def read_latest(self) -> Receipt | None:
        """The last receipt that was committed. Only that of a transaction under way may be torn."""
        for sequence in self.sequences():
            if receipt := self.read_numbered(sequence):
                return receipt
            journal = self.read_journal()
            if not journal or journal.sequence != sequence:
                raise DamagedReceipt(self.receipt_path(sequence), sequence)
        return None


def interrupted(folder: Path) -> bool:
    """Whether a transaction is under way or was cut short, so that the files may be a mix."""
    return os.path.lexists(State(folder).journal)


def state_size(folder: Path) -> int:
    """The bytes in a game's `.d4r`."""
    return sum(path.stat().st_size for path in State(folder).root.rglob("*") if path.is_file())
