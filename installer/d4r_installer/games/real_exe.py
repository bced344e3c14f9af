"""Ranks a game's programs by the evidence that each is the one that renders, and so picks d4r's folder."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.folders import BINARY_FOLDER, has_receipt, installed_folders, lower_names_in
from d4r_installer.games.formats.pe import Program, read_program
from d4r_installer.games.game import Chooser, Game, squash
from d4r_installer.games.known import known_by_exe
from d4r_installer.games.survey import DLSS_FILES, GameFiles
from d4r_runtime.kinds import kind_in

CLOSE = 10  # a smaller lead is no reason to prefer one folder
MAX_INSPECTED = 24  # programs opened per game, the likeliest first

_TITLE_LETTERS = 8  # exes add Game, x64 and the like to a title
_DECOY_WORD = re.compile(
    "launch|crash|unins|setup|install|redist|prereq|updater|benchmark|helper|handler|report|server|editor"
    "|anticheat|protected_game|beservice|subprocess"
)
_DECOY_FOLDER = re.compile(
    r"_*(.*redist.*|installers?|.*launcher|prereq.*|support|(mod)?tools|thirdparty|extras)"
)
_UNREAL_FOLDER = re.compile(r"(^|/)binaries/win(64|gdk)$")


class Clue(NamedTuple):
    """One piece of evidence, for or against."""

    points: int
    text: str


_GRAPHICS = {
    "d3d12.dll": Clue(45, "it imports Direct3D 12"),
    "sl.interposer.dll": Clue(45, "it imports NVIDIA Streamline"),
    "vulkan-1.dll": Clue(35, "it imports Vulkan"),
    "d3d11.dll": Clue(25, "it imports Direct3D 11"),
    "dxgi.dll": Clue(25, "it imports DXGI"),
}


@dataclass(slots=True)
class Candidate:
    """A program, with the evidence about it."""

    path: Path
    clues: list[Clue] = field(default_factory=list)
    unreadable: bool = False

    @property
    def score(self) -> int:
        """Higher is likelier."""
        return sum(clue.points for clue in self.clues)

    @property
    def firm_score(self) -> int:
        """The score without the hints that a program's name and place give."""
        return sum(clue.points for clue in self.clues if abs(clue.points) > CLOSE)

    @property
    def reason(self) -> str:
        """The strongest evidence for it, in words."""
        best = sorted((clue for clue in self.clues if clue.points > 0), key=lambda clue: -clue.points)
        return "; ".join(clue.text for clue in best[:3]) or "no other program is likelier"


def rank(exes: Sequence[Path], top: Path, title: str, target: Path | None = None) -> list[Candidate]:
    """The programs under `top`, best first. `target` is the one that the launcher starts."""
    candidates = {exe: Candidate(exe, list(_name_clues(exe, top, title, target))) for exe in exes}
    likeliest = _best_first(list(candidates.values()))[:MAX_INSPECTED]
    for candidate in likeliest:
        candidate.clues += _neighbour_clues(candidate.path)
        program = _inspect(candidate, contested=len(exes) > 1)
        candidate.clues += _program_clues(program)
        started = _started_by(candidate.path, program, exes)
        if started:
            candidate.clues.append(Clue(-40, "it only starts another program"))
            candidates[started].clues.append(Clue(80, f"the Unreal stub {candidate.path.name} starts it"))
    _reward_size(likeliest)
    return _best_first(list(candidates.values()))


def contenders(ranked: Sequence[Candidate]) -> list[Candidate]:
    """The best program of each folder that is close to the best of all. Only the folder matters.

    Hints do not choose between two builds of one program.
    """
    best: dict[Path, Candidate] = {}
    first = ranked[0]
    for candidate in ranked:
        twin = candidate.path.name.lower() == first.path.name.lower()
        if first.score - candidate.score < CLOSE or (
            twin and first.firm_score - candidate.firm_score < CLOSE
        ):
            best.setdefault(candidate.path.parent, candidate)
    return list(best.values())


def is_decoy(exe: Path, title: str) -> bool:
    """Whether the name is a launcher's, a crash reporter's or the like. Words of the title do not count."""
    return any(word not in title.lower() for word in _DECOY_WORD.findall(exe.stem.lower()))


def _best_first(candidates: list[Candidate]) -> list[Candidate]:
    """Among equals the shortest name is first: variants of a program add to its name."""
    return sorted(candidates, key=lambda candidate: (-candidate.score, len(candidate.path.name)))


def _name_clues(exe: Path, top: Path, title: str, target: Path | None) -> Iterator[Clue]:
    relative = exe.relative_to(top).as_posix().lower()
    folder = relative.rpartition("/")[0]
    stem = squash(exe.stem)
    if known := known_by_exe(exe.as_posix()):
        yield Clue(100, f"it is the known exe of {known.title}")
    if stem.endswith("shipping"):
        yield Clue(40, "it is an Unreal shipping build")
    if _UNREAL_FOLDER.search(folder):
        yield Clue(30, "it is in Unreal's binaries folder")
    elif not folder:
        yield Clue(10, "it is at the top of the folder")
    elif BINARY_FOLDER.fullmatch(exe.parent.name):
        yield Clue(10, "it is in a binaries folder")
    if "dx12" in relative or "d3d12" in relative:
        yield Clue(20, "its path says Direct3D 12")
    if len(stem) > 2 and squash(title).startswith(stem[:_TITLE_LETTERS]):
        yield Clue(10, "it is named after the game")
    if target and target.as_posix().lower() == exe.as_posix().lower():
        yield Clue(10, "the launcher starts it")
    if is_decoy(exe, title):
        yield Clue(-70, "it is named like a helper")
    if any(map(_DECOY_FOLDER.fullmatch, folder.split("/"))):
        yield Clue(-70, "it is among tools or installers")


def _neighbour_clues(exe: Path) -> Iterator[Clue]:
    neighbours = lower_names_in(exe.parent)
    for names, clue in (
        ((f"{exe.stem}_Data",), Clue(50, "Unity's data folder has its name")),
        (("UnityPlayer.dll", "re_chunk_000.pak"), Clue(20, "the engine's files are beside it")),
        (DLSS_FILES, Clue(20, "DLSS is beside it")),
    ):
        if any(name.lower() in neighbours for name in names):
            yield clue


def _inspect(candidate: Candidate, contested: bool) -> Program:
    """A lone program is only opened: nothing that it holds could change the choice."""
    try:
        if candidate.path.is_file():  # opening a pipe would wait for ever
            if contested:
                return read_program(candidate.path)
            candidate.path.open("rb").close()
            return Program()
    except OSError:
        pass
    candidate.unreadable = True
    return Program()


def _program_clues(program: Program) -> Iterator[Clue]:
    if graphics := [clue for library, clue in _GRAPHICS.items() if library in program.imports]:
        yield graphics[0]
    if program.is_32_bit:
        yield Clue(-30, "it is a 32-bit program")


def _started_by(stub: Path, program: Program, exes: Sequence[Path]) -> Path | None:
    if not program.starts:
        return None
    wanted = (stub.parent / program.starts.replace("\\", "/")).as_posix().lower()
    return next((exe for exe in exes if exe != stub and exe.as_posix().lower() == wanted), None)


def _reward_size(candidates: Sequence[Candidate]) -> None:
    """An engine dwarfs its launchers. Installers are large too, but their names count against them."""
    sized = sorted(
        ((candidate.path.stat().st_size, candidate) for candidate in candidates if not candidate.unreadable),
        key=lambda pair: -pair[0],
    )
    plausible = [(size, candidate) for size, candidate in sized if candidate.score >= 0]
    if len(plausible) > 1 and plausible[0][0] > max(4 * plausible[1][0], 1 << 20):
        plausible[0][1].clues.append(Clue(25, "it is by far the largest"))


def with_named_exe(game: Game, exe: str, found: GameFiles) -> Game:
    """The game, with the program that the player named."""
    chosen = _named_exe(game, exe, found)
    warnings = (*game.warnings, *_other_installs(chosen.parent, found))
    return replace(game, folder=chosen.parent, exe=chosen, reason="you named its program", warnings=warnings)


def with_best_exe(game: Game, found: GameFiles, choose: Chooser | None) -> Game:
    """The game, with its likeliest program. A folder that already has d4r wins."""
    top = game.folder
    exes = [exe for exe in found.exes if exe.is_relative_to(top)]
    ranked = rank(exes, top, game.name, game.entry.target if game.entry else None)
    holders = [folder for folder in found.d4r if folder.is_relative_to(top)]
    installed = installed_folders(holders, (exe.parent for exe in exes))
    if top in installed:
        installed = [top]
    eligible = [candidate for candidate in ranked if not installed or candidate.path.parent in installed]
    best = _settle(contenders(eligible), top, choose) if eligible else None
    folder = best.path.parent if best else next(iter(installed), top)
    if installed:
        reason = "d4r is installed there" if has_receipt(folder) else "a d4r release is unpacked there"
    else:
        reason = best.reason if best else "it is the folder given"
    strays = [] if installed else [holder for holder in holders if kind_in(holder)]
    warnings = (*game.warnings, *_doubts(folder, best, ranked, strays), *_other_installs(folder, found))
    return replace(game, folder=folder, exe=best.path if best else None, reason=reason, warnings=warnings)


def _other_installs(chosen: Path, found: GameFiles) -> list[str]:
    return [
        f"d4r is also installed in {folder}. Uninstall it there if the game does not use that folder."
        for folder in found.d4r
        if folder != chosen and has_receipt(folder)
    ]


def _doubts(
    folder: Path, best: Candidate | None, ranked: Sequence[Candidate], strays: Sequence[Path]
) -> Iterator[str]:
    for stray in strays:
        yield f"A d4r release is unpacked in {stray}, where the game does not load it."
    if best is None:
        yield f"There is no .exe in {folder}. d4r works only beside the game's main program."
    elif best.unreadable:
        yield f"{best.path} cannot be read, so it was not inspected."
    if ranked and (best is None or ranked[0].score - best.score >= CLOSE):
        yield (
            f"d4r is in {folder}, but the game's main program seems to be {ranked[0].path}: "
            f"{ranked[0].reason}. If so, uninstall d4r, then install it for that program."
        )


def _named_exe(game: Game, exe: str, found: GameFiles) -> Path:
    """A path from the working directory, the folder given or the game's root; or a name that is unique."""
    typed = Path(os.path.abspath(exe))
    for place in (typed, find(game.folder, exe), find(game.root, exe)):
        if place and place.is_file() and place.parent.resolve().is_relative_to(game.root):
            return place.parent.resolve() / place.name
    named = [path for path in found.exes if path.name.lower() == exe.lower()]
    if not named:
        raise D4rError(
            f"{exe} is not a file in {game.root}.", id="game.no-exe", remedy="Give its path from that folder."
        )
    if len(named) > 1:
        listed = ", ".join(path.relative_to(game.root).as_posix() for path in named)
        raise D4rError(
            f"{exe} matches several programs: {listed}.", id="game.which-exe", remedy="Give one's path."
        )
    return named[0]


def _settle(close: Sequence[Candidate], top: Path, choose: Chooser | None) -> Candidate:
    if len(close) == 1:
        return close[0]
    options = [f"{candidate.path.relative_to(top).as_posix()} ({candidate.reason})" for candidate in close]
    if choose:
        return close[choose("Which is the game's main program?", options)]
    listed = ", or ".join(options)
    raise D4rError(
        f"The main program in {top} could be {listed}.",
        id="game.which-exe",
        remedy="Name the one that you play.",
    )
