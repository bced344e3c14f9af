"""The two INI files: the release's, merged with the player's, with the settings written in."""

import contextlib
from collections.abc import Iterable, Mapping

from d4r_base.errors import D4rError, UsageError
from d4r_installer.choices import Choices
from d4r_installer.desired.dlls import has_denoisers, no_denoisers
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.saved import read_favourites, saved_inis
from d4r_installer.frames import FG_BACKEND
from d4r_installer.games.known import fixes_for
from d4r_installer.transaction import Adopt, Keep, edit, hash_bytes, holds_edits
from d4r_runtime import config
from d4r_runtime.kinds import HOST_SYSTEM, INI, INIS, NGX_PATH, OPTISCALER_INI

_HIP_INSTALLER = "install-dependencies.py"


def renew(draft: Draft) -> None:
    """Bring d4r.ini up to the release, or back from damage."""
    have, release = draft.have, draft.release
    if release:
        # An unpacked release's files may hold edits, so they are no base for a merge.
        pristine = release.form != "unpacked" or release.source != have.root
        draft.choices.shipped = {ini: data for ini in INIS if pristine and (data := release.read(ini))}
    elif not draft.kind and draft.recorded:
        draft.choices.shipped = {INI: config.default_ini()}
    elif not draft.kind and have.ini() is None:
        return
    draft.inis[INI] = _merged(draft, INI) or config.default_ini(draft.dialect)
    if release and not have.managed:
        fixes = fixes_for(draft.game, draft.kind).settings.items()
        fixed = config.edit_settings(draft.inis[INI], draft.dialect, fixes, release.kind.tag, skip_unfit=True)
        draft.inis[INI] = fixed.data


def route(draft: Draft) -> None:
    """The same for OptiScaler.ini, with the keys that lead the game to d4r. An add-on edits the player's."""
    have, kind = draft.have, draft.kind
    if not have.ini_path(OPTISCALER_INI).is_relative_to(have.folder):
        return
    data = _merged(draft, OPTISCALER_INI)
    if data is None:
        if have.damaged(OPTISCALER_INI):
            message, remedy = "OptiScaler.ini is gone, with no copy.", "Name the release's zip."
            draft.cannot(D4rError(message, id="release.lost", remedy=remedy))
        return
    shipped = draft.choices.shipped.get(OPTISCALER_INI)
    routing = config.routing_faults(data, kind, draft.root, shipped) if kind and data != shipped else {}
    if kind and draft.release:
        routing |= config.moved_folders(data, kind, draft.root, shipped)
    draft.summary += [f"Set {key}={value} in OptiScaler.ini" for key, value in routing.items()]
    # A key that we wrote once is the player's to change, and goes back when no step asks for it any more.
    before, after = have.choices.optiscaler_keys, draft.choices.optiscaler_keys
    dropped = {key: config.get_value(shipped or b"", key) for key in before if key not in after}
    added = {key: value for key, value in after.items() if before.get(key) != value}
    draft.inis[OPTISCALER_INI] = config.set_values(data, dropped | routing | added)
    if kind and kind.layout_keys and HOST_SYSTEM == "windows":
        _spell_out_paths(draft, (NGX_PATH, *kind.layout_keys))


def add_favourites(draft: Draft) -> None:
    """A first install gets them, except where the player or a fix has set the key for this game."""
    if not draft.recorded or draft.have.managed or (draft.have.tracked and not draft.release):
        return
    favourites, shipped = read_favourites(), draft.choices.shipped
    written: dict[str, str | None] = {}
    way = favourites[INI].pop(FG_BACKEND, None)
    if way and draft.kind and draft.options.frame_generation:
        draft.choices.frame_generation = way
    if favourites[INI]:
        data, tag = draft.inis[INI], draft.kind.tag if draft.kind else None
        chosen = config.chosen_settings(data, draft.dialect, shipped.get(INI, b""))
        taken = {*chosen, *config.for_any_dialect(chosen, data, draft.dialect)}
        wanted = [(key, value) for key, value in favourites[INI].items() if key not in taken]
        draft.inis[INI], written, warnings = config.edit_settings(
            data, draft.dialect, _fitting(draft, wanted, skip_unfit=True), tag, skip_unfit=True
        )
        draft.warnings += warnings
    if favourites[OPTISCALER_INI] and (data := draft.inis.get(OPTISCALER_INI, b"")):
        now, released = config.Ini.parse(data), config.Ini.parse(shipped.get(OPTISCALER_INI, b""))
        unchosen = {
            key: value
            for key, value in favourites[OPTISCALER_INI].items()
            if now.get(key) in (released.get(key), "auto")
        }
        draft.inis[OPTISCALER_INI] = config.set_values(data, unchosen)
        written |= unchosen
    if written:
        draft.summary.append(f"Your favourites: {describe(written)}")


def set_options(draft: Draft) -> None:
    """Write what the player has asked for, in whichever way they did."""
    options, kind = draft.options, draft.kind
    if assignments := _fitting(draft, options.assignments(draft.dialect), skip_unfit=options.skip_unfit):
        shipped, tag = draft.choices.shipped.get(INI), kind.tag if kind else None
        draft.inis[INI], values, warnings = config.edit_settings(
            _editable(draft, INI), draft.dialect, assignments, tag, shipped, skip_unfit=options.skip_unfit
        )
        draft.values |= values
        draft.warnings += warnings
    if options.optiscaler:
        data = _editable(draft, OPTISCALER_INI)
        known = config.Ini.parse(data + b"\n" + draft.choices.shipped.get(OPTISCALER_INI, b""))
        values = {key.strip(): value and value.strip(" \t") for key, value in options.optiscaler.items()}
        draft.warnings += [" ".join(unlisted(key, known)) for key in values if known.get(key) is None]
        draft.inis[OPTISCALER_INI] = config.set_values(data, values)
        draft.values |= values
    if draft.values:
        draft.summary.append(f"Options: {describe(draft.values)}")
    # What the player sets is their edit, which an uninstall saves. A file that stays theirs just comes back.
    for ini, asked in ((INI, assignments), (OPTISCALER_INI, options.optiscaler)):
        current = draft.have.ini(ini)
        becomes_ours = draft.have.tracked or draft.release or (draft.recorded and current is None)
        if asked and becomes_ours and draft.inis[ini] != current:
            draft.edited.add(ini)


def finish(draft: Draft) -> None:
    """Turn the files' text into wishes. It is final only once the models are built."""
    have = draft.have
    for ini, data in draft.inis.items():
        name = draft.name(ini)
        # As the steps read it, so that the transaction notices an edit that was made since.
        current = have.ini(ini) if name.lower() == have.ini_name(ini).lower() else have.read(name)
        entry, shipped = have.entry(name), draft.choices.shipped.get(ini)
        brought = bool(draft.release and draft.release.find(ini))
        if data == current and name.lower() not in draft.taken_over and (entry or not brought):
            draft.want(name, Keep())
            continue
        adopt = draft.adoption(name)
        if not entry and adopt is Adopt.IF_EQUAL:
            adopt = Adopt.ALWAYS if current == shipped else Adopt.NEVER
        if entry:
            lost = current is None or have.wiped(ini)
            ours_again = lost or hash_bytes(data) == entry.digest
            edited = entry.edited or (not ours_again and holds_edits(have.receipt, name, current or b""))
        else:  # a file of the player's own is backed up whole, and comes back on an uninstall
            edited = adopt is Adopt.ALWAYS and current not in (None, shipped)
        draft.want(name, edit(data, current, edited=edited or ini in draft.edited, adopt=adopt))
        draft.choices.settings[ini] = config.differences(shipped or b"", data)


def players_version(draft: Draft, ini: str) -> bytes | None:
    """The game's file as UTF-8. A lost one is as we last wrote it, or else has the recorded settings."""
    have, choices = draft.have, draft.have.choices
    current, entry = have.ini(ini), have.entry(have.ini_name(ini))
    if current is None or have.wiped(ini):
        written = draft.folder.backup(entry.digest) if entry and entry.digest else None
        if written or ini not in choices.settings:
            return written
        return config.set_values(choices.shipped.get(ini, b""), choices.settings[ini])
    current = config.as_utf8(current)
    if have.managed and have.by_hand:
        # Unpacking has replaced the player's file with the release's, unless they declined that.
        return config.set_values(current, _overwritten(draft, ini, current))
    return current


def describe(values: Mapping[str, str | None]) -> str:
    """Settings in a player's words."""
    return ", ".join(
        f"{key} is unset" if value is None else f"{key} = {value}" for key, value in values.items()
    )


def unlisted(key: str, ini: config.Ini) -> tuple[str, str]:
    """The cause and the next step for a key that OptiScaler.ini does not have."""
    guess = config.closest(key, ini.values())
    return (
        f"OptiScaler.ini does not list {key}.",
        f"Did you mean {guess}?" if guess else "Check its spelling.",
    )


def _spell_out_paths(draft: Draft, keys: Iterable[str]) -> None:
    """Some builds of OptiScaler take no relative path. The installer of such a release writes full ones."""
    script = draft.release.read(_HIP_INSTALLER) if draft.release else draft.have.read(_HIP_INSTALLER)
    if b"NvngxFeaturePath" not in (script or b""):
        return
    for key in keys:
        if written := config.get_value(draft.inis[OPTISCALER_INI], key):
            with contextlib.suppress(UsageError):  # no INI file can hold a folder such as "Game #2"
                draft.inis[OPTISCALER_INI] = config.set_values(
                    draft.inis[OPTISCALER_INI], {key: str(draft.root / written)}
                )


def _fitting(
    draft: Draft, assignments: Iterable[config.Assignment], *, skip_unfit: bool
) -> list[config.Assignment]:
    """Refuse a valid setting that this release or this GPU cannot take, or name it and pass over it."""
    fitting = []
    for name, value in assignments:
        refusal = _unfit(draft, config.fold(name.strip()), value.strip()) if value else None
        if not refusal:
            fitting.append((name, value))
        elif config.fold(value or "") in ("off", "false"):
            continue  # what a release lacks is off already
        elif skip_unfit:
            draft.warnings.append(f"Passed over {name}: {refusal}")
        else:
            raise refusal
    return fitting


def _unfit(draft: Draft, key: str, value: str) -> UsageError | None:
    kind = draft.kind
    if key.startswith("rayreconstruction.") and not has_denoisers(draft):
        return no_denoisers()
    if (
        key == "dlss.model"
        and kind
        and kind.crashing_models
        and (target := draft.target or draft.have.target)
    ):
        model = config.find_option(kind.dialect, key).read(value)
        if model and model == kind.crashing_models.get(target.family):
            message = f"Model {model} crashes the {kind.title} package on {target.family} GPUs."
            return UsageError(message, id="setting.unfit-gpu", remedy="Use K or E.")
    return None


def _editable(draft: Draft, ini: str) -> bytes:
    have = draft.have
    if not have.ini_path(ini).is_relative_to(have.folder):
        message = f"{have.ini_path(ini)} is outside the game, so a change could not be undone."
        raise D4rError(message, id="ini.outside", remedy="Edit it by hand.")
    data = draft.inis.get(ini) or _readable(draft, ini)
    if data is None:
        raise have.no_ini(ini)
    return data


def _readable(draft: Draft, ini: str) -> bytes | None:
    """The player's version, or else the release's. The summary says what becomes of the game's file."""
    have, name = draft.have, draft.have.ini_name(ini)
    current, data = have.ini(ini), players_version(draft, ini)
    if current is not None and not have.wiped(ini):
        draft.summary += [f"Converted {name} to UTF-8"] if config.encoding_fault(current) else []
        return data
    if not data and not draft.release:
        data = have.choices.shipped.get(ini) or (draft.source.read(ini) if draft.source else None)
    draft.summary += [f"Restored {name}"] if data else []
    return data or None


def _merged(draft: Draft, ini: str) -> bytes | None:
    """The player's version, from the game or from their last uninstall, brought up to the new release."""
    have, new = draft.have, draft.choices.shipped.get(ini)
    theirs, earlier = _readable(draft, ini), have.choices
    if theirs is None and draft.recorded and not have.tracked and new:
        earlier, saved = saved_inis(draft.game)
        if theirs := saved.get(ini):
            draft.summary.append(f"Your {ini.rpartition('/')[2]} from the last uninstall is merged in")
            draft.edited.add(ini)
    if theirs is None or new is None:
        return theirs or new
    if ini == INI and (earlier.kind or INI in earlier.shipped) and earlier.dialect != draft.dialect:
        return _translated(draft, theirs, earlier, new)
    return config.merge(earlier.shipped.get(ini), theirs, new)


def _overwritten(draft: Draft, ini: str, unpacked: bytes) -> dict[str, str | None]:
    """The recorded settings that are back at the value with which they were released."""
    choices = draft.have.choices
    if ini not in choices.shipped:
        return {}
    released, now = config.Ini.parse(choices.shipped[ini]), config.Ini.parse(unpacked)
    return {
        key: value
        for key, value in choices.settings.get(ini, {}).items()
        if now.get(key) == released.get(key)
    }


def _translated(draft: Draft, theirs: bytes, earlier: Choices, new: bytes) -> bytes:
    """Another kind of package has another d4r.ini. It gets the chosen values that it understands."""
    chosen = config.chosen_settings(theirs, earlier.dialect, earlier.shipped.get(INI, b""))
    chosen = {key: value for key, value in chosen.items() if key not in earlier.frame_keys.get(INI, {})}
    values = config.for_any_dialect(chosen, theirs, earlier.dialect).items()
    data, _, warnings = config.edit_settings(new, draft.dialect, values, draft.choices.kind, skip_unfit=True)
    draft.warnings += warnings
    return data
