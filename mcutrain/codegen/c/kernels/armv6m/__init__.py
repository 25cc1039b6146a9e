"""Kernels for the Cortex-M0 and M0+."""
