"""The bug report, and what it must not give away."""

import json
import zipfile

import pytest

from d4r_base.errors import D4rError
from d4r_installer.report import write_report
from d4r_installer.report.redaction import redactor
from support.checking import installed
from support.commands import d4r_install, make_game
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
    assert write_report(game, tmp_path) != write_report(game, tmp_path)
    existing.write_bytes(b"mine")
    with pytest.raises(D4rError, match="already exists"):
        write_report(game, existing)
    assert existing.read_bytes() == b"mine"


def test_a_damaged_receipt_can_be_reported(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for path in (game / ".d4r").glob("receipt*"):
        path.write_bytes(b"rot")
    assert "transaction.unreadable" in members(write_report(game, tmp_path))["check.txt"]
