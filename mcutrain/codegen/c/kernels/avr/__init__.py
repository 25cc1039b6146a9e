"""Kernels for AVRs with a multiplier."""
