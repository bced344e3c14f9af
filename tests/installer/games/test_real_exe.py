"""Trees shaped like real games. Names and folders are the games'; sizes and imports are made up."""

import os
from pathlib import Path

import pytest

from d4r_base.errors import D4rError
from d4r_installer.games import known
from d4r_installer.games.locate import locate
from support.errors import refused
from support.pe import pe_file, unreal_stub
from support.trees import write_tree

D3D12, D3D11, VULKAN = (pe_file(imports=[name]) for name in ("d3d12.dll", "d3d11.dll", "vulkan-1.dll"))
PLAIN = pe_file(imports=["kernel32.dll"])
CLUTTER = {
    "_CommonRedist/vcredist/VC_redist.x64.exe": PLAIN,
    "_CommonRedist/DirectX/DXSETUP.exe": PLAIN,
    "crs-handler.exe": PLAIN,
    "unins000.exe": pe_file(bits=32),
}


def unreal(exe, stub=None):
    engine = {
        "Engine/Binaries/Win64/CrashReportClient.exe": D3D11,
        "Engine/Binaries/Win64/EpicWebHelper.exe": D3D12,
        "Engine/Extras/Redist/en-us/UEPrereqSetup_x64.exe": PLAIN,
        "Engine/Plugins/Runtime/Nvidia/DLSS/Binaries/ThirdParty/Win64/nvngx_dlss.dll": b"",
    }
    return {exe: pe_file(delay_imports=["d3d12.dll"]), **engine, **({stub: unreal_stub(exe)} if stub else {})}


# The real exe comes first.
GAMES = {
    "Cyberpunk 2077": {"bin/x64/Cyberpunk2077.exe": D3D12, "REDprelauncher.exe": D3D11},
    "The Witcher 3": {
        "bin/x64_dx12/witcher3.exe": D3D12,
        "bin/x64/witcher3.exe": D3D11,
        "REDprelauncher.exe": D3D11,
    },
    "Control": {"Control_DX12.exe": D3D12, "Control.exe": PLAIN, "Control_DX11.exe": D3D11},
    "Alan Wake 2": {"AlanWake2.exe": D3D12},
    "Silent Hill 2": unreal("SHProto/Binaries/Win64/SHProto-Win64-Shipping.exe", "SHProto.exe"),
    "Clair Obscur: Expedition 33": unreal("Sandfall/Binaries/Win64/SandFall-Win64-Shipping.exe"),
    "Black Myth: Wukong": unreal("b1/Binaries/Win64/b1-Win64-Shipping.exe", "b1.exe"),
    "S.T.A.L.K.E.R. 2": unreal("Stalker2/Binaries/Win64/Stalker2-Win64-Shipping.exe", "Stalker2.exe"),
    "Hogwarts Legacy": unreal("Phoenix/Binaries/Win64/HogwartsLegacy.exe", "HogwartsLegacy.exe"),
    "Final Fantasy VII Rebirth": unreal("End/Binaries/Win64/ff7rebirth_.exe", "ff7rebirth.exe"),
    "Stellar Blade": unreal("SB/Binaries/Win64/SB-Win64-Shipping.exe", "SB.exe"),
    "Lies of P": unreal("LiesofP/Binaries/Win64/LOP-Win64-Shipping.exe"),
    "Avowed": unreal("Alabama/Binaries/Win64/Avowed-Win64-Shipping.exe"),
    "Satisfactory": unreal("Engine/Binaries/Win64/FactoryGameSteam-Win64-Shipping.exe"),
    "Monster Hunter Wilds": {
        "MonsterHunterWilds.exe": D3D12,
        "re_chunk_000.pak": b"",
        "CrashReport.exe": PLAIN,
    },
    "Dragon's Dogma 2": {"DD2.exe": D3D12, "re_chunk_000.pak": b"", "CrashReport.exe": PLAIN},
    "Resident Evil Requiem": {"re9.exe": D3D12, "re_chunk_000.pak": b"", "InstallerMessage.exe": PLAIN},
    "Sons of the Forest": {
        "SonsOfTheForest.exe": PLAIN,
        "SonsOfTheForest_Data/": None,
        "UnityPlayer.dll": D3D11,
        "UnityCrashHandler64.exe": PLAIN,
    },
    "Ghost of Tsushima": {"GhostOfTsushima.exe": D3D12},
    "Horizon Zero Dawn Remastered": {"HorizonZeroDawnRemastered.exe": D3D12},
    "Horizon Forbidden West": {"HorizonForbiddenWest.exe": D3D12},
    "The Last of Us Part I": {"tlou-i.exe": D3D12, "tlou-i-l.exe": D3D12, "launcher.exe": PLAIN},
    "Ratchet & Clank: Rift Apart": {"RiftApart.exe": D3D12},
    "Marvel's Spider-Man 2": {"Spider-Man2.exe": D3D12},
    "God of War Ragnarök": {"GoWR.exe": D3D12},
    "Dying Light: The Beast": {"ph_ft/work/bin/x64/DyingLightGame_TheBeast_x64_rwdi.exe": PLAIN},
    "Dying Light 2": {"ph/work/bin/x64/DyingLightGame_x64_rwdi.exe": PLAIN},
    "Kingdom Come: Deliverance II": {"bin/Win64MasterMasterSteamPGO/KingdomCome.exe": PLAIN},
    "Baldur's Gate 3": {"bin/bg3.exe": VULKAN, "bin/bg3_dx11.exe": D3D11, "Launcher/LariLauncher.exe": PLAIN},
    "Darktide": {"binaries/Darktide.exe": D3D12, "launcher/Launcher.exe": PLAIN},
    "Hitman: World of Assassination": {"Retail/HITMAN3.exe": D3D12, "Launcher.exe": PLAIN},
    "Final Fantasy XIV": {"game/ffxiv_dx11.exe": D3D11, "boot/ffxivboot.exe": PLAIN},
    "No Man's Sky": {"Binaries/NMS.exe": VULKAN},
}


def resolves(steam, title, files):
    root = steam.add_game(1, title, {**files, **CLUTTER})
    try:
        return locate(str(root)).exe == root / next(iter(files))
    except D4rError:
        return False


@pytest.mark.parametrize("title", GAMES)
def test_each_known_game_resolves_to_its_real_exe(steam, title):
    assert resolves(steam, title, GAMES[title])


@pytest.mark.parametrize("title", GAMES)
def test_each_known_game_resolves_when_its_programs_cannot_be_parsed(steam, title):
    assert resolves(steam, title, dict.fromkeys(GAMES[title], b"MZ"))


def test_evidence_alone_finds_nine_in_ten(steam, monkeypatch):
    monkeypatch.setattr(known, "KNOWN", ())
    missed = [title for title, files in GAMES.items() if not resolves(steam, title, files)]
    assert len(missed) <= len(GAMES) // 10, missed


def exe_in(tmp_path, files, name="Demo", **options):
    root = write_tree(tmp_path / name, files)
    return locate(str(root), **options).exe.relative_to(root).as_posix()


def test_an_unreal_stub_names_the_exe_whatever_its_letter_case(tmp_path):
    files = {
        "Demo.exe": unreal_stub("DEEP/inside/REAL.exe"),
        "deep/inside/real.exe": PLAIN,
        "other/x.exe": D3D12,
    }
    game = locate(str(write_tree(tmp_path, files)))
    assert game.folder == tmp_path / "deep/inside"
    assert "the Unreal stub Demo.exe starts it" in game.reason


def test_the_program_that_imports_direct3d_beats_the_launchers_target(steam, tmp_path):
    root = write_tree(tmp_path / "Demo", {"boot/start.exe": PLAIN, "game/main.exe": D3D12})
    write_tree(
        steam.root.parents[2],
        {
            ".config/legendary/installed.json": {
                "a": {"install_path": str(root), "executable": "boot/start.exe"}
            }
        },
    )
    game = locate("demo")
    assert (game.folder, game.reason) == (root / "game", "it imports Direct3D 12")


def test_a_shortcut_to_a_launcher_beside_the_game_still_finds_the_game(steam, tmp_path):
    root = write_tree(tmp_path / "Demo", {"boot/start.exe": PLAIN, "game/main.exe": D3D12})
    steam.set_shortcuts({"AppName": "Demo", "Exe": str(root / "boot/start.exe")})
    assert locate("demo").folder == root / "game"


@pytest.mark.parametrize(("real", "reporter"), [("Demo", "Engine"), ("Engine", "Demo")])
def test_the_exe_is_judged_and_not_its_folders_name(tmp_path, real, reporter):
    exe = f"{real}/Binaries/Win64/Demo-Win64-Shipping.exe"
    assert exe_in(tmp_path, {exe: b"", f"{reporter}/Binaries/Win64/CrashReportClient.exe": D3D11}) == exe


@pytest.mark.parametrize(("title", "exe"), [("Crash Team", "CrashTeam.exe"), ("Reach", "Reach.exe")])
def test_a_games_own_name_does_not_make_it_a_decoy(tmp_path, title, exe):
    assert exe_in(tmp_path / "setup", {exe: b"", "data/helper.exe": b"", "data/x.exe": b""}, title) == exe


def test_a_much_larger_program_wins_when_nothing_else_tells(tmp_path):
    files = {"a/one.exe": PLAIN, "b/two.exe": PLAIN + bytes(2 << 20), "c/setup.exe": PLAIN + bytes(3 << 20)}
    assert exe_in(tmp_path, files) == "b/two.exe"


CLOSE_CALL = {"a/one.exe": D3D12, "b/two.exe": D3D12, "c/three.exe": PLAIN}


def test_close_evidence_is_put_to_the_player(tmp_path):
    asked = []
    assert (
        exe_in(tmp_path, CLOSE_CALL, choose=lambda question, options: asked.extend(options) or 1)
        == "b/two.exe"
    )
    assert asked == ["a/one.exe (it imports Direct3D 12)", "b/two.exe (it imports Direct3D 12)"]


def test_close_evidence_with_nobody_to_ask_is_an_error_that_offers_the_exe_option(tmp_path):
    with refused("game.which-exe", r"a/one\.exe.*b/two\.exe"):
        exe_in(tmp_path, CLOSE_CALL)


@pytest.mark.parametrize("exe", ["c/three.exe", "C\\THREE.exe", "three.exe", "{root}/c/three.exe"])
def test_the_exe_option_overrules_the_evidence(tmp_path, exe):
    assert exe_in(tmp_path, CLOSE_CALL, exe=exe.format(root=tmp_path / "Demo")).lower() == "c/three.exe"


@pytest.mark.parametrize(
    ("exe", "id", "message"),
    [
        ("no.exe", "game.no-exe", "is not a file in"),
        ("a", "game.no-exe", "is not a file in"),
        ("../out.exe", "game.no-exe", "is not a file in"),
        ("x.exe", "game.which-exe", "several"),
    ],
)
def test_the_exe_option_must_name_one_file_in_the_game(tmp_path, exe, id, message):
    write_tree(tmp_path, {"out.exe": b""})
    with refused(id, message):
        exe_in(tmp_path, {"a/x.exe": b"", "b/x.exe": b""}, exe=exe)


@pytest.mark.parametrize("others", [{}, {"gamelaunchhelper.exe": PLAIN}])
def test_an_unreadable_exe_is_accepted_and_said_to_be_uninspected(tmp_path, monkeypatch, others):
    write_tree(tmp_path, {"Demo.exe": D3D12, **others})
    opening = Path.open

    def deny(path, *args, **kwargs):
        if path.name == "Demo.exe":
            raise PermissionError(13, "Permission denied")
        return opening(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", deny)
    game = locate(str(tmp_path))
    assert game.exe == tmp_path / "Demo.exe"
    assert game.warnings == (f"{game.exe} cannot be read, so it was not inspected.",)


def test_a_damaged_program_is_no_evidence_and_no_error(tmp_path):
    whole = pe_file(imports=["user32.dll"], resources={201: b"\xff" * 9}, strings={"ProductName": "X"})
    for at in range(0, len(whole), 29):
        files = {
            "a/cut.exe": whole[:at],
            "b/hit.exe": whole[:at] + b"\xff" * 4 + whole[at + 4 :],
            "c/real.exe": D3D12,
        }
        assert exe_in(tmp_path, files) == "c/real.exe"


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_and_pipes_neither_hang_the_search_nor_lead_out_of_the_game(tmp_path):
    write_tree(tmp_path, {"outside/Demo-Win64-Shipping.exe": D3D12, "Demo/game.exe": D3D11})
    for name, target in (("out", "../outside"), ("up", "."), ("loop", "loop"), ("gone.exe", "nowhere")):
        (tmp_path / "Demo" / name).symlink_to(target)
    os.mkfifo(tmp_path / "Demo/pipe.exe")
    assert exe_in(tmp_path, {}) == "game.exe"
