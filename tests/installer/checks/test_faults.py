"""One fault in a healthy install gives one finding, and a repair cures it where it says so."""

import os
import shutil
from dataclasses import dataclass, field

import pytest

from d4r_installer.checks.findings import REPAIR
from d4r_runtime.config import set_values
from support.checking import by_hand, installed, new_findings, problems, repair
from support.elf import code_object
from support.packages import shim_log
from support.pe import pe_file
from support.trees import snapshot, write_tree

RESHADE = pe_file(strings={"ProductName": "ReShade"}, dll=True)
OPTISCALER = pe_file(strings={"ProductName": "OptiScaler"}, dll=True)
OLD_DLSS = pe_file(strings={"FileVersion": "3,7,20,0"}, dll=True)
FAST = "d4r/kernels/gfx1201-fp8"
LAYER = "dltss_pwin_enc0_layer.hsaco"
NVAPI_OVERRIDE = {"NvApi.OverrideNvapiDll": "true", "Libraries.NvapiPath": "d4r\\d4r_nvapi64.dll"}
FRAME_GENERATION = {"FrameGen.Enabled": "true", "FrameGen.FGInput": "upscaler"}

case_sensitive = pytest.mark.skipif(os.name == "nt", reason="needs two spellings of one name")


def write(name, data):
    return lambda game: write_tree(game, {name: data})


def delete(name):
    return lambda game: (shutil.rmtree if (game / name).is_dir() else os.remove)(game / name)


def rename(old, new):
    return lambda game: (game / old).rename(game / new)


def change(name, how):
    return lambda game: (game / name).write_bytes(how((game / name).read_bytes()))


def optiscaler(values):
    return change("OptiScaler.ini", lambda data: set_values(data, values))


def setting(name, value):
    return change("d4r/d4r.ini", lambda data: set_values(data, {name: value}))


def both(*steps):
    return lambda game: [step(game) for step in steps]


def as_utf16(data):
    return data.decode().encode("utf-16")


@dataclass
class Fault:
    id: str
    kind: str
    damage: object
    words: str
    severity: str = "problem"
    hand_made: bool = False
    marks: tuple = field(default=())


def hand(*fields, **more):
    return Fault(*fields, hand_made=True, **more)


FAULTS = [
    Fault("file.missing", "L", delete("d4r/nvngx.dll"), "d4r/nvngx.dll"),
    Fault("file.missing", "A", delete("plugins/d4r.asi"), "plugins/d4r.asi"),
    Fault("file.missing", "WN", delete("d4r/d4r.ini"), "d4r.ini"),
    Fault("file.missing", "L", delete("OptiScaler.ini"), "OptiScaler.ini"),
    Fault("file.missing", "L", delete(f"{FAST}/{LAYER}"), LAYER),
    Fault("file.missing", "L", delete("d4r/rocm/lib/libamdhip64.so.7"), "libamdhip64"),
    Fault("file.missing", "WH", delete("d4r/package.json"), "package.json"),
    Fault("file.missing", "WH", delete("d4r/_nvngx_gfx1201.dll"), "_nvngx_gfx1201.dll"),
    Fault("file.changed", "WN", change("d4r/zluda/nvcuda.dll", bytes.swapcase), "hash differs"),
    Fault("file.changed", "L", write("d3d12core.dll", b"MZ from a patch"), "game update"),
    Fault("file.changed", "L", write(f"{FAST}/{LAYER}", code_object("gfx1100")), "built for gfx1100"),
    Fault("file.changed", "L", write(f"{FAST}/{LAYER}", b""), "no longer a code object"),
    Fault("file.changed", "WH", write("d4r/dll-pins.txt", b"dlss 12"), "dll-pins.txt"),
    Fault(
        "file.case-clash", "L", write("D3D12Core.dll", b"MZ Microsoft"), "D3D12Core", marks=(case_sensitive,)
    ),
    Fault("d3d12.from-linux", "WH", write("d3d12.dll", b"MZ VKD3D-Proton"), "Wine"),
    Fault("d3d12.from-linux", "WN", write("d3d12core.dll", b"MZ wined3d"), "Wine"),
    Fault("proxy.missing", "L", delete("dxgi.dll"), "dxgi.dll"),
    Fault("proxy.changed", "WH", write("dxgi.dll", OPTISCALER), "not the build"),
    Fault("proxy.changed", "L", write("dxgi.dll", b""), "not the build"),
    Fault("proxy.replaced", "WN", write("dxgi.dll", RESHADE), "ReShade"),
    Fault("proxy.renamed", "WN", rename("dxgi.dll", "winmm.dll"), "winmm.dll", "note"),
    Fault("proxy.other-mod", "L", write("winmm.dll", RESHADE), "ReShade", "note"),
    Fault("proxy.duplicate", "L", write("version.dll", OPTISCALER), "second copy", "note"),
    Fault("proxy.no-optiscaler", "A", delete("dxgi.dll"), "has none"),
    Fault("dll.missing", "L", delete("d4r/ngx/_nvngx.dll"), "_nvngx.dll"),
    Fault("dll.missing", "WH", delete("d4r/dlss"), "d4r/dlss/nvngx_dlss.dll"),
    Fault("dll.missing", "A", delete("plugins/d4r/nvngx_dlssd.dll"), "nvngx_dlssd.dll"),
    Fault("dll.changed", "WN", write("d4r/nvngx_dlss.dll", OLD_DLSS), "version 3.7.20.0"),
    Fault("dll.changed", "WH", write("d4r/dlss/nvngx_dlss.dll", OLD_DLSS), "accepts version 310.9.1"),
    Fault("dll.wrong-path", "L", setting("Paths.NgxCore", "core.dll"), "core.dll"),
    Fault("ini.encoding", "L", change("d4r/d4r.ini", as_utf16), "UTF-16"),
    Fault("ini.encoding", "WH", change("OptiScaler.ini", as_utf16), "UTF-16"),
    Fault("ini.misread", "L", setting("RayReconstruction.Backend", "off"), "line 16"),
    Fault("ini.doubtful", "WH", setting("Kernels.PreferAccuracy", "true"), "ignores", "note"),
    Fault("optiscaler.routing", "L", optiscaler({"Libraries.NvngxPath": "auto"}), "NvngxPath is auto"),
    Fault("optiscaler.routing", "L", optiscaler({"fakenvapi.UseFakenvapi": "true"}), "needs false"),
    Fault("optiscaler.routing", "WN", optiscaler({"Spoofing.ForceNvidia": None}), "is not set"),
    Fault("optiscaler.routing", "WH", optiscaler({"DLSS.AllowExternalBackend": "auto"}), "needs true"),
    Fault("optiscaler.routing", "A", optiscaler({"Plugins.LoadAsiPlugins": "false"}), "LoadAsiPlugins"),
    Fault("framegen.incomplete", "L", optiscaler(FRAME_GENERATION), "FGOutput"),
    Fault("framegen.on", "L", optiscaler(FRAME_GENERATION | {"FrameGen.FGOutput": "fsrfg"}), "fsrfg", "note"),
    Fault(
        "framegen.no-library",
        "L",
        optiscaler(FRAME_GENERATION | {"FrameGen.FGOutput": "xefg", "Libraries.XeFGPath": "gone.dll"}),
        "libxess_fg.dll",
    ),
    Fault("nvapi.other", "L", optiscaler({"NvApi.OverrideNvapiDll": "true"}), "not d4r's", "note"),
    Fault(
        "nvapi.no-library",
        "L",
        both(
            optiscaler(NVAPI_OVERRIDE | {"Hooks.UseNtdllHooks": "false"}), write("d4r/d4r_nvapi64.dll", b"MZ")
        ),
        "fakenvapi.dll",
    ),
    Fault(
        "nvapi.hooks",
        "L",
        both(
            optiscaler(NVAPI_OVERRIDE), write("d4r/d4r_nvapi64.dll", b"MZ"), write("d4r/fakenvapi.dll", b"MZ")
        ),
        "ntdll",
    ),
    Fault("addon.setup-undone", "A", write("plugins/d4r/installation-status.txt", b"done"), "d4r12core.dll"),
    Fault("kernels.off", "L", setting("Kernels.NativeKernels", "off"), "slower", "note"),
    Fault("kernels.missing", "WH", setting("Kernels.NativeFp8", "true"), "d4r-native-fp8.txt"),
    Fault("kernels.missing", "WH", setting("Paths.NativeDir", "mine"), "mine"),
    Fault(
        "kernels.invalid", "WH", write("d4r/native/gfx1201/stray.hsaco", code_object("gfx1100")), "gfx1100"
    ),
    Fault("transaction.unfinished", "L", write(".d4r/journal", b""), "did not finish"),
    Fault("game.no-exe", "L", delete("Game.exe"), "no .exe", "note"),
    Fault("log.disabled", "WH", write("d4r/d4r_nvngx.log", b"d4r: DLSS disabled: no GPU\r\n"), "no GPU"),
    Fault(
        "log.remark",
        "L",
        write("d4r/d4r_nvngx.log", shim_log("L", "frame 1", "d4r: no model")),
        "no model",
        "note",
    ),
    hand("file.missing", "L", delete("d4r/nvngx.dll"), "d4r/nvngx.dll"),
    hand("file.missing", "WN", delete("d4r/zluda/nvcuda.dll"), "nvcuda.dll"),
    hand("file.missing", "WH", delete("d4r/hip/bin/amdhip64_7.dll"), "amdhip64_7.dll"),
    hand("file.missing", "L", delete("d4r/d4r.ini"), "d4r.ini"),
    hand("file.changed", "WH", write("d4r/zluda/nvcuda.dll", b"MZ"), "hash differs"),
    hand("file.changed", "L", write("OptiScaler/libxess.dll", b"MZ"), "hash differs"),
    hand("manifest.unreadable", "WH", write("d4r/package.json", b"{"), "package.json"),
    hand("d3d12.foreign", "L", write("d3d12core.dll", b"MZ Microsoft"), "vkd3d-proton"),
    hand("d3d12.mixed", "L", lambda game: os.utime(game / "d3d12.dll", (1e9, 1e9)), "one release", "note"),
    hand("proxy.replaced", "WH", write("dxgi.dll", RESHADE), "ReShade"),
    hand("dll.missing", "L", delete("d4r/nvngx_dlss.dll"), "nvngx_dlss.dll"),
    hand("dll.missing", "WN", delete("d4r/nvngx_dlssd.dll"), "nvngx_dlssd.dll"),
    hand("dll.no-denoiser", "L", delete("d4r/nvngx_dlssd.dll"), "not offered", "note"),
    hand("dll.changed", "L", write("d4r/nvngx_dlss.dll", b"<html>"), "not a DLL"),
    hand("dll.unpinned", "L", write("d4r/nvngx_dlss.dll", OLD_DLSS), "fewer native kernels", "note"),
    hand("optiscaler.routing", "WN", optiscaler({"Upscalers.Dx12Upscaler": "auto"}), "needs dlss"),
    hand("kernels.invalid", "L", write(f"{FAST}/{LAYER}", code_object("gfx1200")), "built for gfx1200"),
    hand("kernels.invalid", "WN", delete(f"{FAST}/{LAYER}"), "lacks dltss_pwin_enc0_layer"),
    hand("kernels.missing", "L", delete("d4r/kernels"), "much slower", "note"),
    hand("kernels.unlisted", "L", write(f"{FAST}/d4r-kernels.txt", b"# empty\n"), "does not list"),
    hand(
        "kernels.missing",
        "L",
        both(
            setting("Kernels.PreferAccuracy", "true"),
            setting("Kernels.NativeFp8", "false"),
            write("d4r/kernels/accuracy/gfx1201/d4r-accuracy.txt", b"1\r\n"),
        ),
        "d4r-accuracy.txt",
    ),
]


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=f.marks, id=f"{f.id}-{f.kind}{'-by-hand' * f.hand_made}") for f in FAULTS]
)
def test_one_fault_gives_one_finding(tmp_path, vendor, fault):
    game = (by_hand if fault.hand_made else installed)(tmp_path, vendor, fault.kind)
    (finding,) = new_findings(game, fault.damage)
    assert (finding.id, finding.severity) == (fault.id, fault.severity)
    assert fault.words in finding.message

    if finding.remedy == REPAIR.text:
        repair(game, consent=True)
        assert problems(game) == []
    elif fault.id != "transaction.unfinished":
        broken = snapshot(game)
        assert repair(game).changed == 0
        assert snapshot(game) == broken
    assert finding.remedy or fault.severity == "note"
