"""Pictures in and out of the network: the Vulkan stages, their NumPy twins and the open models."""

from pathlib import Path

OPEN_MODEL = Path(__file__).parent / "open_model"
"""Our model for still pictures."""

TEMPORAL_MODEL = Path(__file__).parent / "temporal_model"
"""Our model for a game's frames. Like the other, it has weights of our own."""
