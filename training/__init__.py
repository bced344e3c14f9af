"""Trains and measures the open model. Needs the `train` extra."""
