"""The K and M networks: their file, their plans, the NumPy reference and the GPU launcher."""
