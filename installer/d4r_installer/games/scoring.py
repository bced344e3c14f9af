"""Ranks a game's programs by the evidence that each is the one that renders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from d4r_base.paths import find
from d4r_installer.games.known import known_by_exe
from d4r_installer.games.names import squash
from d4r_installer.games.pe import Program, read_program
from d4r_installer.games.roots import BINARY_FOLDER
from d4r_installer.games.survey import DLSS_FILES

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
    path: Path
    clues: list[Clue] = field(default_factory=list)
    unreadable: bool = False

    @property
    def score(self) -> int:
        return sum(clue.points for clue in self.clues)

    @property
    def firm_score(self) -> int:
        """The score without the hints that a program's name and place give."""
        return sum(clue.points for clue in self.clues if abs(clue.points) > CLOSE)

    @property
    def reason(self) -> str:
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
    for names, clue in (
        ((f"{exe.stem}_Data",), Clue(50, "Unity's data folder has its name")),
        (("UnityPlayer.dll", "re_chunk_000.pak"), Clue(20, "the engine's files are beside it")),
        (DLSS_FILES, Clue(20, "DLSS is beside it")),
    ):
        if any(find(exe.parent, name) for name in names):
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
