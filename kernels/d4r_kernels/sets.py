"""What a kernel set holds and where it lives, in upstream's folder scheme."""

from d4r_kernels.targets import Mode, Preset, Target

_K_LAYERS = ("enc0", "enc1", "enc2", "enc3", "enc4", "dec5", "dec4", "dec3", "dec2", "dec1", "dec0")
_M_LAYERS = ("enc1", "enc2", "enc3_tube", "dec2", "dec1")

KERNEL_NAMES: dict[Preset, dict[str, str]] = {
    "K": {layer: f"dltss_pwin_{layer}_layer" for layer in _K_LAYERS},
    "M": {layer: f"rrlite_{layer}_4x4" for layer in _M_LAYERS},
}
"""Each layer's entry point, which is also its object's file name."""

ACCURACY_MARKER = "d4r-accuracy.txt"
ACCURACY_MARKER_CONTENT = b"1\n"

MODE_SYMBOL = "d4r_suite_mode"
MODE_CODES: dict[Mode, int] = {"fast": 1, "accuracy": 2}
"""The 4-byte global by which our objects declare their arithmetic. Upstream's have none."""


def kernel_names(target: Target) -> list[str]:
    """The kernels that a complete set for this target holds."""
    return [name for preset in target.presets for name in KERNEL_NAMES[preset].values()]


def set_folder(target: Target, mode: Mode, fp8: bool = False) -> str:
    """A set's place under a kernel root."""
    return f"{'accuracy/' if mode == 'accuracy' else ''}{target.name}{'-fp8' if fp8 else ''}"
