"""One ctypes binding for HIP, CUDA and the simulator."""
