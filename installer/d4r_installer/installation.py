"""What is in a game, whoever put it there. Each fact is read on first use, and nothing is written.

A *name* leads from the exe's folder, and a *package path* from the folder that holds `d4r/`.
The two differ only for an add-on.
"""

import contextlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from d4r_base.errors import D4rError
from d4r_base.paths import find, from_windows, spellings
from d4r_base.progress import Progress, silent
from d4r_installer.choices import Choices
from d4r_installer.frames import SHIM, Frames, way_in
from d4r_installer.games.game import Game
from d4r_installer.games.launch.needs import Needs, needed_by_files
from d4r_installer.games.proxies import OPTISCALER, Proxy, find_optiscaler, owner_of, usable_names
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.models.plan import model_paths
from d4r_installer.sources.releases import membership
from d4r_installer.sources.releases.folders import remains_in_game
from d4r_installer.sources.releases.manifests import manifests_in
from d4r_installer.sources.releases.pins import (
    Overrides,
    builtin_pins,
    resolve_pins,
)
from d4r_installer.sources.releases.release import UNKNOWN_VERSION, Release, unpacked_release
from d4r_installer.sources.releases.text import read_small_file
from d4r_installer.transaction import (
    BadPath,
    Digest,
    Entry,
    Receipt,
    drift,
    file_of,
    from_file,
    hash_file,
    hash_files,
    is_damaged,
    read_receipt,
    view_game,
)
from d4r_kernels.targets import Target, target_named
from d4r_runtime import config
from d4r_runtime.game import install_in, plugin_folder, with_layout
from d4r_runtime.gpu.detection import Detection, detect_gpus
from d4r_runtime.kinds import (
    BOOT_DLL,
    DIRECT3D,
    HOST_SYSTEM,
    INI,
    INIS,
    KINDS,
    OPTISCALER_INI,
    RUNTIME,
    VERSION_FILES,
    Dialect,
    Kind,
    Role,
    is_ini,
    kind_in,
)


class Installation:
    """One game at one moment. After a change, make a new one. An `ini` is one of `INIS`."""

    def __init__(
        self,
        game: Game,
        progress: Progress = silent,
        *,
        gfx: str | None = None,
        backup_root: Path | None = None,
        cache_root: Path | None = None,
    ) -> None:
        self.game, self.folder = game, game.folder
        self.progress, self.backup_root, self.cache_root = progress, backup_root, cache_root
        self.environ: Mapping[str, str] = os.environ
        self._inis: dict[str, bytes | None] = {}
        self._digests: dict[str, Digest | None] = {}
        if gfx:
            self.target = target_named(gfx)

    # The receipt

    @cached_property
    def receipt(self) -> Receipt | None:
        return read_receipt(self.folder, self.backup_root)

    @property
    def tracked(self) -> list[str]:
        """The names that the receipt lists."""
        return list(self.receipt.files) if self.receipt else []

    def entry(self, name: str | None) -> Entry | None:
        """What the receipt says of a file."""
        with contextlib.suppress(BadPath):  # one outside the game
            return self.receipt.entry(name) if self.receipt and name else None
        return None

    @cached_property
    def choices(self) -> Choices:
        """The defaults before the first install."""
        return Choices.from_notes(self.receipt.notes if self.receipt else None) or Choices()

    @property
    def managed(self) -> bool:
        """Whether this installer installed or adopted the release."""
        return self.choices.kind is not None

    @property
    def complete(self) -> bool:
        """Whether the receipt lists a whole release, and not just what lay unpacked in the game."""
        return self.managed and self.choices.origin.get("form") != "unpacked"

    @property
    def off(self) -> bool:
        """Whether d4r's files are parked out of the game's way."""
        return bool(self.receipt and self.receipt.off)

    @property
    def present(self) -> bool:
        """Whether there is any of d4r."""
        return bool(self.tracked or self.package or self.find(RUNTIME))

    # The package

    @cached_property
    def package(self) -> Kind | None:
        """The release's kind: as recorded, or else as its files show. None for the runtime alone."""
        kind = KINDS.get(self.choices.kind or "") or install_in(self.folder, even_damaged=True).kind
        if kind and kind.dialect == "hip":
            return with_layout(
                kind, self.choices.shipped.get(OPTISCALER_INI) or self.read(OPTISCALER_INI) or b""
            )
        return kind

    @property
    def kind(self) -> Kind:
        """`package`, for callers that run only where there is one."""
        assert self.package
        return self.package

    @property
    def dialect(self) -> Dialect:
        return self.package.dialect if self.package else "shim"

    @property
    def tag(self) -> str | None:
        return self.package.tag if self.package else None

    @cached_property
    def root(self) -> Path:
        """The folder that holds `d4r/`."""
        return self.folder / self.choices.prefix if self.managed else install_in(self.folder).root

    @cached_property
    def better_root(self) -> Path | None:
        """Where OptiScaler looks for add-ons, if this one is somewhere else."""
        named = self.optiscaler_value("Plugins.Path")
        on_unknown_drive = HOST_SYSTEM == "linux" and named[1:2] == ":" and named[0] not in "Zz"
        if not (self.package and self.kind.addon and self.root.is_dir()) or on_unknown_drive:
            return None
        if not find(self.folder, OPTISCALER_INI) or self.off:
            return None
        looked_in = plugin_folder(self.folder)
        return looked_in if looked_in.resolve() != self.root.resolve() else None

    @cached_property
    def by_hand(self) -> Release | None:
        """A whole release that the player unpacked here, alone or over the one that we installed."""
        ours_is_there = self.managed and not self.off
        if ours_is_there and not any(self._overwritten(self.name(path)) for path in VERSION_FILES):
            return None
        with contextlib.suppress(D4rError):
            release = unpacked_release(self.root)
            ours = (self.choices.origin.get("version"), UNKNOWN_VERSION)
            if release and not (ours_is_there and release.version in ours):
                return release
        return None

    @cached_property
    def unpacked(self) -> list[str]:
        """The names of the files that the player unpacked, even if that release has since come to harm."""
        if self.by_hand:
            return [self.prefix + path for path in self.by_hand.files]
        kind = kind_in(self.root)
        if not kind or (self.managed and not self.off and not self._version_replaced):
            return []
        with contextlib.suppress(D4rError):
            return [self.prefix + path for path in remains_in_game(self.root, kind)]
        return []

    @property
    def _version_replaced(self) -> bool:
        """Where the file that names the version is a wreck or ours again, the shim and a second file tell."""
        if any(map(self._replaced, VERSION_FILES)):
            return True
        witnesses = map(self.name, (*VERSION_FILES, "D4R_README.txt"))
        return any(map(self._overwritten, witnesses)) and self._replaced(SHIM)

    def _replaced(self, path: str) -> bool:
        """Whether somebody meant to put another file at a package path."""
        name = self.name(path)
        file, entry = self.file(name), self.entry(name)
        return bool(file and entry and self._overwritten(name) and not is_damaged(file, entry))

    @cached_property
    def models(self) -> list[str]:
        """The names of the models' files that were built on this machine."""
        return [self.prefix + path for path in model_paths(map(self.package_path, self.tracked))]

    @cached_property
    def foreign_direct3d(self) -> list[str]:
        """In an install that has no hashes, the Direct3D libraries that cannot be the package's."""
        paths = filter(None, (self.find(name) for name in self.kind.matched if name in DIRECT3D))
        return [path.name for path in paths if not self.managed and not holds_word(path, b"vkd3d")]

    def is_released(self, name: str) -> bool:
        """Whether only the release can supply a file."""
        path = self.package_path(name).lower()
        ours = path.startswith(f"{RUNTIME}/") or is_ini(path) or name in self.models
        ours = ours or name.lower() in map(str.lower, self.choices.frame_files)
        return not ours and name.lower() not in (self.dlls[role].lower() for role in self.choices.pins)

    def file(self, name: str) -> Path | None:
        """An existing file. While d4r is off, one of ours is the parked one."""
        return file_of(self.folder, self.receipt, name)

    def find(self, path: str) -> Path | None:
        """An existing file or folder, by its package path."""
        return (self.off and self.file(self.name(path))) or find(self.root, path)

    def name(self, path: str | Path) -> str:
        """The name of a package path or of a full one. What lies outside the game keeps its full path."""
        full = self.root / path
        return full.relative_to(self.folder).as_posix() if full.is_relative_to(self.folder) else str(full)

    def package_path(self, name: str) -> str:
        """The reverse of `name`."""
        return name.removeprefix(self.prefix)

    @cached_property
    def prefix(self) -> str:
        """What turns a package path into a name."""
        return self.name("d4r").removesuffix("d4r")

    # Hashes

    def digest(self, name: str) -> Digest | None:
        """That of the file which is there now."""
        if name not in self._digests:
            path = self.file(name)
            self._digests[name] = hash_file(path) if path else None
        return self._digests[name]

    def expected(self, name: str) -> Digest | None:
        """The digest that a file should have, by the receipt or else by the package's own lists."""
        entry = self.entry(name)
        return entry.digest if entry else self._listed.get(name.lower(), (name, None))[1]

    @cached_property
    def damage(self) -> dict[str, Literal["missing", "changed"]]:
        """By name. This reads every file of the install."""
        found: dict[str, Literal["missing", "changed"]] = {}
        # A file that we only renamed, such as a chained ReShade, is its owner's to update or delete.
        renamed = {name.lower() for name in self.choices.moved}
        for file in drift(self.folder, self.receipt, self.progress) if self.receipt else ():
            if file.kind in ("missing", "changed") and file.path.key not in renamed:
                found[str(file.path)] = "missing" if file.kind == "missing" else "changed"
        paths = {name: find(self.folder, name) for name, _ in self._listed.values()}
        digests = hash_files([path for path in paths.values() if path and path.is_file()], self.progress)
        for name, path in paths.items():
            if not path or digests.get(path) != self.expected(name):
                found[name] = "changed" if path else "missing"
        for required in self.package.required if self.package and not self.complete else ():
            if not self.find(required):
                found[self.name(required)] = "missing"
        return found

    def damaged(self, name: str) -> bool:
        """Whether this file is, or any in this folder."""
        return any(f"{found.lower()}/".startswith(f"{name.lower()}/") for found in self.damage)

    @cached_property
    def _listed(self) -> dict[str, tuple[str, Digest]]:
        """What the package's manifests list and the receipt does not, by lower-case name."""
        listed: dict[str, Digest] = {}
        with contextlib.suppress(D4rError):  # a check names a damaged manifest
            for manifest in manifests_in(self.root).values() if self.package and not self.complete else ():
                listed |= {self.name(path): digest for path, digest in manifest.digests.items()}
        passed_over = {self.name(ini).lower() for ini in INIS}
        if self.managed:
            passed_over.add(membership.DEFAULT_PROXY)  # the receipt has it, under whatever name
        return {
            name.lower(): (name, digest)
            for name, digest in listed.items()
            if name.lower() not in passed_over and not self.entry(name)
        }

    def _overwritten(self, name: str) -> bool:
        return bool(self.entry(name)) and self.digest(name) not in (None, self.expected(name))

    # The INI files

    def ini_path(self, ini: str) -> Path:
        """Where it is, or would be. An add-on may use the OptiScaler that is built into Proton."""
        if ini == INI:
            return find(self.root, INI) or self.root / INI
        beside_exe = find(self.folder, ini)
        if not beside_exe and not self.entry(ini) and self.package and self.package.addon:
            with contextlib.suppress(D4rError):
                return find_optiscaler(self.game).ini
        return beside_exe or self.folder / ini

    def ini_name(self, ini: str) -> str:
        return self.name(self.ini_path(ini))

    def ini(self, ini: str = INI) -> bytes | None:
        """Its bytes."""
        if ini not in self._inis:
            path = (self.off and self.file(self.ini_name(ini))) or self.ini_path(ini)
            self._inis[ini] = read_small_file(path) if path.is_file() else None
        return self._inis[ini]

    def text(self, ini: str) -> bytes:
        """Its bytes as UTF-8, however it was saved. Empty if it is missing."""
        return config.as_utf8(self.ini(ini) or b"")

    def wiped(self, ini: str) -> bool:
        """Whether it is empty, has zeros in it, or is the file that we wrote, cut off inside a line."""
        data, entry = self.ini(ini), self.entry(self.ini_name(ini))
        if data is None or config.is_wiped(data):
            return data is not None
        if not (entry and entry.digest and len(data) < entry.size) or data.endswith(b"\n"):
            return False
        written = view_game(self.folder, self.backup_root).backup(entry.digest) or b""
        rest = written.removeprefix(data)
        return written.startswith(data) and rest[:1] not in b"\r\n" and b"\n" in rest.strip()

    def no_ini(self, ini: str) -> D4rError:
        """The error for one that is needed, and is not there."""
        remedy = "Repair the game." if self.present else "Install d4r into the game first."
        id = "ini.missing" if self.present else "install.none"
        return D4rError(f"{self.ini_path(ini)} is missing.", id=id, remedy=remedy)

    def read(self, name: str) -> bytes | None:
        """A small file's bytes."""
        path = self.file(name)
        return read_small_file(path) if path else None

    @cached_property
    def settings(self) -> dict[str, config.Setting]:
        """What the game makes of d4r.ini and the environment."""
        found = config.all_effective(self.ini() or b"", self.dialect, self.environ)
        return {setting.key: setting for setting in found}

    def setting(self, key: str) -> str:
        """An option's effective value; "auto" for one that this dialect lacks."""
        return self.settings[key].value if key in self.settings else "auto"

    def path_setting(self, key: str, usual: str) -> Path:
        """The file or folder that an option names, or else the one at a package path."""
        if self.setting(key) == "auto":
            return from_windows(self.root, usual)
        return from_windows(self.root / "d4r", self.setting(key))

    @property
    def rr_backend(self) -> str:
        return config.rr_backend(self.ini() or b"", self.dialect, self.environ)

    def optiscaler_value(self, key: str) -> str:
        """Empty for a key that is not set."""
        return self._optiscaler.get(key) or ""

    @cached_property
    def _optiscaler(self) -> config.Ini:
        return config.Ini.parse(self.text(OPTISCALER_INI))

    # The vendors' DLLs

    @cached_property
    def dlls(self) -> dict[Role, str]:
        """The name under which each belongs."""
        places = self.package.destinations if self.package else {}
        return {role: self.name(path) for role, path in places.items()}

    def is_library(self, name: str) -> bool:
        """Whether a file begins as a DLL does."""
        with (self.file(name) or self.folder / name).open("rb") as file:
            return file.read(2) == b"MZ"

    def pins(self, overrides: Overrides | None = None) -> dict[Role, Pin]:
        """Those of the install, completed from the release's script or the built-in table."""
        found = builtin_pins(self.kind)
        with contextlib.suppress(D4rError):  # a damaged script or list has its own finding
            ini = self.choices.shipped.get(INI) or self.ini()
            found = resolve_pins(self.kind, lambda path: self.read(self.name(path)), overrides or {}, ini)
        return found | {role: pin for role, pin in self.choices.pins.items() if role not in (overrides or {})}

    # OptiScaler's DLL

    @property
    def proxy_name(self) -> str:
        """The name that it was installed or shipped under."""
        return self.choices.proxy or membership.DEFAULT_PROXY

    @cached_property
    def proxies(self) -> list[Proxy]:
        """The DLLs beside the exe that the game loads by their names alone."""
        paths = [path for name in usable_names(self.kind) for path in spellings(self.folder, name)[:1]]
        return [Proxy(path, self._owner(path)) for path in paths if path.is_file()]

    @cached_property
    def proxy(self) -> Path | None:
        """The one that is OptiScaler. A DLL that names no maker passes where nothing says otherwise."""
        usual, known = self.proxy_name.lower(), self.expected(self.proxy_name)
        ranked = sorted(self.proxies, key=lambda proxy: proxy.name != usual)
        named = [proxy for proxy in ranked if proxy.owner == OPTISCALER]
        nameless = [proxy for proxy in ranked if not proxy.owner and (proxy.name == usual or not known)]
        return next((proxy.path for proxy in named + nameless), None)

    @cached_property
    def renamed_proxy(self) -> str | None:
        """Where our proxy is now, if the player has renamed it, as some games need."""
        if self.off or not self.entry(self.choices.proxy):
            return None
        name = next(filter(self.is_our_proxy, (self.proxy_name, *membership.PROXY_NAMES)), None)
        return name if name != self.proxy_name else None

    def is_our_proxy(self, name: str) -> bool:
        """Whether a file is the very build of OptiScaler that came with the release."""
        known = self.expected(self.proxy_name)
        return known is not None and self.digest(name) == known

    def _owner(self, path: Path) -> str | None:
        return OPTISCALER if self.is_our_proxy(path.name) else owner_of(path)

    # Frame generation

    @cached_property
    def frames(self) -> Frames | None:
        """What it can have. None without a release."""
        if not self.package:
            return None
        return Frames(
            self.folder, self.kind, self.target, self.text(OPTISCALER_INI), lambda name: bool(self.file(name))
        )

    @property
    def frame_way(self) -> str:
        """What it has, as a value of `--frame-generation`."""
        return way_in(self.text(INI), self.text(OPTISCALER_INI)) or "off"

    # The machine

    @cached_property
    def detection(self) -> Detection:
        return detect_gpus()

    @cached_property
    def target(self) -> Target | None:
        return self.detection.target_after(self.choices.target)

    @property
    def launch_needs(self) -> Needs:
        """What must be in the game's environment."""
        if not self.package or self.off or HOST_SYSTEM != "linux":
            return Needs()
        by_hand = not self.managed and not self.kind.addon and self.proxy
        return needed_by_files(
            self.game,
            self.kind,
            boots=bool(self.find(BOOT_DLL) or self.entry(self.name(BOOT_DLL))),
            proxy=by_hand.name if by_hand else self.renamed_proxy or self.proxy_name,
            ini=self.ini() or b"",
            optiscaler=self.text(OPTISCALER_INI),
            dlss_frames=bool(self.choices.frame_kernels),
        )


def holds_word(path: Path, *words: bytes) -> bool:
    """Whether a file holds any of these lower-case words, in any case."""
    return path.is_file() and membership.mentions(from_file(path), words)
