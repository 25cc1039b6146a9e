"""How well a model does: one scorer for each task."""
