"""What is known about particular games: the real exe, what d4r needs there, and where it fails.

The fixes and failures are those that upstream and its players report. None was tried by this project.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from d4r_installer.games.game import STEAM, Game, squash
from d4r_runtime.kinds import Kind


@dataclass(frozen=True, slots=True)
class Fixes:
    """What one game needs besides the usual install."""

    proxy: str | None = None
    optiscaler: Mapping[str, str] = field(default_factory=dict)  # `Section.Key` in OptiScaler.ini
    settings: Mapping[str, str] = field(default_factory=dict)  # `Section.Key` in d4r.ini
    renames: Mapping[str, str] = field(default_factory=dict)  # the game's own files, beside the exe
    variables: Mapping[str, str] = field(default_factory=dict)  # for the launch options
    overrides: tuple[str, ...] = ()  # DLLs that Wine must take from the game's folder
    overrides_until: tuple[int, int] | None = None  # the last GE-Proton that needs them
    advice: tuple[str, ...] = ()
    frames: str | None = None  # what frame generation does wrong in it
    failure: str | None = None

    def lines(self) -> list[str]:
        """The changes to the game's folder, for a plan."""
        return [
            *([f"load OptiScaler as {self.proxy}"] if self.proxy else []),
            *(f"set {key}={value} in OptiScaler.ini" for key, value in self.optiscaler.items()),
            *(f"set {key}={value} in d4r.ini" for key, value in self.settings.items()),
            *(f"rename {old} to {new}" for old, new in self.renames.items()),
        ]


@dataclass(frozen=True, slots=True)
class Known:
    """A row of the table."""

    title: str
    steam_id: int | None
    exe: str | None = None  # how the real exe's path ends
    fixes: Fixes = field(default_factory=Fixes)


def _advice(text: str) -> Fixes:
    return Fixes(advice=(text,))


def _fails(how: str) -> Fixes:
    return Fixes(failure=f"Players report that d4r does not work in this game: {how}.")


_USE_DLSS = _advice("Choose DLSS in the game: its FSR and XeSS settings give a blank image.")
_TURN_OFF = "Turn {} off in the game: d4r is reported to work here only that way."
_HDR = _advice("Model K shows artifacts with HDR in this game.")
_FRAMES = "Players report that frame generation {} in this game."
_VULKAN = {"Upscalers.VulkanUpscaler": "dlss"}

KNOWN = (
    Known(
        "Alan Wake 2",
        None,
        "AlanWake2.exe",
        Fixes(
            optiscaler={"InitFlags.AutoExposure": "true"},
            advice=(_TURN_OFF.format("Ray Reconstruction"),),
        ),
    ),
    Known(
        "Assassin's Creed Shadows",
        3159330,
        "ACShadows.exe",
        Fixes(
            variables={"PROTON_ENABLE_NVAPI": "1"},
            overrides=("dxgi", "d3d12", "d3d12core"),
            advice=(
                "Start the game through Steam. Only model M is known to work, without Ray Reconstruction.",
            ),
        ),
    ),
    Known("Avowed", 2457220, "Avowed-Win64-Shipping.exe"),
    Known("Baldur's Gate 3", 1086940, "bin/bg3.exe"),
    Known("Black Myth: Wukong", 2358720, "b1-Win64-Shipping.exe"),
    Known("Clair Obscur: Expedition 33", 1903340, "SandFall-Win64-Shipping.exe"),
    Known(
        "Control",
        870780,
        "Control_DX12.exe",
        _advice(_TURN_OFF.format("ray tracing and Ray Reconstruction")),
    ),
    Known(
        "Cyberpunk 2077",
        1091500,
        "bin/x64/Cyberpunk2077.exe",
        Fixes(
            overrides=("icuuc", "icuin"), overrides_until=(11, 3), frames=_FRAMES.format("damages the HUD")
        ),
    ),
    Known("Crimson Desert", None, fixes=_advice("Players report a crash with d4r on an RX 9060 XT.")),
    Known("DOOM Eternal", 782330, fixes=_fails("DLSS is not offered")),
    Known("DOOM: The Dark Ages", 3017860, fixes=_fails("it rejects the GPU")),
    Known("Dragon's Dogma 2", 2054970, "DD2.exe"),
    Known("Dying Light 2", 534380, "DyingLightGame_x64_rwdi.exe"),
    Known("Dying Light: The Beast", 3008130, "DyingLightGame_TheBeast_x64_rwdi.exe", _USE_DLSS),
    Known(
        "Enshrouded",
        1203620,
        "enshrouded.exe",
        Fixes(
            proxy="dbghelp.dll",
            optiscaler={
                **_VULKAN,
                "Spoofing.Vulkan": "true",
                "Spoofing.VulkanExtensionSpoofing": "false",
                "Spoofing.Dxgi": "false",
                "InitFlags.AutoExposure": "true",
            },
            advice=(
                "This Vulkan game needs the engine models.",
                "If its graphics fail to start, add DISABLE_LSFGVK=1 to the launch options.",
            ),
        ),
    ),
    Known("Final Fantasy VII Rebirth", 2909400, "ff7rebirth_.exe"),
    Known("Final Fantasy XIV", 39210, "ffxiv_dx11.exe", _advice("This is an online game: mods risk a ban.")),
    Known("Forza Horizon 5", 1551360, fixes=_fails("it crashes")),
    Known("Ghost of Tsushima", 2215430, "GhostOfTsushima.exe", _USE_DLSS),
    Known("Ghostrunner 2", 2144740, fixes=_advice("Choose FSR in the game: its XeSS setting fails.")),
    Known("God of War Ragnarök", 2322010, "GoWR.exe"),
    Known("Half-Life 2 RTX", 2477290, fixes=_fails("it cannot create its graphics device")),
    Known("Helldivers 2", 553850, fixes=_fails("it crashes")),
    Known("Hitman: World of Assassination", 1659040, "Retail/HITMAN3.exe"),
    Known("Hogwarts Legacy", 990080, "Binaries/Win64/HogwartsLegacy.exe"),
    Known("Horizon Forbidden West", 2420110, "HorizonForbiddenWest.exe"),
    Known(
        "Horizon Zero Dawn Remastered", 2561580, "HorizonZeroDawnRemastered.exe", Fixes(proxy="version.dll")
    ),
    Known(
        "Indiana Jones and the Great Circle",
        2677660,
        "TheGreatCircle.exe",
        Fixes(
            proxy="winmm.dll",
            optiscaler=_VULKAN,
            settings={"Engine.Enabled": "true", "Engine.ExperimentalVkHip": "true"},
        ),
    ),
    Known("Kingdom Come: Deliverance II", 1771300, "Win64MasterMasterSteamPGO/KingdomCome.exe"),
    Known("Lies of P", 1627720, "LOP-Win64-Shipping.exe"),
    Known(
        "Marvel's Spider-Man 2",
        2651280,
        "Spider-Man2.exe",
        _advice("Choose DLSS in the game: its FSR setting smears."),
    ),
    Known("Marvel's Spider-Man: Miles Morales", 1817190, fixes=_HDR),
    Known("Monster Hunter Wilds", 2246340, "MonsterHunterWilds.exe"),
    Known("Mortal Shell II", None, fixes=_advice("Players report that Ray Reconstruction never starts.")),
    Known("No Man's Sky", 275850, "Binaries/NMS.exe", Fixes(proxy="dbghelp.dll")),
    Known("Overwatch", 2357570, fixes=_fails("DLSS is not offered")),
    Known("Portal with RTX", 2012840, fixes=_fails("it cannot create its graphics device")),
    Known(
        "Ratchet & Clank: Rift Apart", 1895880, "RiftApart.exe", Fixes(optiscaler={"Spoofing.Dxgi": "false"})
    ),
    Known("Ready or Not", 1144200, fixes=_HDR),
    Known("Resident Evil Requiem", 3764200, "re9.exe", Fixes(frames=_FRAMES.format("leaves trails"))),
    Known("S.T.A.L.K.E.R. 2", 1643320, "Stalker2-Win64-Shipping.exe"),
    Known("Satisfactory", 526870, "FactoryGameSteam-Win64-Shipping.exe"),
    Known("Silent Hill 2", 2124490, "SHProto-Win64-Shipping.exe"),
    Known("Sons of the Forest", 1326470, "SonsOfTheForest.exe", _fails("it freezes")),
    Known("Stellar Blade", 3489700, "SB-Win64-Shipping.exe"),
    Known(
        "Subnautica 2",
        1962700,
        fixes=Fixes(
            advice=("Model K shows artifacts at Quality.",), frames=_FRAMES.format("damages the HUD")
        ),
    ),
    Known(
        "The Last of Us Part I",
        1888930,
        "tlou-i.exe",
        Fixes(
            renames={"sl.common.dll": "sl.common.dll.bak"},
            advice=("Choose FSR 3.1 in the game: with that file renamed, d4r works through it.",),
        ),
    ),
    Known("The Witcher 3", 292030, "bin/x64_dx12/witcher3.exe"),
    Known("Warhammer 40,000: Darktide", 1361210, "binaries/Darktide.exe"),
)


def known_by_exe(path: str) -> Known | None:
    """The game whose real exe has this path, written with forward slashes."""
    path = f"/{path.lower()}"
    return next((game for game in KNOWN if game.exe and path.endswith(f"/{game.exe.lower()}")), None)


def known_game(game: Game) -> Known | None:
    """By Steam's id, else by the exe, else by the title, so that any store's copy is recognised."""
    steam_id = game.id if game.launcher == STEAM else ""
    title = squash(game.name)
    return (
        next((known for known in KNOWN if str(known.steam_id) == steam_id), None)
        or known_by_exe(game.exe.as_posix() if game.exe else "")
        or next((known for known in KNOWN if squash(known.title) == title), None)
    )


def fixes_for(game: Game, kind: Kind | None = None) -> Fixes:
    """What the table says about this game, less what a package of this kind has no use for."""
    known = known_game(game)
    fixes = known.fixes if known else Fixes()
    if kind and kind.dialect != "shim":
        fixes = replace(fixes, settings={})  # the table's d4r.ini keys exist only in the shim's dialect
    if kind and kind.addon:
        fixes = replace(fixes, proxy=None)  # the proxy is the player's own OptiScaler
    return fixes
