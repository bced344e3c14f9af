"""The values that flags take, and the words for flags that clash. `--help` loads this, so it stays light."""

from d4r_base.errors import UsageError

WAYS = {
    "dlssg": "DLSS frame generation (276 MB more to download)",
    "fsrfg": "FSR frame generation",
    "xefg": "XeSS frame generation",
    "off": "None",
}
"""The ways of generating frames, the best first."""
ONE_OF = {
    "rr_backend": ("off", "dlss", "native", "fsr"),
    "kernels": ("release", "bundled"),
    "other_proxy": ("chain", "replace"),
}


def flag(field: str) -> str:
    """The flag that sets a field of `Options`, or of the parsed command line."""
    return {"game": "GAME", "imports": "--import"}.get(field, f"--{field.replace('_', '-')}")


def conflict(first: str, second: str) -> UsageError:
    """The error for two flags that contradict each other."""
    message = f"{first} and {second} do not go together."
    return UsageError(message, id="options.conflict", remedy="Give one of them.")
