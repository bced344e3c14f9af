"""Frame generation through the real commands, with stand-ins for the release's translators."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from d4r_installer import Options, check_game, install_dependencies
from d4r_installer.packaging.audit import audit
from d4r_installer.sources.frame_generation import kernel_folders
from d4r_runtime.config import get_value, set_values
from support.commands import GAME_FILES, d4r_config, d4r_install, make_game
from support.frame_generators import FG, FULL, STREAMLINE, frame_generation_files
from support.launchers import Running, Steam, wine_reg
from support.machines import plug_in
from support.packages import make_package
from support.pe import pe_file
from support.trees import read_tree, snapshot, write_tree
from support.vendor import sha256

NATIVE = "WN" if os.name == "nt" else "L"
both_kinds = pytest.mark.parametrize("kind", sorted({NATIVE, "WN"}))
linux = pytest.mark.skipif(os.name == "nt", reason="the Linux package's translator is a shell script")
once = pytest.mark.skipif(os.name == "nt", reason="the same on every system, and slow under Wine")
HOST, SHIM = r"d4r\fg\dlssg\nvngx.dll_dlssg_host.dll", r"d4r\nvngx.dll"
NEXT = "d4r/d4r_dlssg_next.dll"
ON = ("--frame-generation", "dlssg")


class Game:
    """A game, the releases that it can get, and what its files say."""

    def __init__(self, tmp_path, vendor, kind):
        self.tmp_path, self.vendor, self.kind = tmp_path, vendor, kind
        self.folder = make_game(tmp_path / "Go, Team! 100% & Söhne's (2)")
        self.start = snapshot(self.folder)

    def release(self, version="0.1.5", translator="1"):
        files = frame_generation_files(self.kind, self.vendor, translator) if translator else {}
        path = self.tmp_path / f"{version}.zip"
        return make_package(path, self.kind, version, self.vendor, files=files, targets=["gfx1101"])

    def run(self, *words, code=0):
        return d4r_install(self.folder, "--json", *words, code=code).json

    def install(self, *words, code=0, gfx="gfx1101", **release):
        return self.run(
            "--release", self.release(**release), "--no-runtime", "--yes", "--gfx", gfx, *words, code=code
        )

    def value(self, key):
        ini = "d4r/d4r.ini" if key.startswith("FrameGeneration.") else "OptiScaler.ini"
        return get_value((self.folder / ini).read_bytes(), key)

    def edit(self, ini, values):
        (self.folder / ini).write_bytes(set_values((self.folder / ini).read_bytes(), values))

    def files(self):
        return {name: data for name, data in read_tree(self.folder).items() if not name.startswith(".d4r")}

    def findings(self):
        found = check_game(self.folder, gfx="gfx1101")
        return {
            finding.id for finding in found if finding.id.startswith(("framegen.", "file.", "optiscaler."))
        } - {
            "file.intact",
            "optiscaler.routed",
            "framegen.on",
        }

    def assert_set_up(self):
        files = self.files()
        assert (self.value("Libraries.NvngxPath"), self.value("FrameGeneration.Backend")) == (HOST, "dlssg")
        assert files[NEXT] == files["d4r/nvngx.dll"]
        assert (self.folder / NEXT).stat().st_mtime == (self.folder / "d4r/nvngx.dll").stat().st_mtime
        assert {name: files[f"OptiScaler/streamline/{name}"] for name in STREAMLINE} == STREAMLINE
        done = Path(self.value("FrameGeneration.KernelCache"), "setup-done.txt").read_text()
        lite = STREAMLINE["nvngx_dlssg.dll"]
        for place, model in {"L": {"": lite}, "WN": {"lite/": lite, "full/": FULL}}[self.kind].items():
            assert files[f"{FG}/{place}nvngx_dlssg.dll"] == model
            assert sha256(model) in done
        assert self.findings() == {"framegen.ready"}

    def assert_plain(self):
        assert self.value("Libraries.NvngxPath") == SHIM
        assert self.value("FrameGeneration.Backend") in ("off", None)
        assert (self.value("FrameGen.Enabled"), self.value("FrameGen.FGOutput")) == ("false", "nofg")
        assert not [
            name for name in self.files() if name == NEXT or "streamline" in name or "nvngx_dlssg" in name
        ]

    def assert_uninstalls(self):
        self.run("--uninstall", "--yes")
        assert snapshot(self.folder) == self.start


@pytest.fixture
def kind():
    return NATIVE


@pytest.fixture
def game(tmp_path, vendor, kind):
    plug_in("gfx1101")
    return Game(tmp_path, vendor, kind)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    (tmp_path / "runs").touch()
    monkeypatch.setenv("STAND_IN_RUNS", str(tmp_path / "runs"))
    return lambda: (tmp_path / "runs").read_text().splitlines()


@both_kinds
def test_on_again_upgrade_downgrade_and_uninstall(game, runs):
    game.install(*ON)
    game.assert_set_up()
    assert str(game.folder) not in runs()[0]
    assert game.install(*ON)["changed"] == game.run("--yes")["changed"] == 0
    assert len(runs()) == 1

    game.edit("OptiScaler.ini", {"FrameGen.FGInput": "fsrfg"})
    game.install(version="0.1.6")
    game.assert_set_up()
    assert (len(runs()), game.value("FrameGen.FGInput")) == (1, "fsrfg")
    game.install(version="0.1.7", translator="2")
    game.assert_set_up()
    assert len(runs()) == len(kernel_folders()) == 2

    assert "has no DLSS frame generation" in " ".join(
        game.install(version="0.1.4", translator=None)["warnings"]
    )
    game.assert_plain()
    assert game.findings() == set()
    game.install(version="0.1.6")
    game.assert_set_up()
    write_tree(game.folder, {f"{FG}/dlssg_host.log": b"played", f"{FG}/nvxrt.log": b"played"})
    game.assert_uninstalls()


@pytest.mark.parametrize("kind", ["WN"])
def test_the_route_goes_to_the_other_windows_packages_own_place(game, vendor, tmp_path):
    assert game.install(*ON)["waiting"] == []
    game.run("--check")
    other = make_package(tmp_path / "hip.zip", "WH", "0.1.6", vendor, targets=["gfx1101"])
    game.run("--release", other, "--pins", vendor.pins_file(tmp_path), "--yes")
    assert (game.value("Libraries.NvngxPath"), game.findings()) == ("d4r", set())
    game.assert_uninstalls()


@both_kinds
def test_off_and_undo_leave_nothing_behind(game):
    game.install()
    plain = game.files()
    game.run(*ON, "--yes")
    set_up = game.files()
    write_tree(game.folder, {f"{FG}/dlssg_host.log": b"played"})
    game.run("--undo")
    assert game.files() == plain

    d4r_config(game.folder, "set", "FrameGeneration.Backend", "dlssg")
    assert game.files() == set_up
    write_tree(game.folder, {f"{FG}/nvxrt.log": b"played"})
    game.run("--frame-generation", "off")
    assert game.files() == plain
    game.run("--undo")
    game.assert_set_up()
    game.assert_uninstalls()


@both_kinds
def test_a_failed_translation_leaves_upscaling_and_says_why(game, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "translation")
    reply = game.install(*ON)
    assert "3 kernels did not compile" in " ".join(reply["warnings"])
    assert not [line for line in reply["advice"] if "Choose DLSS" in line]
    game.assert_plain()
    assert game.findings() == {"framegen.not-set-up"}
    d4r_config(game.folder, "set", "FrameGeneration.Backend", "dlssg", "--yes", code=1)
    game.run("--repair", code=1)  # which has no consent to run the translator
    game.assert_plain()

    monkeypatch.delenv("STAND_IN_FAULT")
    game.run("--yes")
    game.assert_set_up()
    monkeypatch.setenv("STAND_IN_FAULT", "translation")
    game.install(version="0.1.6", translator="2")
    game.assert_plain()
    game.assert_uninstalls()


@both_kinds
def test_a_player_is_asked_once_and_may_decline_the_download(game, vendor, runs):
    questions, terms = [], []

    def choose(question, answers):
        questions.append(answers)
        return 0

    def consent(proposal):
        terms.extend(proposal.terms)
        return "Streamline" not in " ".join(proposal.terms)

    def install(**options):
        options = Options(runtime=False, gfx="gfx1101", **options)
        install_dependencies(game.folder, game.release(), options, consent=consent, choose=choose)

    install(frame_generation=False)
    assert questions == []
    install()
    install()
    assert [len(answers) for answers in questions] == [4]
    assert all(words in " ".join(terms) for words in ("276 MB", "Streamline/blob/main/license.txt"))
    assert not runs()
    assert not {"/streamline", "/dlssg"} & {request.path for request in vendor.requests}
    game.assert_plain()
    game.assert_uninstalls()


@once
def test_nothing_is_fetched_or_run_in_a_dry_run_or_without_consent(game, vendor, runs):
    game.install()
    before, asked = game.files(), len(vendor.requests)
    planned = game.run(*ON, "--dry-run")
    assert planned["changed"] >= 10
    assert "Streamline" in game.run(*ON, code=1)["error"]
    assert "is not in the cache" in " ".join(game.run(*ON, "--offline", "--yes", code=1)["warnings"])
    assert (game.files(), len(vendor.requests), runs()) == (before, asked, [])
    assert game.run(*ON, "--yes")["changed"] == planned["changed"]


def set_up_as_upstream_does(game, home):
    lite = STREAMLINE["nvngx_dlssg.dll"]
    files = {f"OptiScaler/streamline/{name}": data for name, data in STREAMLINE.items()}
    shutil.copy2(game.folder / "d4r/nvngx.dll", game.folder / NEXT)
    if game.kind == "L":
        files |= {f"{FG}/nvngx_dlssg.dll": lite, f"{FG}/dlssg_host.ini": b"[Host]\nLite=0\n"}
    else:
        files |= {f"{FG}/lite/nvngx_dlssg.dll": lite, f"{FG}/full/nvngx_dlssg.dll": FULL}
    write_tree(game.folder, files)
    game.edit(
        "d4r/d4r.ini",
        {"FrameGeneration.Backend": "dlssg", "FrameGeneration.KernelCache": str(home / "nvxrt")},
    )
    keys = {"FrameGen.Enabled": "true", "FrameGen.FGInput": "upscaler", "FrameGen.FGOutput": "dlssg"}
    game.edit("OptiScaler.ini", keys | {"Libraries.NvngxPath": HOST})


@both_kinds
@pytest.mark.parametrize("unpacked", [False, True], ids=["installed", "unpacked"])
def test_a_set_up_by_upstreams_tool_is_adopted_with_its_downloads(game, vendor, home, unpacked):
    if unpacked:
        shutil.rmtree(game.folder / "OptiScaler")  # which unpacking by hand would overwrite for good
        game.start = snapshot(game.folder)
        shutil.unpack_archive(game.release(), game.folder)
    else:
        game.install()
    set_up_as_upstream_does(game, home)
    game.install(version="0.1.6")
    game.assert_set_up()
    assert not {"/streamline", "/dlssg"} & {request.path for request in vendor.requests}
    game.run("--frame-generation", "off")
    game.assert_plain()
    game.assert_uninstalls()


@pytest.mark.parametrize("turned_off", [False, pytest.param(True, marks=once)])
def test_an_uninstall_takes_out_a_set_up_that_was_never_adopted(game, home, turned_off):
    game.install()
    set_up_as_upstream_does(game, home)
    if turned_off:
        game.edit("d4r/d4r.ini", {"FrameGeneration.Backend": "off"})
        game.edit("OptiScaler.ini", {"Libraries.NvngxPath": SHIM, "FrameGen.Enabled": "false"})
    game.assert_uninstalls()


@once
@pytest.mark.parametrize("kind", ["WN"])
def test_upstreams_set_up_is_judged_by_its_record_and_as_its_host_reads_the_keys(game, home):
    game.install()
    game.edit("OptiScaler.ini", {"FrameGen.Enabled": "true", "FrameGen.FGOutput": "DLSSG"})
    assert "framegen.no-streamline" in game.findings()
    set_up_as_upstream_does(game, home)
    game.edit("d4r/d4r.ini", {"FrameGeneration.Backend": None})
    assert game.findings() == {"framegen.no-kernels"}
    record = "".join(f"{sha256(dll)} {'0' * 16}\r\n" for dll in (FULL, STREAMLINE["nvngx_dlssg.dll"]))
    write_tree(home / "nvxrt", {"arch": "gfx11\r\n", "setup-done.txt": record})
    assert game.findings() == {"framegen.ready"}


@linux
def test_a_failure_in_the_boot_log_is_named_though_other_lines_follow(game):
    game.install()
    log = "frame generation: cannot reach the kernel cache\nGPU presented as NVIDIA\n"
    write_tree(game.folder, {"d4r/d4r_boot.log": log})
    [remark] = [found for found in check_game(game.folder) if found.id == "log.remark"]
    assert remark.message.endswith("cannot reach the kernel cache")


@once
def test_without_a_receipt_the_setting_only_pauses_and_resumes(game, home):
    shutil.unpack_archive(game.release(), game.folder)
    refusal = d4r_config(game.folder, "set", "FrameGeneration.Backend", "dlssg", "--json", code=1).json
    assert refusal["error_id"] == "install.none"
    set_up_as_upstream_does(game, home)
    for way in ("off", "dlssg"):
        d4r_config(game.folder, "set", "FrameGeneration.Backend", way)
        assert (game.value("FrameGeneration.Backend"), game.value("Libraries.NvngxPath")) == (way, HOST)


@once
def test_each_finding_has_a_repair(game):
    game.install(*ON)
    model = {"L": f"{FG}/nvngx_dlssg.dll", "WN": f"{FG}/full/nvngx_dlssg.dll"}[game.kind]
    harms = {
        "framegen.no-host": lambda: [
            (game.folder / name).unlink() for name in (NEXT, HOST.replace("\\", "/"))
        ],
        "framegen.old-shim": lambda: (game.folder / NEXT).write_bytes(b"MZ an earlier shim"),
        "framegen.not-set-up": lambda: game.edit("OptiScaler.ini", {"Libraries.NvngxPath": SHIM}),
        "framegen.no-model": (game.folder / model).unlink,
        "framegen.no-streamline": (game.folder / "OptiScaler/streamline/sl.pcl.dll").unlink,
        "framegen.no-kernels": lambda: shutil.rmtree(kernel_folders()[0]),
    }
    for id, harm in harms.items():
        harm()
        assert id in game.findings()
        game.run("--repair", "--yes")
        game.assert_set_up()
    game.assert_uninstalls()


@once
def test_a_gpu_without_dlss_frame_generation_is_told_what_it_can_have(game):
    refusal = game.install(*ON, gfx="gfx1030", code=1)["error"]
    assert all(words in refusal for words in ("RDNA2", "fsrfg", "xefg"))
    assert snapshot(game.folder) == game.start


@once
def test_optiscalers_own_generators_need_no_download_and_replace_dlsss(game, vendor):
    game.install()
    plain = game.files()
    game.run("--frame-generation", "xefg")
    assert [game.value(f"FrameGen.{key}") for key in ("Enabled", "FGInput", "FGOutput")] == [
        "true",
        "upscaler",
        "xefg",
    ]
    game.run(*ON, "--yes")
    game.assert_set_up()
    d4r_config(game.folder, "set", "framegeneration.backend", "FSRFG")
    assert d4r_config(game.folder, "get", "FrameGeneration.Backend").out == "fsrfg\n"
    assert (game.value("FrameGen.FGOutput"), game.value("Libraries.NvngxPath")) == ("fsrfg", SHIM)
    assert game.files().keys() == plain.keys()
    d4r_config(game.folder, "unset", "FrameGeneration.Backend")
    assert game.files() == plain


@once
def test_a_generators_libraries_count_only_where_optiscaler_looks(game):
    xess = ("libxess_fg.dll", "libxell.dll")
    write_tree(game.folder, dict.fromkeys(xess, b"MZ the game's own"))
    files = dict.fromkeys(f"OptiScaler/{name}" for name in xess)
    release = make_package(
        game.tmp_path / "r.zip", game.kind, vendor=game.vendor, files=files, targets=["gfx1101"]
    )
    game.run("--release", release, "--no-runtime", "--yes")
    assert game.run("--frame-generation", "xefg", code=1)["error_id"] == "framegen.unavailable"
    game.edit("OptiScaler.ini", {"Libraries.XeFGPath": xess[0], "Libraries.XeLLPath": str(game.folder)})
    game.run("--frame-generation", "xefg")
    assert game.findings() == set()


def test_a_pause_by_hand_and_a_full_route_outlast_an_upgrade(game):
    game.install()
    folder = (
        str(game.folder).replace("/", "\\") if os.name == "nt" else "Z:" + str(game.folder).replace("/", "\\")
    )
    game.edit("OptiScaler.ini", {"Libraries.NvngxPath": f"{folder}\\{SHIM}"})
    game.run(*ON, "--yes")
    game.edit("d4r/d4r.ini", {"FrameGeneration.Backend": "off"})
    game.install(version="0.1.6")
    assert (game.value("FrameGeneration.Backend"), game.value("Libraries.NvngxPath")) == (
        "off",
        f"{folder}\\{HOST}",
    )
    assert game.files()[NEXT] == game.files()["d4r/nvngx.dll"]
    game.run("--frame-generation", "off")
    assert game.value("Libraries.NvngxPath") == f"{folder}\\{SHIM}"


@linux
def test_a_game_with_its_own_frame_generation_keeps_optiscalers_off(game):
    write_tree(game.folder, {"Engine/Plugins/Streamline/SL.DLSS_G.dll": b"MZ the game's"})
    game.install(*ON)
    game.assert_set_up()
    assert [game.value(f"FrameGen.{key}") for key in ("Enabled", "FGInput", "FGOutput")] == [
        "false",
        "nofg",
        "nofg",
    ]
    assert game.value("Spoofing.SpoofHAGS") == "true"


@once
def test_a_bug_report_holds_nothing_of_nvidias_and_the_audit_knows_the_kernels(game, tmp_path, monkeypatch):
    game.install(*ON)
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(game.run("--report")["report"]) as report:
        held = b"".join(map(report.read, report.namelist()))
    assert not [data for data in (b"derived from NVIDIA's code", FULL, *STREAMLINE.values()) if data in held]
    renamed = shutil.copytree(kernel_folders()[0], tmp_path / "harmless")
    assert {found.path for found in audit(renamed).objections} == {
        f"harmless/{name}" for name in read_tree(renamed) if name != "arch"
    }


@once
def test_it_survives_an_upgrade_while_d4r_is_switched_off(game):
    game.install(*ON)
    write_tree(game.folder, {f"{FG}/nvxrt.log": b"played"})
    game.run("--off")
    game.install(version="0.1.6", translator="2")
    assert game.files().keys() == GAME_FILES.keys()
    game.run("--on")
    game.assert_set_up()
    game.assert_uninstalls()


@once
def test_a_favourite_sets_it_up_in_a_first_install_unless_no_fg_is_given(game):
    d4r_config("--defaults", "set", "framegeneration.backend", "xefg")
    game.install("--no-fg")
    game.assert_plain()
    game.assert_uninstalls()
    game.install()
    assert game.value("FrameGen.FGOutput") == "xefg"


@linux
def test_the_games_own_dll_must_be_new_enough_for_the_lite_model(game, home):
    game.install()
    set_up_as_upstream_does(game, home)
    old = pe_file(strings={"FileVersion": "310,7,0,0"})
    write_tree(game.folder, {"nvngx_dlssg.dll": old, f"{FG}/dlssg_host.ini": b"[Host]\nFG=nvngx_dlssg.dll\n"})
    write_tree(home / "nvxrt", {"arch": "gfx11\n", "setup-done.txt": f"{sha256(old)} 0\n"})
    assert game.findings() == {"framegen.old-model"}
    game.edit("d4r/d4r.ini", {"FrameGeneration.Model": "full"})
    assert game.findings() == {"framegen.ready"}
    game.edit("d4r/d4r.ini", {"FrameGeneration.Model": "auto"})
    game.run("--repair", "--yes")
    game.assert_set_up()
    assert game.files()["nvngx_dlssg.dll"] == old


@linux
def test_a_flatpak_steam_can_read_the_kernels_and_its_prefix_is_restored(game, home, tmp_path, monkeypatch):
    flatpak = home / ".var/app/com.valvesoftware.Steam"
    steam, running = Steam(flatpak), Running(monkeypatch, tmp_path)
    game.folder = steam.add_game(10, "Ten", GAME_FILES)
    prefix = write_tree(
        steam.root / "steamapps/compatdata/10/pfx", {"system.reg": wine_reg({"Software": {}})}
    )
    before = read_tree(prefix)
    running.start("wineserver", environment={"WINEPREFIX": str(prefix)})
    game.install(*ON)
    assert Path(game.value("FrameGeneration.KernelCache")).is_relative_to(flatpak)
    assert read_tree(prefix) == before
    running.clear()
    game.run("--yes")
    assert b'"HwSchMode"=dword:00000002' in read_tree(prefix)["system.reg"]
    d4r_install("--clean")
    game.assert_set_up()
    game.run("--frame-generation", "off")
    assert read_tree(prefix) == before
    d4r_install("--purge", "--yes")
    assert os.listdir(flatpak / "data") == []
