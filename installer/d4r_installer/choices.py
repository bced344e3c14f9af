"""What a game remembers. It is stored as the notes of the transaction's receipt."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from d4r_base.errors import D4rError
from d4r_installer.sources.downloads.pin import Pin
from d4r_runtime.kinds import KINDS, Dialect, Role

FORMAT = 2

_ANY_BYTES = "latin-1"  # one character for each byte, so JSON holds an INI exactly


@dataclass(slots=True)
class Choices:
    """From these, the planner works out what the game should hold. Older notes get a field's default."""

    # The release
    kind: str | None = None  # its tag; None for the runtime alone
    version: str | None = None
    origin: dict[str, str] = field(default_factory=dict)  # how to find it again
    held: bool = False  # updates of all games pass over this one

    # The player's answers
    proxy: str | None = None
    target: str | None = None  # the GPU that the kernels were checked for
    runtime: bool = True
    bundled_kernels: bool = False
    launch_options: bool = True
    frame_generation: str | None = None  # None until the player has chosen
    allowed_anti_cheat: list[str] = field(default_factory=list)  # the systems whose risk they accepted
    settings: dict[str, dict[str, str | None]] = field(default_factory=dict)  # how each INI differs

    # What followed from them, and cannot be worked out again without the release
    app: str | None = None  # the launcher's entry, such as "steam:1091500"
    prefix: str = ""  # from the exe's folder to the package's root: "", or such as "plugins/"
    shipped: dict[str, bytes] = field(default_factory=dict)  # each INI as it was released
    pins: dict[Role, Pin] = field(default_factory=dict)
    moved: list[str] = field(default_factory=list)  # paths that a game fix or chain loading renamed or added
    optiscaler_keys: dict[str, str] = field(default_factory=dict)  # what those wrote into OptiScaler.ini
    frame_files: list[str] = field(default_factory=list)  # what frame generation added
    frame_keys: dict[str, dict[str, str | None]] = field(default_factory=dict)  # what its keys held before
    frame_kernels: str = ""  # the folder of its translated kernels, in user data
    runtime_copy: str = ""  # the folder of the frozen runtime, in user data
    launch: dict[str, Any] | None = None  # our words in the launch options, should the ledger be lost

    @property
    def dialect(self) -> Dialect:
        """That of the release's d4r.ini."""
        return KINDS[self.kind].dialect if self.kind else "shim"

    def to_notes(self) -> dict[str, Any]:
        """As JSON."""
        shipped = {name: data.decode(_ANY_BYTES) for name, data in self.shipped.items()}
        return asdict(self) | {"format": FORMAT, "shipped": shipped}

    @classmethod
    def from_notes(cls, notes: dict[str, Any] | None) -> Self | None:
        """None where nothing is installed."""
        if not notes or "format" not in notes:
            return None
        fields = dict(notes)
        if fields.pop("format") > FORMAT or notes["kind"] not in (None, *KINDS):
            raise D4rError(
                "A newer d4r-suite installed d4r into this game.",
                id="receipt.newer",
                remedy="Update d4r-suite, then try again.",
            )
        fields["shipped"] = {name: text.encode(_ANY_BYTES) for name, text in notes["shipped"].items()}
        fields["pins"] = {
            role: Pin(**pin | {"also": tuple(pin["also"])}) for role, pin in notes["pins"].items()
        }
        return cls(**fields)
