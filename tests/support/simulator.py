"""Small kernels on the simulator, and small networks."""

import struct
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from d4r_kernels.build import code_objects
from d4r_kernels.simulator import build_twin
from d4r_kernels.targets import TARGETS
from d4r_kernels.toolchain import compile_source
from d4r_runtime.driver.stream import Node, Stream
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model

PROBES = Path(__file__).with_name("probes")
GFX1101 = TARGETS["gfx1101"]
SMALL_GRIDS = {"K": (32, 32), "M": (16, 8)}


def probe(device, source, *defines):
    """The code object of a file in probes/, with its twin offered to the device."""
    code = compile_source(PROBES / source, TARGETS[device.architecture], defines)
    device.offer_twin(code, build_twin(PROBES / source, defines))
    return code


def stand_in(device, name, *parts, **settings):
    """A release's layer in outline. `parts` are interface.hip's defines, and `settings` its d4r_* globals."""
    exports = " ".join(f"D4R_EXPORT(d4r_{key}, {value});" for key, value in settings.items())
    defines = (f"-DNAME={name}", f"-DGLOBALS={exports}", *(f"-D{part}" for part in parts))
    return probe(device, "interface.hip", *defines)


def launch(device, code, name, *arguments, groups=1, waves=1):
    """Run one kernel. Arrays are passed by address, and come back as the kernel left them."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    with ExitStack() as stack:
        stream = Stream(stack, device.binding)
        function = device.function(device.load_module(stack, code), name)
        addresses = {id(array): device.allocate(stack, array.nbytes) for array in arrays}
        for array in arrays:
            device.upload(addresses[id(array)], array.tobytes())
        values = [addresses[id(each)] if isinstance(each, np.ndarray) else each for each in arguments]
        stream.queue(
            Node(name, function, (groups, 1, 1), (32, 1, waves), struct.pack(f"{len(values)}q", *values))
        )
        stream.wait()
        return [
            np.frombuffer(device.download(addresses[id(array)], array.nbytes), array.dtype).reshape(
                array.shape
            )
            for array in arrays
        ]


def small_network(device, preset, *memory, kernels=None):
    """Our fast gfx1101 kernels on a few blocks, with tokens in place."""
    kernels = kernels or code_objects(GFX1101, preset, "fast")
    network = HipNetwork(
        synthetic_model(preset), *SMALL_GRIDS[preset], *memory, device=device, kernels=kernels, in_tokens=True
    )
    network.write_tokens(synthetic_buffer(network.plan.tokens))
    return network
