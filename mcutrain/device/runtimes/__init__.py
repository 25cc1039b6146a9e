"""What runs a model on a board: compiled firmware, or MicroPython."""
