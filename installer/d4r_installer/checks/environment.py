"""Variables that override the settings or mislead HIP. A launcher inherits them from the same session."""

from collections.abc import Iterator

from d4r_installer.checks.finding import Finding, note, problem
from d4r_installer.checks.inspection import Inspection
from d4r_runtime.config import effective_values
from d4r_runtime.gpu.environment import environment_warnings

_FATAL_FOR_HIP_PACKAGE = ("HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_0")


def gpu_variables(install: Inspection) -> Iterator[Finding]:
    detection = install.detection
    for variable, message, hidden in environment_warnings(detection.gpus, install.environ):
        if variable.startswith("HSA_"):
            fatal = install.dialect == "hip" and variable in _FATAL_FOR_HIP_PACKAGE
            effect = " This package turns DLSS off when it is set." if fatal else ""
            yield (problem if fatal else note)("env.false-target", message + effect, _unset(variable))
        else:
            hides_ours = detection.target is not None and detection.target in (gpu.target for gpu in hidden)
            yield (problem if hides_ours else note)("env.hidden-gpu", message, _unset(variable))


def d4r_variables(install: Inspection) -> Iterator[Finding]:
    if install.dialect == "hip":
        if install.environ.get("D4R_HIP_ROOT"):
            message = "D4R_HIP_ROOT is set, so d4r ignores d4r.ini and skips its own start-up."
            yield problem("env.developer-mode", message, _unset("D4R_HIP_ROOT"))
        return
    forced = install.environ.get("D4R_GPU_ARCH")
    if forced and install.target and forced != install.target.name:
        message = f"D4R_GPU_ARCH={forced} is not {install.target.name}, which turns the native kernels off."
        yield problem("env.wrong-arch", message, _unset("D4R_GPU_ARCH"))
    in_file = effective_values(install.ini, install.dialect)
    for setting in install.settings.values():
        if setting.source == "environment" and setting.value != in_file[setting.key]:
            message = f"{setting.key} is {setting.value}, not {in_file[setting.key]}: {setting.note}"
            yield note("env.override", message, "Unset the variable to let d4r.ini decide.", install.ini_name)


def _unset(variable: str) -> str:
    return f"Unset {variable}, also in your shell's profile or the system's settings."
