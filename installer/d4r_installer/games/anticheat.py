"""The signs by which anti-cheat systems are recognised. Finding none proves nothing."""

import re
from collections.abc import Iterable

from d4r_installer.games.game import Marker

UNNAMED = "an unnamed anti-cheat"
VAC = "Valve Anti-Cheat"
# Valve's own games, for when Steam's cache of app data is missing or unreadable.
VAC_APPS = frozenset({"240", "440", "550", "570", "730", "4000", "1422450"})

MARKER_SUFFIXES = frozenset({".aes", ".des", ".dll", ".exe", ".json", ".sys", ".xem"})

# Each system's files and folders, as patterns over a lower-case name. The first that matches counts.
_SYSTEMS = {
    "Easy Anti-Cheat": r"easyanticheat.*|eac_server(64)?\.dll|start_protected_game\.exe|.+_eac(_eos)?\.exe",
    "BattlEye": r"battleye|be(service|client|daisy)\w*\.(exe|dll|sys)|.+_be\.exe",
    "EA anticheat": r"eaanticheat.*",
    "HoYoverse anti-cheat": r"(hoyokprotect|mhyprot\w*)\.sys|mhypbase\.dll",
    "Anti-Cheat Expert": r"anticheatexpert|aceantibotclient|ace-(base|game|core|setup)\w*\.(sys|dll|exe)",
    "GameGuard": r"gameguard(\.des)?|gamemon\w*\.des",
    "XIGNCODE3": r".+\.xem|xigncode3?|xhunter\d\.sys",
    "PunkBuster": r"punkbuster|(pnkbstr[ab]|pbsvc)\.exe|pb(sv|cl)\.dll",
    "Ricochet": r"randgrid\.sys",
    "EQU8": r"equ8_conf\.json",
    "BlackCipher": r"blackcipher(64)?(\.aes)?|blackcall(64)?\.aes|blackcat(64)?\.sys",
    "NetEase anti-cheat": r"neac(safe|client|interface)\w*\.(sys|exe|dll)|nep2\.dll",
    "Anybrain": r"anybrainsdk\.dll",
    "Cerebro": r"cerebro\.dll",
    "TenProtect": r"tp3helper\.exe|tessafe\.sys",
    "HackShield": r"hsinst\.dll",
    "Fredaikis": r"fredaikisanticheat",
    # These lie outside the game, or inside its program, so the game's own exe is the sign.
    "Vanguard": r"vgk\.sys|(valorant(-win64-shipping)?|league of legends)\.exe",
    VAC: r"(cs2|dota2|tf_win64)\.exe",
    UNNAMED: r"anti[-_ ]?cheat|.*anti[-_ ]?cheat.*\.(exe|dll|sys)",
}
_ANY = re.compile("|".join(_SYSTEMS.values()))


def system_of(name: str) -> str | None:
    """The anti-cheat system that a lower-case file or folder name belongs to."""
    if not _ANY.fullmatch(name):
        return None
    return next(system for system, pattern in _SYSTEMS.items() if re.fullmatch(pattern, name))


def describe(markers: Iterable[Marker]) -> str:
    """Each system once, with the first marker that shows it."""
    first: dict[str, str] = {}
    for system, path in markers:
        first.setdefault(system, path)
    return ", ".join(f"{system} ({path})" for system, path in first.items())
