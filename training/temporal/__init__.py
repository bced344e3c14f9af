"""Trains the temporal model: rendered sequences, a differentiable twin of the stages, and filter tables."""
