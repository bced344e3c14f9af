"""Runs HipNetwork on the simulator over shared memory, and prints what came of it.

test_network.py runs this on both systems. On Windows the memory travels as Win32 handles.
"""

import ctypes
import hashlib
import json
import sys

from d4r_base.errors import D4rError
from d4r_kernels.build import code_objects
from d4r_kernels.targets import TARGETS
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.shared import HostMemory
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model

TARGET, GRID = TARGETS["gfx1101"], (32, 32)


def is_open(handle):
    flags = ctypes.c_ulong()
    return bool(ctypes.windll.kernel32.GetHandleInformation(ctypes.c_void_p(handle), ctypes.byref(flags)))


def main():
    model = synthetic_model("K")
    plan, kernels = plan_for_grid(model, *GRID), code_objects(TARGET, "K", "fast")
    report = {"outputs": [], "open": {}}
    with (
        open_device("sim", TARGET) as device,
        HostMemory(plan.tokens.nbytes) as tokens,
        HostMemory(plan.output.nbytes) as output,
    ):

        def network(kernels):
            shared = (tokens.export(), output.export())
            return HipNetwork(model, *GRID, *shared, device=device, kernels=kernels, in_tokens=True)

        def note_handles(moment):
            if sys.platform == "win32":
                report["open"][moment] = [is_open(handle) for handle in handles]

        handles = [tokens.export().handle, output.export().handle]
        tokens.view.write(synthetic_buffer(plan.tokens).tobytes())
        for moment in ("after one network", "after another"):
            output.view[:] = bytes(output.size)
            with network(kernels) as running:
                running.launch()
                running.wait()
            assert any(output.view[:])
            report["outputs"].append(hashlib.sha256(output.view[:]).hexdigest())
            note_handles(moment)
        try:
            network({})
        except D4rError:
            note_handles("after a failure")
    note_handles("after the caller closed them")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
