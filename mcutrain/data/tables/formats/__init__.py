"""Readers of the files that are not plain rows of text, each by its maker's own conventions."""
