"""Every finding that a check can give. The manual's table is generated from this one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["problem", "note", "ok"]
SEVERITIES: tuple[Severity, ...] = ("problem", "note", "ok")

# fmt: off
ActionName = Literal[
    "install", "update", "on", "uninstall", "repair", "repair-from-zip", "recover", "release", "gfx",
    "proxy-name", "launch-options", "build-models", "build-rr",
]
# fmt: on


@dataclass(frozen=True, slots=True)
class OwnRemedy:
    """A remedy that is one of our own actions. A terminal shows its text, and the window a button."""

    action: ActionName
    text: str

    def __str__(self) -> str:
        return self.text


Remedy = OwnRemedy | str

REPAIR = OwnRemedy("repair", "Run `d4r-install --repair`.")
RECOVER = OwnRemedy("recover", "Run `d4r-install --recover`.")
INSTALL = OwnRemedy("install", "Run `d4r-install`.")
BUILD_MODELS = OwnRemedy("build-models", "Run `d4r-install --engine-only`.")
BUILD_RR = OwnRemedy(
    "build-rr", "Run `d4r-install --rr-preset D --enable-rr`, or choose another --rr-backend."
)

_REINSTALL = OwnRemedy("release", "Install the release again with --release.")
_ADOPT = OwnRemedy(
    "install", "Run `d4r-install` to adopt it, so that every file can be verified and uninstalled."
)
_UNINSTALL = OwnRemedy(
    "uninstall", "Run `d4r-install --uninstall`, or `d4r-install --allow-anti-cheat` if you play with it off."
)
_UNSET = "Unset the variable, also in your shell's profile or the system's settings."
_RUN_SETUP = "Start the game once and quit it, so that the add-on's setup runs."


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that a check found. A problem keeps d4r from working as it is set up to."""

    id: str  # stable: scripts match on it
    severity: Severity
    file: str | None  # relative to the exe's folder
    message: str
    remedy: str | None
    action: ActionName | None = None  # where the remedy is one of our own

    def __str__(self) -> str:
        return f"{self.message} {self.remedy or ''}".rstrip()


class Rule(NamedTuple):
    """What an id means."""

    id: str
    severity: Severity
    means: str
    remedy: Remedy | None = None  # the usual one
    milder: Severity | None = None  # where the case at hand does no harm


# fmt: off
RULES: dict[str, list[Rule]] = {
    "The install": [
        Rule("install.found", "ok", "the release's version and kind"),
        Rule("install.off", "note", "d4r is switched off, so only its parked files were checked",
             OwnRemedy("on", "Run `d4r-install --on` to use it again.")),
        Rule("install.update", "note", "a newer release was last seen published",
             OwnRemedy("update", "Run `d4r-install --latest`.")),
        Rule("install.none", "problem", "the game has no d4r", INSTALL),
        Rule("install.by-hand", "note", "there is no receipt for the release", _ADOPT),
        Rule("install.unpacked-over", "problem", "another release was unpacked over the installed one",
             OwnRemedy("install", "Run `d4r-install` to adopt it.")),
        Rule("install.runtime-only", "note", "only `d4r-run` is there",
             OwnRemedy("install", "Run `d4r-install` to add a release.")),
        Rule("transaction.unfinished", "problem", "a change was interrupted", RECOVER),
        Rule("transaction.unreadable", "problem", "the receipt is damaged, or from a newer version", RECOVER),
        Rule("backup.missing", "note", "the backup of one of the game's files is gone",
             "Bring the backup folder back, or name the place that it has moved to."),
        Rule("check.unreadable", "problem", "a check could not read a file; the others still ran",
             "Give yourself access to it, then check again."),
    ],
    "Files": [
        Rule("file.intact", "ok", "every hash is right"),
        Rule("file.missing", "problem", "a file is gone", REPAIR),
        Rule("file.changed", "problem", "a file's hash differs", REPAIR),
        Rule("file.quarantined", "note", "a virus scanner may have taken a library away",
             "Look in Windows Security under Protection history, and allow the file before you repair."),
        Rule("runtime.gone", "problem", "your data folder's copy of `d4r-run` is gone or damaged", REPAIR),
        Rule("file.not-shipped", "note", "the release lacks a file that its kind usually has",
             "If DLSS does not start, install another release."),
        Rule("file.case-clash", "problem", "one name has two spellings", REPAIR),
        Rule("file.path-too-long", "problem", "the shim's path has 260 characters or more",
             "Move the game to a folder with a shorter path."),
        Rule("manifest.unreadable", "problem", "the package's list of hashes is damaged", _REINSTALL),
        Rule("d3d12.from-linux", "problem", "Wine's Direct3D lies beside a Windows package",
             "Move it out of the game's folder."),
        Rule("d3d12.foreign", "problem", "the Linux package's Direct3D was replaced", REPAIR),
        Rule("d3d12.mixed", "note", "the shim and Direct3D seem to be of different releases", _REINSTALL),
        Rule("proxy.missing", "problem", "OptiScaler's DLL is gone", REPAIR),
        Rule("proxy.changed", "problem", "OptiScaler's DLL is another build", REPAIR),
        Rule("proxy.replaced", "problem", "another mod took its name",
             OwnRemedy("proxy-name", "Give d4r another with --proxy-name.")),
        Rule("proxy.renamed", "note", "it has another name than it was installed under", REPAIR),
        Rule("proxy.duplicate", "note", "a second OptiScaler is beside it",
             "Move it out of the game's folder."),
        Rule("proxy.twice", "problem", "a mod is loaded both by the game and by OptiScaler", REPAIR),
        Rule("proxy.other-mod", "note", "another mod is beside it", "If DLSS misbehaves, try without it."),
        Rule("proxy.no-optiscaler", "problem", "the add-on has nothing to load it", "Install OptiScaler."),
    ],
    "The vendors' DLLs and the models": [
        Rule("dll.pinned", "ok", "they have the pinned hashes"),
        Rule("dll.missing", "problem", "one is gone", REPAIR),
        Rule("dll.changed", "problem", "one is damaged, or the release does not accept it", REPAIR),
        Rule("dll.no-denoiser", "note", "Ray Reconstruction's DLL is absent", REPAIR),
        Rule("dll.unpinned", "note", "a DLL is one of your own",
             OwnRemedy("install", "Run `d4r-install` to get the pinned one.")),
        Rule("dll.unvalidated", "note", "the release accepts a DLL without having validated it"),
        Rule("dll.wrong-path", "problem", "`d4r.ini` names a DLL that is not there",
             "Correct that path, or unset it."),
        Rule("dll.stray-core", "problem", "a `_nvngx.dll` beside the exe gets in d4r's way",
             "Move it out of the game's folder."),
        Rule("dll.no-fsr-payload", "problem", "`Backend = fsr` needs `d4r/fsr` before RDNA4",
             "Install a release that has them, or choose another back end."),
        Rule("pins.malformed", "problem", "the game cannot read `dll-pins.txt`", REPAIR),
        Rule("pins.empty", "problem", "`dll-pins.txt` accepts no file for a DLL", REPAIR),
        Rule("model.missing", "problem", "`Backend = native` has no model", BUILD_RR),
        Rule("model.damaged", "problem", "a model differs from its own list of hashes", BUILD_MODELS),
        Rule("model.not-built", "note", "no engine model is built", BUILD_MODELS),
    ],
    "The GPU and its kernels": [
        Rule("gpu.found", "ok", "the GPU"),
        Rule("gpu.several", "note", "which of several GPUs was checked",
             OwnRemedy("gfx", "Install with --gfx if that is the other one.")),
        Rule("gpu.none", "note", "no Radeon was found", "If there is one, check its driver."),
        Rule("gpu.unsupported", "problem", "the GPU is too old, or unknown",
             "d4r needs a Radeon of RDNA2 or later."),
        Rule("gpu.driver", "note", "what kept detection from using the driver's HIP"),
        Rule("gpu.little-tested", "note", "the Windows HIP package is tested mostly on gfx1201"),
        Rule("gpu.unfit-model", "problem", "the model crashes on this GPU, or is very slow",
             "Set DLSS.Model to K or E.", milder="note"),
        Rule("kernels.selected", "ok", "the set that the settings select"),
        Rule("kernels.missing", "problem", "no set fits the GPU and the settings",
             "Install another release, or change the setting.", milder="note"),
        Rule("kernels.invalid", "problem", "an object is for another GPU or mode, or a layer is missing",
             "Install an intact release."),
        Rule("kernels.unlisted", "problem", "`d4r-kernels.txt` leaves out a layer",
             "Install an intact release.", milder="note"),
        Rule("kernels.no-build", "problem", "the Windows HIP package has no shim for this GPU",
             "Install a release that is built for it."),
        Rule("kernels.off", "note", "`NativeKernels` is off", "Set Kernels.NativeKernels to on."),
    ],
    "The machine": [
        Rule("host.no-kfd", "problem", "`/dev/kfd` does not exist",
             "Use a kernel with amdgpu's compute driver; in a container or sandbox, pass the device in."),
        Rule("host.kfd-access", "problem", "you may not open it",
             "Join the group that owns it, usually with `sudo usermod -aG render $USER`, then log in again."),
        Rule("host.glibc", "problem", "a library needs a newer glibc than the system has",
             "Install a newer d4r release, or update the system."),
        Rule("host.no-hip", "problem", "there is no HIP runtime to load",
             "Install the current Adrenalin driver."),
        Rule("host.other-system", "note", "the package is for the other operating system",
             "To play here, undo that install, or install from this system's zip."),
        Rule("env.false-target", "problem", "`HSA_OVERRIDE_GFX_VERSION` is set", _UNSET, milder="note"),
        Rule("env.hidden-gpu", "problem", "a variable hides the chosen GPU, or another", _UNSET,
             milder="note"),
        Rule("env.wrong-arch", "problem", "`D4R_GPU_ARCH` is not the GPU's target", _UNSET),
        Rule("env.developer-mode", "problem", "`D4R_HIP_ROOT` makes d4r ignore `d4r.ini`", _UNSET),
        Rule("env.override", "note", "a variable overrides a key",
             "Unset the variable to let d4r.ini decide."),
    ],
    "Settings": [
        Rule("ini.wiped", "problem", "an INI file is empty, cut off or filled with zeros", REPAIR),
        Rule("ini.encoding", "problem", "an INI file is saved in a form that hides its settings", REPAIR),
        Rule("ini.misread", "problem", "the game would misread a line", "Correct it as the message says."),
        Rule("ini.doubtful", "note", "a line is ignored or repeated"),
        Rule("optiscaler.routed", "ok", "OptiScaler hands DLSS to d4r"),
        Rule("optiscaler.routing", "problem", "a key that leads to d4r is wrong, often after *Save INI*",
             REPAIR),
        Rule("optiscaler.external-backend", "note", "`AllowExternalBackend` needs a patched OptiScaler"),
        Rule("framegen.on", "note", "frame generation is on"),
        Rule("framegen.incomplete", "problem", "it has no input or no output",
             "Choose both, or set FrameGen.Enabled=false."),
        Rule("framegen.no-library", "problem", "it lacks a library", "Point OptiScaler.ini at it."),
        Rule("framegen.ready", "ok", "DLSS frame generation is set up"),
        Rule("framegen.not-set-up", "problem", "it is chosen, but OptiScaler is not routed to it", REPAIR),
        Rule("framegen.no-host", "problem", "its host or the shim's copy is gone, and all DLSS too", REPAIR),
        Rule("framegen.old-shim", "problem", "the shim's copy is out of date", REPAIR),
        Rule("framegen.no-streamline", "problem", "one of Streamline's files is gone", REPAIR),
        Rule("framegen.no-model", "problem", "NVIDIA's DLL for it is gone", REPAIR),
        Rule("framegen.old-model", "problem", "that DLL is too old for the lite model", REPAIR),
        Rule("framegen.no-kernels", "problem", "its translated kernels are gone, or for another GPU", REPAIR),
        Rule("nvapi.other", "note", "OptiScaler loads an NVAPI that is not d4r's"),
        Rule("nvapi.no-library", "problem", "d4r's NVAPI override lacks a DLL",
             "Put it there, or set NvApi.OverrideNvapiDll=false."),
        Rule("nvapi.hooks", "problem", "that override meets OptiScaler's ntdll hooks",
             "Set Hooks.UseNtdllHooks=false."),
        Rule("addon.wrong-folder", "problem", "the add-on is not where OptiScaler looks for it", REPAIR),
        Rule("addon.setup-pending", "note", "the add-on's own setup has not run", _RUN_SETUP),
        Rule("addon.setup-blocked", "problem", "that setup refuses an INI file that repeats itself",
             "Keep one of the two, then start the game once and quit it."),
        Rule("addon.setup-undone", "problem", "what that setup did is no longer in place", _RUN_SETUP),
    ],
    "The game": [
        Rule("game.unfit", "problem", "the game is gone, is its Linux build, or is a 32-bit program"),
        Rule("game.no-exe", "note", "there is no exe beside d4r"),
        Rule("game.program", "note", "another exe seems to be the main one"),
        Rule("game.running", "note", "the game is running",
             "Close it before a repair; until then its log is unfinished."),
        Rule("game.anti-cheat", "problem", "the game has anti-cheat; a note once you have allowed it",
             _UNINSTALL, milder="note"),
        Rule("game.rename", "problem", "one of the game's files crashes it with d4r", REPAIR),
        Rule("game.proxy-name", "note", "the game is known to need another proxy name"),
        Rule("game.setting", "note", "the game is known to need a setting"),
        Rule("game.advice", "note", "what is known about this game"),
        Rule("game.known-failure", "note", "d4r is known to fail in this game"),
        Rule("launch.missing", "problem", "the launch options lack something", REPAIR),
        Rule("launch.waiting", "note", "another change to a launcher's settings waits"),
        Rule("launch.conflict", "problem", "a launch option conflicts with d4r",
             "Take it out of the game's settings in the launcher."),
        Rule("launch.gpu-variable", "note", "a launch option misleads HIP",
             "Take it out, unless you set it for this game on purpose."),
        Rule("launch.unknown", "note", "the launch options cannot be read"),
        Rule("launch.proton", "note", "the game's Proton", milder="ok"),
        Rule("log.started", "ok", "the last run started d4r"),
        Rule("log.disabled", "problem", "the last run had no DLSS, and why",
             "Put that right, then start the game again."),
        Rule("log.remark", "note", "another line from the last run"),
        Rule("log.boot", "note", "the last line of `d4r_boot.dll`"),
        Rule("log.stale", "note", "the log is older than the last change", "Start the game again."),
        Rule("log.none", "note", "d4r has not run", "Start the game, and choose DLSS."),
    ],
}
# fmt: on

_BY_ID = {rule.id: rule for rules in RULES.values() for rule in rules}


def finding(
    id: str, message: str, file: str | None = None, *, remedy: Remedy = "", mild: bool = False
) -> Finding:
    """A finding by its rule. `remedy` is a more exact one, and `mild` picks the rule's milder severity."""
    rule = _BY_ID[id]
    severity = rule.milder if mild and rule.milder else rule.severity
    given = remedy or rule.remedy
    if isinstance(given, OwnRemedy):
        return Finding(id, severity, file, message, given.text, given.action)
    return Finding(id, severity, file, message, given)


def healthy(findings: Iterable[Finding]) -> bool:
    """Whether none is a problem."""
    return all(found.severity != "problem" for found in findings)


def manual() -> str:
    """The table of docs/troubleshooting.md."""
    lines = ["| About | Problems | Notes | In order |", "|---|---|---|---|"]
    for heading, rules in RULES.items():
        cells = [heading]
        for severity in SEVERITIES:
            ids = [f"`{rule.id}`" for rule in rules if severity in (rule.severity, rule.milder)]
            cells.append(", ".join(ids))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"
