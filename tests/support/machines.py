"""Made-up sysfs trees and kernel sets."""

import os
from pathlib import Path

from d4r_kernels.sets import ACCURACY_MARKER, kernel_names, set_folder
from d4r_kernels.targets import TARGETS
from support.elf import code_object


def plug_in(*architectures):
    """Give the test's machine these GPUs, in this order, as KFD would list them."""
    nodes = Path(os.environ["D4R_SYSFS"], "class/kfd/kfd/topology/nodes")
    texts = ["cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n"]
    for bus, name in enumerate(architectures, 3):
        target = TARGETS[name]
        version = int(name[3:-2]) * 10000 + int(name[-2], 16) * 100 + int(name[-1], 16)
        texts.append(
            f"simd_count {4 if target.integrated else 120}\ngfx_target_version {version}\nvendor_id 4098\n"
            f"device_id {int(target.pci_ids[:4] or '0', 16)}\nlocation_id {bus << 8}\ndomain 0\n"
        )
    for number, text in enumerate(texts):
        (nodes / str(number)).mkdir(parents=True, exist_ok=True)
        (nodes / str(number) / "properties").write_text(text)


def kernel_set(architecture, mode="fast", fp8=False):
    """A complete set's files, by path under a kernel root."""
    target = TARGETS[architecture]
    folder = set_folder(target, mode, fp8)
    files = {f"{folder}/{name}.hsaco": code_object(architecture) for name in kernel_names(target)}
    return files | ({f"{folder}/{ACCURACY_MARKER}": b"1\n"} if mode == "accuracy" else {})
