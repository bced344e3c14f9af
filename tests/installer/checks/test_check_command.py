"""`--check` as a whole."""

import os
import subprocess

import pytest

from d4r_installer.checks import check_game, log
from d4r_installer.transaction import read_receipt
from d4r_kernels.targets import TARGETS
from d4r_runtime.config import default_ini, set_values
from d4r_runtime.game import choose_kernels
from support.checking import by_hand, installed, new_findings, problems
from support.commands import d4r_config, d4r_install, make_game
from support.machines import kernel_set, plug_in
from support.packages import KINDS
from support.pe import pe_file
from support.transactions import amend
from support.trees import snapshot, write_tree
from support.vendor import DLLS, sha256


def ids(game):
    return [finding.id for finding in check_game(game)]


@pytest.mark.parametrize("make", [installed, by_hand])
@pytest.mark.parametrize("kind", KINDS)
def test_a_healthy_install_takes_a_few_lines_and_nothing_is_written(tmp_path, vendor, home, make, kind):
    game = make(tmp_path, vendor, kind)
    before = snapshot(game), snapshot(home)
    lines = d4r_install("--check", game).out.splitlines()
    assert lines[-1] == "No problems found."
    assert len(lines) <= 15
    assert (snapshot(game), snapshot(home)) == before


def test_problems_come_first_each_with_a_remedy(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    (game / "d4r/nvngx_dlss.dll").unlink()
    reply = d4r_install("--check", game, "--json", code=1).json
    assert reply["ok"] is False
    assert reply["findings"][0] == {
        "id": "dll.missing",
        "severity": "problem",
        "file": "d4r/nvngx_dlss.dll",
        "message": "d4r/nvngx_dlss.dll is missing.",
        "remedy": "Run `d4r-install --repair`.",
        "action": "repair",
    }


def test_a_long_run_of_one_problem_is_cut_short(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for path in (game / "d4r/kernels/gfx1201").glob("*.hsaco"):
        path.unlink()
    text = d4r_install("--check", game, code=1).out
    assert "And 11 more" in text
    assert text.count("--repair") == 1


def test_a_game_without_d4r(tmp_path):
    assert ids(make_game(tmp_path / "Game", files={"dxgi.dll": b"MZ"})) == ["install.none"]


def test_a_damaged_receipt_is_the_only_finding(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    for path in (game / ".d4r").glob("receipt*"):
        path.write_bytes(b"rot")
    assert ids(game) == ["transaction.unreadable"]


def test_a_lost_backup_is_noted(tmp_path, vendor, home):
    game = installed(tmp_path, vendor)
    digest = sha256(b"the game's own XeSS")
    (finding,) = new_findings(
        game, lambda _: [path.unlink() for place in (home, game) for path in place.rglob(f"{digest}*")]
    )
    assert (finding.id, finding.file) == ("backup.missing", "OptiScaler/libxess.dll")


def test_an_unreadable_file_does_not_hide_other_findings(tmp_path, vendor, monkeypatch):
    game = by_hand(tmp_path, vendor)
    write_tree(game, {"d4r/d4r_nvngx.log": b""})
    (game / "d4r/nvngx_dlss.dll").unlink()

    def refuse(path, limit):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(log, "read_ends", refuse)
    assert [finding.id for finding in problems(game)] == ["dll.missing", "check.unreadable"]


@pytest.mark.parametrize("kind", ["L", "WH"])
def test_a_renamed_proxy_is_healthy(tmp_path, vendor, kind):
    game = by_hand(tmp_path, vendor, kind)
    (game / "dxgi.dll").rename(game / "version.dll")
    assert problems(game) == []


def test_a_proxy_that_imports_the_boot_library_needs_it(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, files={"dxgi.dll": b"MZ OptiScaler d4r_boot.dll"})
    assert [(finding.id, finding.file) for finding in problems(game)] == [("file.missing", "d4r_boot.dll")]


def test_a_release_that_lacks_a_usual_file_is_noted(tmp_path, vendor):
    game = installed(tmp_path, vendor, files={"d3d12core.dll": None})
    assert "file.not-shipped" in ids(game)
    assert problems(game) == []


def test_an_add_on_is_healthy_before_and_after_its_own_setup(tmp_path, vendor):
    game = installed(tmp_path, vendor, "A")
    assert "addon.setup-pending" in ids(game)
    plugin = str(game / "plugins" / "d4r.asi")
    routes = {
        "Libraries.NvngxPath": plugin if os.name == "nt" else "Z:" + plugin.replace("/", "\\"),
        "Hooks.HookOriginalNvngxOnly": "true",
    }
    ini = set_values((game / "OptiScaler.ini").read_bytes(), routes)
    write_tree(game, {"OptiScaler.ini": ini, "d3d12.dll": b"MZ vkd3d", "d4r12core.dll": b"MZ vkd3d"})
    assert not [id for id in ids(game) if id.startswith(("addon", "proxy"))]


def test_the_earliest_hip_layout_is_healthy(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "WH")
    (game / "d4r/dlss/nvngx_dlss.dll").rename(game / "d4r/nvngx_dlss.dll")
    ini = game / "OptiScaler.ini"
    ini.write_bytes(set_values(ini.read_bytes(), {"Libraries.NvngxDlssPath": "d4r"}))
    assert problems(game) == []


ROWS = {role: f"{role} {sha256(DLLS[role])} 1.0 validated\n" for role in ("dlss", "ngx")}


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("\ufeff" + ROWS["dlss"] + ROWS["ngx"], ("pins.malformed", "problem")),
        (ROWS["dlss"], ("pins.empty", "problem")),
        (ROWS["dlss"].replace("validated", "untried") + ROWS["ngx"], ("dll.unvalidated", "note")),
    ],
    ids=["byte order mark", "no core", "unvalidated"],
)
def test_the_pin_list_is_read_as_the_game_reads_it(tmp_path, vendor, listing, expected):
    game = by_hand(tmp_path, vendor, "WH", files={"d4r/dll-pins.txt": listing.encode()})
    found = [
        (f.id, f.severity)
        for f in check_game(game)
        if f.id.startswith(("pins", "dll")) and f.severity != "ok"
    ]
    assert found == [expected]


def test_amds_denoiser_needs_its_dll_and_before_rdna4_its_payload(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "WH", targets=["gfx1101"], files={"d4r/fsr/amdxc64.dll": None})
    write_tree(game, {"d4r/d4r.ini": b"[RayReconstruction]\nBackend = fsr\n"})
    found = [finding.id for finding in check_game(game, gfx="gfx1101") if finding.severity == "problem"]
    assert found == ["dll.missing", "dll.no-fsr-payload"]


def test_a_log_from_before_the_last_change_no_longer_fails_the_check(tmp_path, vendor):
    game = installed(tmp_path, vendor, "WH")
    write_tree(game, {"d4r/d4r_nvngx.log": b"d4r: DLSS disabled: bad pins\n"})
    os.utime(game / "d4r/d4r_nvngx.log", (1e9, 1e9))
    d4r_config(game, "set", "DLSS.Model", "M")
    assert "log.stale" in ids(game)
    assert problems(game) == []


def test_both_ends_of_a_huge_log_are_read(tmp_path, vendor):
    game = installed(tmp_path, vendor, "WH")
    text = b"d4r: player mode, model=K\n" + b"frame\n" * 500_000 + b"d4r: \x1b[2Jout of memory\n"
    write_tree(game, {"d4r/d4r_nvngx.log": text, "d4r/d4r_boot.log": b"one\ntwo\n"})
    found = {finding.id: finding.message for finding in check_game(game)}
    assert "model=K" in found["log.started"]
    assert found["log.remark"].endswith("d4r: [2Jout of memory")
    assert found["log.boot"].endswith("two")


@pytest.mark.skipif(os.name == "nt", reason="names a process by its first argument")
def test_a_running_game_is_noted(tmp_path, vendor):
    game = by_hand(tmp_path, vendor)
    title = str(game / "Game.exe")
    script = "echo started; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([title, "-c", script], executable="/bin/sh", **pipes) as process:
        process.stdout.readline()
        assert "game.running" in ids(game)
    assert "game.running" not in ids(game)


def test_an_install_beside_the_wrong_exe_is_noted(tmp_path, vendor):
    game = by_hand(tmp_path, vendor)
    renderer = pe_file(imports=["d3d12.dll"])
    found = new_findings(
        game, lambda _: write_tree(game, {"Game/Binaries/Win64/Game-Win64-Shipping.exe": renderer})
    )
    assert [finding.id for finding in found] == ["game.program"]


def test_the_runtime_alone_is_healthy(tmp_path):
    plug_in("gfx1101")
    kernels = {f"d4r/runtime/kernels/{path}": data for path, data in kernel_set("gfx1101").items()}
    game = make_game(tmp_path / "Game", files=kernels | {"d4r/d4r.ini": default_ini()})
    assert ids(game) == ["install.runtime-only", "gpu.found", "kernels.selected"]


def test_the_external_back_end_is_noted_on_linux(tmp_path, vendor):
    ini = by_hand(tmp_path, vendor) / "OptiScaler.ini"
    ini.write_bytes(set_values(ini.read_bytes(), {"DLSS.AllowExternalBackend": "true"}))
    assert "optiscaler.external-backend" in ids(ini.parent)


def test_a_repair_is_not_advised_for_a_proxy_that_the_release_never_had(tmp_path, vendor):
    (finding,) = problems(installed(tmp_path, vendor, files={"dxgi.dll": None}))
    assert finding.id == "proxy.missing"
    assert "--repair" not in finding.remedy


def test_a_package_that_bundles_its_dlls_needs_no_denoiser(tmp_path, vendor):
    bundled = {"d4r/nvngx_dlss.dll": b"MZ bundled", "d4r/ngx/_nvngx.dll": b"MZ bundled", "install.sh": None}
    game = installed(tmp_path, vendor, files=bundled, options={"pins": None})
    assert [id for id in ids(game) if id.startswith("dll")] == ["dll.pinned"]


def test_the_runtime_still_finds_the_kernels_of_a_release_that_lost_its_shim(tmp_path, vendor):
    game = by_hand(tmp_path, vendor)
    (game / "d4r/nvngx.dll").unlink()
    assert choose_kernels(game, TARGETS["gfx1201"]).origin == "release"


def test_backups_that_have_moved_are_found_with_backup_root(tmp_path, vendor):
    options = {"backup_root": tmp_path / "old"}
    game = installed(tmp_path, vendor, game_files={"d3d12.dll": b"the game's own"}, options=options)
    next(game.rglob(sha256(b"the game's own") + "*")).unlink()
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert "cannot restore it" in d4r_install("--check", game).out
    assert "cannot restore it" not in d4r_install("--check", game, "--backup-root", moved).out


def test_a_kind_of_package_that_only_a_newer_suite_knows_is_explained(tmp_path, vendor):
    game = installed(tmp_path, vendor)
    amend(game, {}, read_receipt(game).notes | {"kind": "NEXT"})
    assert "Update d4r-suite" in d4r_install("--check", game, code=1).out
    assert "Update d4r-suite" in d4r_install(game, code=1).err
