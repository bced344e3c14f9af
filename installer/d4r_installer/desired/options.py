"""What a player asks for in one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from d4r_base.errors import UsageError
from d4r_base.progress import Progress, silent
from d4r_installer.flags import ONE_OF, WAYS, conflict, flag
from d4r_installer.frames import FG_BACKEND
from d4r_installer.games.game import Game
from d4r_installer.installation import Installation
from d4r_installer.sources.models.plan import ModelOptions
from d4r_runtime import config
from d4r_runtime.kinds import Dialect

_NOT_BOTH = (
    ("release", "latest"),
    ("release", "runtime_only"),
    ("latest", "runtime_only"),
    ("nightly", "runtime_only"),
    ("runtime_only", "no_runtime"),
    ("runtime_only", "engine_only"),
    ("kernels", "no_runtime"),
    ("no_engine", "engine_only"),
    ("no_engine", "rebuild_engine"),
    ("rr_backend", "enable_rr"),
)


class Roots(NamedTuple):
    """Where downloads and backups are kept. None is the usual place."""

    cache: Path | None
    backup: Path | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """A field is the `d4r-install` flag of its name, unless a comment explains it. None changes nothing."""

    # What the INI files say
    settings: Mapping[str, str | None] = field(default_factory=dict)  # --set, by "Section.Key"; None unsets
    prefer_accuracy: bool | None = None
    rr_backend: str | None = None
    ask_rr_backend: bool = False  # through `choose`, as the command does when it has no arguments
    optiscaler: Mapping[str, str | None] = field(default_factory=dict)  # the same for OptiScaler.ini

    # What is deployed
    release: str | Path | None = None
    latest: bool = False
    nightly: bool | None = None  # None stays with the repository that the game's release came from
    hold: bool = False
    gfx: str | None = None
    kernels: Literal["release", "bundled"] | None = None
    runtime: bool | None = None
    runtime_only: bool = False
    proxy_name: str | None = None
    other_proxy: Literal["chain", "replace"] | None = None
    install_fsr: bool = False
    launch_options: bool | None = None

    # Private models
    engine: bool = True
    engine_only: bool = False
    rebuild_engine: bool = False
    exact: bool = False
    rr_preset: str | None = None
    enable_rr: bool = False

    # One of `WAYS`. True leaves the game's as it is, but may ask once; False is --no-fg, which never asks
    frame_generation: bool | str = True

    # How
    all: bool = False  # the game is one of many, and is left alone where the request does not fit it
    skip_unfit: bool = False  # so is a setting
    purge: bool = False  # an uninstall saves no settings
    offline: bool = False
    imports: Sequence[Path] = ()
    pins: Path | None = None
    cache_root: Path | None = None
    backup_root: Path | None = None
    dry_run: bool = False
    allow_anti_cheat: bool = False
    allow_downgrade: bool = False
    trust_new_key: bool = False

    def __post_init__(self) -> None:
        for name, values in ONE_OF.items():
            if getattr(self, name) not in (None, *values):
                message = f"{flag(name)} cannot be {getattr(self, name)!r}."
                raise UsageError(message, id="options.bad-value", remedy=f"Use one of: {', '.join(values)}.")
        negations = {"no_runtime": self.runtime is False, "no_engine": not self.engine}
        for pair in _NOT_BOTH:
            if all(negations.get(name) or getattr(self, name, False) for name in pair):
                raise conflict(*map(flag, pair))
        _ = self.models, self.frame_way  # these check themselves

    @property
    def roots(self) -> Roots:
        """The part that says where things are stored."""
        return Roots(self.cache_root, self.backup_root)

    @property
    def models(self) -> ModelOptions:
        """The part that the model builders take."""
        return ModelOptions(self.engine, self.rebuild_engine, self.exact, self.rr_preset, self.enable_rr)

    @property
    def frame_way(self) -> str | None:
        """The frame generation that is asked for, by its flag or by the setting that stands for it."""
        values = [value or "off" for key, value in self.settings.items() if _is_frame_backend(key)]
        if isinstance(self.frame_generation, str):
            values.append(self.frame_generation)
        ways = {value.strip().lower() for value in values}
        if len(ways) > 1 or not ways <= WAYS.keys():
            message = f"Frame generation cannot be {' and '.join(map(repr, values))}."
            raise UsageError(message, id="options.bad-value", remedy=f"Use one of: {', '.join(WAYS)}.")
        return next(iter(ways), None)

    @property
    def sets_something(self) -> bool:
        """Whether a setting is asked for. Among all games, that asks for no update."""
        return bool(self.assignments() or self.optiscaler or self.frame_way)

    def assignments(self, dialect: Dialect = "shim") -> list[config.Assignment]:
        """All that is asked of d4r.ini."""
        asked: list[config.Assignment] = [
            pair for pair in self.settings.items() if not _is_frame_backend(pair[0])
        ]
        # The hip dialect never prefers accuracy, so turning that off asks for nothing.
        if self.prefer_accuracy or (self.prefer_accuracy is False and dialect == "shim"):
            asked.append(("Kernels.PreferAccuracy", str(self.prefer_accuracy).lower()))
        if self.rr_backend:
            asked.append((config.RR_BACKEND, self.rr_backend))
        return asked


def look_at(game: Game, options: Options, progress: Progress = silent) -> Installation:
    """A game as it is now, for the GPU and with the roots of this run."""
    return Installation(
        game, progress, gfx=options.gfx, backup_root=options.backup_root, cache_root=options.cache_root
    )


def _is_frame_backend(key: str) -> bool:
    return config.fold(key.strip()) == config.fold(FG_BACKEND)


DEFAULTS = Options()
