"""Pictures in and out of the network: the Vulkan stages, their NumPy twins and the open model."""

from pathlib import Path

OPEN_MODEL = Path(__file__).parent / "open_model"
"""The model directory that ships with the suite. Its weights are our own."""
