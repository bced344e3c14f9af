"""The runtime that is deployed into games: it selects kernels and runs the network."""
