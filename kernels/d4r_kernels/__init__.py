"""The HIP kernels, their build and their simulator."""
