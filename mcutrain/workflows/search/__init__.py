"""Searching for the best network that fits a board and a budget."""
