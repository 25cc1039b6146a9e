"""The integer program that every model becomes: its operations, simulator and JSON listing."""
