"""The facts that checks share. Each is found once, when the first check asks."""

import contextlib
from functools import cached_property
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import from_windows, spellings
from d4r_base.progress import Progress, silent
from d4r_installer.checks import damage
from d4r_installer.checks.finding import REPAIR
from d4r_installer.games.model import Game
from d4r_installer.games.proxies import OPTISCALER, Proxy, owner_of, usable_names
from d4r_installer.settings.installation import Installation
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.models.plan import model_paths
from d4r_installer.sources.releases import membership
from d4r_installer.sources.releases.membership import DEFAULT_PROXY
from d4r_installer.sources.releases.pins import (
    DLL_PINS,
    SCRIPTS,
    Overrides,
    builtin_pins,
    parse_dll_pins,
    resolve_pins,
)
from d4r_installer.sources.releases.text import read_small_file
from d4r_installer.transaction import Digest, from_file, hash_file, hash_files
from d4r_kernels.targets import target_named
from d4r_runtime import config
from d4r_runtime.config.ini import Ini
from d4r_runtime.kinds import BUNDLED_KERNELS, Role


class Inspection(Installation):
    def __init__(
        self, game: Game, progress: Progress = silent, gfx: str | None = None, backup_root: Path | None = None
    ) -> None:
        super().__init__(game)
        self.backup_root = backup_root
        self._progress = progress
        if gfx:
            self.target = target_named(gfx)

    @cached_property
    def survey(self) -> damage.Survey:
        return damage.survey(self, self._progress)

    @property
    def sets_launch_options(self) -> bool:
        """Only where a receipt can remember our words, and the player has not said no."""
        return bool(self.record and self.managed and self.record.launch_options)

    def tracks(self, name: str) -> bool:
        return bool(self.receipt and self.receipt.entry(name))

    @property
    def release_remedy(self) -> str:
        """For damage to one of the release's own files."""
        return (
            REPAIR
            if self.from_archive
            else "Run `d4r-install --repair --release ZIP` with this release's zip."
        )

    @cached_property
    def model_files(self) -> set[str]:
        """The package paths of the models that were built on this machine."""
        return model_paths(map(self.package_path, self.receipt.files if self.receipt else ()))

    @property
    def kernel_folder(self) -> str:
        return self.relative(self.package.kernel_root if self.package else BUNDLED_KERNELS)

    @property
    def log_path(self) -> Path:
        if self.dialect == "hip":
            return from_windows(self.root, "d4r/d4r_nvngx.log")
        return self.path_setting("Debug.Log", "d4r/d4r_nvngx.log")

    # The INI files

    @property
    def ini_name(self) -> str:
        return self.name_of(self.file_path("d4r"))

    @property
    def optiscaler_name(self) -> str:
        return self.name_of(self.file_path("optiscaler"))

    @property
    def optiscaler_ini(self) -> bytes | None:
        return self.read("optiscaler")

    def optiscaler_value(self, key: str) -> str:
        return self._optiscaler.get(key) or ""

    @cached_property
    def _optiscaler(self) -> Ini:
        return Ini.parse(config.as_utf8(self.optiscaler_ini or b""))

    @cached_property
    def routing_faults(self) -> dict[str, str]:
        return config.routing_faults(
            self.optiscaler_ini or b"", self.kind, self.root, self.shipped("optiscaler")
        )

    # The vendors' DLLs

    @cached_property
    def dll_paths(self) -> dict[Role, str]:
        destinations = self.package.destinations if self.package else {}
        return {role: self.relative(path) for role, path in destinations.items()}

    @cached_property
    def dll_digests(self) -> dict[Role, Digest]:
        """Of those that are there. The survey has just confirmed what the receipt says of the intact ones."""
        present = {role: path for role in self.dll_paths if (path := self.dll_location(role)).is_file()}
        known = {role: self._confirmed(self.dll_paths[role]) for role in present}
        hashed = hash_files([path for role, path in present.items() if not known[role]], self._progress)
        return {role: known[role] or hashed[path] for role, path in present.items()}

    @cached_property
    def pins(self) -> dict[Role, Pin]:
        """Those of the install, completed from the release's script or the built-in table."""
        return self.pins_with({}) | (self.record.pins if self.record else {})

    def pins_with(self, overrides: Overrides) -> dict[Role, Pin]:
        pins = builtin_pins(self.kind)
        with contextlib.suppress(D4rError):  # a damaged script or list has its own finding
            scripts = {name: read_small_file(path) for name in SCRIPTS if (path := self.find(name))}
            listing = self.find(DLL_PINS)
            rows = parse_dll_pins(read_small_file(listing)) if listing else None
            pins = resolve_pins(self.kind, scripts, rows, overrides)
        return pins

    # OptiScaler's DLL

    @property
    def proxy_name(self) -> str:
        """The name that it was installed or shipped under."""
        return (self.record and self.record.proxy) or DEFAULT_PROXY

    @cached_property
    def proxies(self) -> list[Proxy]:
        """The DLLs beside the exe that the game loads by their names alone."""
        paths = [path for name in usable_names(self.kind) for path in spellings(self.folder, name)[:1]]
        return [Proxy(path, self._owner(path)) for path in paths if path.is_file()]

    @cached_property
    def proxy(self) -> Path | None:
        """The one that is OptiScaler. A DLL that names no maker passes where nothing says otherwise."""
        usual = self.proxy_name.lower()
        ranked = sorted(self.proxies, key=lambda proxy: proxy.name != usual)
        named = [proxy for proxy in ranked if proxy.owner == OPTISCALER]
        anonymous = [proxy for proxy in ranked if proxy.owner is None]
        plausible = [proxy for proxy in anonymous if proxy.name == usual or not self.proxy_digest]
        return next((proxy.path for proxy in named + plausible), None)

    @property
    def usurper(self) -> Proxy | None:
        """Another mod that has taken the proxy's place."""
        rivals = (proxy for proxy in self.proxies if proxy.name == self.proxy_name.lower())
        return None if self.proxy or self.kind.addon else next(rivals, None)

    @property
    def proxy_digest(self) -> Digest | None:
        return self.survey.wanted.get(self.proxy_name.lower())

    def is_released_proxy(self, path: Path) -> bool:
        return (
            bool(self.proxy_digest) and (self._confirmed(path.name) or hash_file(path)) == self.proxy_digest
        )

    def _owner(self, path: Path) -> str | None:
        if self.is_released_proxy(path):
            return OPTISCALER
        return owner_of(path) or (OPTISCALER if mentions(path, *membership.OPTISCALER_WORDS) else None)

    def _confirmed(self, name: str) -> Digest | None:
        return None if self.survey.at(name) else self.survey.wanted.get(name.lower())


def mentions(path: Path, *words: bytes) -> bool:
    """Whether a file holds any of these lower-case words, in any case."""
    return path.is_file() and membership.mentions(from_file(path), words)
