"""Frame generation: DLSS's own, through a release's host library, or one of OptiScaler's generators.

With DLSS's, OptiScaler is routed to the host, which passes all upscaling on to a copy of the shim. So the
route, the host and a fresh copy are always planned together.
"""

import os
import re
from collections.abc import Mapping
from functools import partial

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.desired import frame_keys
from d4r_installer.desired.draft import Draft, Proposal
from d4r_installer.flags import WAYS
from d4r_installer.frames import FG_BACKEND, HOST_INI, LOGS, NEXT, SHIM, Frames, way_in
from d4r_installer.sources import frame_generation as sources
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import describe_downloads
from d4r_installer.sources.releases.pins import FULL_MODEL
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction import Adopt, Content, Keep, Put, Remove, Restore, Wish, from_bytes, from_file
from d4r_runtime import config
from d4r_runtime.kinds import INI, OPTISCALER_INI

_HOST_INI = """\
[Host]
Next=d4r\\d4r_dlssg_next.dll
FG=d4r\\fg\\dlssg\\nvngx_dlssg.dll
ArchID=0x1b0
Lite={lite:d}
LogLevel=1
Timing=1
Log=1
"""
_SUMMARY = "Frame generation: DLSS"
_LONGEST_PATH = 259
_OPTIONAL = "DLSS frame generation needs the following. If you say no, d4r upscales without it."


def place(draft: Draft) -> None:
    """Make the game match its choice. Whatever keeps that from working leaves plain upscaling."""
    if not (draft.kind and draft.choices.kind):
        _set_key_alone(draft)
        return
    optiscaler = draft.text(OPTISCALER_INI)
    frames = Frames(draft.have.folder, draft.kind, draft.target, optiscaler, partial(_will_hold, draft))
    way = draft.choices.frame_generation = _choose(draft, frames)
    if way is None:
        return
    if obstacle := frames.obstacle(way):
        draft.warnings.append(f"Frame generation is off for now. {obstacle} {frames.alternatives()}")
        _switch(draft, "off")
    elif way == "dlssg":
        _SetUp(draft, frames).plan()
    else:
        draft.advice += _switch(draft, way)


def configure(draft: Draft) -> None:
    """`place`, for a change of settings. It works from the game's own files, and needs no release."""
    if draft.options.frame_way:
        draft.configures, draft.target = True, draft.have.target
        place(draft)


def leftovers(draft: Draft) -> None:
    """The logs, and whatever upstream's own tool placed, once the game is to have no host."""
    if (draft.have.managed or draft.release) and not (draft.active and draft.choices.frame_files):
        for name in _strays(draft):
            draft.want(name, Remove(adopt=True))


def _choose(draft: Draft, frames: Frames) -> str | None:
    """What was asked for, else what another tool set up, else the game's choice, else an answer."""
    have, options, asked = draft.have, draft.options, draft.options.frame_way
    if asked and (obstacle := frames.obstacle(asked)):
        _refuse(draft, "framegen.unavailable", obstacle, frames.alternatives())
        asked = None
    found = way_in(draft.text(INI), frames.optiscaler)
    # OptiScaler's own generators are the player's business until they choose here.
    adopts = not have.choices.frame_keys and (asked or found == "dlssg")
    if found and adopts:
        frame_keys.adopt(draft, found)
    if asked:
        draft.values[FG_BACKEND] = asked
        return asked
    if found and adopts:
        # Keys that come back from the last uninstall set nothing up under --no-fg.
        return found if options.frame_generation or have.frame_way == found else "off"
    if draft.choices.frame_generation or found:
        return draft.choices.frame_generation
    return _ask(draft, frames)


def _ask(draft: Draft, frames: Frames) -> str | None:
    """Only an install of one game asks, and only of a release that is made for frame generation."""
    options, choose = draft.options, draft.player.choose
    if not choose or draft.repairs or options.all or options.dry_run or not options.frame_generation:
        return None
    ways = frames.possible()
    if not frames.translator or ways == ["off"]:
        return None
    return ways[choose("Which frame generation do you want?", [WAYS[way] for way in ways])]


def _set_key_alone(draft: Draft) -> None:
    """Without a receipt for the release, the setting can only pause a set-up and resume it."""
    have, asked = draft.have, draft.options.frame_way
    resumes = asked == "dlssg" and have.frames and have.frames.routed
    if (asked == "off" or resumes) and have.ini() is not None:
        draft.inis[INI] = config.set_values(draft.text(INI), {FG_BACKEND: asked})
        draft.values[FG_BACKEND] = asked
    elif asked:
        _refuse(draft, "install.none", "d4r-suite has put no release there.", "Install or adopt one first.")


def _refuse(draft: Draft, id: str, cause: str, remedy: str) -> None:
    error = D4rError(f"{draft.game.name} cannot have that frame generation. {cause}", id=id, remedy=remedy)
    if not (draft.options.all or draft.options.skip_unfit):
        raise error
    draft.warnings.append(str(error))


def _switch(draft: Draft, way: str, files: Mapping[str, Wish] | None = None, kernels: str = "") -> list[str]:
    """Plan one way's files and keys, and take back whatever another way had. Returns how to use it."""
    have, choices, files = draft.have, draft.choices, files or {}
    for name in {*choices.frame_files, *have.choices.frame_files} - files.keys():
        draft.want(name, Restore(discard=True) if have.entry(name) else Keep())
        draft.promised.pop(name, None)
    choices.frame_files, choices.frame_kernels = sorted(files), kernels
    leftovers(draft)
    for name, wish in files.items():
        draft.want(name, wish)
    return frame_keys.write(draft, way, kernels)


def _strays(draft: Draft) -> list[str]:
    """The files of a set-up that no receipt lists."""
    have = draft.have
    frames, names = have.frames, list(LOGS)
    # Upstream's way of turning it off takes back the route, and leaves every file.
    if frames and (frames.routed or (frames.holds(NEXT) and not have.entry(NEXT))):
        names += frames.placed()
    return [name for name in names if have.digest(name) and not have.entry(name)]


def _content(draft: Draft, name: str) -> Content | None:
    """A file as the game will hold it. A damaged one counts as absent."""
    match draft.wish(name):
        case Put(content=content):
            return content
        case Restore() | Remove():
            return None
    path, digest = draft.have.file(name), draft.have.digest(name)
    if path and digest and draft.have.expected(name) in (None, digest):
        return from_file(path, digest)
    return None


def _will_hold(draft: Draft, name: str) -> bool:
    return _content(draft, name) is not None


class _SetUp:
    """DLSS frame generation, for a game that can have it."""

    def __init__(self, draft: Draft, frames: Frames) -> None:
        have = draft.have
        shim = _content(draft, SHIM)
        assert frames.translator and frames.family and shim  # noqa: PT018 (the game has no obstacle)
        self.draft, self.translator, self.family, self.shim = draft, frames.translator, frames.family, shim
        listed = draft.release.files if draft.release else have.tracked
        names = [name for name in listed if name.startswith(sources.INPUTS)]
        files = {name: content for name in names if (content := _content(draft, name))}
        self.package = Release(frames.kind, have.folder, "unpacked", files)
        self.folder = sources.kernel_folder(self.package, self.family, draft.game.settings or have.folder)
        self.strays = _strays(draft)
        self.advice: list[str] = []

        self.pins = sources.pins_for(self.package)
        self.places = {f"{frames.streamline}/{key}": key for key in self.pins if key != FULL_MODEL}
        self.places |= {name: key for key, name in self.translator.dlls.items()}
        self.cache = Cache(draft.options.cache_root, filter(None, map(have.file, self.places)))
        self.lacking = {
            name: self.pins[key]
            for name, key in self.places.items()
            if not have.expected(name) == have.digest(name) == self.pins[key].sha256
        }
        models = [self.pins[key].sha256 for key in self.translator.dlls]
        self.translated = sources.is_translated(self.folder, self.family, models)

    def plan(self) -> None:
        """Plan for success. The task that fetches and translates takes it all back if it fails."""
        draft, consent = self.draft, self.draft.player.consent
        if self.translated and not self.lacking:
            self._switch_on()
            draft.advice += self.advice
            return
        if obstacle := self._obstacle():
            self._give_up(obstacle)
            return
        terms = self._terms()
        if terms and callable(consent) and not draft.options.dry_run:
            # Asked apart from the install's other terms, so that a no still gives the rest.
            if not consent(Proposal((), (), (f"{_OPTIONAL}\n{terms}",))):
                draft.choices.frame_generation = "off"
                self._switch_off()
                return
            terms = ""
        draft.later(self._complete, terms)
        # A repair that may not ask drops that task, and must not start half a set-up.
        if not (terms and draft.repairs and not consent) or draft.choices.frame_files:
            self._switch_on()
            draft.promise(self.lacking)
            draft.summary.append(_SUMMARY)

    def _obstacle(self) -> D4rError | None:
        if not self.translated and (missing := sources.missing_programs(self.package, self.translator)):
            cause, remedy = (
                f"Its translator needs {', '.join(missing)}.",
                "Install that, then repair the game.",
            )
        elif len(os.fsencode(self.folder)) > _LONGEST_PATH or re.search(";| #", str(self.folder)):
            cause, remedy = (
                f"d4r.ini cannot name {self.folder}.",
                "Set D4R_SUITE_HOME to a short, plain path.",
            )
        else:
            return None
        return D4rError(cause, id="framegen.unavailable", remedy=remedy)

    def _terms(self) -> str:
        terms = []
        if not self.draft.options.offline and (downloads := self.cache.missing(self.pins)):
            terms.append(describe_downloads(downloads.values()))
        if not self.translated:
            terms.append(
                f"The release's {self.translator.script} will run on a scratch copy, for a few minutes."
            )
        return "\n".join(terms)

    def _complete(self) -> None:
        draft = self.draft
        try:
            dlls = self.cache.fetch(self.pins, draft.options.offline, draft.progress)
            if not self.translated:
                sources.translate(
                    self.package, self.translator, dlls, self.family, self.folder, self.cache, draft.progress
                )
        except Cancelled:
            raise
        except D4rError as error:
            self._give_up(error)
        except OSError as error:
            self._give_up(
                D4rError(f"{error}.", id="program.failed", remedy="Put that right, then repair the game.")
            )
        else:
            for name in self.lacking:
                draft.want(name, self._put(name, dlls[self.places[name]]))
            draft.advice += self.advice

    def _switch_on(self) -> None:
        wishes: dict[str, Wish] = dict.fromkeys(self.places, Keep())
        wishes[NEXT] = self._put(NEXT, self.shim)
        if self.translator is sources.LINUX:
            model = config.get_value(self.draft.text(INI), "FrameGeneration.Model") or ""
            wishes[HOST_INI] = self._put(
                HOST_INI, from_bytes(_HOST_INI.format(lite=model.lower() == "lite").encode())
            )
        self.advice = _switch(self.draft, "dlssg", wishes, str(self.folder))

    def _switch_off(self) -> None:
        self.draft.values.pop(FG_BACKEND, None)
        _switch(self.draft, "off")

    def _give_up(self, error: D4rError) -> None:
        """The choice stays, so that the next install or repair tries again."""
        message = f"Frame generation could not be set up, and d4r upscales without it. {error.message}"
        failure = D4rError(message, id=error.id, remedy=error.remedy)
        draft = self.draft
        if draft.configures:
            raise failure
        # An install has still brought upscaling. A run that asked only for this has failed.
        if draft.options.frame_way and not draft.release:
            draft.unmet.append(failure)
        else:
            draft.warnings.append(str(failure))
        draft.summary[:] = [line for line in draft.summary if line != _SUMMARY]
        self._switch_off()

    def _put(self, name: str, content: Content) -> Put:
        return Put(content, Adopt.ALWAYS if name in self.strays else self.draft.adoption(name))
