"""The `.d4r` folder. It lies in the game, so renames stay on one volume and the record moves with it."""

import os
import re
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.transaction.disk import names_in, plain, unlimited
from d4r_installer.transaction.errors import Damaged
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_installer.transaction.records import Journal, Receipt
from d4r_installer.transaction.sealed import unseal
from d4r_installer.transaction.survey import Survey

TRASH_PREFIX = "trash-"


class DamagedReceipt(Damaged):
    def __init__(self, path: Path, sequence: int) -> None:
        super().__init__(
            f"The record of what is installed, {plain(path)}, is damaged. Run with --recover (and "
            "--backup-root, if you chose one) to restore it from the backups. If that fails, delete "
            f"{STATE_FOLDER} and run the launcher's file check."
        )
        self.sequence = sequence


class State:
    def __init__(self, folder: Path) -> None:
        self.game = unlimited(folder)
        self.root = self.game / STATE_FOLDER
        self.journal = self.root / "journal"
        self.stage = self.root / "stage"
        """New files, numbered like the journal's changes, until they move into the game."""
        self.old = self.root / "old"
        """The files that they replace, numbered alike, until the commit."""

    def receipt_path(self, sequence: int) -> Path:
        return self.root / f"receipt-{sequence}"

    def sequences(self) -> list[int]:
        """The numbers of the receipt files, newest first."""
        matches = (re.fullmatch("receipt-([1-9][0-9]*)", name) for name in names_in(self.root))
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def refuse_links(self) -> None:
        survey = Survey(self.game)
        for name in ("stage", "old"):
            if obstacle := survey.obstacle(f"{STATE_FOLDER}/{name}/0"):
                raise D4rError(f"{obstacle}, in {plain(self.game)}. Move it away, then try again.")

    def read_journal(self) -> Journal | None:
        return unseal("journal", self.journal, Journal.from_json) if self.root.is_dir() else None

    def read_numbered(self, sequence: int) -> Receipt | None:
        return unseal("receipt", self.receipt_path(sequence), Receipt.from_json)

    def read_latest(self) -> Receipt | None:
        """The last receipt that was committed. Only that of a transaction under way may be torn."""
        for sequence in self.sequences():
            if receipt := self.read_numbered(sequence):
                return receipt
            journal = self.read_journal()
            if not journal or journal.sequence != sequence:
                raise DamagedReceipt(self.receipt_path(sequence), sequence)
        return None


def read_receipt(folder: Path) -> Receipt | None:
    """What is ours in a game, or None if nothing is. Takes no lock and writes nothing."""
    receipt = State(folder).read_latest()
    return None if receipt and receipt.closed else receipt


def interrupted(folder: Path) -> bool:
    """Whether a transaction is under way or was cut short, so that the files may be a mix."""
    return os.path.lexists(State(folder).journal)
