"""Frame generation: DLSS's own, through a release's host library, or one of OptiScaler's generators.

With DLSS's, OptiScaler is routed to the host, which passes all upscaling on to a copy of the shim. So the
route, the host and a fresh copy are always planned together.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.desired import frame_keys
from d4r_installer.desired.draft import Draft, Proposal
from d4r_installer.frames import BACKEND, HOST_INI, LOGS, NEXT, SHIM, WAYS, Frames, way_in
from d4r_installer.sources import frame_generation as sources
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import Pin, describe_downloads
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
_LONGEST_PATH = 259


def place(draft: Draft) -> None:
    """Make the game match its choice. Whatever keeps that from working leaves plain upscaling."""
    have, asked = draft.have, draft.options.frame_way
    if not (draft.kind and draft.choices.kind):
        if asked:
            _refuse(draft, "install.none", "d4r-suite has put no release here.", "Install one first.")
        return
    frames = _frames(draft)
    if asked and (obstacle := frames.obstacle(asked)):
        _refuse(draft, "framegen.unavailable", obstacle, frames.alternatives())
        asked = None
    found = way_in(frame_keys.text(draft, INI), frame_keys.text(draft, OPTISCALER_INI))
    # OptiScaler's own generators are the player's business until they choose here.
    if found and not have.choices.frame_keys and (asked or found == "dlssg"):
        # Keys that come back from the last uninstall set nothing up under --no-fg.
        in_use = draft.options.frame_generation or have.frame_way == found
        draft.choices.frame_generation = found if in_use else "off"
        frame_keys.adopt(draft, found)
    way = draft.choices.frame_generation = (
        asked or draft.choices.frame_generation or _ask(draft, frames, found)
    )
    if way is None:
        return
    if asked:
        draft.values[BACKEND] = asked
    if obstacle := frames.obstacle(way):
        draft.warnings.append(f"Frame generation is off for now. {obstacle} {frames.alternatives()}")
        _switch(draft, "off")
    elif way == "dlssg":
        _set_up(draft, frames)
    else:
        _switch(draft, way)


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


def _frames(draft: Draft) -> Frames:
    return Frames(
        draft.kind or draft.have.kind,
        draft.target,
        frame_keys.text(draft, OPTISCALER_INI),
        lambda name: _content(draft, name) is not None,
    )


def _content(draft: Draft, name: str) -> Content | None:
    """A file as the game will hold it. A damaged one counts as absent."""
    match draft.wish(name):
        case Put(content=content):
            return content
        case Restore() | Remove():
            return None
    path, digest = draft.have.file(name), draft.have.digest(name)
    return (
        from_file(path, digest) if path and digest and draft.have.expected(name) in (None, digest) else None
    )


def _refuse(draft: Draft, id: str, cause: str, remedy: str) -> None:
    error = D4rError(f"{draft.game.name} cannot have that frame generation. {cause}", id=id, remedy=remedy)
    if not (draft.options.all or draft.options.skip_unfit):
        raise error
    draft.warnings.append(str(error))


def _ask(draft: Draft, frames: Frames, found: str | None) -> str | None:
    """Only an install of one game asks, of a release that is made for it, and until it has an answer."""
    options, choose, ways = draft.options, draft.player.choose, frames.possible()
    if found or draft.repairs or options.all or options.dry_run or not options.frame_generation:
        return None
    if not (choose and frames.translator) or ways == ["off"]:
        return None
    return ways[choose("Which frame generation do you want?", [WAYS[way] for way in ways])]


def _switch(draft: Draft, way: str, files: Mapping[str, Wish] | None = None, kernels: str = "") -> None:
    """Plan one way's files and keys, and take back whatever another way had."""
    have, choices, files = draft.have, draft.choices, files or {}
    for name in {*choices.frame_files, *have.choices.frame_files} - files.keys():
        draft.want(name, Restore(discard=True) if have.entry(name) else Keep())
        draft.promised.pop(name, None)
    choices.frame_files, choices.frame_kernels = sorted(files), kernels
    leftovers(draft)
    for name, wish in files.items():
        draft.want(name, wish)
    frame_keys.write(draft, way, kernels)


def _strays(draft: Draft) -> list[str]:
    """The files of a set-up that no receipt lists."""
    have = draft.have
    frames = have.frames
    names = [*LOGS, *(frames.placed() if frames and frames.routed else ())]
    return [name for name in names if have.digest(name) and not have.entry(name)]


def _set_up(draft: Draft, frames: Frames) -> None:
    have, options, translator, family = draft.have, draft.options, frames.translator, frames.family
    shim = _content(draft, SHIM)
    assert translator and family and shim  # noqa: PT018 (there is no obstacle)
    names = [*draft.release.files] if draft.release else have.tracked
    names = [name for name in names if name.startswith(sources.INPUTS)]
    files = {name: content for name in names if (content := _content(draft, name))}
    package = Release(frames.kind, have.folder, "unpacked", files)
    pins = sources.pins_for(package)
    places = {f"{frames.streamline}/{name}": name for name in pins if name != FULL_MODEL}
    places |= {path: name for name, path in translator.dlls.items()}
    entry = draft.game.entry
    folder = sources.kernel_folder(package, family, entry.starter.settings if entry else None)
    cache = Cache(options.cache_root, filter(None, map(have.file, places)))

    translated = sources.is_translated(folder, family, [pins[name].sha256 for name in translator.dlls])
    lacking = {name: pins[key] for name, key in places.items() if not _holds(draft, name, pins[key])}
    terms = []
    if (lacking or not translated) and (downloads := cache.missing(pins)) and not options.offline:
        terms.append(describe_downloads(downloads.values()))
    if not translated:
        if obstacle := _translation_obstacle(package, translator, folder):
            _give_up(draft, D4rError(obstacle[0], id="framegen.unavailable", remedy=obstacle[1]))
            return
        terms.append(f"The release's {translator.script} will run on a scratch copy, for a few minutes.")
    if not _agreed(draft, terms):
        draft.choices.frame_generation = "off"
        draft.values.pop(BACKEND, None)
        _switch(draft, "off")
        return

    strays = _strays(draft)

    def put(name: str, content: Content) -> Put:
        return Put(content, Adopt.ALWAYS if name in strays else draft.adoption(name))

    def complete() -> None:
        try:
            dlls = cache.fetch(pins, options.offline, draft.progress)
            if not translated:
                sources.translate(package, translator, dlls, family, folder, cache, draft.progress)
        except Cancelled:
            raise
        except D4rError as error:
            _give_up(draft, error)
            return
        for name in lacking:
            draft.want(name, put(name, dlls[places[name]]))

    wishes: dict[str, Wish] = {**dict.fromkeys(places, Keep()), NEXT: put(NEXT, shim)}
    if translator is sources.LINUX:
        lite = (
            config.get_value(frame_keys.text(draft, INI), "FrameGeneration.Model") or ""
        ).lower() == "lite"
        wishes[HOST_INI] = put(HOST_INI, from_bytes(_HOST_INI.format(lite=lite).encode()))
    _switch(draft, "dlssg", wishes, str(folder))
    if lacking or not translated:
        draft.promise(lacking)
        draft.summary.append("Frame generation: DLSS")
        draft.later(complete, "" if _asks_apart(draft) else "\n".join(terms))


def _holds(draft: Draft, name: str, pin: Pin) -> bool:
    return bool(draft.have.entry(name)) and draft.have.expected(name) == draft.have.digest(name) == pin.sha256


def _translation_obstacle(
    package: Release, translator: sources.Translator, folder: Path
) -> tuple[str, str] | None:
    """A cause and a next step."""
    if missing := sources.missing_programs(package, translator):
        return f"Its translator needs {', '.join(missing)}.", "Install that, then repair the game."
    if len(os.fsencode(folder)) > _LONGEST_PATH or ";" in str(folder) or " #" in str(folder):
        return f"d4r.ini cannot name {folder}.", "Set D4R_SUITE_HOME to a short, plain path."
    return None


def _asks_apart(draft: Draft) -> bool:
    """A player who can be asked may decline frame generation, and still get the rest."""
    return callable(draft.player.consent) and not draft.options.dry_run


def _agreed(draft: Draft, terms: list[str]) -> bool:
    consent = draft.player.consent
    if not (terms and callable(consent) and _asks_apart(draft)):
        return True
    preface = "DLSS frame generation needs the following. If you say no, d4r upscales without it."
    return consent(Proposal((), (), ("\n".join([preface, *terms]),)))


def _give_up(draft: Draft, error: D4rError) -> None:
    """The choice stays, so that the next install or repair tries again."""
    failure = D4rError(
        f"Frame generation could not be set up, and d4r upscales without it. {error.message}",
        id=error.id,
        remedy=error.remedy,
    )
    if draft.configures:
        raise failure
    draft.warnings.append(str(failure))
    draft.values.pop(BACKEND, None)
    _switch(draft, "off")
