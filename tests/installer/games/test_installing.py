"""Finding, refusing, fixing and launch options, through the real `d4r-install`."""

import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from d4r_base.errors import Cancelled
from d4r_installer import Options, install_dependencies
from d4r_installer.cli.install import main
from d4r_runtime.config import get_value
from support.commands import d4r_install
from support.machines import plug_in
from support.packages import make_package
from support.pe import pe_file, unreal_stub
from support.transactions import dll
from support.trees import read_tree, snapshot, write_tree

linux = pytest.mark.skipif(os.name == "nt", reason="Windows needs no launch options")

KIND = "WN" if os.name == "nt" else "L"
DEEP = "Demo/Binaries/Win64"
UNREAL = {
    "Demo.exe": unreal_stub(f"{DEEP}/Demo-Win64-Shipping.exe"),
    f"{DEEP}/Demo-Win64-Shipping.exe": pe_file(),
}
RESHADE = pe_file(strings={"ProductName": "ReShade"}, dll=True)
NEWER_RESHADE = pe_file(strings={"ProductName": "ReShade", "FileVersion": "7"}, dll=True)
OPTISCALER = pe_file(strings={"OriginalFilename": "OptiScaler.dll", "FileVersion": "mine"}, dll=True)
SPOOF = "PROTON_FORCE_NVAPI=1 DXVK_NVAPI_GPU_ARCH=AD100"


def d4r(*words, code=0):
    """The command's JSON document, with all that it printed."""
    ran = d4r_install(*words, "--json", code=code)
    return {**ran.json, "said": json.dumps(ran.json, ensure_ascii=False) + ran.err}


@pytest.fixture
def install(vendor, tmp_path):
    """Installs a release of the older sort, which needs launch options."""
    plug_in("gfx1101")
    release = make_package(
        tmp_path / "d4r.zip", KIND, vendor=vendor, targets=("gfx1101",), files={"d4r_boot.dll": None}
    )
    usual = ("--release", release, "--yes", "--no-runtime", "--gfx", "gfx1101")
    return lambda *words, code=0: d4r(*words, *usual, code=code)


@pytest.fixture
def findings(capsys):
    def check(game, prefix):
        main(["--check", str(game), "--json"])
        found = json.loads(capsys.readouterr().out)["findings"]
        return {finding["id"]: finding for finding in found if finding["id"].startswith(prefix)}

    return check


def test_every_install_goes_beside_the_real_exe_and_says_why(install, tmp_path):
    root = write_tree(tmp_path / "Demo", UNREAL)
    untouched = snapshot(root)
    for _ in range(2):
        assert "the Unreal stub Demo.exe starts it" in install(root)["said"]
        assert (root / DEEP / "dxgi.dll").exists()
        assert sorted(os.listdir(root)) == ["Demo", "Demo.exe"]
        d4r("--uninstall", root)
        assert snapshot(root) == untouched


def test_a_reinstall_goes_where_the_receipt_is(install, tmp_path):
    root = write_tree(tmp_path / "Demo", {"a/one.exe": b"", "b/two.exe": b""})
    assert "--exe" in install(root, code=1)["error"]
    install(root, "--exe", "two.exe")
    assert not install(root)["changed"]
    assert os.listdir(root / "a") == ["one.exe"]


def test_an_unreadable_exe_does_not_stop_an_install(install, tmp_path, monkeypatch):
    root, opening = write_tree(tmp_path / "Demo", {"Demo.exe": b"MZ"}), Path.open

    def deny(path, *args, **kwargs):
        if path.name == "Demo.exe":
            raise PermissionError(13, "Permission denied")
        return opening(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", deny)
    assert "was not inspected" in install(root)["said"]
    assert (root / "dxgi.dll").exists()


def test_anti_cheat_is_a_refusal_that_only_its_own_flag_overrides(install, findings, vendor, tmp_path):
    root = write_tree(tmp_path / "Demo", {**UNREAL, "EasyAntiCheat/": None})
    untouched = snapshot(root)
    assert "Easy Anti-Cheat" in install(root / DEEP, code=1)["error"]
    assert (snapshot(root), vendor.requests) == (untouched, [])
    assert "ban" in install(root / DEEP, "--allow-anti-cheat")["said"]
    assert list(findings(root, "game.")) == ["game.anti-cheat"]
    d4r("--uninstall", root)
    assert snapshot(root) == untouched


@pytest.mark.parametrize(
    ("choice", "kept_as"),
    [
        (("--proxy-name", "winmm.dll"), ["dxgi.dll"]),
        (("--other-proxy", "chain"), ["ReShade64.dll"]),
        (("--other-proxy", "replace"), []),
    ],
)
def test_another_mods_proxy_is_named_and_each_way_round_it_is_reversed(install, tmp_path, choice, kept_as):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", "dxgi.dll": RESHADE})
    untouched = snapshot(root)
    error = install(root, code=1)["error"]
    assert all(word in error for word in ("ReShade", *choice))
    assert snapshot(root) == untouched

    install(root, *choice)
    assert not install(root)["changed"]
    assert [name for name, data in read_tree(root).items() if data == RESHADE] == kept_as
    loads = get_value((root / "OptiScaler.ini").read_bytes(), "Plugins.LoadReshade") == "true"
    assert loads == ("chain" in choice)
    d4r("--uninstall", root)
    assert snapshot(root) == untouched


@pytest.mark.parametrize(("way", "kept_as"), [("chain", ["ReShade64.dll"]), ("replace", [])])
def test_asking_to_move_a_mod_that_is_not_in_the_way_says_how_to(install, tmp_path, way, kept_as):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", "dxgi.dll": RESHADE})
    untouched = snapshot(root)
    install(root, "--proxy-name", "winmm.dll")
    reply = install(root, "--other-proxy", way)
    assert not reply["changed"]
    assert f"To {way} it, also give d4r the name dxgi.dll." in reply["said"]
    install(root, "--other-proxy", way, "--proxy-name", "dxgi.dll")
    assert holders(root, RESHADE) == kept_as
    d4r("--uninstall", root)
    assert snapshot(root) == untouched


def test_a_mod_that_takes_the_proxy_later_is_reported_and_spared(install, findings, tmp_path):
    root = write_tree(tmp_path / "Demo", {"game.exe": b""})
    install(root)
    (root / "dxgi.dll").write_bytes(RESHADE)
    assert any(
        "ReShade" in found["message"]
        for found in findings(root, "").values()
        if found["severity"] == "problem"
    )
    d4r("--uninstall", root)
    assert read_tree(root) == {"game.exe": b"", "dxgi.dll": RESHADE}


def holders(root, content):
    return sorted(name for name, data in read_tree(root).items() if data == content)


def offered(error):
    """Each way out that a refusal names, as flags."""
    return [flags.split() for flags in re.findall(r"--(?:proxy-name \w+\.dll|other-proxy \w+)", error)]


@pytest.mark.parametrize("name", ["Version.dll", "d3d12.dll", "OptiScaler.asi"])
def test_an_optiscaler_under_any_name_is_replaced_after_a_yes_and_comes_back(
    install, findings, tmp_path, name
):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", name: OPTISCALER, "winmm.dll": OPTISCALER})
    untouched = snapshot(root)
    assert f"Replace {root / name}".lower() in map(str.lower, install(root, "--dry-run")["advice"])
    for _ in range(2):
        install(root)
        assert (holders(root, OPTISCALER), findings(root, "proxy.")) == ([], {})
    d4r("--uninstall", root)
    assert snapshot(root) == untouched


@pytest.mark.parametrize(
    ("files", "ways"),
    [
        pytest.param({"dxgi.dll": "link"}, {"--proxy-name"}, marks=linux),
        pytest.param({"d3d12.dll": RESHADE}, {"chain", "replace"}, marks=linux),
        ({"dxgi.dll": pe_file(strings={"ProductName": "DXVK"}, dll=True)}, {"--proxy-name", "replace"}),
        ({"dxgi.dll": RESHADE, "ReShade64.dll": b"theirs"}, {"--proxy-name", "replace"}),
    ],
)
def test_only_the_ways_that_work_are_offered(install, tmp_path, files, ways):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", **files})
    if "link" in files.values():
        (root / "dxgi.dll").unlink()
        (root / "dxgi.dll").symlink_to(write_tree(tmp_path, {"ReShade.dll": RESHADE}) / "ReShade.dll")
    untouched = snapshot(root)
    flags = offered(install(root, code=1)["error"])
    assert {value if flag == "--other-proxy" else flag for flag, value in flags} == ways
    for way in flags[-2:]:
        install(root, *way)
        d4r("--uninstall", root)
        assert snapshot(root) == untouched


@pytest.mark.parametrize("again", ["repair", "install"])
def test_a_chained_mod_that_updates_itself_over_d4r_is_chained_again(install, findings, tmp_path, again):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", "dxgi.dll": RESHADE})
    install(root, "--other-proxy", "chain")
    (root / "dxgi.dll").write_bytes(NEWER_RESHADE)
    assert "--repair" in findings(root, "proxy.")["proxy.replaced"]["remedy"]
    assert (d4r("--repair", root) if again == "repair" else install(root))["changed"]
    assert (holders(root, RESHADE), holders(root, NEWER_RESHADE)) == ([], ["ReShade64.dll"])
    assert findings(root, "proxy.") == {}
    d4r("--uninstall", root)
    assert read_tree(root) == {"game.exe": b"", "dxgi.dll": NEWER_RESHADE}


@pytest.mark.parametrize("updated", [None, "dxgi.dll", "d3d11.dll"])
def test_a_chained_mod_that_the_game_comes_to_load_itself_is_not_loaded_twice(
    install, findings, tmp_path, updated
):
    root = write_tree(tmp_path / "Demo", {"game.exe": b"", "dxgi.dll": RESHADE})
    install(root, "--other-proxy", "chain")
    if updated:
        (root / updated).write_bytes(NEWER_RESHADE)
    if updated == "d3d11.dll":
        assert findings(root, "proxy.")["proxy.twice"]["severity"] == "problem"
        d4r("--repair", root)
    else:
        install(root, "--proxy-name", "winmm.dll")
    assert holders(root, RESHADE) + holders(root, NEWER_RESHADE) == [updated or "dxgi.dll"]
    assert get_value((root / "OptiScaler.ini").read_bytes(), "Plugins.LoadReshade") == "false"


def test_a_chain_and_a_renamed_game_file_outlast_an_install_while_d4r_is_off(install, steam):
    files = {"tlou-i.exe": b"", "sl.common.dll": b"one", "dxgi.dll": RESHADE}
    root = steam.add_game(1888930, "The Last of Us Part I", files)
    install(root, "--other-proxy", "chain")
    on = read_tree(root)
    d4r("--off", root)
    assert not install(root)["changed"]
    assert read_tree(root) == files
    d4r("--on", root)
    assert read_tree(root) == on


def test_a_renamed_game_file_is_shown_checked_and_given_back(install, findings, steam, capsys):
    root = steam.add_game(1888930, "The Last of Us Part I", {"tlou-i.exe": b"", "sl.common.dll": b"one"})
    untouched = snapshot(root)
    assert "rename sl.common.dll to sl.common.dll.bak" in install("last of us", "--dry-run")["said"]
    assert "FSR 3.1" in install("last of us")["said"]
    assert "FSR 3.1" in findings(root, "game.")["game.advice"]["message"]
    assert not (root / "sl.common.dll").exists()
    assert "game.rename" not in findings(root, "game.")
    d4r("--uninstall", root)
    assert snapshot(root) == untouched

    install(root)
    (root / "sl.common.dll").write_bytes(dll(b"patched"))
    assert findings(root, "game.")["game.rename"]["severity"] == "problem"
    main(["--repair", str(root), "--yes"])
    capsys.readouterr()
    assert "game.rename" not in findings(root, "game.")
    d4r("--uninstall", root)
    assert read_tree(root) == {"tlou-i.exe": b"", "sl.common.dll": dll(b"patched")}


def test_a_games_proxy_name_and_keys_are_applied_and_checked(install, findings, steam):
    root = steam.add_game(1203620, "Enshrouded")
    untouched = snapshot(root)
    install("1203620")
    ini = root / "OptiScaler.ini"
    assert [name for name in ("dxgi.dll", "dbghelp.dll") if (root / name).exists()] == ["dbghelp.dll"]
    assert get_value(ini.read_bytes(), "Spoofing.Dxgi") == "false"
    assert steam.options(1203620) == (
        "" if os.name == "nt" else f'{SPOOF} WINEDLLOVERRIDES="dbghelp=n,b" %command%'
    )
    assert list(findings(root, "game.")) == ["game.advice"]
    d4r("--uninstall", root)
    assert (snapshot(root), steam.options(1203620)) == (untouched, "")


def test_a_release_unpacked_without_a_games_fixes_is_told_of_them(findings, steam):
    make_package(steam.add_game(1203620, "Enshrouded"), KIND)
    assert {"game.proxy-name", "game.setting"} <= set(findings("enshrouded", "game."))


def test_a_known_failure_is_a_warning_and_no_refusal(install, findings, steam):
    steam.add_game(1551360, "Forza Horizon 5")
    assert "does not work in this game" in install("forza")["said"]
    assert findings("forza", "game.")["game.known-failure"]["severity"] == "note"


@linux
def test_launch_options_name_no_file_and_go_with_an_uninstall(install, findings, steam, tmp_path):
    steam.add_game(1091500, "Cyberpunk 2077", {"bin/x64/Cyberpunk2077.exe": b"", "REDprelauncher.exe": b""})
    steam.set_options(1091500, 'WINEDLLOVERRIDES="winmm=n,b" mangohud %command% -skip')
    original = steam.localconfig.read_bytes()
    install("cyberpunk", "--dry-run")
    assert steam.localconfig.read_bytes() == original
    install("cyberpunk")
    merged = f'WINEDLLOVERRIDES="winmm=n,b;icuuc=n,b;icuin=n,b" {SPOOF} mangohud %command% -skip'
    assert steam.options(1091500) == merged
    assert findings("cyberpunk", "launch.") == {}
    assert not install("cyberpunk")["changed"]

    (tmp_path / "d4r.zip").unlink()
    shutil.rmtree(Path(os.environ["D4R_SUITE_HOME"], "cache"))
    d4r("--uninstall", "cyberpunk")
    assert steam.localconfig.read_bytes() == original


@linux
def test_a_repair_adds_lost_launch_options_and_an_uninstall_takes_them_out(install, findings, steam):
    steam.add_game(10, "Demo")
    install("demo")
    steam.set_options(10, "mangohud %command%")
    assert "--repair" in findings("demo", "launch.")["launch.missing"]["remedy"]
    assert SPOOF in d4r("--repair", "demo", "--dry-run")["advice"][0]
    d4r("--repair", "demo", "--no-launch-options", code=1)
    assert steam.options(10) == "mangohud %command%"
    assert d4r("--repair", "demo")["ok"]
    assert steam.options(10) == f"{SPOOF} mangohud %command%"
    d4r("--uninstall", "demo")
    assert steam.options(10) == "mangohud %command%"


@linux
@pytest.mark.parametrize("under_steam", [False, True])
def test_a_repair_writes_no_launch_options_after_a_no_or_under_steam(install, steam, running, under_steam):
    steam.add_game(10, "Demo")
    if under_steam:
        running.start("steam")
    install("demo", *([] if under_steam else ["--no-launch-options"]))
    assert SPOOF in d4r("--repair", "demo", code=1)["said"]
    assert steam.options(10) == ""


@linux
def test_an_uninstall_can_leave_the_launch_options_alone(install, steam):
    steam.add_game(10, "Demo")
    install("demo")
    d4r("--uninstall", "demo", "--no-launch-options")
    assert steam.options(10) == f"{SPOOF} %command%"


@linux
def test_an_undo_takes_the_launch_options_back_too(install, steam):
    steam.add_game(10, "Demo")
    install("demo")
    install("demo", "--proxy-name", "winmm.dll")
    assert "winmm=n,b" in steam.options(10)
    d4r("--undo", "demo")
    assert steam.options(10) == f"{SPOOF} %command%"


@linux
@pytest.mark.parametrize("under_steam", [False, True])
def test_options_that_were_not_written_are_reported_with_the_line(
    install, findings, steam, running, under_steam
):
    steam.add_game(10, "Demo")
    steam.set_options(10, "-skip")
    line = f"{SPOOF} %command% -skip"
    if under_steam:
        running.start("steam")
        assert line in install("demo")["said"]
    else:
        install("demo", "--no-launch-options")
    assert steam.options(10) == "-skip"
    missing = findings("demo", "launch.")["launch.missing"]
    assert (missing["severity"], missing["remedy"].endswith(line)) == ("problem", True)


@linux
def test_the_check_reports_conflicts_a_false_gpu_target_and_proton(install, findings, steam):
    steam.add_game(10, "Demo")
    steam.set_options(10, "PROTON_USE_OPTISCALER=1 HSA_OVERRIDE_GFX_VERSION=12.0.1 %command%")
    steam.set_proton(0, "proton_9")
    said = install("demo")["said"]
    assert "PROTON_USE_OPTISCALER=1 in the launch options conflicts" in said
    found = findings("demo", "launch.")
    severities = {name: finding["severity"] for name, finding in found.items()}
    assert severities == {
        "launch.conflict": "problem",
        "launch.gpu-variable": "note",
        "launch.proton": "note",
    }
    assert "gfx1101" in found["launch.gpu-variable"]["message"]
    assert "proton_9" in found["launch.proton"]["message"]
    steam.set_proton(10, "GE-Proton11-7")
    assert findings("demo", "launch.")["launch.proton"]["severity"] == "ok"


@linux
def test_a_game_with_no_launcher_gets_the_line_and_a_note(install, findings, tmp_path):
    root = write_tree(tmp_path / "Demo", {"game.exe": b""})
    assert f"{SPOOF} %command%" in install(root)["said"]
    assert findings(root, "launch.")["launch.unknown"]["severity"] == "note"


@linux
def test_a_game_started_through_a_pipe_gets_exported_variables(install, findings, steam):
    steam.add_game(10, "Demo")
    piped = """echo "%command%" | sed 's/a/b/' | sh"""
    steam.set_options(10, f"PROTON_FORCE_NVAPI=1 {piped}")
    assert "alone" in install("demo")["said"]
    assert findings("demo", "launch.")["launch.missing"]["severity"] == "problem"
    steam.set_options(10, piped)
    d4r("--repair", "demo")
    assert (steam.options(10), findings("demo", "launch.")) == (f"export {SPOOF}; {piped}", {})


@linux
def test_a_line_that_cannot_be_followed_is_a_problem_until_it_names_our_words(install, findings, steam):
    steam.add_game(10, "Demo")
    line = 'cmd=(%command%); "${cmd[@]}"'
    steam.set_options(10, line)
    assert ("alone" in install("demo")["said"], steam.options(10)) == (True, line)
    assert findings("demo", "launch.")["launch.missing"]["severity"] == "problem"
    steam.set_options(10, f"export {SPOOF}; {line}")
    assert list(findings("demo", "launch.")) == ["launch.unknown"]


@linux
def test_a_wrapper_that_puts_its_own_optiscaler_in_is_a_conflict(install, findings, steam):
    steam.add_game(10, "Demo")
    steam.set_options(10, "~/fgmod/fgmod %command%")
    assert any("fgmod" in warning for warning in install("demo")["warnings"])
    assert findings("demo", "launch.")["launch.conflict"]["severity"] == "problem"


@linux
def test_what_waits_for_steam_is_shown_and_then_made_by_the_games_present_choices(
    install, findings, steam, running
):
    root = steam.add_game(10, "Demo")
    running.start("steam")
    asked = running.closable()
    assert install("demo", "--dry-run")["waiting"][0]["line"] == f"{SPOOF} %command%"
    assert d4r("--list")["waiting"] == []
    install("demo")
    assert [change["game"] for change in d4r("--list")["waiting"]] == ["Demo"]
    assert not asked.exists()

    (root / "dxgi.dll").rename(root / "winmm.dll")
    running.clear()
    assert "Demo" in "".join(install(steam.add_game(20, "Other"))["advice"])
    assert steam.options(10) == f'{SPOOF} WINEDLLOVERRIDES="winmm=n,b" %command%'

    running.start("steam")
    d4r("--uninstall", "demo")
    assert list(findings("demo", "launch.")) == ["launch.waiting"]
    running.clear()
    assert (d4r("--apply-waiting")["waiting"], steam.options(10)) == ([], "")


@linux
@pytest.mark.parametrize(("typed", "closed"), [("y\n", True), ("\n", False)])
def test_a_terminal_offers_once_to_close_steam(install, steam, running, monkeypatch, capsys, typed, closed):
    for app_id in (10, 20):
        install(steam.add_game(app_id, f"Game {app_id}"))
    running.start("steam")
    asked = running.closable()
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    assert main(["--off", "10", "20"]) == 0
    assert capsys.readouterr().err.count("Close Steam now?") == 1
    assert (asked.exists(), steam.options(10) == "", steam.options(20) == "") == (closed,) * 3


@linux
@pytest.mark.parametrize("ledger_lost", [False, True])
def test_of_two_installs_in_one_game_the_last_to_go_takes_the_words(install, steam, ledger_lost):
    root = steam.add_game(10, "Demo", {"a/one.exe": b"", "b/two.exe": b""})
    steam.set_options(10, "PROTON_FORCE_NVAPI=1 %command% -skip")
    original = steam.localconfig.read_bytes()
    for folder in "ab":
        install(root / folder)
    if ledger_lost:
        shutil.rmtree(Path(os.environ["D4R_SUITE_HOME"], "data"))
    d4r("--uninstall", root / "a")
    assert steam.options(10) == f"{SPOOF} %command% -skip"
    d4r("--uninstall", root / "b")
    assert steam.localconfig.read_bytes() == original


@linux
def test_heroics_defaults_and_its_nvapi_box_draw_no_problem(install, findings, home, tmp_path):
    root = write_tree(tmp_path / "Demo", {"game.exe": b""})
    defaults = [{"key": "DXVK_NVAPI_GPU_ARCH", "value": "AD100"}]
    files = {
        "nile_config/nile/installed.json": [{"id": "a", "path": str(root)}],
        "config.json": {"defaultSettings": {"enviromentOptions": defaults}},
        "GamesConfig/a.json": {"a": {"autoInstallDxvkNvapi": False}},
    }
    write_tree(home / ".config/heroic", files)
    install(root)
    assert list(findings(root, "launch.")) == ["launch.proton"]


def test_an_install_stays_with_the_app_that_it_was_made_for(install, steam):
    steam.add_game(10, "Demo")
    root = steam.add_game(20, "Demo: Episode One", folder="Demo")
    install("20")
    assert d4r("--repair", root)["result"].startswith("Demo: Episode One:")
    assert steam.options(10) == ""


def test_a_game_that_steam_removed_is_passed_over_and_its_uninstall_clears_the_options(install, steam):
    root = steam.add_game(10, "Demo")
    install(root)
    (root / "game.exe").unlink()
    (steam.root / "steamapps/appmanifest_10.acf").unlink()
    [game] = install("--all")["games"]
    assert (game["changed"], "removed" in game["advice"][0]) == (0, True)
    d4r("--uninstall", root)
    assert (read_tree(root), steam.options(10)) == ({}, "")


def test_a_game_that_became_its_linux_build_is_a_problem_and_is_refused(install, findings, steam):
    root = steam.add_game(10, "Demo")
    assert any("no DLSS, FSR or XeSS" in warning for warning in install(root)["warnings"])
    (root / "game.exe").unlink()
    write_tree(root, {"Demo.x86_64": b"\x7fELF"})
    problem = findings(root, "game.")["game.unfit"]
    assert (problem["severity"], "force Proton" in problem["remedy"]) == ("problem", True)
    assert install(root, code=1)["error_id"] == "game.linux-build"


def test_a_game_with_no_upscaler_is_warned_of_before_any_download(install, vendor, tmp_path):
    root, seen = write_tree(tmp_path / "Demo", {"game.exe": b""}), []

    def decline(proposal):
        seen.extend(proposal.warnings)
        return False

    with pytest.raises(Cancelled):
        install_dependencies(root, tmp_path / "d4r.zip", Options(runtime=False), consent=decline)
    assert any("no DLSS, FSR or XeSS" in warning for warning in seen)
    assert vendor.requests == []


def test_a_vac_game_is_refused(install, steam):
    steam.add_game(730, "Shooter")
    assert install("730", code=1)["error_id"] == "game.anti-cheat"


def test_the_list_shows_each_games_version_and_names_bad_files(install, steam, tmp_path, capsys):
    root = steam.add_game(10, "Alpha", {"game.exe": b"", "nvngx_dlss.dll": b""})
    make_package(steam.add_game(20, "Beta", {"game.exe": b"", "BattlEye/": None}), KIND, version="0.1.3")
    steam.add_game(30, "Damaged", {"game.exe": b"", ".d4r/receipt": b"?", ".d4r/journal": b"?"})
    write_tree(steam.root, {"steamapps/appmanifest_40.acf": bytes(1000)})
    assert d4r("--list")["games"][0]["d4r"] is None
    install("alpha")
    install(write_tree(tmp_path / "Loose", {"game.exe": b""}))

    listed = d4r("--list")
    assert listed["games"][0] == {
        "name": "Alpha",
        "launcher": "steam",
        "id": "10",
        "path": str(root),
        "exe": str(root / "game.exe"),
        "dlss": True,
        "anti_cheat": [],
        "d4r": "0.1.5",
        "state": "on",
        "held": False,
        "update": None,
    }
    others = [(game["name"], game["d4r"]) for game in listed["games"][1:]]
    assert others == [("Beta", "0.1.3"), ("Damaged", "interrupted"), ("Loose", "0.1.5")]
    assert "appmanifest_40.acf" in listed["warnings"][0]
    main(["--list"])
    assert capsys.readouterr().out.splitlines()[2].split()[:6] == [
        "Beta",
        "steam",
        "20",
        "-",
        "BattlEye",
        "0.1.3",
    ]


def test_a_receipt_that_cannot_be_read_is_one_warning_in_the_list(install, steam):
    root = steam.add_game(10, "Demo")
    install(root)
    for file in filter(Path.is_file, (root / ".d4r").rglob("*")):
        file.write_bytes(b"?")
    listed = d4r("--list")
    assert listed["games"][0]["d4r"] == "unknown"
    assert [warning.partition(":")[0] for warning in listed["warnings"]] == ["Demo"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("typed", "chosen"), [("2\n", "Beta"), ("0\n3\n²\nsteam\nALPHA\n", "Alpha"), ("\n", None), ("", None)]
)
@pytest.mark.skipif(os.name == "nt", reason="Windows takes only a real console for a terminal")
def test_with_no_game_around_a_terminal_user_picks_one(steam, home, monkeypatch, capsys, typed, chosen):
    roots = {name: steam.add_game(number, name) for number, name in ((20, "Beta"), (10, "Alpha"))}
    monkeypatch.chdir(home)
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    assert main(["--check"]) == 1
    out, err = capsys.readouterr()
    assert "1. Alpha" in err
    assert str(roots[chosen]) in out if chosen else "Cancelled" in err
