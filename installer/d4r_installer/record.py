"""What the installer remembers about a game. It is stored as the notes of the transaction's receipt."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.releases.text import read_small_file
from d4r_installer.transaction import Receipt, read_receipt
from d4r_runtime.game import install_in, with_layout
from d4r_runtime.kinds import KINDS, OPTISCALER_INI, Kind, Role

FORMAT = 1

_ANY_BYTES = "latin-1"  # one character for each byte, so JSON holds an INI exactly


@dataclass(frozen=True, slots=True)
class Record:
    kind: str | None = None  # the release's tag; None for the runtime alone
    version: str | None = None
    origin: dict[str, str] = field(default_factory=dict)  # how to find the release again
    prefix: str = ""  # from the exe's folder to the package's root: "", or such as "plugins/"
    proxy: str | None = None
    target: str | None = None  # what the kernels were checked for
    runtime: bool = True
    bundled_kernels: bool = False
    shipped: dict[str, bytes] = field(default_factory=dict)  # each INI as released, by package path
    pins: dict[Role, Pin] = field(default_factory=dict)
    moved: tuple[str, ...] = ()  # paths that a game fix or chain loading renamed or added
    launch_options: bool = True  # False once the player has said to leave them alone
    launch: dict[str, Any] | None = None  # our words in the launch options
    held: bool = False  # `--all` leaves it at this version

    def to_notes(self) -> dict[str, Any]:
        return asdict(self) | {
            "format": FORMAT,
            "shipped": {name: data.decode(_ANY_BYTES) for name, data in self.shipped.items()},
            "pins": {role: asdict(pin) | {"also": list(pin.also)} for role, pin in self.pins.items()},
            "moved": list(self.moved),
        }


def record_from(notes: dict[str, Any]) -> Record | None:
    """None where nothing is installed."""
    if "format" not in notes:
        return None
    fields = dict(notes)
    if fields.pop("format") != FORMAT or notes["kind"] not in (None, *KINDS):
        raise D4rError("A newer d4r-suite installed d4r into this game. Update d4r-suite, then try again.")
    fields["shipped"] = {name: text.encode(_ANY_BYTES) for name, text in notes["shipped"].items()}
    fields["pins"] = {role: Pin(**pin | {"also": tuple(pin["also"])}) for role, pin in notes["pins"].items()}
    fields["moved"] = tuple(notes["moved"])
    return Record(**fields)


def record_of(receipt: Receipt | None) -> Record | None:
    return record_from(receipt.notes) if receipt else None


def read_record(folder: Path) -> Record | None:
    return record_of(read_receipt(folder))


def installed_kind(folder: Path, record: Record | None, *, even_damaged: bool = False) -> Kind | None:
    """The kind of a game's release: as recorded, or else as its files show."""
    kind = (
        KINDS[record.kind] if record and record.kind else install_in(folder, even_damaged=even_damaged).kind
    )
    if not kind or kind.dialect != "hip":
        return kind
    if record and OPTISCALER_INI in record.shipped:
        return with_layout(kind, record.shipped[OPTISCALER_INI])
    ini = find(folder, OPTISCALER_INI)
    return with_layout(kind, read_small_file(ini)) if ini and ini.is_file() else kind
