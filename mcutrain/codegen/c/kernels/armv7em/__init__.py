"""Kernels for the Cortex-M4 and M33."""
