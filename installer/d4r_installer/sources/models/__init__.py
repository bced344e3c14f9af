"""Builds the private models with a release's own builders. They derive from NVIDIA's DLLs."""
