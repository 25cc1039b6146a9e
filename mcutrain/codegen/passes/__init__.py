"""Passes, each from graph to graph. None changes any output, for any input."""
