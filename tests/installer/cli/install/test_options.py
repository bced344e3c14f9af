import pytest

from d4r_runtime.config import get_value
from support.commands import d4r_install, make_game
from support.packages import SHIM_INI, make_package
from support.trees import read_tree, snapshot

INI = "d4r/d4r.ini"


def changed_lines(before, after):
    pairs = zip(before.splitlines(keepends=True), after.splitlines(keepends=True), strict=True)
    return [new for old, new in pairs if old != new]


@pytest.mark.parametrize(
    ("kind", "flags", "lines"),
    [
        ("L", ["--prefer-accuracy"], [b"PreferAccuracy = true\n"]),
        ("L", ["--rr-backend", "off"], [b"Enable = false\n"]),
        ("WN", ["--set", "dlss.model=m"], [b"Model = M\r\n"]),
        ("WH", ["--rr-backend", "fsr"], [b"Backend = fsr\r\n"]),
        ("WH", ["--enable-fsr"], [b"Backend = fsr\r\n"]),
    ],
)
def test_an_option_changes_its_own_line_alone(game, install, package, kind, flags, lines):
    install(game, package(kind))
    before = (game / INI).read_bytes()
    install(game, package(kind), *flags)
    assert changed_lines(before, (game / INI).read_bytes()) == lines


def test_rr_off_in_the_hip_dialect(game, install, package):
    install(game, package("WH"), "--rr-backend", "native")
    install(game, None, "--rr-backend", "off")
    assert get_value((game / INI).read_bytes(), "RayReconstruction.Backend") == "off"


@pytest.mark.parametrize(
    "flags", [["--rr-backend", "fsr"], ["--set", "RayReconstruction.Backend=fsr"], ["--install-fsr"]]
)
def test_fsr_brings_amds_denoiser(game, vendor, install, package, flags):
    denoiser = game / "d4r/amd_fidelityfx_denoiser_dx12.dll"
    install(game, package())
    assert not denoiser.exists()
    install(game, None, *flags)
    assert denoiser.read_bytes() == vendor.dlls["denoiser"]


@pytest.mark.parametrize(
    ("kind", "flags", "cause"),
    [
        ("WH", ["--prefer-accuracy"], "PreferAccuracy"),
        ("WH", ["--rr-backend", "dlss"], "dlss"),
        ("L", ["--rr-backend", "native"], "native"),
        ("L", ["--set", "Kernels.PreferAcuracy=true"], "PreferAccuracy"),
        ("L", ["--set", "Latency.FrameAge=9"], "FrameAge"),
        ("L", ["--set", "Env.X=1\n[DLSS]"], "Env.X"),
        ("L", ["--set", "DLSS.Model=K", "--set", "DLSS.Model=M"], "two values"),
        ("L", ["--proxy-name", "d3d12.dll"], "dxgi.dll"),
    ],
)
def test_an_option_that_cannot_work_is_refused_before_any_download(
    game, vendor, install, package, kind, flags, cause
):
    start = snapshot(game)
    assert cause in install(game, package(kind), *flags, code=2).json["error"]
    assert (snapshot(game), vendor.requests) == (start, [])


def test_options_that_the_installer_wrote_survive_upgrades_and_are_not_edits(game, install, package):
    start = snapshot(game)
    install(game, package(), "--prefer-accuracy")
    install(
        game, package(version="0.1.6", files={INI: SHIM_INI.replace("Model = K", "Model = M", 1).encode()})
    )
    ini = (game / INI).read_bytes()
    assert (get_value(ini, "Kernels.PreferAccuracy"), get_value(ini, "DLSS.Model")) == ("true", "M")
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_a_players_edits_survive_an_upgrade_and_its_undo(game, install, package):
    install(game, package())
    (game / INI).write_bytes(SHIM_INI.replace("Model = K", "; for 4K\nModel = M", 1).encode())
    newer = SHIM_INI.replace(
        "Profile = false\n", "Profile = false\n; frames between lines\nProfileLogEvery = 60\n"
    )
    install(game, package(version="0.1.6", files={INI: newer.encode()}))
    assert (game / INI).read_bytes() == newer.replace("Model = K", "; for 4K\nModel = M", 1).encode()
    d4r_install(game, "--undo")
    assert b"; for 4K\nModel = M" in (game / INI).read_bytes()


@pytest.mark.parametrize("name", [INI, "OptiScaler.ini"])
def test_edits_to_a_release_that_was_unpacked_by_hand_survive(game, vendor, install, package, name):
    make_package(game, vendor=vendor)
    edited = (
        (game / name).read_bytes().replace(b"Model = K", b"Model = M").replace(b"Scale=auto", b"Scale=2.0")
    )
    (game / name).write_bytes(edited)
    install(game)
    install(game, package(version="0.1.6"))
    d4r_install(game, "--uninstall")
    assert read_tree(game).keys() == {"Game.exe", "data/level1.pak"}
    install(game, package(version="0.1.6"))
    assert (game / name).read_bytes() == edited


def test_the_players_own_optiscaler_settings_are_merged_and_come_back(tmp_path, install, package):
    own = b"[Upscalers]\r\nDx12Upscaler=fsr31\r\n\r\n[Menu]\r\nScale=1.5\r\n"
    game = make_game(tmp_path / "Game", files={"OptiScaler.ini": own})
    install(game, package())
    ini = (game / "OptiScaler.ini").read_bytes()
    assert (get_value(ini, "Upscalers.Dx12Upscaler"), get_value(ini, "Menu.Scale")) == ("dlss", "1.5")
    d4r_install(game, "--uninstall")
    assert (game / "OptiScaler.ini").read_bytes() == own


@pytest.mark.parametrize(
    ("kind", "ini", "off"), [("WH", INI, "Backend"), ("A", f"OptiScaler/plugins/{INI}", "Enable")]
)
def test_choices_carry_over_to_another_kind_or_are_named(game, install, package, kind, ini, off):
    install(game, package("WN"), "--prefer-accuracy", "--set", "DLSS.Model=M", "--rr-backend", "off")
    warnings = " ".join(install(game, package(kind)).json["warnings"])
    data = (game / ini).read_bytes()
    assert get_value(data, "DLSS.Model") == "M"
    assert get_value(data, f"RayReconstruction.{off}") in ("off", "false")
    assert (get_value(data, "Kernels.PreferAccuracy") == "true") != ("PreferAccuracy" in warnings)
    assert not (game / "d4r/nvngx_dlss.dll").exists()


def test_the_native_backend_without_a_model_draws_a_warning(game, install, package):
    assert "--rr-preset" in " ".join(install(game, package("WH"), "--rr-backend", "native").json["warnings"])


def test_changing_over_to_the_addon_warns_that_optiscaler_goes(game, install, package):
    install(game, package())
    assert "dxgi.dll goes" in " ".join(install(game, package("A")).json["warnings"])
    assert not (game / "dxgi.dll").exists()
