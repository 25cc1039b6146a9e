"""The families that learn from images."""
