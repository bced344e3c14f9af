"""Environment variables that make HIP see other GPUs than the machine has. We never set them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from d4r_runtime.gpu.cards import Gpu


class Override(NamedTuple):
    """A variable that is set, and its effect."""

    variable: str
    message: str
    hidden: Sequence[Gpu] = ()


def environment_warnings(gpus: Sequence[Gpu], environ: Mapping[str, str]) -> list[Override]:
    """What each overriding variable does to these GPUs, which are in HIP's order."""
    real = ", ".join(map(str, gpus)) or "no Radeon"
    warnings = [
        Override(name, f"{name}={value} makes HIP report a false target. This machine has {real}.")
        for name, value in environ.items()
        if value and re.fullmatch(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?", name)
    ]
    # HIP numbers what the ROCr filter left, and obeys CUDA's variable only in place of its own.
    hip_filter = "HIP_VISIBLE_DEVICES" if environ.get("HIP_VISIBLE_DEVICES") else "CUDA_VISIBLE_DEVICES"
    visible = [gpu for gpu in gpus if gpu.listed_by]
    for name in ("ROCR_VISIBLE_DEVICES", hip_filter):
        value = environ.get(name, "")
        if not value or "GPU-" in value:  # a UUID cannot be matched to a card from here
            continue
        shown = {word.strip() for word in value.split(",")}
        if hidden := [gpu for index, gpu in enumerate(visible) if str(index) not in shown]:
            message = f"{name}={value} hides {', '.join(map(str, hidden))} from HIP."
            warnings.append(Override(name, message, hidden))
        visible = [gpu for index, gpu in enumerate(visible) if str(index) in shown]
    return warnings
