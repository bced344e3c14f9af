"""GPU detection and kernel-set selection."""
