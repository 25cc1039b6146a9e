"""Floating-point networks: their nodes, losses and optimiser."""
