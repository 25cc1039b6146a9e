"""Importing TensorFlow Lite files."""
