"""What the steps of an action share: the game as it is, and the plan so far."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.desired.options import Options
from d4r_installer.games.game import Chooser
from d4r_installer.installation import Installation
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.releases.release import Release
from d4r_installer.sources.releases.suite import Suite, open_suite, own_root
from d4r_installer.transaction import Adopt, Content, GameFolder, Put, Wish
from d4r_kernels.targets import Target
from d4r_runtime.kinds import ADDON_ENTRY, OPTISCALER_INI, Dialect, Kind


@dataclass(frozen=True, slots=True)
class Proposal:
    """A change, before anything is downloaded or written."""

    summary: tuple[str, ...]
    warnings: tuple[str, ...]
    terms: tuple[str, ...]
    """What needs a yes: downloads and their licences, builders to run, another mod's DLL to replace."""
    preview: Callable[[], Mapping[str, str]] = dict
    """Works out `Result.actions` ahead of time. It reads the game, so it is left to those who show it."""
    subjects: frozenset[str] = frozenset()
    """What a yes covers, whatever the words, so that nothing is asked twice. If empty, it is `terms`."""
    drastic: bool = False
    """Whether only a spelled-out yes will do, and not a bare Enter."""


Consent = bool | Callable[[Proposal], bool]
"""Whether the terms are accepted, or a function that is shown them and answers."""


class Player(NamedTuple):
    """Whoever runs an action: a terminal, the window or a script."""

    consent: Consent = False
    choose: Chooser | None = None  # without it, a choice between several ways is an error
    progress: Progress = silent
    may_close_steam: Callable[[], bool] | None = None  # asks, when launch options must wait for Steam

    def agrees(self, proposal: Proposal) -> bool:
        """False only where its terms need a yes and nobody can be asked. A no cancels the action."""
        if not callable(self.consent):
            return self.consent or not proposal.terms
        if not self.consent(proposal):
            raise Cancelled("Cancelled. Nothing was changed.")
        return True

    def confirm(self, question: str, warnings: Iterable[str] = ()) -> None:
        """Ask about what the request itself implies. A run that cannot ask goes on."""
        self.agrees(Proposal((), tuple(warnings), (question,), drastic=True))


def no_consent(terms: Iterable[str]) -> D4rError:
    """The error for terms that nobody was there to accept."""
    message = "\n".join(["This needs your consent:", *terms, "This run cannot ask for it."])
    return D4rError(message, id="consent.needed", remedy="Give it beforehand, and try again.")


class Task(NamedTuple):
    """Slow work that completes a draft, once the player has agreed to `terms`."""

    run: Callable[[], None]
    terms: str
    subjects: frozenset[str]


class Draft(ExitStack):
    """One action on one game. It keeps the release open until the block ends."""

    def __init__(self, have: Installation, folder: GameFolder, options: Options, player: Player) -> None:
        super().__init__()
        self.have, self.folder, self.options, self.player = have, folder, options, player
        self.game, self.progress = have.game, player.progress

        self.choices = copy.deepcopy(have.choices)
        self.recorded = bool(have.tracked)  # whether the files will be ours, with the choices in the receipt
        self.active = not have.off  # whether the game will load d4r
        self.repairs = False  # whether to go on without what cannot be had
        self.configures = False  # whether settings are all that is asked, so that none may fail
        self.release: Release | None = None  # one that takes the place of the game's
        self.source: Release | None = None  # that one, or the game's own if it is at hand
        self.target: Target | None = None

        self.inis: dict[str, bytes] = {}  # what those that change will hold
        self.edited: set[str] = set()  # those of them that hold a player's edits
        self.values: dict[str, str | None] = {}  # the settings that were asked for, as they are written
        self.tasks: list[Task] = []
        self.promised: dict[str, Content] = {}  # stand-ins for what the tasks bring, to preview a plan
        self._files: dict[str, tuple[str, Wish]] = {}

        self.facts: list[str] = []  # what the plan goes by
        self.summary: list[str] = []  # what it does
        self.agreed: frozenset[str] = frozenset()  # the subjects that the player has said yes to
        self.questions: list[str] = []  # what must not happen without a yes
        self.warnings: list[str] = []
        self.advice: list[str] = []  # what to know or do afterwards
        self.unmet: list[D4rError] = []

    @property
    def kind(self) -> Kind | None:
        """That of the package which the game will have."""
        return self.release.kind if self.release else self.have.package

    @property
    def dialect(self) -> Dialect:
        return self.kind.dialect if self.kind else "shim"

    @property
    def root(self) -> Path:
        """The folder that will hold `d4r/`."""
        return self.have.folder / self.name("")

    def name(self, path: str) -> str:
        """The name that a package path will have, from the exe's folder."""
        if path == OPTISCALER_INI:
            return path  # an add-on edits the one beside the exe
        return (self.choices.prefix if self.release else self.have.prefix) + path

    def text(self, ini: str) -> bytes:
        """An INI file as it is planned so far."""
        return self.inis.get(ini) or self.have.text(ini)

    @cached_property
    def cache(self) -> Cache:
        """The downloads. A DLL that the game already has saves one."""
        nearby = filter(None, map(self.have.file, self.have.dlls.values()))
        return Cache(self.options.cache_root, nearby)

    @cached_property
    def suite(self) -> Suite | None:
        """The verified release of ours that a frozen installer runs from."""
        options, root = self.options, own_root()
        if root is None:
            return None
        return open_suite(
            root,
            trust_new_key=options.trust_new_key,
            allow_downgrade=options.allow_downgrade,
            remember=not options.dry_run,
            progress=self.progress,
        )

    @property
    def files(self) -> dict[str, Wish]:
        """By name. A file that is not named stays as it is."""
        return dict(self._files.values())

    def want(self, name: str, wish: Wish) -> None:
        """Of two wishes for one name, in any letter case, the later holds."""
        self._files[name.lower()] = (name, wish)

    def wants(self, name: str) -> bool:
        """Whether a step has seen to a file."""
        return name.lower() in self._files

    def wish(self, name: str) -> Wish | None:
        """What the steps so far want for a file."""
        return self._files[name.lower()][1] if self.wants(name) else None

    def promise(self, files: Mapping[str, Pin]) -> None:
        """Let a preview count on pinned files that a task will bring."""
        self.promised |= {name: Content(_unread, pin.size, pin.sha256) for name, pin in files.items()}

    def put(self, name: str, content: Content) -> None:
        """Have the game hold one of d4r's files."""
        loads_the_rest = name.lower() in (self.choices.proxy, self.name(ADDON_ENTRY).lower())
        self.want(name, Put(content, self.adoption(name), entry=loads_the_rest))

    def adoption(self, name: str) -> Adopt:
        """Whether a file that is already there is d4r's, or must come back on an uninstall."""
        have, entry = self.have, self.have.entry(name)
        only_ours = name.lower().startswith(self.name("d4r/").lower())
        if name.lower() in self.taken_over or (only_ours and entry and not entry.original):
            return Adopt.ALWAYS
        if only_ours or entry or (have.package and not have.managed):
            return Adopt.IF_EQUAL
        return Adopt.NEVER

    @cached_property
    def taken_over(self) -> dict[str, str]:
        """d4r's files that the player unpacked or renamed, and that become ours. By lower-case name."""
        have = self.have
        names = have.unpacked if self.release or (have.managed and not have.off) else []
        return {name.lower(): name for name in (*names, have.renamed_proxy) if name}

    def later(self, run: Callable[[], None], terms: str = "", subjects: Iterable[str] = ()) -> None:
        """Put work off until the player has agreed. A dry run never does it."""
        covered = frozenset(subjects) or frozenset([terms])
        self.tasks.append(Task(run, "" if covered <= self.agreed else terms, covered))

    @property
    def terms(self) -> tuple[str, ...]:
        """All that needs the player's yes."""
        return (*(task.terms for task in self.tasks if task.terms), *self.questions)

    @property
    def subjects(self) -> frozenset[str]:
        """What a yes to those covers."""
        return frozenset(self.questions).union(*(task.subjects for task in self.tasks if task.terms))

    def cannot(self, error: D4rError) -> None:
        """Stop the action. Only a repair goes on, mends the rest, and reports this."""
        if not self.repairs:
            raise error
        self.unmet.append(error)


def _unread() -> Iterator[bytes]:
    raise AssertionError("a preview reads no download")
