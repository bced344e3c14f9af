"""The sixteen layers, as test parameters."""

import pytest

from d4r_runtime.network.layers import LAYERS

EVERY_LAYER = [
    pytest.param(layer, id=layer.kernel) for layers in LAYERS.values() for layer in layers.values()
]
