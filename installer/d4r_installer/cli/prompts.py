"""The player at a terminal: the questions that they are asked, and the flags that answer an error."""

import functools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.desired.draft import Player, Proposal
from d4r_installer.desired.mods import ProxyTaken, Way
from d4r_installer.games.game import mentions
from d4r_runtime.tools.console import interactive

_RELEASE = "--release ZIP names a release."
HINTS = {
    "backup.root": "--backup-root DIR names the folder.",
    "cache.full": "--cache-root DIR names another folder.",
    "cache.unusable": "--cache-root DIR names another folder.",
    "consent.needed": "--yes gives it.",
    "download": "--import FILE takes a DLL or a driver package, and --release ZIP a release.",
    "game.anti-cheat": "--allow-anti-cheat accepts it, and the game remembers that.",
    **dict.fromkeys(("game.which-exe", "game.32-bit"), "--exe FILE names the program."),
    **dict.fromkeys(
        ("game.unknown", "game.none", "game.no-folder"), "`d4r-install --list` shows your games."
    ),
    "game.is-a-zip": _RELEASE,
    "gpu.none": "--gfx TARGET names it.",
    "gpu.unknown": "--gfx TARGET names it.",
    "ini.missing": "`d4r-install --repair` does that.",
    "install.by-hand": "`d4r-install` does that.",
    **dict.fromkeys(("install.needs-repair", "proxy.renamed"), "`d4r-install --repair` does that."),
    "install.held": "--unhold ends it.",
    "install.none": "`d4r-install` does that.",
    "receipt.damaged": "`d4r-install --recover` does that.",
    "release.another": "Without --repair, it is installed.",
    "release.older": "--allow-downgrade takes this one.",
    "transaction.unfinished": "`d4r-install --recover` does that.",
    **{
        f"release.{cause}": _RELEASE
        for cause in ("offline", "not-published", "no-hash", "lost", "other-kind", "damaged")
    },
}
"""What a terminal adds to a remedy, by the error's id or its area. Below here, no remedy names a flag."""
UPDATE_HINTS = HINTS | dict.fromkeys(
    ("download", "update.offline", "update.no-address", "update.pointer"), "--self-update ZIP takes it."
)
"""The same where the suite itself is updated, and the way round a download is another."""


def with_hint(error: D4rError, folder: Path | None = None, hints: Mapping[str, str] = HINTS) -> D4rError:
    """An error like it, whose remedy names the flag for it."""
    hint = hints.get(error.id) or hints.get(error.id.partition(".")[0], "")
    if isinstance(error, ProxyTaken) and error.ways:
        hint = f"Add {' or '.join(map(_flag, error.ways))}."
    return D4rError(error.message, id=error.id, remedy=as_runnable(f"{error.remedy} {hint}".strip(), folder))


@contextmanager
def hinting(folder: Path | None = None, hints: Mapping[str, str] = HINTS) -> Iterator[None]:
    """`with_hint` for the error that ends a command. These blocks must not be nested."""
    try:
        yield
    except D4rError as error:
        error.remedy = with_hint(error, folder, hints).remedy
        raise


def as_runnable(text: str, folder: Path | None = None) -> str:
    """Text whose commands work from here: with their path if they need one, and with the game's."""

    def complete(command: re.Match[str]) -> str:
        name, flags = command.groups()
        words = [_program(name), *flags.split()]
        if folder and name == "d4r-install" and flags != " --list" and not _is_here(folder):
            words.append(_quoted(folder))
        return f"`{' '.join(words)}`"

    return re.sub(r"`(d4r-(?:install|config|run))((?: [-\w.= ]+)?)`", complete, text)


def _is_here(folder: Path) -> bool:
    """Unlike `Path.cwd`, this works in a folder that an uninstall has removed."""
    return folder.is_dir() and folder.samefile(".")


@functools.cache
def _program(name: str) -> str:
    """A checkout or an unpacked suite is not on the path."""
    places = [Path(sys.executable).parent]
    if not getattr(sys, "frozen", False):
        places.insert(0, Path(__file__).parents[3] / "bin")
    found = None if shutil.which(name) else shutil.which(name, path=os.pathsep.join(map(str, places)))
    return _quoted(Path(found)) if found else name


def _quoted(path: Path) -> str:
    if os.name != "nt":
        return shlex.quote(str(path))
    return str(path) if re.fullmatch(r"[\w:\\.-]+", str(path)) else f'"{path}"'


def at_terminal(yes: bool, shown: list[str], progress: Progress = silent) -> Player:
    """Terms are printed even under --yes. `shown` collects the lines that need no second showing."""

    def consent(proposal: Proposal) -> bool:
        if proposal.terms:
            warnings = [f"warning: {warning}" for warning in proposal.warnings if warning not in shown]
            summary = [line for line in proposal.summary if line not in shown]
            print(*summary, *warnings, *proposal.terms, sep="\n", file=sys.stderr)
            shown.extend((*proposal.summary, *proposal.warnings))
        return yes or not proposal.terms or _confirm("Go on?", default=not proposal.drastic)

    if yes:
        return Player(consent, None, progress)
    if interactive():
        return Player(consent, choose, progress, functools.cache(_ask_to_close_steam))
    return Player(progress=progress)


def choose(question: str, options: Sequence[str]) -> int:
    """Asks on standard error until the answer is an option's number, or words that only one option has."""
    menu = "".join(f"\n{number:>4}. {option}" for number, option in enumerate(options, 1))
    numbers = [str(number) for number in range(1, len(options) + 1)]
    print(question + menu, file=sys.stderr)
    while True:
        answer = _ask(f"Type 1 to {len(options)}, or nothing to stop: ").strip()
        if not answer:
            raise Cancelled("Cancelled. Nothing was changed.")
        if answer in numbers:
            return numbers.index(answer)
        matches = [index for index, option in enumerate(options) if mentions(option, answer)]
        if len(matches) == 1 and not answer.isdecimal():
            return matches[0]


def _ask_to_close_steam() -> bool:
    return _confirm("Launch options can be set only while Steam is closed. Close Steam now?", default=False)


def _flag(way: Way) -> str:
    return f"--proxy-name {way.proxy_name}" if way.proxy_name else f"--other-proxy {way.other_proxy}"


def _confirm(question: str, *, default: bool) -> bool:
    answer = _ask(f"{question} [{'Y/n' if default else 'y/N'}] ")
    return default if answer.isspace() else answer.strip().lower() in ("y", "yes")


def _ask(question: str) -> str:
    """The line that is typed. It is empty only where the input has ended."""
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()
