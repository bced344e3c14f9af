"""What is in a game, whoever installed it. Each fact is read on first use, and nothing is written."""

import contextlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from d4r_base.errors import D4rError
from d4r_base.paths import find, from_windows
from d4r_installer.games.addon import find_optiscaler
from d4r_installer.games.model import Game
from d4r_installer.record import Record, installed_kind, record_of
from d4r_installer.sources.models.products import ENGINE
from d4r_installer.transaction import Receipt, read_receipt
from d4r_kernels.targets import Target
from d4r_runtime import config
from d4r_runtime.game import install_in
from d4r_runtime.gpu.detection import Detection, detect_gpus
from d4r_runtime.kinds import INI, OPTISCALER_INI, Dialect, Kind, Role

File = Literal["d4r", "optiscaler"]
FILES: dict[File, str] = {"d4r": INI, "optiscaler": OPTISCALER_INI}

MAX_INI_BYTES = 16 << 20


class Installation:
    def __init__(self, game: Game) -> None:
        self.game = game
        self.folder = game.folder
        self.environ: Mapping[str, str] = os.environ
        self._contents: dict[File, bytes | None] = {}

    @cached_property
    def receipt(self) -> Receipt | None:
        return read_receipt(self.folder)

    @cached_property
    def record(self) -> Record | None:
        return record_of(self.receipt)

    @property
    def managed(self) -> bool:
        """Whether this installer installed or adopted the release."""
        return bool(self.record and self.record.kind)

    @property
    def from_archive(self) -> bool:
        """Whether the receipt lists a whole release, and not just what lay unpacked in the game."""
        return bool(self.record and self.record.kind and self.record.origin.get("form") != "unpacked")

    @cached_property
    def root(self) -> Path:
        """The folder that holds `d4r/`."""
        if self.record and self.record.kind:
            return self.folder / self.record.prefix
        return install_in(self.folder).root

    @cached_property
    def package(self) -> Kind | None:
        """The release's kind. None where there is only the runtime, or nothing."""
        return installed_kind(self.folder, self.record, even_damaged=True)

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
    def detection(self) -> Detection:
        return detect_gpus()

    @cached_property
    def target(self) -> Target | None:
        return self.detection.target_after(self.record.target if self.record else None)

    def find(self, path: str) -> Path | None:
        """An existing file or folder, by its path in the package."""
        return find(self.root, path)

    def name_of(self, path: Path) -> str:
        """A path from the exe's folder, where it lies inside."""
        return path.relative_to(self.folder).as_posix() if self.is_inside(path) else str(path)

    def is_inside(self, path: Path) -> bool:
        return path.is_relative_to(self.folder)

    def relative(self, path: str) -> str:
        """A package path, from the exe's folder."""
        return self.name_of(self.root / path)

    def package_path(self, name: str) -> str:
        """The reverse of `relative`."""
        path = self.folder / name
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else name

    def file_path(self, file: File) -> Path:
        """Where an INI file is, or would be."""
        if file == "d4r":
            return self.find(INI) or self.root / INI
        beside_exe = find(self.folder, OPTISCALER_INI)
        if not beside_exe and self.package and self.package.addon:
            with contextlib.suppress(D4rError):
                return find_optiscaler(self.game).ini
        return beside_exe or self.folder / OPTISCALER_INI

    def read(self, file: File) -> bytes | None:
        if file not in self._contents:
            self._contents[file] = _read_ini(self.file_path(file))
        return self._contents[file]

    def shipped(self, file: File) -> bytes | None:
        """An INI file as its release had it, if we saw that."""
        return self.record.shipped.get(FILES[file]) if self.record else None

    @property
    def ini(self) -> bytes:
        return self.read("d4r") or b""

    @cached_property
    def settings(self) -> dict[str, config.Setting]:
        return {
            setting.key: setting for setting in config.all_effective(self.ini, self.dialect, self.environ)
        }

    def setting(self, key: str) -> str:
        """An option's effective value; "auto" for one that this dialect lacks."""
        return self.settings[key].value if key in self.settings else "auto"

    def is_on(self, key: str) -> bool:
        return key in self.settings and self.settings[key].enabled

    def path_setting(self, key: str, usual: str) -> Path:
        """The file or folder that an option names, or else the one at a package path."""
        written = self.setting(key)
        return (
            from_windows(self.root, usual) if written == "auto" else from_windows(self.root / "d4r", written)
        )

    @property
    def rr_model(self) -> Path:
        """The folder of the model that the native Ray Reconstruction loads."""
        return self.path_setting("RayReconstruction.ModelDir", f"{ENGINE}/rr-d")

    def dll_location(self, role: Role) -> Path:
        """Where a vendor's DLL is, or belongs."""
        return from_windows(self.root, self.kind.destinations[role])


def _read_ini(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_INI_BYTES:
        raise D4rError(f"{path} is over {MAX_INI_BYTES >> 20} MiB, too large for settings. Move it away.")
    return path.read_bytes()
