"""Vulkan for tests: lavapipe, under the validation layer."""

import functools
import importlib
from contextlib import ExitStack

import pytest

from d4r_runtime.engine.errors import NoVulkan
from support.needs import need

_LAYER = "VK_LAYER_KHRONOS_validation"


@functools.cache
def _has_lavapipe_and_the_layer():
    try:
        vk = importlib.import_module("d4r_runtime.engine.vulkan.loader").vk
        with ExitStack() as stack:
            adapter = (
                importlib.import_module("d4r_runtime.engine.vulkan.context").Context(stack, None).adapter
            )
    except NoVulkan:
        return False
    return adapter.is_software and _LAYER in {
        each.layerName for each in vk.vkEnumerateInstanceLayerProperties()
    }


def need_vulkan():
    need(_has_lavapipe_and_the_layer(), "lavapipe and the Vulkan validation layer")


@pytest.fixture
def validated(monkeypatch, capfd):
    """Fails the test if the layer, which prints to standard output, has anything to say."""
    need_vulkan()
    monkeypatch.setenv("VK_INSTANCE_LAYERS", _LAYER)
    monkeypatch.setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
    yield
    said = capfd.readouterr().out
    assert "Validation Error" not in said, said
    assert "Validation Warning" not in said, said
