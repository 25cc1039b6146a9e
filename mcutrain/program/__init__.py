"""The integer program that every model becomes: operations, simulator and model file."""
