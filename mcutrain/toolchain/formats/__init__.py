"""The forms in which a model reaches a board, one module each."""
