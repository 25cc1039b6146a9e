"""Figures of a model, as image files or on one page with a playground."""
