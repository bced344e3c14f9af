"""The bug report, and what it must not give away."""

import json
import os
import zipfile

import pytest

from d4r_base.errors import D4rError
from d4r_installer.games.locate import as_game
from d4r_installer.installation import Installation
from d4r_installer.report import write_report
from d4r_installer.report.harmless import Sieve
from d4r_installer.report.redaction import redactor
from d4r_runtime.tools import selftest
from support.checking import installed
from support.commands import d4r_install, make_game
from support.launchers import Steam
from support.machines import plug_in
from support.packages import make_package
from support.trees import snapshot, write_tree
from support.vendor import sha256


@pytest.fixture
def player(tmp_path, monkeypatch):
    folder = tmp_path / "Zoë Quux"
    folder.mkdir()
    for name, value in {"HOME": folder, "USERPROFILE": folder, "LOGNAME": "zquux"}.items():
        monkeypatch.setenv(name, str(value))
    return folder


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_report_has_the_evidence_and_no_trace_of_the_user(player, vendor, monkeypatch):
    game = installed(player, vendor)
    wine_path = "Z:" + str(player).replace("/", "\\")
    log = f"d4r: cannot open {wine_path}\\x for zquux, 76561198012345678\n"
    write_tree(game, {"d4r/d4r_nvngx.log": log.encode(), "OptiScaler.log": f"in {player}".encode("utf-16")})
    monkeypatch.setenv("D4R_ROCM_DIR", f"{player}/rocm")
    monkeypatch.setenv("MY_SECRET", "hunter2")
    monkeypatch.chdir(game)
    before = snapshot(game)

    d4r_install("--report", game)
    (path,) = player.glob("d4r-report-*.zip")
    report = members(path)
    assert snapshot(game) == before
    assert set(report) == {
        *("check.txt", "check.json", "system.json", "files.sha256.txt"),
        *("d4r.ini", "OptiScaler.ini", "d4r_nvngx.log", "OptiScaler.log"),
    }
    assert report["OptiScaler.log"] == "in <home>"
    assert report["d4r.ini"] == (game / "d4r/d4r.ini").read_text()
    assert sha256(vendor.dlls["dlss"]) in report["files.sha256.txt"]
    assert "log.remark" in [finding["id"] for finding in json.loads(report["check.json"])["findings"]]
    assert json.loads(report["system.json"])["environment"]["D4R_ROCM_DIR"] == "<home>/rocm"
    for private in ("quux", "zoë", "u00eb", "76561198012345678", "hunter2"):
        assert private not in "".join(report.values()).lower()


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("C:\\Users\\Ann Other\\AppData", "C:\\Users\\<user>\\AppData"),
        ('"C:\\\\Users\\\\ann\\\\x"', '"C:\\\\Users\\\\<user>\\\\x"'),
        ("/var/home/ann and more", "/var/home/<user> and more"),
        ("/run/media/ann/SD/game", "/run/media/<user>/SD/game"),
        ("Steam/userdata/12345/config", "Steam/userdata/<account>/config"),
        ("[U:1:12345] SteamID=9 S-1-5-21-1-2-1001", "<account> SteamID=<account> <account>"),
        ("owner 4242424", "owner <account>"),
        ("ZQUUX_pc", "<user>_pc"),
        ("API_TOKEN = abc", "API_TOKEN = <secret>"),
        ("https://ann:pw@mirror.test/a ann@mail.test", "https://<secret>@mirror.test/a <address>"),
        ("Model = K; app 1091500; gfx1201; zquuxes", "Model = K; app 1091500; gfx1201; zquuxes"),
    ],
)
def test_redaction(player, text, redacted):
    assert redactor(["4242424"])(text) == redacted


def test_a_report_replaces_no_file(tmp_path):
    game, existing = make_game(tmp_path / "Game"), tmp_path / "notes.zip"
    assert write_report(Installation(as_game(game)), tmp_path) != write_report(
        Installation(as_game(game)), tmp_path
    )
    existing.write_bytes(b"mine")
    with pytest.raises(D4rError) as raised:
        write_report(Installation(as_game(game)), existing)
    assert raised.value.id == "report.exists"
    assert existing.read_bytes() == b"mine"


def test_a_damaged_receipt_can_be_reported(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for path in (game / ".d4r").glob("receipt*"):
        path.write_bytes(b"rot")
    assert (
        "transaction.unreadable" in members(write_report(Installation(as_game(game)), tmp_path))["check.txt"]
    )


def test_nothing_that_the_player_typed_gets_in_unless_it_is_listed(player, vendor, monkeypatch):
    steam, line = Steam(player), "SESSION=opensesame %command% +connect 203.0.113.7 +password swordfish"
    game = steam.add_game(10010, "Some Game", {"Game.exe": b"MZ"})
    plug_in("gfx1101")
    release = make_package(player / "from my aunt.zip", "WN" if os.name == "nt" else "L", vendor=vendor)
    d4r_install(game, "--release", release, "--yes", "--no-runtime")
    steam.set_options(10010, line)
    write_tree(player, {"diary.txt": "dear diary"})
    with (game / "d4r/d4r.ini").open("a") as ini:
        ini.write("MY_LOGIN = marzipan\n; my pin is lavender\nrhubarb\n[Mine]\nWord = tangerine ; quince\n")
        ini.write(f"[Debug]\nLog = {player}/diary.txt\n[Latency]\nFrameAge = 1\n")
    write_tree(game, {"OptiScaler.log": f"[12:00:01.5] [I] started Game.exe -login parsnip\n{line}\n"})
    write_tree(game, {"d4r/d4r_boot.log": "arguments: -key gooseberry\nusing password pistachio\n"})
    with (game / "OptiScaler.ini").open("a") as ini:
        ini.write("[Plugins]\nToken=cardamom\n")
    write_tree(game, {"d4r/fg/dlssg/nvxrt.log": "ld.param.u64 vendors code", "d4r/tax 4711x0815y.pdf": b"%"})
    monkeypatch.setenv("D4R_GITHUB_TOKEN", "butterscotch")
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")

    report = members(write_report(Installation(as_game(game)), player))
    everything = "".join(report.values())
    secrets = "opensesame 203.0.113 swordfish butterscotch marzipan lavender rhubarb tangerine quince"
    secrets += " gooseberry pistachio cardamom"
    for private in (*secrets.split(), "parsnip", "dear", "aunt", "vendors code", "4711x0815y"):
        assert private not in everything
    variables = json.loads(report["system.json"])["environment"]
    assert (variables["D4R_GITHUB_TOKEN"], variables["HSA_OVERRIDE_GFX_VERSION"]) == ("<left out>", "11.0.0")
    assert "FrameAge = 1\n" in report["d4r.ini"]
    assert report["OptiScaler.log"].startswith("[12:00:01.5] [I] started Game.exe <left out>\n")


@pytest.mark.parametrize(
    "line",
    [
        "[    12.345] [pid 7] nvcuda bridge: LoadLibraryA(nvcuda.dll) failed, error 0x8007007e.",
        "d4r: player mode, gfx1101, DLSS 310.9.1, driver 32.0.16.1714, 1280x720 in 0.85ms",
        "loading D4R_ROCM_DIR=d4r/rocm/lib/libamdhip64.so.7 for D3D12Core.dll DXGI_FORMAT_R16G16B16A16_FLOAT",
        "NVSDK_NGX_D3D12_Init: d4r\\kernels\\gfx1201-fp8\\dltss_pwin_enc0_layer.hsaco isn't there",
    ],
)
def test_what_a_maintainer_needs_of_a_log_stays(line):
    assert Sieve(str).text(line) == line


@pytest.mark.parametrize(
    "secret",
    [
        "203.0.113.7:27015",
        "2001:db8::7",
        "ghp_16C7e42F292c6912E7710c838347Ae178B4a",
        "play.example.org",
        "https://example/invite",
        "aa:bb:cc:11:22:33",
        "4111111111111111",
        "hunter2",
        "Zo\u00eb",
        "a" * 100_000,
    ],
    ids=lambda secret: secret[:20],
)
def test_a_word_of_no_listed_shape_is_left_out(secret):
    assert Sieve(str).text(f"joined {secret}, then") in ("joined <left out>, then", "joined <left out> then")


def test_the_report_carries_the_game_s_last_self_test(player, vendor, monkeypatch):
    game = installed(player, vendor)
    layers = [{"kernel": "dltss_pwin_enc0_layer", "microseconds": 310.5}]
    tested = {"ran_on": "AMD Radeon RX 7700 XT (gfx1101) through HIP", "preset": "K", "findings": []}
    times = {"release": {"mode": "fast", "fp8": False, "milliseconds": 1.35, "layers": layers}}
    monkeypatch.setattr(selftest, "_time_sets", lambda *_: times)
    monkeypatch.setattr(selftest, "_test_preset", lambda *_: {**tested, "workload": str(player / "model")})
    selftest.self_test(game, gfx="gfx1101", preset="K")

    carried = json.loads(members(write_report(Installation(as_game(game)), player))["self-test.json"])
    assert carried["ok"]
    assert carried["presets"] == [{**tested, "times": times, "workload": f"<home>{os.sep}model"}]
