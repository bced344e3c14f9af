"""OptiScaler's optional features, and the add-on's own setup."""

from collections.abc import Iterator
from pathlib import Path

from d4r_base.paths import find, from_windows
from d4r_installer.checks.finding import Finding, note, problem
from d4r_installer.checks.inspection import Inspection
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, ADDON_STATUS

_UNSET = ("", "auto", "nofg")
_FRAME_LIBRARIES = {
    "xefg": {"XeFGPath": "libxess_fg.dll", "XeLLPath": "libxell.dll"},
    "fsrfg": {
        "FfxDx12FGPath": "amd_fidelityfx_framegeneration_dx12.dll",
        "FfxDx12Path": "amd_fidelityfx_loader_dx12.dll",
    },
}
_ADDON_PAIR = ("d3d12.dll", ADDON_CORE)


def frame_generation(install: Inspection) -> Iterator[Finding]:
    if _word(install, "FrameGen.Enabled") != "true":
        return
    name, output = install.optiscaler_name, _word(install, "FrameGen.FGOutput")
    if unset := [key for key in ("FGInput", "FGOutput") if _word(install, f"FrameGen.{key}") in _UNSET]:
        message = f"Frame generation is on in {name}, but {' and '.join(unset)} choose nothing."
        yield problem("framegen.incomplete", message, "Choose both, or set FrameGen.Enabled=false.", name)
        return
    missing = [pair for pair in _FRAME_LIBRARIES.get(output, {}).items() if not _library(install, *pair)]
    for key, library in missing:
        message = f"Frame generation through {output} needs {library}, which OptiScaler will not find."
        yield problem("framegen.no-library", message, f"Point Libraries.{key} at it.", name)
    if not missing:
        remark = "needs a borderless window in SDR or HDR10" if output == "xefg" else "was not tried"
        yield note("framegen.on", f"Frame generation through {output} is on, and {remark}.", file=name)


def nvapi(install: Inspection) -> Iterator[Finding]:
    if install.kind.system != "linux":
        return
    name = install.optiscaler_name
    if _word(install, "DLSS.AllowExternalBackend") == "true":
        message = "DLSS.AllowExternalBackend is on, which only a patched OptiScaler understands."
        yield note("optiscaler.external-backend", message, file=name)
    if _word(install, "NvApi.OverrideNvapiDll") != "true":
        return
    written = install.optiscaler_value("Libraries.NvapiPath") or install.optiscaler_value("NvApi.NvapiPath")
    path = from_windows(install.folder, written)
    if path.name.lower() != "d4r_nvapi64.dll":
        yield note(
            "nvapi.other", "OptiScaler loads an NVAPI that is not d4r's, which was not examined.", file=name
        )
        return
    for library in (path.name, "fakenvapi.dll"):
        if not find(path.parent, library):
            message = f"OptiScaler's NVAPI override needs {library} in {path.parent}."
            yield problem(
                "nvapi.no-library", message, "Put it there, or set NvApi.OverrideNvapiDll=false.", name
            )
    if _word(install, "Hooks.UseNtdllHooks") != "false":
        message = "d4r's NVAPI override does not work with OptiScaler's ntdll hooks."
        yield problem("nvapi.hooks", message, "Set Hooks.UseNtdllHooks=false.", name)


def addon_setup(install: Inspection) -> Iterator[Finding]:
    """The add-on copies two DLLs and edits OptiScaler.ini itself, once the game has run and quit."""
    if not install.kind.addon or install.optiscaler_ini is None:
        return
    faults = [
        f"{name} is not beside the game's exe" for name in _ADDON_PAIR if not find(install.folder, name)
    ]
    route = install.optiscaler_value("Libraries.NvngxPath").replace("\\", "/")
    resolvable = route[1:2] != ":" or route[0] in "Zz"
    elsewhere = resolvable and from_windows(install.folder, route).parent.resolve() != install.root.resolve()
    if elsewhere or not route.lower().endswith(ADDON_ENTRY):
        faults.append("Libraries.NvngxPath does not name d4r.asi")
    if _word(install, "Hooks.HookOriginalNvngxOnly") != "true":
        faults.append("Hooks.HookOriginalNvngxOnly is not true")
    remedy = "Start the game once and quit it, so that the add-on's setup runs."
    if faults and not install.find(ADDON_STATUS) and not find(install.folder, ADDON_CORE):
        yield note("addon.setup-pending", "The add-on has not set itself up yet.", remedy)
    elif faults:
        yield problem("addon.setup-undone", f"{'; '.join(faults)}.", remedy, install.optiscaler_name)


def _word(install: Inspection, key: str) -> str:
    return install.optiscaler_value(key).lower()


def _library(install: Inspection, key: str, library: str) -> bool:
    def place(written: str) -> Path | None:
        return None if written.lower() in _UNSET else from_windows(install.folder, written)

    if chosen := place(install.optiscaler_value(f"Libraries.{key}")):
        return chosen.is_file() or bool(find(chosen, library))
    folder = place(install.optiscaler_value("Libraries.OptiDllPath"))
    if key == "FfxDx12Path" and not (folder and folder.name.lower() == "optiscaler"):
        return True  # only OptiScaler 10, which keeps its libraries in that folder, has a separate loader
    return any(
        find(place, library) for place in ([folder] if folder else [install.root / "d4r", install.folder])
    )
