"""What each way of generating frames writes into the two INI files, and how that is taken back."""

import os

from d4r_installer.desired.draft import Draft
from d4r_installer.frames import FG_BACKEND, KERNEL_CACHE, rerouted, routes_to_host
from d4r_installer.games.known import fixes_for
from d4r_installer.games.survey import is_ours
from d4r_runtime import config
from d4r_runtime.kinds import INI, INIS, OPTISCALER_INI

Keys = dict[str, str | None]

_INPUT = "FrameGen.FGInput"
_INPUTS = ("dlssg", "fsrfg", "fsrfg30", "upscaler")
_AT_REST: Keys = {FG_BACKEND: "off", "FrameGen.Enabled": "false", _INPUT: "nofg", "FrameGen.FGOutput": "nofg"}
_USUAL = {"FrameGeneration.Exact": "false", "FrameGeneration.Model": "auto"}
_SPOOFING: Keys = {"Spoofing.Dxgi": "true", "Spoofing.SpoofHAGS": "true"}
_NO_FAKE_NVAPI: Keys = {
    "fakenvapi.UseFakenvapi": "false",
    "fakenvapi.LowLatencyOutput": "auto",
    "fakenvapi.ForceXeLL": "false",
}
_DLSSG: dict[str, Keys] = {
    "linux": {
        "FrameGen.Enabled": "true",
        _INPUT: "upscaler",
        "FrameGen.FGOutput": "dlssg",
        **_SPOOFING,
        **_NO_FAKE_NVAPI,
    },
    "windows": {
        "FrameGen.Enabled": "true",
        _INPUT: "Upscaler",
        "FrameGen.FGOutput": "DLSSG",
        "FrameGen.FGNvngxReplacement": "None",
        **_SPOOFING,
        "Spoofing.StreamlineSpoofing": "false",
        "fakenvapi.UseFakenvapi": "true",
        "fakenvapi.LowLatencyOutput": "4",
        "fakenvapi.ForceReflex": "2",
    },
}
_HOW_TO_USE = "Choose DLSS in the game, and frame generation in OptiScaler's menu (Insert)."


def adopt(draft: Draft, way: str) -> None:
    """Take over keys that someone else wrote. The release stands in for what they replaced."""
    for ini, keys in _keys(draft, way, "").items():
        shipped = draft.have.choices.shipped.get(ini) or draft.choices.shipped.get(ini)
        if shipped and draft.have.choices.origin.get("form", "") != "unpacked":
            earlier = {key: config.get_value(shipped, key) for key in keys}
        else:
            earlier = {key: config.get_value(draft.text(ini), key) for key in keys}
            earlier |= {key: _AT_REST.get(key) for key in keys if key in (*_AT_REST, KERNEL_CACHE)}
        draft.choices.frame_keys[ini] = earlier


def write(draft: Draft, way: str, kernels: str) -> list[str]:
    """Plan a way's keys, and return the advice for a way that is new to the game.

    Once it is set up its keys are the player's to change, but for the route and the kernels' folder.
    """
    have, wanted = draft.have, _keys(draft, way, kernels)
    routed = routes_to_host(have.ini(OPTISCALER_INI) or b"")
    fresh = bool(draft.options.frame_way) or not (routed if way == "dlssg" else have.choices.frame_keys)
    advice = []
    if fresh and way != "off":
        if way == "dlssg" and _has_its_own(draft):
            at_rest = {key: _AT_REST[key] for key in wanted[OPTISCALER_INI] if key in _AT_REST}
            wanted[OPTISCALER_INI] |= at_rest
            advice.append("Turn DLSS frame generation on in the game's own settings.")
        else:
            advice.append(_HOW_TO_USE)
        advice += filter(None, [fixes_for(draft.game).frames])
    for ini in INIS:
        data, keys = draft.text(ini), wanted.get(ini, {})
        earlier = _earlier(draft, ini)
        changes = {key: value for key, value in earlier.items() if key not in keys}
        changes |= {key: value for key, value in keys.items() if fresh or key == KERNEL_CACHE}
        if ini == OPTISCALER_INI and draft.kind:
            changes |= rerouted(data, draft.kind, to_host=way == "dlssg")
        if keys:
            draft.choices.frame_keys[ini] = {
                key: earlier.get(key, config.get_value(data, key)) for key in keys
            }
        else:
            draft.choices.frame_keys.pop(ini, None)
        given = set(map(config.fold, draft.values.keys() - {FG_BACKEND}))
        changes = {key: value for key, value in changes.items() if config.fold(key) not in given}
        if changes and data:
            draft.inis[ini] = _without_emptied(config.set_values(data, changes), changes, draft, ini)
    return advice


def _keys(draft: Draft, way: str, kernels: str) -> dict[str, Keys]:
    if way == "off" or not draft.kind:
        return {}
    optiscaler = draft.text(OPTISCALER_INI)
    if way == "dlssg":
        # A game's own fix knows better whether it may be told of an NVIDIA card.
        keys = {
            key: value
            for key, value in _DLSSG[draft.kind.system].items()
            if key not in draft.choices.optiscaler_keys
        }
        return {INI: {FG_BACKEND: way, KERNEL_CACHE: kernels, **_filled_in(draft)}, OPTISCALER_INI: keys}
    chosen = (config.get_value(optiscaler, _INPUT) or "").lower()
    keys = {
        "FrameGen.Enabled": "true",
        _INPUT: chosen if chosen in _INPUTS else "upscaler",
        "FrameGen.FGOutput": way,
    }
    if draft.kind.system == "linux" and config.get_value(optiscaler, "fakenvapi.UseFakenvapi") is not None:
        keys |= _NO_FAKE_NVAPI
    return {OPTISCALER_INI: keys}


def _filled_in(draft: Draft) -> Keys:
    """The options that an earlier release's file lacks. They are ours only if we had to add them."""
    ours, now = draft.choices.frame_keys.get(INI, {}), config.Ini.parse(draft.text(INI))
    return {key: now.get(key) or usual for key, usual in _USUAL.items() if key in ours or not now.get(key)}


def _earlier(draft: Draft, ini: str) -> Keys:
    """What each key that we hold goes back to. One that was as released follows the release."""
    old, new = draft.have.choices.shipped.get(ini), draft.choices.shipped.get(ini)
    earlier = dict(draft.choices.frame_keys.get(ini, {}))
    for key, value in earlier.items():
        if old and new and value == config.get_value(old, key):
            earlier[key] = config.get_value(new, key)
    return earlier


def _without_emptied(data: bytes, changes: Keys, draft: Draft, ini: str) -> bytes:
    """Drop a section that only our keys had brought, with the blank line before it."""
    parsed, shipped = config.Ini.parse(data), config.Ini.parse(draft.choices.shipped.get(ini, b""))
    emptied = {config.fold(key.partition(".")[0]) for key, value in changes.items() if value is None}
    emptied -= {config.fold(line.section or "") for line in shipped.lines}
    emptied -= {
        config.fold(line.section or "") for line in parsed.lines if line.role not in ("section", "blank")
    }
    texts: list[str] = []
    for line in parsed.lines:
        if line.role != "section" or config.fold(line.section or "") not in emptied:
            texts.append(line.text)
        elif texts and not texts[-1].strip():
            texts.pop()
    return parsed.assemble(texts)


def _has_its_own(draft: Draft) -> bool:
    """Whether the game ships Streamline's frame generation, which OptiScaler leaves to it on Linux."""
    if not draft.kind or draft.kind.system != "linux":
        return False
    for _, folders, files in os.walk(draft.game.root):
        folders[:] = [name for name in folders if not (is_ours(name.lower()) or "optiscaler" in name.lower())]
        if "sl.dlss_g.dll" in map(str.lower, files):
            return True
    return False
