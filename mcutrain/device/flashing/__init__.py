"""The ways in which a compiled image gets onto a board."""
