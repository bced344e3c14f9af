"""Everything that a caller can ask of an install."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from d4r_base.errors import D4rError


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """Each field is the `d4r-install` flag of the same name. None keeps what the game has."""

    # What d4r.ini says
    settings: Mapping[str, str] = field(default_factory=dict)  # --set, by "Section.Key"
    prefer_accuracy: bool | None = None
    rr_backend: str | None = None  # off, dlss, native or fsr
    ask_rr_backend: bool = False  # through `choose`, as the command does when it has no arguments

    # What is deployed
    latest: bool = False
    same_kind: bool = False  # refuse another kind of package than the game has, as --all does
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
    frame_generation: bool = True

    # How
    offline: bool = False
    imports: Sequence[Path] = ()
    pins: Path | None = None
    cache_root: Path | None = None
    backup_root: Path | None = None
    dry_run: bool = False
    allow_anti_cheat: bool = False
    allow_downgrade: bool = False
    trust_new_key: bool = False


DEFAULTS = Options()


def refuse_roots_inside(folder: Path, options: Options) -> None:
    for flag, root in (("--cache-root", options.cache_root), ("--backup-root", options.backup_root)):
        if root and root.resolve().is_relative_to(folder.resolve()):
            raise D4rError(
                f"{flag} {root} is inside the game, where a patch could wipe it. Choose a folder outside."
            )
