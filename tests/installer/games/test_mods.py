"""Other mods in a game's folder, and the per-game fixes."""

import pytest

from d4r_installer.games.known import KNOWN, Fixes, fixes_for, known_by_exe
from d4r_installer.games.locate import locate
from d4r_installer.games.proxies import (
    OwnOptiScaler,
    find_optiscaler,
    free_names,
    proxies,
    usable_names,
)
from d4r_runtime import config
from d4r_runtime.kinds import KINDS
from support.errors import refused
from support.pe import pe_file
from support.trees import write_tree


def dll(**strings):
    return pe_file(strings=strings, dll=True)


OPTISCALER = dll(OriginalFilename="OptiScaler.dll")
RESHADE = dll(ProductName="ReShade")


@pytest.mark.parametrize(
    ("content", "owner"),
    [
        (OPTISCALER, "OptiScaler"),
        (RESHADE, "ReShade"),
        (dll(ProductName="Special K"), "Special K"),
        (dll(ProductName="DXVK", FileDescription="DirectX Graphics Infrastructure"), "DXVK"),
        (dll(ProductName="Ultimate\x1b ASI Loader"), "Ultimate ASI Loader"),
        (dll(), None),
        (b"MZ ReShade", None),
        (b"", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_proxys_owner_is_named_from_its_version_strings(tmp_path, content, owner):
    [proxy] = proxies(write_tree(tmp_path, {"DXGI.dll": content, "other.dll": RESHADE}))
    assert (proxy.name, proxy.owner) == ("dxgi.dll", owner)


def test_free_names_ignore_letter_case_and_spare_linuxs_d3d12(tmp_path):
    write_tree(tmp_path, dict.fromkeys(("DXGI.DLL", "winmm.dll", "wininet.dll", "WinHttp.dll"), b""))
    assert free_names(tmp_path, KINDS["L"]) == ["version.dll", "dbghelp.dll"]
    assert free_names(tmp_path, KINDS["WN"]) == ["version.dll", "dbghelp.dll", "d3d12.dll"]


@pytest.mark.parametrize(("written", "plugins"), [("auto", "plugins"), (".\\mods\\asi", "mods/asi")])
def test_an_add_on_goes_where_the_existing_optiscaler_looks(tmp_path, written, plugins):
    files = {
        "mods/asi/other.asi": b"",
        "dxgi.dll": RESHADE,
        "winmm.dll": OPTISCALER,
        "OptiScaler.ini": f"[Plugins]\r\nPath={written}\r\n",
    }
    host = find_optiscaler(locate(str(write_tree(tmp_path, files))))
    assert host == OwnOptiScaler(tmp_path / "winmm.dll", tmp_path / "OptiScaler.ini", tmp_path / plugins)


def test_protons_built_in_optiscaler_is_found_in_the_prefix(steam):
    steam.add_game(10, "Demo")
    umu = write_tree(
        steam.root / "steamapps/compatdata/10/pfx/drive_c/windows/system32/umu", {"OptiScaler.ini": ""}
    )
    assert find_optiscaler(locate("10")) == OwnOptiScaler(None, umu / "OptiScaler.ini", umu / "plugins")


@pytest.mark.parametrize(
    ("files", "id", "message"),
    [
        ({"dxgi.dll": OPTISCALER}, "addon.no-optiscaler", "OptiScaler.ini is missing"),
        ({"dxgi.dll": RESHADE, "OptiScaler.ini": ""}, "addon.no-optiscaler", "DLL is missing"),
        ({"d3d12.dll": OPTISCALER, "OptiScaler.ini": ""}, "addon.d3d12-taken", "Rename it"),
    ],
)
def test_an_add_on_without_a_usable_optiscaler_is_refused(tmp_path, files, id, message):
    with refused(id, message):
        find_optiscaler(locate(str(write_tree(tmp_path, files))))


def test_fixes_are_found_by_app_id_exe_or_title(steam, tmp_path):
    roots = [
        steam.add_game(2561580, "Localised title"),
        write_tree(tmp_path / "HZD", {"horizonzerodawnremastered.EXE": b""}),
        write_tree(tmp_path / "Horizon Zero Dawn™ Remastered", {}),
    ]
    assert [fixes_for(locate(str(root))).proxy for root in roots] == ["version.dll"] * 3


def test_a_similar_game_gets_no_fixes(steam):
    assert (
        fixes_for(locate(str(steam.add_game(1, "The Last of Us Part II", {"not-tlou-i.exe": b""}))))
        == Fixes()
    )


def test_fixes_leave_out_what_a_kind_has_no_use_for(steam):
    game = locate(str(steam.add_game(2677660, "Indiana Jones")))
    assert "set Engine.Enabled=true in d4r.ini" in fixes_for(game, KINDS["WN"]).lines()
    assert fixes_for(game, KINDS["WH"]).settings == {}
    assert fixes_for(game, KINDS["A"]).proxy is None


def test_every_row_of_the_table_is_distinct_and_can_be_applied():
    ids = [game.steam_id for game in KNOWN if game.steam_id]
    assert len(ids) == len(set(ids))
    for game in KNOWN:
        assert not game.exe or known_by_exe(game.exe) is game
        assert game.fixes.proxy in (None, *usable_names(KINDS["L"]))
        assert config.edit_settings(b"", "shim", game.fixes.settings.items()).values == game.fixes.settings
        written = config.set_values(b"", game.fixes.optiscaler)
        assert all(config.get_value(written, key) == value for key, value in game.fixes.optiscaler.items())
