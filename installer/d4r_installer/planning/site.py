"""The game as an install finds it, and the draft that each planning step adds to."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.addon import find_optiscaler
from d4r_installer.games.model import Game
from d4r_installer.record import Record, installed_kind, record_of
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_installer.sources.releases.release import UNKNOWN_VERSION, Release, unpacked_release
from d4r_installer.transaction import Adopt, Receipt, Wish, hash_bytes
from d4r_runtime.game import install_in, plugin_folder
from d4r_runtime.kinds import VERSION_FILES, Dialect, Kind, kind_in


@dataclass(slots=True)
class Draft:
    wanted: dict[str, Wish] = field(default_factory=dict)  # by path from the exe's folder
    optiscaler: dict[str, str] = field(default_factory=dict)  # keys to write into OptiScaler.ini
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # what to do afterwards
    questions: list[str] = field(default_factory=list)  # what must not happen without a yes

    def wishes(self, more: Mapping[str, Wish]) -> dict[str, Wish]:
        """All that is wanted. Of two wishes for one path, in any letter case, the later holds."""
        latest = {path.lower(): (path, wish) for path, wish in (*self.wanted.items(), *more.items())}
        return dict(latest.values())


@dataclass(frozen=True)
class Site:
    game: Game
    receipt: Receipt | None
    release: Release | None  # None leaves the game's release, if it has one, as it is

    @cached_property
    def record(self) -> Record:
        """The last install's; empty before the first."""
        return record_of(self.receipt) or Record()

    @cached_property
    def kind(self) -> Kind | None:
        return self.release.kind if self.release else installed_kind(self.game.folder, self.record)

    @property
    def dialect(self) -> Dialect:
        return self.kind.dialect if self.kind else "shim"

    @cached_property
    def prefix(self) -> str:
        """The way from the exe's folder to the package's root."""
        if not (self.kind and self.kind.addon):
            return ""
        if self.record.kind == self.kind.tag:
            return self.record.prefix
        present, folder = install_in(self.game.folder), self.game.folder
        root = present.root if present.kind == self.kind else self._plugin_folder()
        if not root.is_relative_to(folder):
            raise D4rError(
                f"OptiScaler's plugin folder, {root}, is outside {folder}. Make sure that it exists, "
                "and name it as the game."
            )
        return "".join(f"{name}/" for name in root.relative_to(folder).parts)

    @property
    def root(self) -> Path:
        return self.game.folder / self.prefix

    @cached_property
    def by_hand(self) -> tuple[str, ...]:
        """The package paths of a release that the player unpacked here, and that this install takes over."""
        if not self.release:
            return ()
        if self.release.form == "unpacked" and self.root.exists() and self.root.samefile(self.release.source):
            return tuple(self.release.files)
        if self.record.kind and not self.unpacked_over:
            return ()
        return tuple(self._unpacked.files) if self._unpacked else ()

    @cached_property
    def unpacked_over(self) -> bool:
        """Whether the player has unpacked another release over the one that we installed."""
        for path in (self.record.prefix + name for name in VERSION_FILES):
            data, entry = self.read(path), self.receipt.entry(path) if self.receipt else None
            if data and entry and hash_bytes(data) != entry.digest:
                return bool(
                    self._unpacked and self._unpacked.version not in (self.record.version, UNKNOWN_VERSION)
                )
        return False

    @cached_property
    def renamed_proxy(self) -> str | None:
        """Where our proxy is now, if the player has renamed it, as some games need."""
        entry = self.receipt.entry(self.record.proxy) if self.receipt and self.record.proxy else None
        if not entry or hash_bytes(self.read(entry.path) or b"") == entry.digest:
            return None
        return next(
            (name for name in PROXY_NAMES if hash_bytes(self.read(name) or b"") == entry.digest), None
        )

    def adoption(self, path: str) -> Adopt:
        """Whether a file that is already at this package path is d4r's, or must come back on an uninstall."""
        in_our_folder = path.lower().startswith("d4r/")
        entry = self.receipt.entry(self.prefix + path) if self.receipt else None
        unpacked_here = path.lower() in self._folded_by_hand or path == self.renamed_proxy
        if unpacked_here or (in_our_folder and entry and not entry.original):
            return Adopt.ALWAYS
        return Adopt.IF_EQUAL if in_our_folder or entry or self._holds_unrecorded_release else Adopt.NEVER

    def read(self, path: str) -> bytes | None:
        """A file's bytes, by its path from the exe's folder."""
        found = find(self.game.folder, path)
        return found.read_bytes() if found and found.is_file() else None

    @cached_property
    def _unpacked(self) -> Release | None:
        """A damaged one does not stand in the way of the release that replaces it."""
        with contextlib.suppress(D4rError):
            return unpacked_release(self.root)
        return None

    @cached_property
    def _folded_by_hand(self) -> frozenset[str]:
        return frozenset(path.lower() for path in self.by_hand)

    @cached_property
    def _holds_unrecorded_release(self) -> bool:
        return not self.record.kind and kind_in(self.root) is not None

    def _plugin_folder(self) -> Path:
        try:
            return find_optiscaler(self.game).plugins
        except D4rError:  # the plan warns of it; a folder with no exe is taken for the plugin folder itself
            return plugin_folder(self.game.folder) if self.game.exe else self.game.folder
