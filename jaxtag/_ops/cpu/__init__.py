"""Numba kernels that XLA calls on the CPU. Imported on first use, since Numba is slow to load."""
