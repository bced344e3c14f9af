"""The files by which anti-cheat systems are recognised. Finding none proves nothing."""

from collections.abc import Iterable

from d4r_base.errors import D4rError
from d4r_installer.games.model import Game, Marker

_SYSTEMS = {
    "Easy Anti-Cheat": (
        "EasyAntiCheat",
        "EasyAntiCheat_EOS",
        "EasyAntiCheat_Setup.exe",
        "EasyAntiCheat_EOS_Setup.exe",
        "EasyAntiCheat.dll",
        "EasyAntiCheat_x64.dll",
        "eac_server64.dll",
        "start_protected_game.exe",
    ),
    "BattlEye": ("BattlEye", "BEService.exe", "BEService_x64.exe", "BEClient.dll", "BEClient_x64.dll"),
    "EA anticheat": ("EAAntiCheat.Installer.exe",),
    "Anti-Cheat Expert": ("AntiCheatExpert", "AceAntibotClient"),
    "GameGuard": ("gameguard.des",),
    "XIGNCODE3": ("*.xem",),
    "PunkBuster": ("Punkbuster", "PnkBstrA.exe", "pbsvc.exe", "pbsv.dll"),
    "Ricochet": ("Randgrid.sys",),
    "EQU8": ("equ8_conf.json",),
    "BlackCipher": ("BlackCall.aes", "BlackCall64.aes", "BlackCat64.sys"),
    "NetEase anti-cheat": ("NeacSafe64.sys", "NeacSafe64_ex.sys", "NEP2.dll"),
    "Anybrain": ("anybrainSDK.dll",),
    "Cerebro": ("Cerebro.dll",),
    "TenProtect": ("TP3Helper.exe",),
    "HackShield": ("HSInst.dll",),
    "Fredaikis": ("FredaikisAntiCheat",),
}
_BY_NAME = {name.lower(): system for system, names in _SYSTEMS.items() for name in names}

MARKER_SUFFIXES = frozenset(name[name.rindex(".") :] for name in _BY_NAME if "." in name)


def system_of(name: str) -> str | None:
    """The anti-cheat system that a lower-case file or folder name belongs to."""
    return _BY_NAME.get(name) or _BY_NAME.get("*" + name[-4:])


def describe(markers: Iterable[Marker]) -> str:
    """Each system once, with the first marker that shows it."""
    first: dict[str, str] = {}
    for system, path in markers:
        first.setdefault(system, path)
    return ", ".join(f"{system} ({path})" for system, path in first.items())


def refuse_anti_cheat(game: Game) -> None:
    if game.anti_cheat:
        raise D4rError(
            f"{game.name} has anti-cheat: {describe(game.anti_cheat)}. With d4r installed the game may "
            "refuse to start, or your account may be banned, so nothing was changed. If you play with "
            "anti-cheat switched off and accept that risk, add --allow-anti-cheat."
        )
