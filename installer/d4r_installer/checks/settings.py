"""Both INI files as the game reads them, OptiScaler's optional features, and the add-on's own setup."""

from collections import Counter
from collections.abc import Collection, Iterator

from d4r_base.paths import find, from_windows
from d4r_installer.checks.findings import INSTALL, REPAIR, Finding, Remedy, finding
from d4r_installer.frames import KERNEL_CACHE
from d4r_installer.installation import Installation
from d4r_runtime import config
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, ADDON_STATUS, INI, INIS, NGX_PATH, OPTISCALER_INI

_UNSET = ("", "auto", "nofg")


def issues(have: Installation, ini: str) -> list[config.Issue]:
    """The lines of a file that the game would skip or misread."""
    data, shipped = have.ini(ini) or b"", have.choices.shipped.get(ini)
    if ini == INI:
        # We name the kernels' folder as this machine does, whichever system the package is for.
        if config.get_value(data, KERNEL_CACHE) == have.choices.frame_kernels != "":
            data = config.set_values(data, {KERNEL_CACHE: "auto"})
        return config.validate(data, have.dialect, have.tag, shipped)
    return config.validate_optiscaler(data, shipped)


def contents(have: Installation) -> Iterator[Finding]:
    """Whether the game can read the files, and every line of them."""
    for ini in INIS:
        data, name = have.ini(ini), have.ini_name(ini)
        if data is None:
            continue
        if have.wiped(ini):
            yield finding("ini.wiped", f"{name} has lost its content, as after a crash.", name)
            continue
        for issue in issues(have, ini):
            if issue.line is None and config.encoding_fault(data):
                remedy = _repair_or(have, ini, "Save it as UTF-8.")
                yield finding("ini.encoding", f"{name}: {issue.message}", name, remedy=remedy)
            else:
                id = "ini.misread" if issue.severity == "problem" else "ini.doubtful"
                yield finding(id, f"{issue.place(name)}: {issue.message}", name, remedy=issue.remedy)


def routing(have: Installation) -> Iterator[Finding]:
    """OptiScaler's Save INI button can turn these keys back to auto."""
    data = have.ini(OPTISCALER_INI)
    if data is None or have.wiped(OPTISCALER_INI):
        return
    faults = list(misrouted(have))
    yield from faults
    if not faults and not have.kind.addon:
        relative = ":" not in have.optiscaler_value(NGX_PATH) and have.dialect == "shim"
        proviso = ", if the game starts in its own folder" if relative else ""
        yield finding(
            "optiscaler.routed", f"OptiScaler hands DLSS to d4r{proviso}", have.ini_name(OPTISCALER_INI)
        )


def misrouted(have: Installation, keys: Collection[str] | None = None) -> Iterator[Finding]:
    """The routing keys that are wrong: all of them, or those among these lower-case ones."""
    data, name = have.text(OPTISCALER_INI), have.ini_name(OPTISCALER_INI)
    faults = config.routing_faults(data, have.kind, have.root, have.choices.shipped.get(OPTISCALER_INI))
    for key, wanted in faults.items():
        # If the last line is right, an earlier one is not.
        value = config.get_value(data, key)
        state = {None: "not set", "": "empty", wanted: "set twice"}.get(value, value)
        if keys is None or key.lower() in keys:
            message = f"{key} is {state} in {name}, and d4r needs {wanted}."
            yield finding(
                "optiscaler.routing", message, name, remedy=_repair_or(have, OPTISCALER_INI, "Set it.")
            )


def frame_generation(have: Installation) -> Iterator[Finding]:
    """OptiScaler's own frame generation has an input, an output and their libraries."""
    if _word(have, "FrameGen.Enabled") != "true":
        return
    name, output = have.ini_name(OPTISCALER_INI), _word(have, "FrameGen.FGOutput")
    if unset := [key for key in ("FGInput", "FGOutput") if _word(have, f"FrameGen.{key}") in _UNSET]:
        message = f"Frame generation is on in {name}, but {' and '.join(unset)} choose nothing."
        yield finding("framegen.incomplete", message, name)
        return
    missing = have.frames.lacking(output) if have.frames else {}
    for key, library in missing.items():
        message = f"Frame generation through {output} needs {library}, which OptiScaler will not find."
        yield finding("framegen.no-library", message, name, remedy=f"Point Libraries.{key} at it.")
    if not missing:
        remark = "needs a borderless window in SDR or HDR10" if output == "xefg" else "was not tried"
        yield finding("framegen.on", f"Frame generation through {output} is on, and {remark}.", name)


def nvapi(have: Installation) -> Iterator[Finding]:
    """The other ways in which a Linux package can pass for an NVIDIA card."""
    if have.kind.system != "linux":
        return
    name = have.ini_name(OPTISCALER_INI)
    if _word(have, "DLSS.AllowExternalBackend") == "true":
        message = "DLSS.AllowExternalBackend is on, which only a patched OptiScaler understands."
        yield finding("optiscaler.external-backend", message, name)
    if _word(have, "NvApi.OverrideNvapiDll") != "true":
        return
    written = have.optiscaler_value("Libraries.NvapiPath") or have.optiscaler_value("NvApi.NvapiPath")
    path = from_windows(have.folder, written)
    if path.name.lower() != "d4r_nvapi64.dll":
        yield finding(
            "nvapi.other", "OptiScaler loads an NVAPI that is not d4r's, which was not examined.", name
        )
        return
    for library in (path.name, "fakenvapi.dll"):
        if not find(path.parent, library):
            yield finding(
                "nvapi.no-library", f"OptiScaler's NVAPI override needs {library} in {path.parent}.", name
            )
    if _word(have, "Hooks.UseNtdllHooks") != "false":
        yield finding(
            "nvapi.hooks", "d4r's NVAPI override does not work with OptiScaler's ntdll hooks.", name
        )


def addon_folder(have: Installation) -> Iterator[Finding]:
    """Where OptiScaler looks for add-ons depends on its version."""
    if not (looked_in := have.better_root):
        return
    remedy: Remedy = REPAIR if have.managed else INSTALL
    if not looked_in.is_relative_to(have.folder):
        remedy = "Set Plugins.Path=auto in OptiScaler.ini, then repair the game."
    message = f"OptiScaler loads add-ons from {have.name(looked_in)}, and d4r is in {have.name(have.root)}."
    yield finding("addon.wrong-folder", message, have.name(ADDON_ENTRY), remedy=remedy)


def addon_setup(have: Installation) -> Iterator[Finding]:
    """The add-on copies two DLLs and edits OptiScaler.ini itself, once the game has run and quit."""
    if not have.kind.addon or have.ini(OPTISCALER_INI) is None:
        return
    faults = [
        f"{name} is not beside the game's exe"
        for name in ("d3d12.dll", ADDON_CORE)
        if not find(have.folder, name)
    ]
    route = have.optiscaler_value(NGX_PATH).replace("\\", "/")
    resolvable = route[1:2] != ":" or route[0] in "Zz"
    elsewhere = resolvable and from_windows(have.folder, route).parent.resolve() != have.root.resolve()
    if elsewhere or not route.lower().endswith(ADDON_ENTRY):
        faults.append(f"{NGX_PATH} does not name d4r.asi")
    if _word(have, "Hooks.HookOriginalNvngxOnly") != "true":
        faults.append("Hooks.HookOriginalNvngxOnly is not true")
    if faults and (repeated := _repeated(have.text(OPTISCALER_INI))):
        message = f"OptiScaler.ini has {repeated} twice, so the add-on's setup refuses to run."
        yield finding("addon.setup-blocked", message, have.ini_name(OPTISCALER_INI))
    elif faults and not have.find(ADDON_STATUS) and not find(have.folder, ADDON_CORE):
        yield finding("addon.setup-pending", "The add-on has not set itself up yet.")
    elif faults:
        yield finding("addon.setup-undone", f"{'; '.join(faults)}.", have.ini_name(OPTISCALER_INI))


def _repeated(data: bytes) -> str | None:
    """The first section or key that a file repeats."""
    lines = config.Ini.parse(data).lines
    names = [f"[{line.section}]" for line in lines if line.role == "section"]
    names += [line.name for line in lines if line.identity]
    counts = Counter(map(config.fold, names))
    return next((name for name in names if counts[config.fold(name)] > 1), None)


def _repair_or(have: Installation, ini: str, by_hand: str) -> Remedy:
    """A repair reaches no file outside the game."""
    return REPAIR if have.ini_path(ini).is_relative_to(have.folder) else by_hand


def _word(have: Installation, key: str) -> str:
    return have.optiscaler_value(key).lower()
